//! Up to [`TILE`](crate::tuning::TILE) rows, packed for the work between them and other rows.

use std::ops::Range;
use std::sync::OnceLock;

use super::codes::Codes;
use super::grid::Grid;
use super::input::InputTransform;
use super::panels::Panels;
use super::postings::Postings;
use super::primitive::Term;
use crate::data::{CsrMatrix, Rows};
use crate::error::{Error, Result};
use crate::linalg::{self, Mat, MatMut, MatRef};
use crate::real::Real;
use crate::tuning::pieces;

/// How a kernel's rows are packed. It follows from the basis rows, and is not saved.
#[derive(Clone, Debug)]
pub struct Layout {
    pub term: Term,
    pub grid: Option<Grid>,
    /// Dense columns so widely spread that they would cancel in a dot product, such as one with
    /// sentinels. They are kept apart, and their differences are taken directly.
    pub wild_columns: Vec<usize>,
    /// A block with a row this far from the origin keeps its rows as given too.
    pub raw_above: f64,
}

#[derive(Default)]
pub struct RowBlock<T> {
    /// The shifted dense part. A block of codes makes it only for a partner that has none.
    floats: OnceLock<Panels<T>>,
    pub codes: Option<(Codes, Vec<f64>)>,
    pub wild: Option<Panels<f64>>,
    pub sparse: Option<Postings<T>>,
    /// Of the shifted rows, without their wild columns: in all, and in the dense part.
    pub squared_norms: Vec<T>,
    pub dense_norms: Vec<f64>,
    /// Each row's sum, and its sparse part's distance from zero.
    pub totals: Vec<T>,
    pub sparse_sizes: Vec<T>,
    /// Kept where distances may have to be taken from differences.
    pub raw: Option<Raw>,
    /// Instead of all those, for a callback.
    pub given: Option<Rows<'static>>,
}

pub struct Raw {
    /// Unshifted, with a column for each row. Only squared distances need it.
    pub dense: Mat<f64>,
    pub sparse: CsrMatrix,
}

impl<T: Real> RowBlock<T> {
    pub fn pack(
        input: &InputTransform,
        layout: &Layout,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Self> {
        if let Some(block) = Self::pack_as(input, layout, layout.grid, rows, range.clone())? {
            return Ok(block);
        }
        Ok(Self::pack_as(input, layout, None, rows, range)?.expect("floats hold any rows"))
    }

    /// `None` if a row is off the grid.
    fn pack_as(
        input: &InputTransform,
        layout: &Layout,
        grid: Option<Grid>,
        rows: &Rows<'_>,
        range: Range<usize>,
    ) -> Result<Option<Self>> {
        let (len, width, term) = (range.len(), input.dense_width(), layout.term);
        let mut codes = grid.map(|grid| Codes::with_room(grid, term, len, width)).transpose()?;
        let mut floats =
            grid.is_none().then(|| Panels::zeros(len, width, term != Term::Square)).transpose()?;
        let (mut block, mut sparse) =
            (Self::default(), input.room_for_sparse_part(rows, range.clone())?);
        for group in pieces(len, Panels::<T>::HEIGHT) {
            let mut batch = input.read(rows, range.start + group.start..range.start + group.end)?;
            for slot in 0..group.len() {
                let mut entries: Vec<_> = batch.sparse_row(slot).collect();
                let values = batch.dense.col_as_slice_mut(slot);
                layout.wild_columns.iter().for_each(|&column| values[column] = 0.0);
                let dense_norm = linalg::dot(values, values);
                block.dense_norms.push(dense_norm);
                if codes.as_mut().is_some_and(|codes| !codes.push(values, &input.shift)) {
                    return Ok(None);
                }
                let sum_of =
                    |term: Term| entries.iter().map(|&(_, value)| term.of(value, 0.0)).sum::<f64>();
                block.squared_norms.push(T::narrow(dense_norm + sum_of(Term::Square)));
                block.sparse_sizes.push(T::narrow(sum_of(term)));
                if term == Term::Absolute {
                    block.totals.push(T::narrow(linalg::as_column(values).sum() + sum_of(term)));
                }
                if input.has_sparse_part() {
                    sparse.push_row(&mut entries);
                }
            }
            if let Some(floats) = &mut floats {
                linalg::transpose_into(floats.panel_mut(group), batch.dense.as_ref(), T::narrow);
            }
        }
        // With room to add two of them, no dot product or distance can overflow.
        if !block.squared_norms.iter().all(|&norm| (norm * T::narrow(4.0)).widen().is_finite()) {
            return Err(Error::overflow());
        }
        block.floats = floats.map_or_else(OnceLock::new, OnceLock::from);
        block.codes = codes.map(|codes| (codes, input.shift.clone()));
        block.sparse = input.has_sparse_part().then(|| Postings::new(&sparse)).transpose()?;
        block.keep_raw(input, layout, rows, range, sparse)?;
        Ok(Some(block))
    }

    fn keep_raw(
        &mut self,
        input: &InputTransform,
        layout: &Layout,
        rows: &Rows<'_>,
        range: Range<usize>,
        sparse: CsrMatrix,
    ) -> Result<()> {
        let is_square = layout.term == Term::Square;
        let sizes = if is_square { &self.squared_norms } else { &self.sparse_sizes };
        let is_far = sizes.iter().any(|size| size.widen() > layout.raw_above);
        let (mut dense, wild_columns) = (Mat::new(), &layout.wild_columns);
        if is_far && is_square || !wild_columns.is_empty() {
            dense = linalg::zeros(input.dense_width(), range.len())?;
            range.enumerate().for_each(|(slot, row)| {
                input.split(rows, row, dense.col_as_slice_mut(slot), &mut Vec::new());
            });
        }
        if !wild_columns.is_empty() {
            let mut wild = Panels::zeros(self.len(), wild_columns.len(), true)?;
            for group in pieces(self.len(), Panels::<f64>::HEIGHT) {
                let take = |i, j| std::mem::take(&mut dense[(wild_columns[j], group.start + i)]);
                let values = Mat::from_fn(group.len(), wild_columns.len(), take);
                wild.panel_mut(group).copy_from(values);
            }
            self.wild = Some(wild);
        }
        self.raw = is_far.then_some(Raw { dense, sparse });
        Ok(())
    }

    pub fn as_given(rows: Rows<'static>) -> Self {
        Self { squared_norms: vec![T::default(); rows.len()], given: Some(rows), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.squared_norms.len()
    }

    /// The sparse part's entries for each row, and its steps for each pair of rows.
    pub fn sparse_work(&self) -> (f64, f64) {
        let work = |sparse: &Postings<T>| (sparse.len() as f64, sparse.steps_per_tile() as f64);
        let ((entries, steps), len) =
            (self.sparse.as_ref().map_or((0.0, 0.0), work), self.len() as f64);
        (entries / len, steps / (len * len))
    }

    pub fn floats(&self) -> Result<&Panels<T>> {
        if let (None, Some((codes, shift))) = (self.floats.get(), &self.codes) {
            let mut floats = Panels::zeros(self.len(), shift.len(), true)?;
            for group in pieces(self.len(), Panels::<T>::HEIGHT) {
                let value = |i, j| T::narrow(codes.value(group.start + i, j) - shift[j]);
                floats.panel_mut(group.clone()).copy_from(Mat::from_fn(
                    group.len(),
                    shift.len(),
                    value,
                ));
            }
            self.floats.get_or_init(|| floats);
        }
        Ok(self.floats.get().expect("a callback's blocks are not multiplied"))
    }

    /// rows·axesᵀ, where each row of `axes` is a vector in the transformed coordinates.
    pub fn project(&self, axes: MatRef<'_, T>) -> Result<Mat<T>> {
        let (floats, mut out) = (self.floats()?, Mat::zeros(self.len(), axes.nrows()));
        let (dense_axes, sparse_axes) = axes.split_at_col(floats.width());
        floats.project(dense_axes, out.as_mut());
        if let Some(postings) = &self.sparse {
            let mut by_row = Mat::zeros(axes.nrows(), self.len());
            postings.add_projection(sparse_axes, by_row.as_mut());
            out += by_row.transpose();
        }
        Ok(out)
    }

    /// `out += weights·rows`: each row of `out` gains a weighted sum of these rows.
    pub fn add_weighted(&self, weights: MatRef<'_, T>, out: MatMut<'_, T>) -> Result<()> {
        let (floats, copy) =
            (self.floats()?, (weights.row_stride() != 1).then(|| weights.to_owned()));
        let (weights, (dense_out, sparse_out)) =
            (copy.as_ref().map_or(weights, Mat::as_ref), out.split_at_col_mut(floats.width()));
        floats.add_weighted(weights, dense_out);
        if let Some(postings) = &self.sparse {
            postings.add_weighted(weights, sparse_out);
        }
        Ok(())
    }
}
