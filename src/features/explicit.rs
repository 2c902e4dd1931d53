//! Kernel PCA when K = F·Fᵀ for a narrow F: an eigenpair (λ, w) of the centred FᵀF
//! gives the eigenpair (λ, F·w/√λ) of Kc.

use fastrand::Rng;

use super::covariance;
use super::moments::Moments;
use crate::data::{Rows, Weights};
use crate::eigen::{Components, Eigenpairs, extend_basis};
use crate::error::Result;
use crate::gram::Centring;
use crate::kernel::PreparedKernel;
use crate::linalg::{
    self, Accum, Columns, Mat, MatMut, MatRef, add_scatter, par_multiply, sum_in_order,
};
use crate::parallel::Context;
use crate::prices;
use crate::tuning::{COPY_FLOPS, TILE, pieces};

/// Down to this share of the largest eigenvalue, F·w/√λ is orthonormal to 1e-12 as it stands.
const ORTHOGONAL_SHARE: f64 = 1e-4;

/// The moments of F, and the leading eigenpairs of their scatter.
pub struct Explicit {
    pub moments: Moments,
    pub axes: Eigenpairs,
    weights: Weights,
}

impl Explicit {
    /// Centres and weighs the first `width` columns of `factor`, and finds the wanted axes.
    pub fn of_factor(
        context: &Context,
        factor: &mut Columns,
        width: usize,
        weights: &Weights,
        wanted: Components,
    ) -> Result<Self> {
        let columns = factor.first_mut(width);
        let flops = 3.0 * COPY_FLOPS * (columns.nrows() * width) as f64;
        let groups = linalg::column_strips(columns, 8).into_iter();
        let mean =
            context.map(flops, groups, |group| Ok(weights.centre_and_scale(group)))?.concat();
        let (factor, count) = (factor.first(width), factor.first(0).nrows());
        let strips: Vec<_> = pieces(count, 2 * TILE).collect();
        context.begin("covariance", strips.len());
        let (flops, start) =
            (count as f64 * prices::scatter(width), || linalg::zeros(width, width));
        let parts = context.fold(flops, strips.len(), start, |sum, index| {
            add_scatter(sum.as_mut(), 1.0, factor.get(strips[index].clone(), ..));
            context.advance(1);
            Ok(())
        })?;
        let moments = Moments { count, weight: weights.total, mean, scatter: sum_in_order(parts) };
        Ok(Self {
            axes: moments.axes(context, wanted, moments.scale())?,
            moments,
            weights: weights.clone(),
        })
    }

    /// The eigenpairs of Kc and the centring of F·Fᵀ.
    pub fn solve_factor(
        &self,
        context: &Context,
        factor: MatRef<'_, f64>,
        wanted: Components,
    ) -> Result<(Eigenpairs, Centring)> {
        self.solve(context, wanted, |vectors, mut out| {
            par_multiply(context, out.as_mut(), Accum::Replace, 1.0, factor, vectors)?;
            self.weights.scale_rows(out, -0.5);
            Ok(())
        })
    }

    /// The same, where F is a linear kernel's rows: ordinary PCA.
    pub fn solve_rows(
        context: &Context,
        kernel: &PreparedKernel,
        rows: &Rows<'_>,
        weights: &Weights,
        wanted: Components,
    ) -> Result<(Eigenpairs, Centring)> {
        let moments = covariance::moments(context, kernel, rows, weights)?;
        let explicit = Self {
            axes: moments.axes(context, wanted, moments.scale())?,
            moments,
            weights: weights.clone(),
        };
        explicit.solve(context, wanted, |vectors, out| {
            covariance::project(context, kernel, rows, vectors, out)
        })
    }

    /// `multiply` writes F·vectors. Null pairs get any vectors that complete the orthonormal set.
    fn solve(
        &self,
        context: &Context,
        wanted: Components,
        multiply: impl FnOnce(MatRef<'_, f64>, MatMut<'_, f64>) -> Result<()>,
    ) -> Result<(Eigenpairs, Centring)> {
        let (Moments { count: n, mean, .. }, axes, scale) =
            (&self.moments, &self.axes, self.moments.scale());
        let count = wanted.count_of_all(&axes.values, scale);
        let rank = Components::All.count_of_all(&axes.values, scale).min(count);
        let mut values = axes.values[..rank].to_vec();
        // The mean comes last, and gives K's row means.
        let weights = Mat::from_fn(mean.len(), rank + 1, |i, j| {
            values.get(j).map_or(mean[i], |value| axes.vectors[(i, j)] / value.sqrt())
        });
        let mut vectors = linalg::zeros(*n, count + 1)?;
        multiply(weights.as_ref(), vectors.subcols_mut(0, rank + 1))?;
        self.weights.centre(vectors.subcols_mut(0, rank + 1));
        let overall = linalg::dot(mean, mean);
        let row_means = vectors.col_as_slice(rank).iter().map(|offset| offset + overall).collect();
        vectors.col_mut(rank).fill(0.0);
        vectors.truncate(*n, count);
        self.weights.scale_rows(vectors.as_mut(), 0.5);

        let mut known =
            values.iter().take_while(|&&value| value > ORTHOGONAL_SHARE * values[0]).count();
        let mut rng = Rng::with_seed(0);
        while known < count {
            let end = count.min(known + 32);
            extend_basis(context, vectors.subcols_mut(0, end), known, &mut rng)?;
            known = end;
        }
        values.resize(count, 0.0);
        Ok((Eigenpairs::new(&values, vectors, None), Centring { row_means, scale }))
    }
}
