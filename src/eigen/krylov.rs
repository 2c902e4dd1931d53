//! A block Krylov subspace: an orthonormal basis Q with A·Q = Q·H + W·Eᵀ.
//!
//! H = QᵀA·Q is small, and W is what A times the newest block has outside Q. An eigenpair (θ, y)
//! of H gives the Ritz pair (θ, Q·y), whose residual is W·y_newest.

use fastrand::Rng;

use super::operator::{Eigenpairs, Operator};
use super::orthogonal::extend_basis;
use super::request::Components;
use crate::accuracy::Scale;
use crate::error::Result;
use crate::linalg::{
    self, Accum, Columns, Mat, MatRef, add_scaled, inner_products, par_multiply, product,
    symmetric_eigen,
};
use crate::parallel::Context;

/// A guess outweighs the random start by this much. The random part finds what the guess lacks.
const GUESS_WEIGHT: f64 = 1e3;

pub struct Krylov {
    /// Q, followed by the next block.
    basis: Columns,
    /// The lower triangle of H.
    projected: Mat<f64>,
    /// W.
    leftover: Mat<f64>,
    /// The width of the next block; 0 once Q spans everything.
    next: usize,
    /// The first column of Q that A times the next block has a part along.
    coupled: usize,
    /// The most columns of Q.
    capacity: usize,
    rng: Rng,
}

impl Krylov {
    pub fn new(
        context: &Context,
        order: usize,
        capacity: usize,
        block: usize,
        seed: u64,
        guess: Option<&Mat<f64>>,
    ) -> Result<Self> {
        let (mut basis, mut rng) = (Columns::zeros(order, capacity + block)?, Rng::with_seed(seed));
        extend_basis(context, basis.first_mut(block), 0, &mut rng)?;
        if let Some(guess) = guess {
            let mix = Mat::from_fn(guess.ncols(), block, |_, _| rng.f64() - 0.5);
            let start = basis.first_mut(block);
            par_multiply(context, start, Accum::Add, GUESS_WEIGHT, guess.as_ref(), mix.as_ref())?;
            extend_basis(context, basis.first_mut(block), 0, &mut rng)?;
        }
        Ok(Self {
            basis,
            projected: Mat::new(),
            leftover: Mat::new(),
            next: block,
            coupled: 0,
            capacity,
            rng,
        })
    }

    pub fn size(&self) -> usize {
        self.projected.nrows()
    }

    /// Whether the next block needs a restart first.
    pub fn is_full(&self) -> bool {
        self.size() + self.next > self.capacity
    }

    pub fn spans_everything(&self) -> bool {
        self.next == 0
    }

    /// The Ritz values, how many of them are wanted if they are enough, and the coordinates of
    /// their vectors. Before a restart those include a third of the unwanted ones.
    pub fn ritz(
        &self,
        context: &Context,
        wanted: Components,
        scale: Scale,
    ) -> Result<(Vec<f64>, Option<usize>, Mat<f64>)> {
        let mut count = None;
        let (values, rotation) =
            symmetric_eigen(context, self.projected.clone().as_mut(), |values| {
                let of_all = || self.spans_everything().then(|| wanted.count_of_all(values, scale));
                count = wanted.count(values, scale).or_else(of_all);
                let spare = |count| if self.is_full() { (self.size() - count) / 3 } else { 0 };
                count.map_or(0, |count| count + spare(count))
            })?;
        Ok((values, count, rotation))
    }

    pub fn extend(&mut self, context: &Context, operator: &mut dyn Operator) -> Result<()> {
        let (start, end) = (self.size(), self.size() + self.next);
        let mut newest = operator.apply(context, self.basis.first(end).get(.., start..))?;
        let neighbours = self.basis.first(end).get(.., self.coupled..);
        let overlap = inner_products(context, newest.as_ref(), neighbours)?;
        par_multiply(context, newest.as_mut(), Accum::Add, -1.0, neighbours, overlap.transpose())?;
        self.projected.resize_with(end, end, |_, _| 0.0);
        self.projected.get_mut(start.., self.coupled..).copy_from(overlap);

        self.next = self.next.min(operator.order() - end);
        let mut grown = self.basis.first_mut(end + self.next);
        grown.as_mut().get_mut(.., end..).copy_from(newest.subcols(0, self.next));
        (self.leftover, self.coupled) = (newest, start);
        extend_basis(context, grown, end, &mut self.rng)
    }

    fn next_block(&self) -> MatRef<'_, f64> {
        self.basis.first(self.size() + self.next).get(.., self.size()..)
    }

    /// The residual norms of the Ritz vectors Q·rotation. W lies in the span of the next block.
    pub fn residuals(&self, context: &Context, rotation: MatRef<'_, f64>) -> Result<Vec<f64>> {
        let coupling = inner_products(context, self.next_block(), self.leftover.as_ref())?;
        let residuals = product(context, coupling.as_ref(), rotation.get(self.coupled.., ..))?;
        Ok((0..residuals.ncols()).map(|j| linalg::norm(residuals.col_as_slice(j))).collect())
    }

    pub fn ritz_pairs(
        &self,
        context: &Context,
        values: &[f64],
        rotation: MatRef<'_, f64>,
    ) -> Result<Eigenpairs> {
        let vectors = product(context, self.basis.first(self.size()), rotation)?;
        let mut products =
            product(context, self.leftover.as_ref(), rotation.get(self.coupled.., ..))?;
        for (j, &value) in values[..vectors.ncols()].iter().enumerate() {
            add_scaled(products.col_as_slice_mut(j), value, vectors.col_as_slice(j));
        }
        Ok(Eigenpairs::new(values, vectors, Some(products)))
    }

    /// Shrinks Q to the Ritz vectors Q·rotation.
    pub fn restart(
        &mut self,
        context: &Context,
        values: &[f64],
        rotation: MatRef<'_, f64>,
    ) -> Result<()> {
        let kept = rotation.ncols();
        let vectors = product(context, self.basis.first(self.size()), rotation)?;
        let next_block = self.next_block().to_owned();
        let (mut head, mut tail) = self.basis.first_mut(kept + self.next).split_at_col_mut(kept);
        head.copy_from(vectors);
        tail.copy_from(next_block);
        self.projected = linalg::diagonal(&values[..kept]);
        self.coupled = 0;
        Ok(())
    }
}
