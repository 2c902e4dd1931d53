//! The learned inverse: kernel ridge regression from the scores Z back to the rows,
//! x(z) = mean + k(z, Z)·(k(Z, Z) + α·W⁻¹)⁻¹·(X − mean), for the rows' weights W.

use std::ops::Range;

use ndarray::Array2;

use super::batches::narrow_matrix;
use super::lazy::Lazy;
use super::projector::{Form, Projector};
use crate::accuracy::radius;
use crate::data::{Rows, Weights};
use crate::error::{Error, Result};
use crate::gram::lower_triangle;
use crate::kernel::{Inverse, Kernel, Origin, PackedRows, PreparedKernel};
use crate::linalg::{self, Accum, Columns, Mat, MatRef, solve_symmetric};
use crate::memory;
use crate::parallel::Context;

/// The most that rounding may move an inverse, as a share of the rows' largest deviation.
const ACCURACY: f64 = 1e-4;

pub struct LearnedInverse {
    pub scores: Rows<'static>,
    pub coefficients: Array2<f64>,
    pub mean: Vec<f64>,
    projector: Lazy<Projector>,
}

impl LearnedInverse {
    pub fn require_memory(kernel: Kernel, rows: &Rows<'_>) -> Result<()> {
        let (n, d) = (rows.len() as f64, rows.width() as f64);
        let advice = "the learned inverse solves an n x n system; leave fit_inverse_transform off \
                      (linear and rbf invert without it), or use NystromKernelPCA";
        let order = if kernel.inverse == Inverse::Linear { n.min(d) } else { n };
        memory::require(8.0 * (order * order + 2.0 * n * d), advice)
    }

    pub fn fit(
        context: &Context,
        kernel: Kernel,
        alpha: f64,
        scores: MatRef<'_, f64>,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Self> {
        Self::require_memory(kernel, rows)?;
        if scores.ncols() == 0 {
            return Err(Error::InvalidInput(
                "there are no components to learn an inverse from".into(),
            ));
        }
        let score_rows = Rows::Double(narrow_matrix(context, scores)?.into());
        let mut targets = Mat::zeros(rows.len(), rows.width());
        for row in 0..rows.len() {
            rows.for_each_entry(row, |column, value| targets[(row, column)] = value);
        }
        let mean = weights.centre(targets.as_mut());
        let is_sound = if kernel.inverse == Inverse::Linear {
            let mut scaled = scores.to_owned();
            weights.scale_rows(scaled.as_mut(), 0.5);
            weights.scale_rows(targets.as_mut(), 0.5);
            solve_linear(context, scaled.as_ref(), alpha, &mut targets)?;
            weights.scale_rows(targets.as_mut(), 0.5);
            true
        } else {
            let (packed, largest_target) =
                (Self::packed(context, kernel, &score_rows)?, targets.norm_max());
            solve_ridge(
                context,
                || lower_triangle(context, &packed),
                |i| alpha / weights.of(i),
                &mut targets,
            )?;
            // Huge coefficients cancel each other, and leave only their rounding errors.
            let rounding = f64::EPSILON * radius(&packed.diagonal_under(context, &packed.kernel)?);
            targets
                .col_iter()
                .all(|column| rounding * column.norm_l2() <= ACCURACY * largest_target)
        };
        if !is_sound || !linalg::is_finite(targets.as_ref()) {
            let message = "the learned inverse is too close to singular, or overflows; raise alpha or standardise the data";
            return Err(Error::Computation(message.into()));
        }
        Ok(Self::new(score_rows, linalg::to_array(targets.as_ref())?, mean))
    }

    pub fn new(scores: Rows<'static>, coefficients: Array2<f64>, mean: Vec<f64>) -> Self {
        Self { scores, coefficients, mean, projector: Lazy::default() }
    }

    fn packed(context: &Context, kernel: Kernel, scores: &Rows<'_>) -> Result<PackedRows<f64>> {
        PackedRows::new(context, &PreparedKernel::new(kernel, scores, Origin::Fixed)?, scores)
    }

    pub(super) fn projector(&self, context: &Context, kernel: Kernel) -> Result<&Projector> {
        self.projector.get_or_make(|| {
            let (packed, offsets) =
                (Self::packed(context, kernel, &self.scores)?, self.mean.iter().map(|mean| -mean));
            Ok(Projector {
                form: Form::Double(packed, linalg::view(&self.coefficients).to_owned()),
                offsets: offsets.collect(),
            })
        })
    }

    pub(super) fn apply(
        &self,
        context: &Context,
        kernel: Kernel,
        scores: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        Ok(self.projector(context, kernel)?.apply(context, scores, range, self.mean.len())?.0)
    }

    pub(super) fn fits(&self, n_rows: usize, n_components: usize, n_features: usize) -> bool {
        (self.scores.len(), self.scores.width()) == (n_rows, n_components)
            && !self.scores.is_sparse()
            && self.coefficients.dim() == (n_rows, n_features)
            && self.mean.len() == n_features
    }
}

/// Overwrites `targets` with (A + diag(α))⁻¹·targets, where `make` builds the lower triangle of A.
fn solve_ridge(
    context: &Context,
    make: impl Fn() -> Result<Columns>,
    alpha: impl Fn(usize) -> f64,
    targets: &mut Mat<f64>,
) -> Result<()> {
    let order = targets.nrows();
    let system = || {
        let mut matrix = make()?;
        (0..order).for_each(|i| matrix.first_mut(order)[(i, i)] += alpha(i));
        Ok(matrix)
    };
    solve_symmetric(context, system, targets.as_mut())
}

/// The linear kernel needs only a k x k system: (ZZᵀ + α)⁻¹Y = (Y − Z·(ZᵀZ + α)⁻¹·ZᵀY)/α.
fn solve_linear(
    context: &Context,
    scores: MatRef<'_, f64>,
    alpha: f64,
    targets: &mut Mat<f64>,
) -> Result<()> {
    let k = scores.ncols();
    let scatter = || {
        let mut matrix = Columns::zeros(k, k)?;
        linalg::add_scatter(matrix.first_mut(k), 1.0, scores);
        Ok(matrix)
    };
    let mut weights = linalg::inner_products(context, scores, targets.as_ref())?;
    solve_ridge(context, scatter, |_| alpha, &mut weights)?;
    linalg::par_multiply(context, targets.as_mut(), Accum::Add, -1.0, scores, weights.as_ref())?;
    *targets /= alpha;
    Ok(())
}
