//! Randomly pivoted Cholesky: K ≈ F·Fᵀ from a few of K's columns.
//!
//! Each pivot is drawn in proportion to the diagonal of K − F·Fᵀ. For a positive semidefinite K
//! that remainder is so too, and its trace bounds the error of every eigenvalue.

use fastrand::Rng;

use crate::data::{Rows, Weights};
use crate::error::Result;
use crate::kernel::{PackedRows, PreparedKernel};
use crate::linalg::{
    self, Accum, Columns, Mat, MatRef, Reborrow, ReborrowMut, invert_lower, multiply,
    times_lower_transposed,
};
use crate::parallel::Context;
use crate::prices;
use crate::tuning::TILE;

/// Pivots drawn at once: enough for the products to run at full speed.
const DRAWS: usize = 48;
/// A remainder below this share of k(x, x) is mostly rounding noise, and makes a bad pivot.
const EXHAUSTED_SHARE: f64 = 2e-13;
/// A draw is dropped if the others leave it less than this share of its remainder.
const REDUNDANT_SHARE: f64 = 0.05;

pub struct PivotedCholesky<'a> {
    rows: &'a Rows<'a>,
    packed: &'a PackedRows<f64>,
    /// That of the packed rows, with true values.
    kernel: PreparedKernel,
    factor: Columns,
    capacity: usize,
    pub pivots: Vec<usize>,
    /// The diagonal of K − F·Fᵀ.
    remainders: Vec<f64>,
    /// The diagonal of K.
    diagonal: Vec<f64>,
    rng: Rng,
}

impl<'a> PivotedCholesky<'a> {
    /// An empty factor, with room for `capacity` columns. `packed` holds `rows`.
    pub fn new(
        context: &Context,
        packed: &'a PackedRows<f64>,
        rows: &'a Rows<'a>,
        capacity: usize,
        seed: u64,
    ) -> Result<Self> {
        let kernel = packed.kernel.with_true_values();
        let diagonal = packed.diagonal_under(context, &kernel)?;
        if !diagonal.iter().sum::<f64>().is_finite() {
            return Err(crate::error::Error::overflow());
        }
        Ok(Self {
            factor: Columns::zeros(rows.len(), capacity)?,
            remainders: diagonal.clone(),
            pivots: Vec::new(),
            rng: Rng::with_seed(seed),
            rows,
            packed,
            kernel,
            capacity,
            diagonal,
        })
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    pub fn factor(&self) -> MatRef<'_, f64> {
        self.factor.first(self.rank())
    }

    pub fn into_factor(self) -> Columns {
        self.factor
    }

    pub fn trace(&self, weights: &Weights) -> f64 {
        weights.sum(&self.diagonal)
    }

    /// The weighted sum and the largest of the remainders, counting their rounding errors.
    pub fn error(&self, weights: &Weights) -> (f64, f64) {
        let errors = self.remainders.iter().zip(&self.diagonal);
        let errors = errors.map(|(remainder, whole)| remainder.abs() + 2.0 * f64::EPSILON * whole);
        errors.enumerate().fold((0.0, 0.0), |(sum, largest), (row, error)| {
            (sum + weights.of(row) * error, error.max(largest))
        })
    }

    /// Adds a block of columns. False once the factor is full, or exact to rounding.
    pub fn grow(&mut self, context: &Context) -> Result<bool> {
        let draws = self.draw(DRAWS.min(self.capacity - self.rank()));
        if draws.is_empty() {
            return Ok(false);
        }
        let (chosen, corner) = self.thin_out(context, &draws)?;
        if !chosen.is_empty() {
            self.append(context, &chosen, corner.as_ref())?;
        }
        // Draws that turn out to be exhausted must not be drawn for ever.
        let settled = if chosen.is_empty() { &draws } else { &chosen };
        for &row in settled {
            self.remainders[row] = 0.0;
        }
        context.advance(chosen.len());
        self.pivots.extend(chosen);
        Ok(true)
    }

    fn draw(&mut self, count: usize) -> Vec<usize> {
        let mut total = 0.0;
        let running_total = |(&remainder, whole): (&f64, &f64)| {
            total += if remainder > EXHAUSTED_SHARE * whole { remainder } else { 0.0 };
            total
        };
        let totals: Vec<f64> =
            self.remainders.iter().zip(&self.diagonal).map(running_total).collect();
        let points = (0..count).map(|_| self.rng.f64() * total);
        let draws = points.map(|point| totals.partition_point(|&total| total <= point));
        let mut draws: Vec<usize> = draws.filter(|&row| row < totals.len()).collect();
        draws.sort_unstable();
        draws.dedup();
        draws
    }

    /// The factor's rows at `pivots`, negated and transposed.
    fn pivot_weights(&self, pivots: &[usize]) -> Mat<f64> {
        let factor = self.factor();
        Mat::from_fn(self.rank(), pivots.len(), |i, j| -factor[(pivots[j], i)])
    }

    /// Factors the remainder among the draws, largest pivot first, and drops the redundant ones.
    /// Returns the rest in order, with their triangular factor.
    fn thin_out(&self, context: &Context, draws: &[usize]) -> Result<(Vec<usize>, Mat<f64>)> {
        let (kernel, count) = (&self.kernel, draws.len());
        let block = kernel.pack(&self.rows.select(draws.iter().copied())?, 0..count)?;
        let mut values = vec![0.0; count * count];
        let mut remainder = kernel.tile(context, &block, &block, &mut values)?;
        let weights = self.pivot_weights(draws);
        multiply(remainder.rb_mut(), Accum::Add, weights.transpose(), (-&weights).as_ref());

        let floor = |row: usize| {
            (REDUNDANT_SHARE * self.remainders[row]).max(EXHAUSTED_SHARE * self.diagonal[row] / 2.0)
        };
        let (mut order, mut columns) = (Vec::new(), Vec::<Vec<f64>>::new());
        while let Some(best) = (0..count)
            .filter(|&at| remainder[(at, at)] > floor(draws[at]) && !order.contains(&at))
            // Near ties go to the first, so that rounding cannot change the choice.
            .reduce(|a, b| if remainder[(b, b)] > 1.01 * remainder[(a, a)] { b } else { a })
        {
            let mut column = linalg::column(remainder.rb(), best).to_vec();
            linalg::scale(&mut column, remainder[(best, best)].sqrt().recip());
            for (j, &value) in column.iter().enumerate() {
                linalg::add_scaled(linalg::column_mut(remainder.rb_mut(), j), -value, &column);
            }
            order.push(best);
            columns.push(column);
        }
        let corner = Mat::from_fn(order.len(), order.len(), |i, j| columns[j][order[i]]);
        Ok((order.iter().map(|&at| draws[at]).collect(), corner))
    }

    /// New columns = (K[:, pivots] − F·F[pivots]ᵀ)·corner⁻ᵀ.
    fn append(
        &mut self,
        context: &Context,
        pivots: &[usize],
        corner: MatRef<'_, f64>,
    ) -> Result<()> {
        let (rank, count, n) = (self.rank(), pivots.len(), self.rows.len());
        let pivot_block = self.kernel.pack(&self.rows.select(pivots.iter().copied())?, 0..count)?;
        let (weights, inverse) = (self.pivot_weights(pivots), invert_lower(corner));
        let price = |rank| prices::cholesky(n, rank, self.packed.cost.entry);
        let flops = price(rank + count) - price(rank);
        let strips = self.packed.strips(self.factor.first_mut(rank + count));
        let tasks = strips.into_iter().zip(self.remainders.chunks_mut(TILE));
        context.for_each(flops, tasks, |((block, strip), remainders)| {
            let (old, mut new) = strip.split_at_col_mut(rank);
            let mut values = vec![0.0; block.len() * count];
            let mut tile = self.kernel.tile(context, block, &pivot_block, &mut values)?;
            multiply(tile.rb_mut(), Accum::Add, old.rb(), weights.as_ref());
            times_lower_transposed(new.rb_mut(), tile.rb(), inverse.as_ref());
            for j in 0..count {
                for (remainder, value) in remainders.iter_mut().zip(linalg::column(new.rb(), j)) {
                    *remainder -= value * value;
                }
            }
            Ok(())
        })
    }
}
