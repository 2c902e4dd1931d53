//! The transform from input rows to the coordinates in which they are multiplied.
//!
//! Well-filled columns form a dense part, which is moved towards the origin to avoid cancellation.
//! The other columns of sparse data stay sparse. A point's coordinates are its dense part,
//! followed, if there is a sparse part, by all the input's columns.

use std::ops::Range;

use fearless_simd::dispatch;

use crate::data::{CsrMatrix, Rows, spread_out};
use crate::error::Result;
use crate::linalg::{self, Accum, Mat, MatMut, MatRef, ReborrowMut, add_scaled, column, multiply};
use crate::memory;
use crate::real::all_finite;
use crate::simd::SIMD;

/// Rows that decide the layout and the shift. Any point inside the data would do as the shift.
const SAMPLE_ROWS: usize = 251;

/// The most dense columns to multiply at once: two panels of them fit the L2 cache.
pub const DEPTH: usize = 800;

/// Equal terms can make a float32 sum of this many wrong by 1e-5.
const SINGLE_TERMS: usize = 800;

/// What is done to each row first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    AsGiven,
    UnitLength,
    /// 1 wherever it is not 0.
    Presence,
    /// −½·x², which turns distances into a kernel.
    HalfSquare,
}

#[derive(Clone, Debug)]
pub struct InputTransform {
    pub n_features: usize,
    /// The columns of the dense part, in order; `None` for all of them.
    pub dense_columns: Option<Vec<usize>>,
    /// Subtracted from the dense part.
    pub shift: Vec<f64>,
    pub scaling: Scaling,
}

/// Some rows, transformed.
pub struct Batch {
    /// A column for each row.
    pub dense: Mat<f64>,
    /// It has no rows if there is no sparse part.
    pub sparse: CsrMatrix,
}

impl Batch {
    pub fn sparse_row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        (row < self.sparse.nrows()).then(|| self.sparse.row(row)).into_iter().flatten()
    }

    pub fn squared_norms(&self) -> Vec<f64> {
        let rest = |row| self.sparse_row(row).map(|(_, value)| value * value).sum::<f64>();
        let dense = |row| self.dense.col_as_slice(row);
        (0..self.dense.ncols()).map(|row| linalg::dot(dense(row), dense(row)) + rest(row)).collect()
    }

    /// `out` = rows·axesᵀ, where each row of `axes` is a vector in the transformed coordinates.
    pub fn project(&self, axes: MatRef<'_, f64>, mut out: MatMut<'_, f64>) {
        let (dense_axes, sparse_axes) = axes.split_at_col(self.dense.nrows());
        multiply(out.rb_mut(), Accum::Replace, self.dense.transpose(), dense_axes.transpose());
        for row in 0..self.sparse.nrows() {
            let mut sum = vec![0.0; axes.nrows()];
            for (feature, value) in self.sparse.row(row) {
                add_scaled(&mut sum, value, column(sparse_axes, feature));
            }
            out.rb_mut().row_mut(row).iter_mut().zip(sum).for_each(|(out, sum)| *out += sum);
        }
    }
}

impl InputTransform {
    /// The layout that suits `rows`, with no shift. Columns fuller than `dense_share` are dense.
    pub fn new(rows: &Rows<'_>, scaling: Scaling, dense_share: f64) -> Result<Self> {
        let dense_columns =
            rows.is_sparse().then(|| well_filled_columns(rows, dense_share)).transpose()?;
        let dense_columns = dense_columns.filter(|columns| columns.len() < rows.width());
        let dense_width = dense_columns.as_ref().map_or(rows.width(), Vec::len);
        Ok(Self { n_features: rows.width(), dense_columns, shift: vec![0.0; dense_width], scaling })
    }

    /// All columns dense, with this shift.
    pub fn shifted_by(shift: Vec<f64>, scaling: Scaling) -> Self {
        Self { n_features: shift.len(), dense_columns: None, shift, scaling }
    }

    pub fn room_for_sparse_part(&self, rows: &Rows<'_>, range: Range<usize>) -> Result<CsrMatrix> {
        let (n_rows, entries) =
            if self.has_sparse_part() { (range.len(), rows.entries_in(range)) } else { (0, 0) };
        CsrMatrix::with_room(self.n_features, false, n_rows, entries)
    }

    pub fn read(&self, rows: &Rows<'_>, range: Range<usize>) -> Result<Batch> {
        let mut batch = Batch {
            dense: linalg::zeros(self.dense_width(), range.len())?,
            sparse: self.room_for_sparse_part(rows, range.clone())?,
        };
        if self.scaling == Scaling::AsGiven && !self.has_sparse_part() && !rows.is_sparse() {
            rows.read_shifted(range, 0, &self.shift, batch.dense.as_mut());
            return Ok(batch);
        }
        let mut entries = Vec::new();
        dispatch!(*SIMD, _simd => for (slot, row) in range.enumerate() {
            let values = batch.dense.col_as_slice_mut(slot);
            self.split(rows, row, values, &mut entries);
            add_scaled(values, -1.0, &self.shift);
            if self.has_sparse_part() {
                batch.sparse.push_row(&mut entries);
            }
        });
        Ok(batch)
    }

    /// The dense columns whose mean square, over a sample of so many rows, is above `bound`.
    pub fn columns_beyond(&self, rows: &Rows<'_>, sample: usize, bound: f64) -> Result<Vec<usize>> {
        let (mut squares, sample) = (vec![0.0; self.dense_width()], spread_out(rows.len(), sample));
        for row in sample.clone() {
            let batch = self.read(rows, row..row + 1)?;
            squares
                .iter_mut()
                .zip(batch.dense.col_as_slice(0))
                .for_each(|(sum, value)| *sum += value * value);
        }
        Ok((0..squares.len())
            .filter(|&column| squares[column] > bound * sample.len() as f64)
            .collect())
    }

    /// Moves the origin to the mean of a sample of `rows`, and returns their mean squared
    /// distance from it.
    pub fn centre_on(&mut self, rows: &Rows<'_>) -> f64 {
        // On few wide rows, a full sample would show in the time of the fit.
        let sample = spread_out(rows.len(), (rows.len() / 16).clamp(31, SAMPLE_ROWS));
        let weight = 1.0 / sample.len() as f64;
        let (mut dense, mut sparse) = (self.shift.clone(), Vec::new());
        // Summing offsets from one row makes the mean of a constant column exact.
        let (mut anchor, mut offset) = (dense.clone(), dense.clone());
        self.split(rows, 0, &mut anchor, &mut sparse);
        let mut squares = 0.0;
        for row in sample {
            self.split(rows, row, &mut dense, &mut sparse);
            add_scaled(&mut dense, -1.0, &anchor);
            add_scaled(&mut offset, weight, &dense);
            squares += linalg::dot(&dense, &dense) + sparse.iter().map(|(_, v)| v * v).sum::<f64>();
        }
        self.shift = anchor;
        add_scaled(&mut self.shift, 1.0, &offset);
        weight * squares - linalg::dot(&offset, &offset)
    }

    pub fn suits(&self, rows: &Rows<'_>) -> bool {
        let layout_fits = match &self.dense_columns {
            None => self.shift.len() == self.n_features,
            Some(columns) => {
                columns.len() == self.shift.len()
                    && columns.is_sorted_by(|a, b| a < b)
                    && columns.iter().all(|&column| column < self.n_features)
            }
        };
        layout_fits
            && self.n_features == rows.width()
            && (rows.is_sparse() || !self.has_sparse_part())
            && all_finite(&self.shift)
    }

    pub fn has_sparse_part(&self) -> bool {
        self.dense_columns.is_some()
    }

    /// Whether a float32 dot product of two such rows has few enough terms to keep its digits.
    pub fn has_short_sums(&self, rows: &Rows<'_>) -> bool {
        let sparse_terms = match rows {
            Rows::Sparse(csr) if self.has_sparse_part() => {
                csr.row_starts().windows(2).map(|bounds| bounds[1] - bounds[0]).max().unwrap_or(0)
            }
            _ => 0,
        };
        sparse_terms + self.dense_width() / DEPTH <= SINGLE_TERMS
    }

    pub fn dense_width(&self) -> usize {
        self.shift.len()
    }

    /// The number of coordinates.
    pub fn width(&self) -> usize {
        self.dense_width() + if self.has_sparse_part() { self.n_features } else { 0 }
    }

    /// Reads one row into its two parts, scaled but not yet shifted.
    #[inline(always)]
    #[allow(clippy::inline_always, reason = "it takes its instruction set from its caller")]
    pub fn split(
        &self,
        rows: &Rows<'_>,
        row: usize,
        dense: &mut [f64],
        sparse: &mut Vec<(usize, f64)>,
    ) {
        sparse.clear();
        if let Some(columns) = &self.dense_columns {
            dense.fill(0.0);
            rows.for_each_entry(row, |column, value| match columns.binary_search(&column) {
                Ok(slot) => dense[slot] = value,
                Err(_) => sparse.push((column, value)),
            });
        } else {
            rows.read_row(row, dense);
        }
        let mut length = 1.0;
        if self.scaling == Scaling::UnitLength {
            let rest: Vec<f64> = sparse.iter().map(|&(_, value)| value).collect();
            length = linalg::norm(dense).hypot(linalg::norm(&rest));
        }
        let values = dense.iter_mut().chain(sparse.iter_mut().map(|(_, value)| value));
        match self.scaling {
            Scaling::UnitLength if length > 0.0 => {
                // A length that overflows must not pass for a zero row.
                let length = if length.is_finite() { length } else { f64::NAN };
                values.for_each(|value| *value /= length);
            }
            Scaling::AsGiven | Scaling::UnitLength => {}
            Scaling::Presence => values.for_each(|value| *value = f64::from(*value != 0.0)),
            Scaling::HalfSquare => values.for_each(|value| *value = -0.5 * value.powi(2)),
        }
    }

    /// One row as a point in these coordinates.
    pub fn coordinates(&self, rows: &Rows<'_>, row: usize) -> Vec<f64> {
        let (mut point, mut entries) = (vec![0.0; self.width()], Vec::new());
        let (dense, sparse) = point.split_at_mut(self.dense_width());
        self.split(rows, row, dense, &mut entries);
        add_scaled(dense, -1.0, &self.shift);
        for (column, value) in entries {
            sparse[column] = value;
        }
        point
    }

    /// Each column of `vectors`, which are in the input's columns, as a row in these coordinates.
    pub fn to_coordinates(&self, vectors: MatRef<'_, f64>) -> Mat<f64> {
        let dense = self.dense_columns.iter().flatten().copied();
        let features: Vec<usize> = dense.chain(0..self.n_features).collect();
        Mat::from_fn(vectors.ncols(), features.len(), |j, at| vectors[(features[at], j)])
    }

    /// Adds a vector in these coordinates, or just its dense part, to one in the input's columns.
    pub fn add_to_input(&self, coordinates: &[f64], out: &mut [f64]) {
        let (dense, sparse) = coordinates.split_at(self.dense_width());
        if let Some(columns) = &self.dense_columns {
            columns.iter().zip(dense).for_each(|(&column, value)| out[column] += value);
            add_scaled(out, 1.0, sparse);
        } else {
            add_scaled(out, 1.0, dense);
        }
    }

    /// Each column of `vectors`, which are in these coordinates, in the input's columns.
    pub fn to_input(&self, vectors: &Mat<f64>) -> Result<Mat<f64>> {
        let mut out = linalg::zeros(self.n_features, vectors.ncols())?;
        (0..out.ncols())
            .for_each(|j| self.add_to_input(vectors.col_as_slice(j), out.col_as_slice_mut(j)));
        Ok(out)
    }

    /// Writes the input row at these coordinates.
    pub fn write_point(&self, coordinates: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        self.add_to_input(coordinates, out);
        self.add_to_input(&self.shift, out);
    }
}

fn well_filled_columns(rows: &Rows<'_>, share: f64) -> Result<Vec<usize>> {
    let sample = spread_out(rows.len(), SAMPLE_ROWS);
    let needed = share * sample.len() as f64;
    let mut seen = memory::reserve(sample.clone().map(|row| rows.entries_in(row..row + 1)).sum())?;
    sample.for_each(|row| rows.for_each_entry(row, |column, _| seen.push(column)));
    seen.sort_unstable();
    let runs = seen.chunk_by(|a, b| a == b);
    Ok(runs.filter(|run| run.len() as f64 > needed).map(|run| run[0]).collect())
}
