//! Pre-images under the rbf kernel, by Mika's fixed-point iteration.
//!
//! A target in feature space is P = Σ gᵢ·φ(Bᵢ). The point x whose φ(x) is nearest to it maximises
//! Σ gᵢ·k(x, Bᵢ), and so satisfies x = Σ gᵢ·k(x, Bᵢ)·Bᵢ / Σ gᵢ·k(x, Bᵢ).
//! Targets are columns of weights on the components and, last, on the mean.

use std::ops::Range;
use std::sync::Arc;

use super::projector::Projector;
use super::search::{Search, climb};
use crate::data::Rows;
use crate::error::Result;
use crate::kernel::PackedRows;
use crate::linalg::{
    self, Accum, Mat, MatRef, Reborrow, ReborrowMut, matrix_mut, multiply_tile, product,
    select_columns, sum_in_order,
};
use crate::parallel::Context;
use crate::tuning::{TILE, pieces, tile_range};

/// Kernel values this small are about to vanish, and no longer rank the basis rows.
const SMALLEST_AFFINITY: f64 = 1e-200;

pub struct PreImager {
    pub rows: Arc<Rows<'static>>,
    /// With true kernel values.
    pub packed: PackedRows<f64>,
    pub gamma: f64,
    pub coefficients: Mat<f64>,
    /// ⟨μ, component⟩ for each, and ‖μ‖².
    pub mean: Vec<f64>,
    /// ⟨φ(Bᵢ), component⟩ for each, and ⟨φ(Bᵢ), μ⟩.
    pub affinities: Mat<f64>,
    /// The model's own, where kernel values near 1 would round the scores away.
    pub projector: Option<Arc<Projector>>,
}

impl PreImager {
    /// The kernel width, 1/√γ.
    pub fn width(&self) -> f64 {
        self.gamma.sqrt().recip()
    }

    /// The price of a typical search.
    pub fn row_flops(&self) -> f64 {
        7.0 * self.step_flops()
    }

    fn step_flops(&self) -> f64 {
        self.packed.len() as f64 * 2.0 * (self.packed.cost.entry + self.mean.len() as f64)
    }

    /// Searches from the basis row that is nearest to each target.
    pub fn invert(&self, context: &Context, targets: &Mat<f64>) -> Result<Mat<f64>> {
        let starts = self.nearest_to_targets(context, targets.as_ref())?;
        let searches = self.climb(
            context,
            targets,
            starts.into_iter().map(|row| self.search_from(&self.rows, row)).collect(),
        )?;
        Ok(points(&searches))
    }

    /// A column for each row: the inner products of φ(x) with the components and the mean.
    fn inner_products(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        let (block, k) = (self.packed.kernel.pack(rows, range.clone())?, self.mean.len() - 1);
        let mut targets =
            self.packed.expand(context, &block, self.coefficients.as_ref())?.transpose().to_owned();
        if let Some(projector) = &self.projector {
            let (scores, _) = projector.apply(context, rows, range.clone(), k)?;
            for j in 0..range.len() {
                if targets[(k, j)] > 0.5 {
                    (0..k).for_each(|c| targets[(c, j)] = scores[(j, c)] + self.mean[c]);
                }
            }
        }
        Ok(targets)
    }

    /// For each point, the length of φ(x) within the span of the mean and the components, and
    /// the fixed-point step that lengthens it. The target moves with the point.
    pub fn steps_towards_span(
        &self,
        context: &Context,
        points: &Rows<'_>,
    ) -> Result<Vec<(f64, Vec<f64>)>> {
        let mut targets = self.inner_products(context, points, 0..points.len())?;
        let lengths: Vec<f64> = (0..points.len())
            .map(|j| self.project_onto_span(targets.col_as_slice_mut(j)))
            .collect();
        let steps = self.steps(context, points, &targets)?.into_iter().zip(lengths);
        Ok(steps.map(|((sum, image), length)| (sum.sqrt() * length.sqrt(), image)).collect())
    }

    /// Projects each φ(x) onto the linear span of the mean and the components, and searches from x.
    /// Noise shrinks all of a row's kernel values alike; in a linear span that factor cancels.
    pub fn denoise(
        &self,
        context: &Context,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        let mut targets = self.inner_products(context, rows, range.clone())?;
        let mut searches: Vec<Search> =
            range.clone().map(|row| self.search_from(rows, row)).collect();
        let is_far = |targets: &Mat<f64>, j| targets.col(j).norm_max() < SMALLEST_AFFINITY;
        if (0..searches.len()).any(|j| is_far(&targets, j)) {
            // From far away, the nearest basis row outweighs all the others.
            let block = self.packed.kernel.pack(rows, range)?;
            for (j, row) in self.packed.nearest(context, &block)?.into_iter().enumerate() {
                if is_far(&targets, j) {
                    searches[j] = self.search_from(&self.rows, row);
                    targets.col_mut(j).copy_from(self.affinities.row(row).transpose());
                }
            }
        }
        (0..searches.len()).for_each(|j| _ = self.project_onto_span(targets.col_as_slice_mut(j)));
        let mut searches = self.climb(context, &targets, searches)?;

        let stuck: Vec<usize> =
            (0..searches.len()).filter(|&j| searches[j].objective == 0.0).collect();
        if !stuck.is_empty() {
            let retried = self.invert(context, &select_columns(&targets, &stuck))?;
            for (at, &j) in stuck.iter().enumerate() {
                searches[j].trial = retried.row(at).iter().copied().collect();
            }
        }
        Ok(points(&searches))
    }

    fn search_from(&self, rows: &Rows<'_>, row: usize) -> Search {
        let mut start = vec![0.0; rows.width()];
        rows.read_row(row, &mut start);
        Search::at(start, self.width())
    }

    /// Turns inner products with the components and the mean into weights on them.
    /// It divides them by their norm first, and returns that.
    fn project_onto_span(&self, target: &mut [f64]) -> f64 {
        let length = linalg::norm(target).max(f64::MIN_POSITIVE);
        linalg::scale(target, length.recip());
        let k = target.len() - 1;
        let (along, mean_norm) = (&self.mean[..k], self.mean[k]);
        // What the components leave of the mean; it is no direction once it is all rounding.
        let rest = mean_norm - linalg::dot(along, along);
        let weight = if rest > 1e-9 * mean_norm {
            (target[k] - linalg::dot(along, &target[..k])) / rest
        } else {
            0.0
        };
        linalg::add_scaled(&mut target[..k], -weight, along);
        target[k] = weight;
        length
    }

    fn nearest_to_targets(
        &self,
        context: &Context,
        targets: MatRef<'_, f64>,
    ) -> Result<Vec<usize>> {
        let mut best = vec![(f64::NEG_INFINITY, 0); targets.ncols()];
        for rows in pieces(self.packed.len(), 8 * TILE) {
            let affinities = product(context, self.affinities.get(rows.clone(), ..), targets)?;
            for (j, best) in best.iter_mut().enumerate() {
                for (row, &affinity) in rows.clone().zip(affinities.col_as_slice(j)) {
                    if affinity > best.0 {
                        *best = (affinity, row);
                    }
                }
            }
        }
        Ok(best.into_iter().map(|(_, row)| row).collect())
    }

    fn climb(
        &self,
        context: &Context,
        targets: &Mat<f64>,
        searches: Vec<Search>,
    ) -> Result<Vec<Search>> {
        climb(searches, |open, trials| self.steps(context, trials, &select_columns(targets, open)))
    }

    /// For each point: Σ gᵢ·k(x, Bᵢ), and Σ gᵢ·k(x, Bᵢ)·Bᵢ over that.
    fn steps(
        &self,
        context: &Context,
        points: &Rows<'_>,
        targets: &Mat<f64>,
    ) -> Result<Vec<(f64, Vec<f64>)>> {
        let (kernel, count) = (&self.packed.kernel, points.len());
        let (block, width) = (kernel.pack(points, 0..count)?, kernel.input.width());
        let targets = targets.transpose().to_owned();
        let start = || {
            Ok((
                Mat::zeros(count, width + 1),
                self.packed.scratch(count)?,
                self.packed.scratch(count)?,
            ))
        };
        let (flops, blocks) = ((count + 8) as f64 * self.step_flops(), &self.packed.blocks);
        let parts =
            context.fold(flops, blocks.len(), start, |(sums, values, weights), index| {
                let coefficients = self.coefficients.get(tile_range(index, self.packed.len()), ..);
                let mut weights = matrix_mut(weights, count, coefficients.nrows());
                multiply_tile(
                    weights.rb_mut(),
                    Accum::Replace,
                    targets.as_ref(),
                    coefficients.transpose(),
                    &[],
                );
                let values = self.packed.tile(context, &block, index, values)?;
                for j in 0..weights.ncols() {
                    let weights = linalg::column_mut(weights.rb_mut(), j);
                    linalg::multiply_entries(weights, values.rb().col(j));
                    linalg::add_scaled(sums.col_as_slice_mut(width), 1.0, weights);
                }
                blocks[index].add_weighted(weights.rb(), sums.subcols_mut(0, width))
            })?;
        let mut sums =
            sum_in_order(parts.into_iter().map(|(sums, ..)| sums)).transpose().to_owned();
        let step = |j| {
            let (numerator, sum) = sums.col_as_slice_mut(j).split_at_mut(width);
            linalg::scale(numerator, sum[0].recip());
            let mut image = vec![0.0; points.width()];
            kernel.input.write_point(numerator, &mut image);
            // Beyond this the next trial's squared norm could overflow.
            (if linalg::norm(numerator) < 1e100 { sum[0] } else { 0.0 }, image)
        };
        Ok((0..count).map(step).collect())
    }
}

fn points(searches: &[Search]) -> Mat<f64> {
    Mat::from_fn(searches.len(), searches[0].trial.len(), |i, j| searches[i].trial[j])
}
