//! The one number that a kernel takes from two rows.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primitive {
    /// x·y.
    Dot,
    /// ‖x − y‖².
    SquaredDistance,
    /// Whatever the function in the call's context makes of them.
    Callback,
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
    /// Its value for a row, of this squared norm, with itself. A callback must be asked.
    pub fn of_itself(self, squared_norm: f64) -> f64 {
        match self {
            Self::Dot => squared_norm,
            Self::SquaredDistance | Self::Callback => 0.0,
        }
    }

    /// Whether moving the origin leaves it as it is.
    pub fn is_distance(self) -> bool {
        match self {
            Self::Dot | Self::Callback => false,
            Self::SquaredDistance => true,
        }
    }

    /// `None` unless it is a smooth function in Euclidean space.
    pub fn gradient(self) -> Option<Gradient> {
        match self {
            Self::Dot => Some(Gradient::AlongRow),
            Self::SquaredDistance => Some(Gradient::AlongDifference),
            Self::Callback => None,
        }
    }
}
