//! Format version 2, which is frozen, and the migration to it. It keeps the records of version 1 that still serve.

use serde::{Deserialize, Serialize};

use super::arrays::{StoredRows, Values};
use super::v1::{self, Components, Gamma, LearnedInverse, Weights};

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a, M: Deserialize<'de>"))]
pub struct State<'a, M> {
    pub kernel: Kernel<'a>,
    pub components: Components,
    pub seed: u64,
    pub inverse_alpha: Option<f64>,
    pub method: M,
    pub model: Option<Model<'a>>,
    pub feature_names: Option<Vec<String>>,
    pub python_params: Option<String>,
}

/// By name, so that a new kernel needs no new record.
#[derive(Serialize, Deserialize)]
pub struct Kernel<'a> {
    pub name: &'a str,
    pub gamma: Gamma,
    pub degree: f64,
    pub coef0: f64,
    pub nu: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Model<'a> {
    pub source: Source<'a>,
    pub expansion: Weights<'a>,
    pub eigenvalues: Values<'a>,
    pub trace: f64,
    pub n_samples: usize,
    pub is_single: bool,
    pub learned: Option<LearnedInverse<'a>>,
    pub positive_sum: f64,
    pub weights: Option<Values<'a>>,
    pub total_weight: f64,
    pub unit_weight: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Source<'a> {
    pub kernel: Kernel<'a>,
    pub n_features: usize,
    /// `None` for a precomputed matrix.
    pub basis: Option<Basis<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Basis<'a> {
    #[serde(borrow)]
    pub rows: StoredRows<'a>,
    pub dense_columns: Option<Vec<usize>>,
    pub shift: Vec<f64>,
    pub has_offset: bool,
}

impl<'a, M> From<v1::State<'a, M>> for State<'a, M> {
    fn from(old: v1::State<'a, M>) -> Self {
        use v1::KernelType as Old;
        let v1::Settings { kernel, components, seed, inverse_alpha } = old.settings;
        let kernel = match kernel {
            Old::Linear => named("linear", Gamma::Auto),
            Old::Cosine => named("cosine", Gamma::Auto),
            Old::Precomputed => named("precomputed", Gamma::Auto),
            Old::RBF { gamma } => named("rbf", gamma),
            Old::Sigmoid { gamma, coef0 } => Kernel { coef0, ..named("sigmoid", gamma) },
            Old::Poly { degree, gamma, coef0 } => {
                Kernel { degree: degree.into(), coef0, ..named("poly", gamma) }
            }
            Old::FractionalPoly { degree, gamma, coef0 } => {
                Kernel { degree, coef0, ..named("poly", gamma) }
            }
            Old::File(_) => named("", Gamma::Auto),
        };
        let v1::State { method, model, feature_names, python_params, .. } = old;
        Self {
            kernel,
            components,
            seed,
            inverse_alpha,
            method,
            model: model.map(Model::from),
            feature_names,
            python_params,
        }
    }
}

fn named(name: &str, gamma: Gamma) -> Kernel<'_> {
    Kernel { name, gamma, degree: 3.0, coef0: 1.0, nu: 1.5 }
}

impl<'a> From<v1::Model<'a>> for Model<'a> {
    fn from(old: v1::Model<'a>) -> Self {
        use v1::Kernel as Old;
        let v1::Space { kernel, frame, is_lowered: has_offset } = old.space;
        let kernel = match kernel {
            _ if old.basis.is_none() => named("precomputed", Gamma::Auto),
            Old::Linear => named("linear", Gamma::Auto),
            Old::Cosine => named("cosine", Gamma::Auto),
            Old::Rbf { gamma } => named("rbf", Gamma::Value(gamma)),
            Old::Sigmoid { gamma, coef0 } => {
                Kernel { coef0, ..named("sigmoid", Gamma::Value(gamma)) }
            }
            Old::Poly { degree, gamma, coef0 } => {
                Kernel { degree, coef0, ..named("poly", Gamma::Value(gamma)) }
            }
        };
        let v1::Frame { n_features, dense_columns, shift, .. } = frame;
        let basis = old.basis.map(|rows| Basis { rows, dense_columns, shift, has_offset });
        let v1::Model {
            weights: expansion, eigenvalues, trace, n_samples, is_single, learned, ..
        } = old;
        Self {
            source: Source { kernel, n_features, basis },
            expansion,
            eigenvalues,
            trace,
            n_samples,
            is_single,
            learned,
            positive_sum: 0.0,
            weights: None,
            total_weight: n_samples as f64,
            unit_weight: 1.0,
        }
    }
}
