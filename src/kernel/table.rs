//! Every kernel, with all its properties. The rest of the crate, and Python, ask for a property
//! and never for a name, so a new kernel on an existing primitive is one more entry here.

use serde::{Deserialize, Serialize};

use super::input::Scaling;
use super::map::Map;
use super::parameters::{Field, Gamma, Parameters};
use super::primitive::Primitive;

/// k(x, y) = map(primitive(scaled x, scaled y)).
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub kind: KernelType,
    pub scaling: Scaling,
    pub primitive: Primitive,
    pub map: Map,
    pub spectrum: Spectrum,
    pub inverse: Inverse,
}

/// What a negative eigenvalue means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spectrum {
    /// Rounding: the kernel is positive semidefinite on any data.
    Semidefinite,
    /// That the kernel has no feature space on this data, which the user should know.
    Indefinite,
    /// Most likely a mistake in the user's own kernel.
    Claimed,
}

/// The way from scores back to rows, apart from a learned map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inverse {
    /// The axes lie in input space.
    Linear,
    /// Mika's fixed-point iteration.
    FixedPoint,
    /// None but the learned map.
    Learned,
}

#[derive(Clone, Copy, Debug)]
pub enum Definition {
    Function(Kernel),
    /// The input holds the values themselves.
    Matrix(Spectrum),
}

/// Declares [`KernelType`], its names and its definitions. In an entry's properties, each of its
/// fields is a plain number.
macro_rules! kernels {
    ($(
        $(#[$doc:meta])*
        $name:literal: $variant:ident $({ $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })? =>
            $(function { $($property:ident: $value:expr,)* })? $(matrix($form:expr))?;
    )*) => {
        /// The kernel function k(x, y).
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum KernelType {
            $($(#[$doc])* $variant $({ $($(#[$field_doc])* $field: $type,)* })?,)*
        }

        impl KernelType {
            /// Every kernel that can take these parameters.
            pub(crate) fn all(parameters: Parameters) -> impl Iterator<Item = Self> {
                let makers: &[fn(&Parameters) -> Option<Self>] = &[$(
                    |_given| Some(Self::$variant $({ $($field: Field::narrowed(_given.$field)?,)* })?),
                )*];
                makers.iter().filter_map(move |make| make(&parameters))
            }

            /// Its name in Python and in files, and the values of its parameters.
            pub(crate) fn described(self) -> (&'static str, Parameters) {
                let mut parameters = Parameters::default();
                match self {$(
                    Self::$variant $({ $($field,)* })? => {
                        $($(parameters.$field = $field.into();)*)?
                        ($name, parameters)
                    }
                )*}
            }

            pub(crate) fn definition(self) -> Definition {
                match self {$(
                    Self::$variant $({ $($field,)* })? => {
                        $($(let $field = $field.number();)*)?
                        $(Definition::Function(Kernel { kind: self, $($property: $value,)* }))?
                        $(Definition::Matrix($form))?
                    }
                )*}
            }
        }
    };
}

kernels! {
    /// x·y, which gives ordinary PCA.
    "linear": Linear => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Dot,
        map: Map::Identity,
        spectrum: Spectrum::Semidefinite,
        inverse: Inverse::Linear,
    };
    /// (γ x·y + coef0)^degree.
    "poly": Poly {
        /// At least 1.
        degree: u32,
        /// Positive.
        gamma: Gamma,
        /// The constant term.
        coef0: f64,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Dot,
        map: Map::Power { degree, gamma, coef0 },
        spectrum: if coef0 >= 0.0 { Spectrum::Semidefinite } else { Spectrum::Indefinite },
        inverse: Inverse::Learned,
    };
    /// exp(−γ ‖x − y‖²).
    "rbf": RBF {
        /// Positive.
        gamma: Gamma,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::SquaredDistance,
        map: Map::Decay { gamma },
        spectrum: Spectrum::Semidefinite,
        inverse: Inverse::FixedPoint,
    };
    /// tanh(γ x·y + coef0). It is not positive semidefinite.
    "sigmoid": Sigmoid {
        /// Any finite value.
        gamma: Gamma,
        /// The constant term.
        coef0: f64,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Dot,
        map: Map::Tanh { gamma, coef0 },
        spectrum: Spectrum::Indefinite,
        inverse: Inverse::Learned,
    };
    /// x·y / (‖x‖ ‖y‖), and 0 for a zero row.
    "cosine": Cosine => function {
        scaling: Scaling::UnitLength,
        primitive: Primitive::Dot,
        map: Map::Identity,
        spectrum: Spectrum::Semidefinite,
        inverse: Inverse::Learned,
    };
    /// [`Poly`](Self::Poly) with any positive degree. γ x·y + coef0 must not be negative.
    "poly": FractionalPoly {
        /// Positive.
        degree: f64,
        /// Positive.
        gamma: Gamma,
        /// The constant term.
        coef0: f64,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Dot,
        map: Map::Power { degree, gamma, coef0 },
        spectrum: Spectrum::Indefinite,
        inverse: Inverse::Learned,
    };
    /// The input is the kernel matrix: n x n to fit, and m x n to transform.
    "precomputed": Precomputed => matrix(Spectrum::Claimed);
    /// A function that Python passes along with each call.
    #[doc(hidden)]
    "callable": Callable => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Callback,
        map: Map::Identity,
        spectrum: Spectrum::Claimed,
        inverse: Inverse::Learned,
    };
}

impl KernelType {
    /// The first kernel of this name that can take these parameters.
    pub(crate) fn named(name: &str, parameters: Parameters) -> Option<Self> {
        Self::all(parameters).find(|kernel| kernel.described().0 == name)
    }

    /// The same kernel with another γ. A whole degree makes it [`Self::Poly`].
    pub(crate) fn with_gamma(self, gamma: Gamma) -> Self {
        let (name, parameters) = self.described();
        Self::named(name, Parameters { gamma, ..parameters }).unwrap_or(self)
    }

    pub(crate) fn function(self) -> Option<Kernel> {
        match self.definition() {
            Definition::Function(kernel) => Some(kernel),
            Definition::Matrix(_) => None,
        }
    }

    pub(crate) fn gamma(self) -> Option<Gamma> {
        self.function()?.map.gamma().map(|_| self.described().1.gamma)
    }

    pub(crate) fn spectrum(self) -> Spectrum {
        match self.with_gamma(Gamma::Auto).definition() {
            Definition::Function(Kernel { spectrum, .. }) | Definition::Matrix(spectrum) => {
                spectrum
            }
        }
    }
}

impl Kernel {
    /// Whether it is a dot product of the rows, once they are scaled.
    pub fn is_linear(self) -> bool {
        (self.primitive, self.map) == (Primitive::Dot, Map::Identity)
    }

    /// k(x, x) of a row with this squared norm.
    pub fn of_itself(self, squared_norm: f64) -> f64 {
        self.map.of(self.primitive.of_itself(squared_norm))
    }
}
