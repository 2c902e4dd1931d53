//! The count, mean and scatter of rows of features. Those of two sets merge into their union's.

use crate::accuracy::Scale;
use crate::data::Weights;
use crate::eigen::{Components, Eigenpairs, Outcome, Request, dense, lanczos};
use crate::error::Result;
use crate::linalg::{self, Mat, MatMut, Reborrow, ReborrowMut, add_scaled, add_scatter, as_column};
use crate::parallel::Context;
use crate::plan::covariance_pace;

/// A residual so small that A·v and λ·v need not be told apart.
const ROUNDING_RESIDUAL: f64 = 1e-13;

#[derive(Clone, Debug)]
pub struct Moments {
    pub count: usize,
    /// The rows' total weight.
    pub weight: f64,
    pub mean: Vec<f64>,
    /// The lower triangle of Σ w·(f − mean)·(f − mean)ᵀ.
    pub scatter: Mat<f64>,
}

impl Moments {
    pub fn empty(width: usize) -> Self {
        Self { count: 0, weight: 0.0, mean: vec![0.0; width], scatter: Mat::zeros(width, width) }
    }

    /// Adds rows of features, which it centres in place.
    pub fn add(&mut self, mut features: MatMut<'_, f64>, weights: &Weights) {
        if weights.total == 0.0 {
            return;
        }
        let mean = weights.centre_and_scale(features.rb_mut());
        add_scatter(self.scatter.as_mut(), 1.0, features.rb());
        self.absorb_mean(features.nrows(), weights.total, mean);
    }

    pub fn merge(&mut self, other: &Self) {
        self.scatter += &other.scatter;
        self.absorb_mean(other.count, other.weight, other.mean.clone());
    }

    /// The scatter between two sets is n₁n₂/(n₁ + n₂) times the outer square of their means' gap.
    fn absorb_mean(&mut self, count: usize, weight: f64, mut gap: Vec<f64>) {
        add_scaled(&mut gap, -1.0, &self.mean);
        let share = weight / (self.weight + weight).max(f64::MIN_POSITIVE);
        add_scatter(self.scatter.as_mut(), self.weight * share, as_column(&gap).transpose());
        add_scaled(&mut self.mean, share, &gap);
        (self.count, self.weight) = (self.count.saturating_add(count), self.weight + weight);
    }

    /// The leading eigenpairs of the scatter, by whichever solver is cheaper.
    pub fn axes(&self, context: &Context, wanted: Components, scale: Scale) -> Result<Eigenpairs> {
        let mut matrix = linalg::zeros(self.mean.len(), self.mean.len())?;
        matrix.copy_from(&self.scatter);
        if let Components::Count(max_pairs) = wanted
            && let Some(mut pace) = covariance_pace(self.mean.len(), max_pairs)
        {
            linalg::mirror_lower(matrix.as_mut());
            let request = Request {
                wanted,
                max_pairs,
                tolerance: ROUNDING_RESIDUAL,
                max_iterations: None,
                seed: 0,
            };
            let operator = &mut dense::Matrix(matrix.as_ref(), scale);
            if let Outcome::Converged(pairs) =
                lanczos::solve(context, operator, &request, &mut pace, None)?
            {
                return Ok(pairs);
            }
        }
        dense::solve(context, matrix.as_mut(), wanted, scale)
    }

    /// The scatter has the non-zero eigenvalues of the features' centred kernel matrix.
    pub fn scale(&self) -> Scale {
        let removed = self.weight * linalg::dot(&self.mean, &self.mean);
        Scale {
            trace: self.scatter.diagonal().column_vector().sum(),
            epsilon: f64::EPSILON,
            removed,
        }
    }
}
