//! Kernel PCA when K = F·Fᵀ for a narrow F: an eigenpair (λ, w) of the centred FᵀF
//! gives the eigenpair (λ, F·w/√λ) of Kc.

use fastrand::Rng;

use super::Moments;
use crate::eigen::{Components, Eigenpairs, dense, extend_basis};
use crate::error::Result;
use crate::gram::Centring;
use crate::kernel::Basis;
use crate::linalg::{
    self, Accum, Columns, Mat, MatRef, add_scatter, as_column, centre_columns, par_multiply,
    product, sum_in_order,
};
use crate::parallel::Context;
use crate::tuning::{COPY_FLOPS, TILE, pieces};

/// Down to this share of the largest eigenvalue, F·w/√λ is orthonormal to 1e-12 as it stands.
const ORTHOGONAL_SHARE: f64 = 1e-4;

pub struct Explicit {
    /// Centred.
    features: Columns,
    moments: Moments,
}

impl Explicit {
    /// The price of [`Self::new`].
    pub fn flops(n_rows: usize, width: usize) -> f64 {
        n_rows as f64 * width as f64 * (1.15 * width as f64 + 3.0 * COPY_FLOPS)
    }

    pub fn new(context: &Context, mut features: Columns, width: usize) -> Result<Self> {
        let count = features.first(0).nrows();
        let mean = centre_columns(features.first_mut(width));
        let strips: Vec<_> = pieces(count, 2 * TILE).collect();
        context.begin("covariance", strips.len());
        let start = || Ok(Mat::zeros(width, width));
        let parts =
            context.fold(Self::flops(count, width), strips.len(), start, |sum, index| {
                add_scatter(
                    sum.as_mut(),
                    1.0,
                    features.first(width).get(strips[index].clone(), ..),
                );
                context.advance(1);
                Ok(())
            })?;
        Ok(Self { features, moments: Moments { count, mean, scatter: sum_in_order(parts) } })
    }

    /// The rows themselves as features. They must be packed with no sparse part.
    pub fn of_rows(context: &Context, basis: &Basis<f64>) -> Result<Self> {
        let width = basis.space.frame.width();
        let mut features = Columns::zeros(basis.len(), width)?;
        let strips = basis.strips(features.first_mut(width)).into_iter();
        context.for_each(COPY_FLOPS * (basis.len() * width) as f64, strips, |(block, strip)| {
            block.unpack(strip);
            Ok(())
        })?;
        Self::new(context, features, width)
    }

    pub fn features(&self) -> MatRef<'_, f64> {
        self.features.first(self.moments.mean.len())
    }

    /// The eigenpairs of the scatter.
    pub fn axes(&self, context: &Context, wanted: Components) -> Result<Eigenpairs> {
        dense::solve_cheaply(context, self.moments.scatter.clone(), wanted, self.moments.scale())
    }

    /// The centring of F·Fᵀ − `deficit`.
    pub fn centring(&self, context: &Context, deficit: f64) -> Result<Centring> {
        let mean = &self.moments.mean;
        let (offsets, overall) =
            (product(context, self.features(), as_column(mean))?, linalg::dot(mean, mean));
        let row_means = offsets.col_as_slice(0).iter().map(|offset| offset + (overall - deficit));
        Ok(Centring { row_means: row_means.collect(), scale: self.moments.scale() })
    }

    /// The wanted eigenpairs of Kc, from those of the scatter. Null ones get any vectors that
    /// complete the orthonormal set.
    pub fn eigenpairs(
        &self,
        context: &Context,
        axes: &Eigenpairs,
        wanted: Components,
    ) -> Result<Eigenpairs> {
        let scale = self.moments.scale();
        let count = wanted.count_of_all(&axes.values, scale);
        let rank = Components::All.count_of_all(&axes.values, scale).min(count);
        let mut values = axes.values[..rank].to_vec();
        let weights = Mat::from_fn(axes.vectors.nrows(), rank, |i, j| {
            axes.vectors[(i, j)] / values[j].sqrt()
        });
        let mut vectors = Mat::zeros(self.moments.count, count);
        par_multiply(
            context,
            vectors.subcols_mut(0, rank),
            Accum::Replace,
            1.0,
            self.features(),
            weights.as_ref(),
        )?;
        let mut known =
            values.iter().take_while(|&&value| value > ORTHOGONAL_SHARE * values[0]).count();
        let mut rng = Rng::with_seed(0);
        while known < count {
            let end = count.min(known + 32);
            extend_basis(context, vectors.subcols_mut(0, end), known, &mut rng)?;
            known = end;
        }
        values.resize(count, 0.0);
        Ok(Eigenpairs::new(&values, vectors, None))
    }
}
