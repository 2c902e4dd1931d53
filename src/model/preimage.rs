//! Pre-images under the rbf kernel, by Mika's fixed-point iteration.
//!
//! A target in feature space is P = Σ gᵢ·φ(Bᵢ). The point x whose φ(x) is nearest to it maximises
//! Σ gᵢ·k(x, Bᵢ), and so satisfies x = Σ gᵢ·k(x, Bᵢ)·Bᵢ / Σ gᵢ·k(x, Bᵢ).
//! Targets are columns of weights on the components and, last, on the mean.

use std::ops::Range;
use std::sync::Arc;

use super::search::{Search, climb};
use super::{Model, Weights};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::Basis;
use crate::linalg::{
    self, Accum, Mat, MatRef, Reborrow, ReborrowMut, matrix_mut, multiply_tile, product,
    select_columns, sum_in_order,
};
use crate::parallel::Context;
use crate::tuning::{TILE, pieces, tile_range};

/// With less variance in feature space than this, kernel values near 1 round the scores away.
const NEARLY_CONSTANT: f64 = 1e-4;
/// Kernel values this small are about to vanish, and no longer rank the basis rows.
const SMALLEST_AFFINITY: f64 = 1e-200;

pub struct PreImager {
    rows: Arc<Rows<'static>>,
    basis: Basis<f64>,
    gamma: f64,
    coefficients: Mat<f64>,
    /// ⟨μ, component⟩ for each, and ‖μ‖².
    mean: Vec<f64>,
    /// ⟨φ(Bᵢ), component⟩ for each, and ⟨φ(Bᵢ), μ⟩.
    affinities: Mat<f64>,
}

impl PreImager {
    pub fn new(context: &Context, model: &Model, gamma: f64) -> Result<Self> {
        let rows = model.basis.clone().ok_or(Error::NoInverse)?;
        let basis = Basis::new(context, &model.space.with_true_values(), &rows)?;
        let (coefficients, mut mean) = model.expansion()?;
        let (k, deficit) = (model.n_components(), model.space.deficit());
        mean[k] += deficit;
        let affinities = match &model.weights {
            Weights::Landmarks { .. } => basis.expand_own(context, coefficients.as_ref())?,
            Weights::Eigenvectors { vectors, row_means } => {
                Mat::from_fn(rows.len(), k + 1, |i, j| {
                    if j == k {
                        row_means[i] + deficit
                    } else {
                        vectors[(i, j)] * model.eigenvalues[j].max(0.0).sqrt() + mean[j]
                    }
                })
            }
        };
        Ok(Self { rows, basis, gamma, coefficients, mean, affinities })
    }

    /// The kernel width, 1/√γ.
    pub fn width(&self) -> f64 {
        self.gamma.sqrt().recip()
    }

    /// The price of a typical search.
    pub fn row_flops(&self) -> f64 {
        7.0 * self.step_flops()
    }

    fn step_flops(&self) -> f64 {
        self.basis.len() as f64 * 2.0 * (self.basis.entry_flops() + self.mean.len() as f64)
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
        model: &Model,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        let (block, k) = (self.basis.space.pack(rows, range.clone())?, model.n_components());
        let mut targets =
            self.basis.expand(context, &block, self.coefficients.as_ref())?.transpose().to_owned();
        if model.trace < NEARLY_CONSTANT * model.n_samples as f64 {
            let (scores, _) = model.projector(context)?.apply(context, rows, range.clone(), k)?;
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
        model: &Model,
        points: &Rows<'_>,
    ) -> Result<Vec<(f64, Vec<f64>)>> {
        let mut targets = self.inner_products(context, model, points, 0..points.len())?;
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
        model: &Model,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Mat<f64>> {
        let mut targets = self.inner_products(context, model, rows, range.clone())?;
        let mut searches: Vec<Search> =
            range.clone().map(|row| self.search_from(rows, row)).collect();
        let is_far = |targets: &Mat<f64>, j| targets.col(j).norm_max() < SMALLEST_AFFINITY;
        if (0..searches.len()).any(|j| is_far(&targets, j)) {
            // From far away, the nearest basis row outweighs all the others.
            let block = self.basis.space.pack(rows, range)?;
            for (j, row) in self.basis.nearest(context, &block)?.into_iter().enumerate() {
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
        for rows in pieces(self.basis.len(), 8 * TILE) {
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
        let (space, count) = (&self.basis.space, points.len());
        let (block, width) = (space.pack(points, 0..count)?, space.frame.width());
        let targets = targets.transpose().to_owned();
        let start = || {
            Ok((
                Mat::zeros(count, width + 1),
                self.basis.scratch(count)?,
                self.basis.scratch(count)?,
            ))
        };
        let (flops, blocks) = ((count + 8) as f64 * self.step_flops(), &self.basis.blocks);
        let parts =
            context.fold(flops, blocks.len(), start, |(sums, values, weights), index| {
                let coefficients = self.coefficients.get(tile_range(index, self.basis.len()), ..);
                let mut weights = matrix_mut(weights, count, coefficients.nrows());
                multiply_tile(
                    weights.rb_mut(),
                    Accum::Replace,
                    targets.as_ref(),
                    coefficients.transpose(),
                    &[],
                );
                let values = self.basis.tile(&block, index, values);
                for j in 0..weights.ncols() {
                    let weights = linalg::column_mut(weights.rb_mut(), j);
                    linalg::multiply_entries(weights, values.rb().col(j));
                    linalg::add_scaled(sums.col_as_slice_mut(width), 1.0, weights);
                }
                blocks[index].add_weighted(weights.rb(), sums.subcols_mut(0, width));
                Ok(())
            })?;
        let mut sums =
            sum_in_order(parts.into_iter().map(|(sums, ..)| sums)).transpose().to_owned();
        let step = |j| {
            let (numerator, sum) = sums.col_as_slice_mut(j).split_at_mut(width);
            linalg::scale(numerator, sum[0].recip());
            let mut image = vec![0.0; points.width()];
            space.frame.write_point(numerator, &mut image);
            // Beyond this the next trial's squared norm could overflow.
            (if linalg::norm(numerator) < 1e100 { sum[0] } else { 0.0 }, image)
        };
        Ok((0..count).map(step).collect())
    }
}

fn points(searches: &[Search]) -> Mat<f64> {
    Mat::from_fn(searches.len(), searches[0].trial.len(), |i, j| searches[i].trial[j])
}
