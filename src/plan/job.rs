//! What the planner is told, and the steps that it answers with.

use serde::{Deserialize, Serialize};

use crate::accuracy::Precision;
use crate::eigen::Components;
use crate::prices::RowCost;
use crate::tuning::{TILE, tile_count};

/// How the eigenpairs are found. It changes the time, not the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum EigenSolver {
    /// The cheapest exact route for the job's size and kernel.
    #[default]
    Auto,
    /// Householder tridiagonalisation of the whole matrix: O(n³) time and O(n²) memory.
    Dense,
    /// Block Lanczos iteration with full reorthogonalisation.
    Lanczos,
    /// Shifted power iteration with deflation, one eigenpair at a time.
    PowerIteration,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub n: usize,
    pub wanted: Components,
    pub solver: EigenSolver,
    pub max_iterations: Option<usize>,
    pub cost: RowCost,
    pub linear: Option<Linear>,
    /// Whether K is known to be positive semidefinite, and its columns can be made one by one.
    pub can_factor: bool,
    /// Whether all the eigenvalues are needed, however few vectors are.
    pub needs_spectrum: bool,
    /// Whether the input is float32.
    pub is_single: bool,
    pub threads: usize,
    /// Bytes: of the model's copy of the rows, of kernel values to plan for, and of the machine.
    /// These do not depend on what else the machine is doing, so neither does the route.
    pub copy_bytes: f64,
    pub cache_bytes: f64,
    pub total_bytes: f64,
    /// What is free now, which bounds only the sizes of bases.
    pub free_bytes: f64,
    /// The cluster that makes the passes over tiles.
    pub workers: Option<Workers>,
    /// The one route to take, for tests.
    pub forced: Option<Step>,
}

#[derive(Clone, Copy, Debug)]
pub struct Workers {
    pub count: usize,
    /// Of all of them together.
    pub threads: usize,
    pub cache_bytes: f64,
}

/// The rows of a linear kernel.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub n_features: usize,
    /// The number of coordinates, which is larger if there is a sparse part.
    pub width: usize,
}

/// A way to the eigenpairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Decompose the d x d covariance of a linear kernel's rows.
    Covariance,
    /// Decompose the whole centred kernel matrix.
    Dense,
    /// A pivoted Cholesky factor whose remainder proves it exact.
    Factor,
    /// Davidson iteration over tiles, from that factor.
    Davidson,
    /// Lanczos iteration over tiles.
    Lanczos,
    /// Lanczos iteration with X·(Xᵀ·V), for a linear kernel.
    LanczosOnRows,
    /// Power iteration over tiles.
    Power,
    /// Power iteration with X·(Xᵀ·V).
    PowerOnRows,
    /// PCA within the span of the landmarks.
    Nystrom,
}

impl Route {
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("covariance", Self::Covariance),
        ("dense", Self::Dense),
        ("low-rank factor", Self::Factor),
        ("davidson", Self::Davidson),
        ("lanczos", Self::Lanczos),
        ("lanczos on rows", Self::LanczosOnRows),
        ("power", Self::Power),
        ("power on rows", Self::PowerOnRows),
        ("nystrom", Self::Nystrom),
    ];

    /// Its name in a report.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub(crate) fn is_direct(self) -> bool {
        matches!(self, Self::Covariance | Self::Dense)
    }

    pub(crate) fn is_on_rows(self) -> bool {
        matches!(self, Self::LanczosOnRows | Self::PowerOnRows)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub route: Route,
    pub precision: Precision,
}

/// The memory that keeps every tile of a matrix of order n.
pub fn tile_bytes(n: usize, precision: Precision) -> f64 {
    let value = if precision == Precision::Double { 8.0 } else { 4.0 };
    value * tile_count(n) as f64 * n.min(TILE).pow(2) as f64
}
