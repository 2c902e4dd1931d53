//! Every kernel, with all its properties. The rest of the crate, and Python, ask for a property
//! and never for a name, so a new kernel on an existing primitive is one more entry here.

use serde::{Deserialize, Serialize};

use super::input::Scaling;
use super::map::Map;
use super::parameters::{Field, Gamma, Parameters};
use super::primitive::Primitive;
use crate::data::Rows;
use crate::error::{Error, Result};

/// k(x, y) = map(primitive(scaled x, scaled y)).
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub kind: KernelType,
    pub scaling: Scaling,
    pub primitive: Primitive,
    pub map: Map,
    pub spectrum: Spectrum,
    pub domain: Domain,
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
    /// That the distances are not Euclidean, which is normal.
    Distances,
}

/// The values that rows may hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    Reals,
    NonNegative,
    /// Non-negative, but for the rounding of 1 − cos and the like.
    Distances,
}

impl Domain {
    pub fn least(self) -> f64 {
        match self {
            Self::Reals => f64::NEG_INFINITY,
            Self::NonNegative => 0.0,
            Self::Distances => -1e-6,
        }
    }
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
    /// None at all: the learned map would apply the kernel to scores, which can be negative.
    None,
}

#[derive(Clone, Copy, Debug)]
pub enum Definition {
    Function(Kernel),
    /// The input holds the values themselves, once it is scaled.
    Matrix(Scaling, Spectrum, Domain),
}

/// Declares [`KernelType`], its names and its definitions. In an entry's properties, each of its
/// fields is a plain number.
macro_rules! kernels {
    ($(
        $(#[$doc:meta])*
        $name:literal: $variant:ident $({ $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })? =>
            $(function { $($property:ident: $value:expr,)* })? $(matrix($($form:expr),*))?;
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

            #[cfg(feature = "python")]
            pub(crate) fn fields(self) -> &'static [&'static str] {
                match self {$(Self::$variant { .. } => &[$($(stringify!($field),)*)?],)*}
            }

            pub(crate) fn definition(self) -> Definition {
                match self {$(
                    Self::$variant $({ $($field,)* })? => {
                        $($(let $field = $field.number();)*)?
                        $(Definition::Function(Kernel { kind: self, $($property: $value,)* }))?
                        $(Definition::Matrix($($form),*))?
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
        domain: Domain::Reals,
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
        domain: Domain::Reals,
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
        domain: Domain::Reals,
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
        domain: Domain::Reals,
        inverse: Inverse::Learned,
    };
    /// x·y / (‖x‖ ‖y‖), and 0 for a zero row.
    "cosine": Cosine => function {
        scaling: Scaling::UnitLength,
        primitive: Primitive::Dot,
        map: Map::Identity,
        spectrum: Spectrum::Semidefinite,
        domain: Domain::Reals,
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
        domain: Domain::Reals,
        inverse: Inverse::Learned,
    };
    /// The input is the kernel matrix: n x n to fit, and m x n to transform.
    "precomputed": Precomputed => matrix(Scaling::AsGiven, Spectrum::Claimed, Domain::Reals);
    /// A function that Python passes along with each call.
    #[doc(hidden)]
    "callable": Callable => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Callback,
        map: Map::Identity,
        spectrum: Spectrum::Claimed,
        domain: Domain::Reals,
        inverse: Inverse::Learned,
    };
    /// exp(−γ Σ |x − y|).
    "laplacian": Laplacian {
        /// Positive.
        gamma: Gamma,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Manhattan,
        map: Map::Decay { gamma },
        spectrum: Spectrum::Semidefinite,
        domain: Domain::Reals,
        inverse: Inverse::Learned,
    };
    /// With r = √γ ‖x − y‖: e^−r, (1 + √3 r)·e^−√3r or (1 + √5 r + 5r²/3)·e^−√5r.
    "matern": Matern {
        /// Positive.
        gamma: Gamma,
        /// The smoothness: 0.5, 1.5 or 2.5.
        nu: f64,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::SquaredDistance,
        map: Map::Matern { gamma, nu },
        spectrum: Spectrum::Semidefinite,
        domain: Domain::Reals,
        inverse: Inverse::Learned,
    };
    /// exp(−γ Σ (x − y)²/(x + y)), on non-negative rows.
    "chi2": ChiSquared {
        /// Positive.
        gamma: Gamma,
    } => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::ChiSquared,
        map: Map::Decay { gamma },
        spectrum: Spectrum::Semidefinite,
        domain: Domain::NonNegative,
        inverse: Inverse::None,
    };
    /// x·y/(‖x‖² + ‖y‖² − x·y), and 1 for two empty rows.
    "tanimoto": Tanimoto => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Tanimoto,
        map: Map::Identity,
        spectrum: Spectrum::Semidefinite,
        domain: Domain::Reals,
        inverse: Inverse::Learned,
    };
    /// Σ min(x, y)/Σ max(x, y) on non-negative rows, and 1 for two empty rows.
    "minmax": MinMax => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::MinMax,
        map: Map::Identity,
        spectrum: Spectrum::Semidefinite,
        domain: Domain::NonNegative,
        inverse: Inverse::None,
    };
    /// −½·D² for a [`Metric`](crate::Metric), as are the rest.
    #[doc(hidden)]
    "manhattan distance": ManhattanDistance => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Manhattan,
        map: Map::HalfSquare { from: 0.0 },
        spectrum: Spectrum::Distances,
        domain: Domain::Reals,
        inverse: Inverse::None,
    };
    #[doc(hidden)]
    "cosine distance": CosineDistance => function {
        scaling: Scaling::UnitLength,
        primitive: Primitive::Cosine,
        map: Map::HalfSquare { from: 1.0 },
        spectrum: Spectrum::Distances,
        domain: Domain::Reals,
        inverse: Inverse::None,
    };
    #[doc(hidden)]
    "braycurtis distance": BrayCurtisDistance => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::BrayCurtis,
        map: Map::HalfSquare { from: 0.0 },
        spectrum: Spectrum::Distances,
        domain: Domain::NonNegative,
        inverse: Inverse::None,
    };
    #[doc(hidden)]
    "jaccard distance": JaccardDistance => function {
        scaling: Scaling::Presence,
        primitive: Primitive::Tanimoto,
        map: Map::HalfSquare { from: 1.0 },
        spectrum: Spectrum::Distances,
        domain: Domain::NonNegative,
        inverse: Inverse::None,
    };
    #[doc(hidden)]
    "callable distance": CallableDistance => function {
        scaling: Scaling::AsGiven,
        primitive: Primitive::Callback,
        map: Map::HalfSquare { from: 0.0 },
        spectrum: Spectrum::Distances,
        domain: Domain::Reals,
        inverse: Inverse::None,
    };
    #[doc(hidden)]
    "precomputed distance": PrecomputedDistance => matrix(Scaling::HalfSquare, Spectrum::Distances, Domain::Distances);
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
            Definition::Matrix(..) => None,
        }
    }

    pub(crate) fn scaling(self) -> Scaling {
        let (Definition::Function(Kernel { scaling, .. }) | Definition::Matrix(scaling, ..)) =
            self.definition();
        scaling
    }

    pub(crate) fn domain(self) -> Domain {
        let (Definition::Function(Kernel { domain, .. }) | Definition::Matrix(.., domain)) =
            self.definition();
        domain
    }

    /// Refuses rows outside its domain.
    pub(crate) fn check(self, rows: &Rows<'_>) -> Result<()> {
        let least = self.domain().least();
        let negative = least.is_finite().then(|| rows.find(|value| value < least));
        negative.flatten().map_or(Ok(()), |(row, column)| {
            // It begins as scikit-learn's does, because programs match on that.
            Err(Error::InvalidInput(format!(
                "Negative values in data are outside the domain of {}: row {row}, column {column} is {}",
                self.described().0,
                rows.entry(row, column)
            )))
        })
    }

    pub(crate) fn gamma(self) -> Option<Gamma> {
        self.function()?.map.gamma().map(|_| self.described().1.gamma)
    }

    pub(crate) fn spectrum(self) -> Spectrum {
        match self.with_gamma(Gamma::Auto).definition() {
            Definition::Function(Kernel { spectrum, .. }) | Definition::Matrix(_, spectrum, _) => {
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
