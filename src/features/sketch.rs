//! Nyström features f(x) = L⁻¹·k(landmarks, x), where L·Lᵀ is the landmarks' kernel matrix.
//!
//! They are the coordinates of φ(x) in an orthonormal basis of the landmarks' span. Each row is
//! whitened before it is summed: whitening the sums instead would square the conditioning.

use super::cholesky::PivotedCholesky;
use super::moments::Moments;
use crate::data::{Rows, Weights};
use crate::error::Result;
use crate::kernel::{PackedRows, PreparedKernel};
use crate::linalg::{
    self, Mat, MatRef, Reborrow, ReborrowMut, invert_lower, matrix_mut, product,
    times_lower_transposed,
};
use crate::memory::{self, Buffer};
use crate::parallel::Context;
use crate::tuning::{TILE, tile_range};

const FEWER_LANDMARKS: &str = "lower n_landmarks";

#[derive(Debug)]
pub struct Whitening {
    /// The landmarks that span the rest, in the order of L.
    pub pivots: Vec<usize>,
    /// L⁻¹.
    pub inverse: Mat<f64>,
}

/// All that a Nyström fit keeps of its rows.
#[derive(Clone, Debug)]
pub struct Sums {
    pub moments: Moments,
    /// Σ w·k(x, x).
    pub diagonal: f64,
    /// The weight that counts as one row.
    pub unit: f64,
}

impl Sums {
    pub fn merge(&mut self, other: &Self) {
        self.moments.merge(&other.moments);
        self.diagonal += other.diagonal;
        self.unit = self.unit.min(other.unit);
    }

    /// The summed squared distances of the rows from the landmarks' span.
    pub fn outside_span(&self) -> f64 {
        let scale = self.moments.scale();
        let outside = self.diagonal - scale.removed - scale.trace;
        if outside > scale.noise(self.diagonal) { outside } else { 0.0 }
    }

    /// The share of the variance that lies outside the span.
    pub fn share_outside(&self) -> f64 {
        self.outside_span() / self.total_variance().max(f64::MIN_POSITIVE)
    }

    /// The summed squared distances of the rows from the centre.
    pub fn total_variance(&self) -> f64 {
        self.moments.scale().trace + self.outside_span()
    }
}

impl Whitening {
    /// Refuses a number of landmarks whose matrices cannot fit in memory.
    pub fn require_memory(context: &Context, landmarks: usize) -> Result<()> {
        // The whitening and the sums, beside the threads' sums or the solver's copy.
        let copies = 2 + context.threads_for(f64::INFINITY);
        memory::require(8.0 * copies as f64 * (landmarks as f64).powi(2), FEWER_LANDMARKS)
    }

    pub fn new(context: &Context, kernel: &PreparedKernel, landmarks: &Rows<'_>) -> Result<Self> {
        Self::require_memory(context, landmarks.len())?;
        let packed = PackedRows::new(context, kernel, landmarks)?;
        let mut cholesky = PivotedCholesky::new(context, &packed, landmarks, landmarks.len(), 0)?;
        while cholesky.grow(context)? {}
        let (factor, pivots) = (cholesky.factor(), cholesky.pivots.clone());
        if pivots.is_empty() {
            // Every landmark is the origin of feature space, so the one feature is always 0.
            return Ok(Self { pivots: vec![0], inverse: Mat::zeros(1, 1) });
        }
        let lower = Mat::from_fn(pivots.len(), pivots.len(), |i, j| factor[(pivots[i], j)]);
        Ok(Self { pivots, inverse: invert_lower(lower.as_ref()) })
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    pub fn fits(&self, landmarks: usize, sums: &Sums) -> bool {
        let widths = [self.inverse.nrows(), sums.moments.mean.len(), sums.moments.scatter.nrows()];
        self.rank() > 0
            && widths == [self.rank(); 3]
            && self.pivots.iter().all(|&pivot| pivot < landmarks)
    }

    /// The sums of the features of `rows`.
    pub fn sum(
        &self,
        context: &Context,
        kernel: &PreparedKernel,
        landmarks: &Rows<'_>,
        rows: &Rows<'_>,
        weights: &Weights,
    ) -> Result<Sums> {
        let (rank, blocks) = (self.rank(), rows.len().div_ceil(TILE));
        let packed = PackedRows::<f64>::new(
            context,
            kernel,
            &landmarks.select(self.pivots.iter().copied())?,
        )?;
        let flops = rows.len() as f64 * rank as f64 * (packed.cost.entry + 2.0 * rank as f64);
        // Scores may follow.
        context.foresee(1.2);
        context.begin("landmark features", blocks);
        let start = || {
            let sums = Sums { moments: Moments::empty(rank), diagonal: 0.0, unit: weights.unit };
            Ok((sums, Buffer::zeros(2 * TILE * rank)?))
        };
        let parts = context.fold(flops, blocks, start, |(sums, scratch), index| {
            let block = kernel.pack(rows, tile_range(index, rows.len()))?;
            let (values, features) = scratch.split_at_mut(TILE * rank);
            for (landmarks, out) in packed.blocks.iter().zip(values.chunks_mut(block.len() * TILE))
            {
                kernel.tile(context, &block, landmarks, out)?;
            }
            let (values, mut features) =
                (matrix_mut(values, block.len(), rank), matrix_mut(features, block.len(), rank));
            times_lower_transposed(features.rb_mut(), values.rb(), self.inverse.as_ref());
            let weights = weights.select(tile_range(index, rows.len()));
            sums.moments.add(features, &weights);
            sums.diagonal += weights.sum(&kernel.diagonal(context, &block)?);
            context.advance(1);
            Ok(())
        })?;
        let total = parts.into_iter().map(|(sums, _)| sums).reduce(|mut total, part| {
            total.merge(&part);
            total
        });
        Ok(total.expect("a fold has at least one lane"))
    }

    /// Vectors in the features' coordinates, as weights on each of `landmarks` landmarks.
    pub fn landmark_weights(
        &self,
        context: &Context,
        vectors: MatRef<'_, f64>,
        landmarks: usize,
    ) -> Result<Mat<f64>> {
        let on_pivots = product(context, self.inverse.transpose(), vectors)?;
        let mut weights = Mat::zeros(landmarks, vectors.ncols());
        for j in 0..vectors.ncols() {
            for (&pivot, &weight) in self.pivots.iter().zip(linalg::column(on_pivots.as_ref(), j)) {
                weights[(pivot, j)] = weight;
            }
        }
        Ok(weights)
    }
}
