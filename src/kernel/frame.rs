//! The coordinates in which rows are multiplied.
//!
//! Well-filled columns form a dense part, which is moved towards the origin to avoid cancellation.
//! The other columns of sparse data stay sparse. A point's coordinates are its dense part,
//! followed, if there is a sparse part, by all the input's columns.

use serde::{Deserialize, Serialize};

use crate::data::{Rows, spread_out};
use crate::linalg::{self, add_scaled};
use crate::real::all_finite;
use crate::tuning::DENSE_COLUMN_SHARE;

/// Rows that decide the layout and the shift. Any point inside the data would do as the shift.
const SAMPLE_ROWS: usize = 251;

/// The most dense columns to multiply at once: two panels of them fit the L2 cache.
pub const DEPTH: usize = 800;

/// Equal terms can make a float32 sum of this many wrong by 1e-5.
const SINGLE_TERMS: usize = 800;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub n_features: usize,
    /// The columns of the dense part, in order; `None` for all of them.
    dense_columns: Option<Vec<usize>>,
    /// Subtracted from the dense part.
    pub shift: Vec<f64>,
    /// Whether rows are scaled to length 1 first.
    unit_rows: bool,
}

impl Frame {
    /// The layout that suits `rows`, with no shift.
    pub fn new(rows: &Rows<'_>, unit_rows: bool) -> Self {
        let dense_columns = rows.is_sparse().then(|| well_filled_columns(rows));
        let dense_columns = dense_columns.filter(|columns| columns.len() < rows.width());
        let dense_width = dense_columns.as_ref().map_or(rows.width(), Vec::len);
        Self { n_features: rows.width(), dense_columns, shift: vec![0.0; dense_width], unit_rows }
    }

    /// All columns dense, with this shift.
    pub fn shifted_by(shift: Vec<f64>) -> Self {
        Self { n_features: shift.len(), dense_columns: None, shift, unit_rows: false }
    }

    /// The same coordinates, with every column in the dense part.
    pub fn densified(&self) -> Self {
        let mut shift = vec![0.0; self.n_features];
        self.add_to_input(&self.shift, &mut shift);
        Self { unit_rows: self.unit_rows, ..Self::shifted_by(shift) }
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

    pub fn is_valid(&self) -> bool {
        let layout_fits = match &self.dense_columns {
            None => self.shift.len() == self.n_features,
            Some(columns) => {
                columns.len() == self.shift.len()
                    && columns.is_sorted_by(|a, b| a < b)
                    && columns.iter().all(|&column| column < self.n_features)
            }
        };
        layout_fits && all_finite(&self.shift)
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
    #[inline]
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
        if self.unit_rows {
            let rest: Vec<f64> = sparse.iter().map(|&(_, value)| value).collect();
            let length = linalg::norm(dense).hypot(linalg::norm(&rest));
            if length > 0.0 {
                let values = dense.iter_mut().chain(sparse.iter_mut().map(|(_, value)| value));
                // A length that overflows must not pass for a zero row.
                let length = if length.is_finite() { length } else { f64::NAN };
                values.for_each(|value| *value /= length);
            }
        }
    }

    /// One row as a point in these coordinates.
    pub fn coordinates(&self, rows: &Rows<'_>, row: usize) -> Vec<f64> {
        let (mut point, mut entries) = (vec![0.0; self.width()], Vec::new());
        let (dense, sparse) = point.split_at_mut(self.dense_width());
        self.split(rows, row, dense, &mut entries);
        add_scaled(dense, -1.0, &self.shift);
        entries.into_iter().for_each(|(column, value)| sparse[column] = value);
        point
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

    /// Writes the input row at these coordinates.
    pub fn write_point(&self, coordinates: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        self.add_to_input(coordinates, out);
        self.add_to_input(&self.shift, out);
    }
}

fn well_filled_columns(rows: &Rows<'_>) -> Vec<usize> {
    let sample = spread_out(rows.len(), SAMPLE_ROWS);
    let needed = DENSE_COLUMN_SHARE * sample.len() as f64;
    let mut seen = Vec::new();
    sample.for_each(|row| rows.for_each_entry(row, |column, _| seen.push(column)));
    seen.sort_unstable();
    let runs = seen.chunk_by(|a, b| a == b);
    runs.filter(|run| run.len() as f64 > needed).map(|run| run[0]).collect()
}
