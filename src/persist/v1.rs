//! Format version 1, frozen. Neither the order nor the names of anything here may change.

use serde::{Deserialize, Serialize};

use super::arrays::{Matrix, StoredRows, Values};

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a, M: Deserialize<'de>"))]
pub struct State<'a, M> {
    pub settings: Settings<'a>,
    pub method: M,
    pub model: Option<Model<'a>>,
    pub feature_names: Option<Vec<String>>,
    pub python_params: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Settings<'a> {
    #[serde(borrow)]
    pub kernel: KernelType<'a>,
    pub components: Components,
    pub seed: u64,
    pub inverse_alpha: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::upper_case_acronyms, reason = "the name is part of the format")]
pub enum KernelType<'a> {
    Linear,
    Poly {
        degree: u32,
        gamma: Gamma,
        coef0: f64,
    },
    RBF {
        gamma: Gamma,
    },
    Sigmoid {
        gamma: Gamma,
        coef0: f64,
    },
    Cosine,
    FractionalPoly {
        degree: f64,
        gamma: Gamma,
        coef0: f64,
    },
    Precomputed,
    /// Not in version 1. Serde's output had no version, so later ones put a whole model file here.
    File(#[serde(borrow)] Values<'a>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Gamma {
    Value(f64),
    Scale,
    Auto,
    Median,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Components {
    Count(usize),
    VarianceShare(f64),
    All,
}

#[derive(Serialize, Deserialize)]
pub struct Exact {
    pub solver: EigenSolver,
    pub tolerance: f64,
    pub max_iterations: Option<usize>,
    pub cache_megabytes: Option<f64>,
    pub remove_zero_eig: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum EigenSolver {
    Auto,
    Dense,
    Lanczos,
    PowerIteration,
}

#[derive(Serialize, Deserialize)]
pub struct Nystrom<'a> {
    pub n_landmarks: usize,
    #[serde(borrow)]
    pub landmarks: Option<StoredRows<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Model<'a> {
    pub space: Space,
    pub basis: Option<StoredRows<'a>>,
    pub weights: Weights<'a>,
    pub eigenvalues: Values<'a>,
    pub trace: f64,
    pub n_samples: usize,
    pub is_single: bool,
    pub learned: Option<LearnedInverse<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Space {
    pub kernel: Kernel,
    pub frame: Frame,
    pub is_lowered: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Kernel {
    Linear,
    Cosine,
    Poly { degree: f64, gamma: f64, coef0: f64 },
    Rbf { gamma: f64 },
    Sigmoid { gamma: f64, coef0: f64 },
}

#[derive(Serialize, Deserialize)]
pub struct Frame {
    pub n_features: usize,
    pub dense_columns: Option<Vec<usize>>,
    pub shift: Vec<f64>,
    pub unit_rows: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub enum Weights<'a> {
    Eigenvectors {
        vectors: Matrix<'a>,
        row_means: Values<'a>,
    },
    Landmarks {
        coefficients: Matrix<'a>,
        offsets: Values<'a>,
        whitening: Whitening<'a>,
        sums: Sums<'a>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Whitening<'a> {
    pub pivots: Vec<usize>,
    #[serde(borrow)]
    pub inverse: Values<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct Sums<'a> {
    #[serde(borrow)]
    pub moments: Moments<'a>,
    pub diagonal: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Moments<'a> {
    pub count: usize,
    pub mean: Values<'a>,
    pub scatter: Values<'a>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct LearnedInverse<'a> {
    pub scores: StoredRows<'a>,
    pub coefficients: Matrix<'a>,
    pub mean: Values<'a>,
}
