//! An orthonormal basis Q kept beside its product A·Q, for solvers that choose their own directions.

use fastrand::Rng;

use super::operator::Operator;
use super::orthogonal::extend_basis;
use crate::error::Result;
use crate::linalg::{
    self, Accum, Columns, Mat, MatRef, add_scaled, inner_products, par_multiply, product,
    symmetric_eigen,
};
use crate::parallel::Context;

pub struct Subspace {
    basis: Columns,
    products: Columns,
    /// The lower triangle of QᵀA·Q.
    projected: Mat<f64>,
    rng: Rng,
}

impl Subspace {
    pub fn new(order: usize, capacity: usize, seed: u64) -> Result<Self> {
        let (basis, products) =
            (Columns::zeros(order, capacity)?, Columns::zeros(order, capacity)?);
        Ok(Self { basis, products, projected: Mat::new(), rng: Rng::with_seed(seed) })
    }

    pub fn size(&self) -> usize {
        self.projected.nrows()
    }

    /// Adds these directions, at the cost of one pass.
    pub fn grow(
        &mut self,
        context: &Context,
        operator: &mut dyn Operator,
        directions: MatRef<'_, f64>,
    ) -> Result<()> {
        let (start, end) = (self.size(), self.size() + directions.ncols());
        self.basis.first_mut(end).get_mut(.., start..).copy_from(directions);
        extend_basis(context, self.basis.first_mut(end), start, &mut self.rng)?;
        let products = operator.apply(context, self.basis.first(end).get(.., start..))?;
        self.products.first_mut(end).get_mut(.., start..).copy_from(products);
        self.project(context, start, end)
    }

    /// Ends the basis at `end`, and remakes QᵀA·Q from row `start` on. Each entry uses the product
    /// of the earlier column, which may be the more exact one.
    fn project(&mut self, context: &Context, start: usize, end: usize) -> Result<()> {
        let overlap = inner_products(
            context,
            self.basis.first(end).get(.., start..),
            self.products.first(end),
        )?;
        self.projected.resize_with(end, end, |_, _| 0.0);
        self.projected.get_mut(start.., ..).copy_from(overlap);
        Ok(())
    }

    /// Adds small steps to the first columns, whose products must then be renewed.
    pub fn move_first(&mut self, context: &Context, mut steps: Mat<f64>) -> Result<()> {
        let (count, basis) = (steps.ncols(), self.basis.first(self.size()));
        let overlap = inner_products(context, steps.as_ref(), basis)?;
        par_multiply(context, steps.as_mut(), Accum::Add, -1.0, basis, overlap.transpose())?;
        let mut first = self.basis.first_mut(count);
        first += steps;
        extend_basis(context, first, 0, &mut self.rng)
    }

    /// Remakes the products of the first `count` columns, with a better operator.
    pub fn renew_products(
        &mut self,
        context: &Context,
        operator: &mut dyn Operator,
        count: usize,
    ) -> Result<()> {
        let products = operator.apply(context, self.basis.first(count))?;
        self.products.first_mut(count).copy_from(products);
        self.project(context, 0, self.size())
    }

    /// The Ritz values and the coordinates of their vectors, among the columns from `first` on.
    pub fn ritz(&self, context: &Context, first: usize) -> Result<(Vec<f64>, Mat<f64>)> {
        symmetric_eigen(
            context,
            self.projected.get(first.., first..).to_owned().as_mut(),
            <[f64]>::len,
        )
    }

    /// The vectors with these coordinates in the last columns, and their products.
    pub fn combine(
        &self,
        context: &Context,
        coordinates: MatRef<'_, f64>,
    ) -> Result<[Mat<f64>; 2]> {
        let first = self.size() - coordinates.nrows();
        let combine = |columns: &Columns| {
            product(context, columns.first(self.size()).get(.., first..), coordinates)
        };
        Ok([combine(&self.basis)?, combine(&self.products)?])
    }

    /// Replaces the last columns by the orthonormal combinations `coordinates` of them.
    pub fn shrink(&mut self, context: &Context, coordinates: MatRef<'_, f64>) -> Result<()> {
        let first = self.size() - coordinates.nrows();
        let end = first + coordinates.ncols();
        let [vectors, products] = self.combine(context, coordinates)?;
        self.basis.first_mut(end).get_mut(.., first..).copy_from(vectors);
        self.products.first_mut(end).get_mut(.., first..).copy_from(&products);
        self.project(context, first, end)
    }

    /// Takes from `vector` its parts along the first `count` columns.
    pub fn deflate(&self, count: usize, vector: &mut [f64]) {
        for j in 0..count {
            let found = linalg::column(self.basis.first(count), j);
            add_scaled(vector, -linalg::dot(found, vector), found);
        }
    }
}

/// products − vectors·diag(values).
pub fn residuals([vectors, products]: &[Mat<f64>; 2], values: &[f64]) -> Mat<f64> {
    Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| {
        products[(i, j)] - values[j] * vectors[(i, j)]
    })
}
