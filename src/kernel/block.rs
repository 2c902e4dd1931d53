//! Up to [`TILE`](crate::tuning::TILE) rows, packed for matrix products.

use std::ops::Range;

use super::input::{DEPTH, InputTransform};
use super::postings::Postings;
use crate::data::{CsrMatrix, Rows};
use crate::error::{Error, Result};
use crate::linalg::{
    self, Accum, Mat, MatMut, MatRef, Reborrow, ReborrowMut, matrix_mut, multiply, multiply_tile,
};
use crate::memory::{self, Buffer};
use crate::real::Real;
use crate::tuning::pieces;

/// ‖x‖² + ‖y‖² − 2x·y has lost three digits where it falls below this share of ‖x‖² + ‖y‖².
const CANCELLED_SHARE: f64 = 1e-3;

/// From this many columns, mirroring half of a diagonal tile is cheaper than computing it.
const MIRRORED_WIDTH: usize = 48;

pub struct RowBlock<T> {
    /// The shifted dense part, in column-major panels of [`Self::PANEL`] rows.
    dense: Buffer<T>,
    sparse: Option<Postings<T>>,
    /// Of the shifted rows.
    pub squared_norms: Vec<T>,
    /// The rows as given, kept where distances may have to be taken from differences.
    raw: Option<Raw>,
    /// Instead of all those, for a callback.
    pub given: Option<Rows<'static>>,
}

struct Raw {
    /// Row-major.
    dense: Vec<f64>,
    sparse: CsrMatrix,
}

impl<T: Real> RowBlock<T> {
    /// Three cache lines: a whole number of register blocks for every instruction set.
    const PANEL: usize = 192 / size_of::<T>();

    /// Packs a range of rows. It keeps them raw too if a squared norm exceeds `raw_above`.
    pub fn pack(
        input: &InputTransform,
        rows: &Rows<'_>,
        range: Range<usize>,
        raw_above: f64,
    ) -> Result<Self> {
        let (len, width) = (range.len(), input.dense_width());
        let mut dense = Buffer::zeros(len * width)?;
        let mut sparse = input.room_for_sparse_part(rows, range.clone())?;
        let mut squared_norms = Vec::with_capacity(len);
        for group in pieces(len, Self::PANEL) {
            let batch = input.read(rows, range.start + group.start..range.start + group.end)?;
            squared_norms.extend(batch.squared_norms.iter().map(|&norm| T::narrow(norm)));
            (0..batch.sparse.nrows())
                .for_each(|row| sparse.push_row(&mut batch.sparse.row(row).collect()));
            let panel = matrix_mut(&mut dense[group.start * width..], group.len(), width);
            linalg::convert_into(panel, batch.dense.transpose());
        }
        // With room to add two of them, no dot product or distance can overflow.
        if !squared_norms.iter().all(|&norm| (norm * T::narrow(4.0)).widen().is_finite()) {
            return Err(Error::overflow());
        }
        let postings = input.has_sparse_part().then(|| Postings::new(&sparse)).transpose()?;
        let mut raw = None;
        if squared_norms.iter().any(|norm| norm.widen() > raw_above) {
            let (mut dense, mut entries) = (memory::zeros(len * width)?, Vec::new());
            for (slot, row) in range.enumerate() {
                input.split(rows, row, &mut dense[slot * width..][..width], &mut entries);
            }
            raw = Some(Raw { dense, sparse });
        }
        Ok(Self { dense, sparse: postings, squared_norms, raw, given: None })
    }

    pub fn as_given(rows: Rows<'static>) -> Self {
        let squared_norms = vec![T::default(); rows.len()];
        Self { dense: Buffer::default(), sparse: None, squared_norms, raw: None, given: Some(rows) }
    }

    pub fn len(&self) -> usize {
        self.squared_norms.len()
    }

    fn dense_width(&self) -> usize {
        self.dense.len() / self.len()
    }

    /// The dense part, as matrices of a few rows each.
    fn panels(&self) -> impl Iterator<Item = (Range<usize>, MatRef<'_, T>)> {
        let width = self.dense_width();
        pieces(self.len(), Self::PANEL).map(move |rows| {
            let values = &self.dense[rows.start * width..rows.end * width];
            (rows.clone(), MatRef::from_column_major_slice(values, rows.len(), width))
        })
    }

    /// Writes out the dense part.
    fn unpack(&self, mut out: MatMut<'_, T>) {
        for (rows, panel) in self.panels() {
            out.rb_mut().get_mut(rows, ..).copy_from(panel);
        }
    }

    /// The dense part in one piece, if `partner` is too large to be read again for each panel.
    fn unpacked_for(&self, partner: MatRef<'_, T>) -> Option<Mat<T>> {
        (partner.nrows() > 16 && partner.nrows() * partner.ncols() > 16_000).then(|| {
            let mut whole = Mat::zeros(self.len(), self.dense_width());
            self.unpack(whole.as_mut());
            whole
        })
    }

    /// The sparse part's entries for each row, and its steps for each pair of rows.
    pub fn sparse_work(&self) -> (f64, f64) {
        let work = |sparse: &Postings<T>| (sparse.len() as f64, sparse.steps_per_tile() as f64);
        let ((entries, steps), len) =
            (self.sparse.as_ref().map_or((0.0, 0.0), work), self.len() as f64);
        (entries / len, steps / (len * len))
    }

    /// The dot products of these rows with `other`'s, column-major at the start of `out`.
    pub fn dots<'a>(&self, other: &Self, out: &'a mut [T]) -> &'a mut [T] {
        let out = &mut out[..self.len() * other.len()];
        let mut tile = matrix_mut(out, self.len(), other.len());
        let is_mirrored = std::ptr::eq(self, other) && self.dense_width() >= MIRRORED_WIDTH;
        // One round at least, which clears the tile of wholly sparse rows.
        for start in (0..self.dense_width().max(1)).step_by(DEPTH) {
            let part = start..self.dense_width().min(start + DEPTH);
            let mode = if start == 0 { Accum::Replace } else { Accum::Add };
            for (index, (columns, theirs)) in other.panels().enumerate() {
                let theirs = theirs.get(.., part.clone()).transpose();
                for (rows, mine) in self.panels().skip(if is_mirrored { index } else { 0 }) {
                    let out = tile.rb_mut().get_mut(rows, columns.clone());
                    multiply_tile(out, mode, mine.get(.., part.clone()), theirs, &[]);
                }
            }
        }
        if is_mirrored {
            linalg::mirror_lower(tile);
        }
        if let (Some(mine), Some(theirs)) = (&self.sparse, &other.sparse) {
            mine.add_dots(theirs, self.len(), out);
        }
        out
    }

    /// Whether both blocks have rows so far out that their distances may cancel.
    pub fn may_cancel_with(&self, other: &Self) -> bool {
        self.raw.is_some() && other.raw.is_some()
    }

    /// Squared distances, laid out like [`Self::dots`]. Those that cancel come from differences.
    pub fn squared_distances<'a>(&self, other: &Self, out: &'a mut [T]) -> &'a mut [T] {
        let out = self.dots(other, out);
        let share = T::narrow(CANCELLED_SHARE);
        for (j, column) in out.chunks_exact_mut(self.len()).enumerate() {
            let (theirs, mut any_cancelled) = (other.squared_norms[j], false);
            for (value, &mine) in column.iter_mut().zip(&self.squared_norms) {
                *value = mine + theirs - (*value + *value);
                any_cancelled |= *value < share * (mine + theirs);
            }
            if let (true, Some(rows), Some(other_rows)) = (any_cancelled, &self.raw, &other.raw) {
                for (i, (value, &mine)) in column.iter_mut().zip(&self.squared_norms).enumerate() {
                    if *value < share * (mine + theirs) {
                        *value =
                            T::narrow(rows.squared_distance(i, other_rows, j, self.dense_width()));
                    }
                }
            }
        }
        out
    }

    /// rows·axesᵀ, where each row of `axes` is a vector in the transformed coordinates.
    pub fn project(&self, axes: MatRef<'_, T>) -> Mat<T> {
        let (dense_axes, sparse_axes) = axes.split_at_col(self.dense_width());
        let mut out = Mat::zeros(self.len(), axes.nrows());
        if let Some(whole) = self.unpacked_for(dense_axes) {
            multiply(out.as_mut(), Accum::Replace, whole.as_ref(), dense_axes.transpose());
        } else {
            for (rows, panel) in self.panels() {
                multiply_tile(
                    out.get_mut(rows, ..),
                    Accum::Replace,
                    panel,
                    dense_axes.transpose(),
                    &[],
                );
            }
        }
        if let Some(postings) = &self.sparse {
            let mut by_row = Mat::zeros(axes.nrows(), self.len());
            postings.add_projection(sparse_axes, by_row.as_mut());
            out += by_row.transpose();
        }
        out
    }

    /// `out += weights·rows`: each row of `out` gains a weighted sum of these rows.
    pub fn add_weighted(&self, weights: MatRef<'_, T>, out: MatMut<'_, T>) {
        let (mut dense_out, sparse_out) = out.split_at_col_mut(self.dense_width());
        let copy = (weights.row_stride() != 1).then(|| weights.to_owned());
        let weights = copy.as_ref().map_or(weights, Mat::as_ref);
        if let Some(whole) = self.unpacked_for(dense_out.rb()) {
            multiply(dense_out, Accum::Add, weights, whole.as_ref());
        } else {
            for (rows, panel) in self.panels() {
                multiply_tile(dense_out.rb_mut(), Accum::Add, weights.get(.., rows), panel, &[]);
            }
        }
        if let Some(postings) = &self.sparse {
            postings.add_weighted(weights, sparse_out);
        }
    }
}

impl Raw {
    fn squared_distance(&self, row: usize, other: &Self, other_row: usize, width: usize) -> f64 {
        let (a, b) = (&self.dense[row * width..][..width], &other.dense[other_row * width..]);
        let dense: f64 = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum();
        match self.sparse.nrows() {
            0 => dense,
            _ => dense + self.sparse.squared_distance(row, &other.sparse, other_row),
        }
    }
}
