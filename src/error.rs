//! The crate's one error type.

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. A failed call leaves the estimator as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is outside its range.
    #[error("invalid {name}: {reason}")]
    InvalidParameter {
        /// The parameter's name.
        name: &'static str,
        /// What is wrong with its value.
        reason: String,
    },
    /// The input has no rows or no columns.
    #[error("the input is empty: it needs at least one row and one column")]
    EmptyInput,
    /// The input is well formed, but unfit for the job.
    #[error("{0}")]
    InvalidInput(String),
    /// The input holds a NaN or an infinity.
    #[error("the input contains NaN or infinity at row {row}, column {column}; drop or impute it")]
    NonFinite {
        /// The first such row, counted from 0.
        row: usize,
        /// The first such column of that row.
        column: usize,
    },
    /// The input's width is not the one that the model was fitted for.
    #[error("the input has {found} columns, but the model expects {expected}")]
    DimensionMismatch {
        /// The width that the model takes.
        expected: usize,
        /// The width of the input.
        found: usize,
    },
    /// The method needs a fitted estimator.
    #[error("the estimator is not fitted; call fit first")]
    NotFitted,
    /// The kernel has no inverse of its own, and none was learned.
    #[error(
        "only the linear and rbf kernels invert on their own; for the others, fit with \
         fit_inverse_transform=True (chi2 and minmax have no inverse at all)"
    )]
    NoInverse,
    /// The arithmetic overflowed, or a solver did not converge.
    #[error("{0}")]
    Computation(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is damaged, foreign, of a newer format, or holds the other estimator.
    #[error("cannot load the model: {0}")]
    ModelFile(String),
    /// The job was refused because it cannot fit in memory.
    #[error(
        "this needs {:.2} GB of memory, but {:.2} GB is available; {advice}",
        *needed as f64 / 1e9,
        *available as f64 / 1e9
    )]
    OutOfMemory {
        /// Bytes that the job needs.
        needed: u64,
        /// Bytes that the process can still get.
        available: u64,
        /// The way out.
        advice: &'static str,
    },
    /// The monitor asked for the work to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn parameter(name: &'static str, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::InvalidParameter { name, reason }
    }

    /// Fails unless the parameter's value `is_valid`, which means that it must be `rule`.
    pub(crate) fn check(name: &'static str, value: f64, is_valid: bool, rule: &str) -> Result<()> {
        if is_valid {
            return Ok(());
        }
        Err(Self::parameter(name, format!("it must be {rule}, but is {value}")))
    }

    pub(crate) fn distance_matrix() -> Self {
        Self::InvalidInput(
            "the centred kernel matrix has a negative trace. Is it a distance matrix? A kernel \
             measures similarity: use PCoA(metric=\"precomputed\"), or pass exp(-gamma * D**2)"
                .into(),
        )
    }

    pub(crate) fn overflow() -> Self {
        Self::Computation(
            "overflow in the kernel, or a fractional power of a negative number; \
             standardise the data, or lower gamma or degree"
                .into(),
        )
    }
}
