//! An orthonormal basis Q kept beside its image A·Q, for solvers that choose their own directions.

use fastrand::Rng;

use super::{Operator, extend_basis};
use crate::error::Result;
use crate::linalg::{
    self, Columns, Mat, MatRef, add_scaled, inner_products, product, symmetric_eigen,
};
use crate::parallel::Context;

pub struct Subspace {
    basis: Columns,
    images: Columns,
    /// The lower triangle of QᵀA·Q.
    projected: Mat<f64>,
    rng: Rng,
}

impl Subspace {
    pub fn new(order: usize, capacity: usize, seed: u64) -> Result<Self> {
        let (basis, images) = (Columns::zeros(order, capacity)?, Columns::zeros(order, capacity)?);
        Ok(Self { basis, images, projected: Mat::new(), rng: Rng::with_seed(seed) })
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
        let images = operator.apply(context, self.basis.first(end).get(.., start..))?;
        self.images.first_mut(end).get_mut(.., start..).copy_from(images);
        self.project(context, start, end)
    }

    /// Ends the basis at `end`, and remakes QᵀA·Q from row `start` on. Each entry uses the image
    /// of the earlier column, which may be the more exact one.
    fn project(&mut self, context: &Context, start: usize, end: usize) -> Result<()> {
        let overlap = inner_products(
            context,
            self.basis.first(end).get(.., start..),
            self.images.first(end),
        )?;
        self.projected.resize_with(end, end, |_, _| 0.0);
        self.projected.get_mut(start.., ..).copy_from(overlap);
        Ok(())
    }

    /// Remakes the images of the first `count` columns, with a better operator.
    pub fn renew_images(
        &mut self,
        context: &Context,
        operator: &mut dyn Operator,
        count: usize,
    ) -> Result<()> {
        let images = operator.apply(context, self.basis.first(count))?;
        self.images.first_mut(count).copy_from(images);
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

    /// The vectors with these coordinates in the last columns, and their images.
    pub fn combine(
        &self,
        context: &Context,
        coordinates: MatRef<'_, f64>,
    ) -> Result<[Mat<f64>; 2]> {
        let first = self.size() - coordinates.nrows();
        let combine = |columns: &Columns| {
            product(context, columns.first(self.size()).get(.., first..), coordinates)
        };
        Ok([combine(&self.basis)?, combine(&self.images)?])
    }

    /// Replaces the last columns by the orthonormal combinations `coordinates` of them.
    pub fn shrink(&mut self, context: &Context, coordinates: MatRef<'_, f64>) -> Result<()> {
        let first = self.size() - coordinates.nrows();
        let end = first + coordinates.ncols();
        let [vectors, images] = self.combine(context, coordinates)?;
        self.basis.first_mut(end).get_mut(.., first..).copy_from(vectors);
        self.images.first_mut(end).get_mut(.., first..).copy_from(&images);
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

/// images − vectors·diag(values).
pub fn residuals([vectors, images]: &[Mat<f64>; 2], values: &[f64]) -> Mat<f64> {
    Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| {
        images[(i, j)] - values[j] * vectors[(i, j)]
    })
}
