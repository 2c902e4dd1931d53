//! Reading a user's symmetric matrix where it lies: whole, or as SciPy's condensed vector, which
//! holds the rows of the triangle above the diagonal one after another.

use std::ops::Range;

use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::{KernelType, Spectrum};
use crate::linalg::Mat;

#[derive(Clone, Copy)]
pub struct Square<'a> {
    pub values: &'a Rows<'a>,
    pub order: usize,
}

impl<'a> Square<'a> {
    /// Distances in a single row are taken as condensed.
    pub fn new(kind: KernelType, values: &'a Rows<'a>) -> Result<Self> {
        let (len, width) = (values.len(), values.width());
        values.require_dense()?;
        if kind.spectrum() == Spectrum::Distances && len == 1 {
            let order = (2 * width).isqrt() + 1;
            if order * (order - 1) / 2 != width {
                return Err(Error::InvalidInput(format!(
                    "a condensed vector of distances has n·(n − 1)/2 entries for n samples, which {width} is not"
                )));
            }
            return Ok(Self { values, order });
        }
        if width != len && len > 1 {
            values.require_finite()?;
            return Err(Error::InvalidInput(format!(
                "a precomputed array must be 2-dimensional and square, but its shape is {len} x {width}"
            )));
        }
        Ok(Self { values, order: len })
    }

    pub fn is_condensed(self) -> bool {
        self.values.len() < self.order
    }

    /// Where the entry (i, j) with i > j lies in the condensed vector.
    fn place(self, i: usize, j: usize) -> usize {
        j * self.order - j * (j + 1) / 2 + i - j - 1
    }

    pub fn entry(self, i: usize, j: usize) -> f64 {
        match self.is_condensed() {
            false => self.values.entry(i, j),
            true if i == j => 0.0,
            true => self.values.entry(0, self.place(i.max(j), i.min(j))),
        }
    }

    /// A tile on or below the diagonal, and the transpose of its mirror image if that may differ.
    pub fn tiles(
        self,
        rows: Range<usize>,
        columns: Range<usize>,
        is_mirrored: bool,
    ) -> (Mat<f64>, Option<Mat<f64>>) {
        if !self.is_condensed() {
            let upper =
                (!is_mirrored).then(|| self.values.read_tile(columns.clone(), rows.clone(), true));
            return (self.values.read_tile(rows, columns, false), upper);
        }
        let mut tile = Mat::zeros(rows.len(), columns.len());
        for (at, j) in columns.enumerate() {
            if rows.contains(&j) {
                rows.clone().enumerate().for_each(|(slot, i)| tile[(slot, at)] = self.entry(i, j));
            } else {
                let start = self.place(rows.start, j);
                tile.subcols_mut(at, 1).copy_from(self.values.read_tile(
                    0..1,
                    start..start + rows.len(),
                    true,
                ));
            }
        }
        (tile, None)
    }
}
