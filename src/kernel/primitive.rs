//! The one number that a kernel takes from two rows.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primitive {
    /// x·y.
    Dot,
    /// x·y of unit rows, and 1 for two empty rows.
    Cosine,
    /// x·y/(‖x‖² + ‖y‖² − x·y), and 1 for two empty rows.
    Tanimoto,
    /// ‖x − y‖².
    SquaredDistance,
    /// Σ |x − y|.
    Manhattan,
    /// Σ (x − y)²/(x + y).
    ChiSquared,
    /// Σ min(x, y)/Σ max(x, y), and 1 for two empty rows.
    MinMax,
    /// Σ |x − y|/Σ (x + y), and 0 for two empty rows.
    BrayCurtis,
    /// Whatever the function in the call's context makes of them.
    Callback,
}

/// A distance that is a sum over the columns. With each row's own sums, it gives the primitive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Square,
    Absolute,
    ChiSquared,
}

/// The direction in which a primitive changes with x.
#[derive(Clone, Copy, PartialEq)]
pub enum Gradient {
    /// y.
    AlongRow,
    /// 2·(x − y).
    AlongDifference,
}

impl Primitive {
    pub fn term(self) -> Option<Term> {
        match self {
            Self::Dot | Self::Cosine | Self::Tanimoto | Self::SquaredDistance => Some(Term::Square),
            Self::Manhattan | Self::MinMax | Self::BrayCurtis => Some(Term::Absolute),
            Self::ChiSquared => Some(Term::ChiSquared),
            Self::Callback => None,
        }
    }

    /// Its value for a row, of this squared norm, with itself. A callback must be asked.
    pub fn of_itself(self, squared_norm: f64) -> f64 {
        match self {
            Self::Dot => squared_norm,
            Self::Cosine | Self::Tanimoto | Self::MinMax => 1.0,
            Self::SquaredDistance
            | Self::Manhattan
            | Self::ChiSquared
            | Self::BrayCurtis
            | Self::Callback => 0.0,
        }
    }

    /// Whether it is its term's sum itself, which γ turns into a kernel's width.
    pub fn is_distance(self) -> bool {
        match self {
            Self::SquaredDistance | Self::Manhattan | Self::ChiSquared => true,
            Self::Dot
            | Self::Cosine
            | Self::Tanimoto
            | Self::MinMax
            | Self::BrayCurtis
            | Self::Callback => false,
        }
    }

    /// `None` unless it is a plain smooth function in Euclidean space.
    pub fn gradient(self) -> Option<Gradient> {
        match self {
            Self::Dot => Some(Gradient::AlongRow),
            Self::SquaredDistance => Some(Gradient::AlongDifference),
            Self::Cosine
            | Self::Tanimoto
            | Self::Manhattan
            | Self::ChiSquared
            | Self::MinMax
            | Self::BrayCurtis
            | Self::Callback => None,
        }
    }
}

impl Term {
    #[inline]
    pub fn of(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Square => (a - b) * (a - b),
            Self::Absolute => (a - b).abs(),
            Self::ChiSquared => (a - b) * ((a - b) / (a + b).max(f64::MIN_POSITIVE)),
        }
    }
}
