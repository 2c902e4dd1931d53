//! Validated rows: dense or sparse, float32 or float64, all read as float64.

mod input;
mod sparse;

pub use input::{Element, Input};
pub use sparse::CsrMatrix;

use std::ops::Range;

use ndarray::{Array2, ArrayBase, ArrayView2, CowRepr, Ix2};

use crate::error::{Error, Result};
use crate::memory::{self, FEWER_ROWS};
use crate::real::{Real, all_finite};

/// `CowArray`, spelled out so that it is covariant in `'a`.
type Dense<'a, T> = ArrayBase<CowRepr<'a, T>, Ix2, T>;

/// At least one row and one column of finite values.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    Single(Dense<'a, f32>),
    Double(Dense<'a, f64>),
    Sparse(std::borrow::Cow<'a, CsrMatrix>),
}

/// Runs the first expression on dense rows of either precision, or the second on sparse rows.
macro_rules! by_layout {
    ($rows:expr, $array:ident => $dense:expr, $csr:ident => $sparse:expr) => {
        match $rows {
            Rows::Single($array) => $dense,
            Rows::Double($array) => $dense,
            Rows::Sparse($csr) => $sparse,
        }
    };
}

impl Rows<'_> {
    /// Checks what the type promises.
    pub fn validated(self) -> Result<Self> {
        if self.len() == 0 || self.width() == 0 {
            return Err(Error::EmptyInput);
        }
        let first = by_layout!(&self, array => first_non_finite(array.view()), csr => csr.first_non_finite());
        first.map_or(Ok(self), |(row, column)| Err(Error::NonFinite { row, column }))
    }

    /// As [`Self::validated`], but NaN passes, as the mark of a missing value.
    pub fn validated_with_gaps(self) -> Result<Self> {
        if self.len() == 0 || self.width() == 0 {
            return Err(Error::EmptyInput);
        }
        let mut first = None;
        for row in 0..self.len() {
            self.for_each_entry(row, |column, value| {
                first = first.or(value.is_infinite().then_some((row, column)));
            });
        }
        first.map_or(Ok(self), |(row, column)| Err(Error::NonFinite { row, column }))
    }

    pub fn len(&self) -> usize {
        by_layout!(self, array => array.nrows(), csr => csr.nrows())
    }

    pub fn width(&self) -> usize {
        by_layout!(self, array => array.ncols(), csr => csr.ncols())
    }

    pub fn stored_values(&self) -> usize {
        by_layout!(self, array => array.len(), csr => csr.values().len())
    }

    pub fn is_single(&self) -> bool {
        match self {
            Self::Single(_) => true,
            Self::Double(_) => false,
            Self::Sparse(csr) => csr.is_single(),
        }
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse(_))
    }

    pub fn require_width(&self, expected: usize) -> Result<()> {
        match self.width() {
            found if found == expected => Ok(()),
            found => Err(Error::DimensionMismatch { expected, found }),
        }
    }

    /// Writes all the columns of one row, zeros included.
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        by_layout!(self, array => read_dense(array.view(), row, 0, out), csr => {
            out.fill(0.0);
            csr.row(row).for_each(|(column, value)| out[column] = value);
        });
    }

    /// Writes a stretch of one dense row.
    pub fn read_part(&self, row: usize, columns: Range<usize>, out: &mut [f64]) {
        let out = &mut out[..columns.len()];
        by_layout!(self, array => read_dense(array.view(), row, columns.start, out), _csr => {
            unreachable!("a kernel matrix is dense")
        });
    }

    /// Visits the non-zero entries of one row, in column order.
    pub fn for_each_entry(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let visit = |(column, value): (usize, f64)| {
            if value != 0.0 {
                visit(column, value);
            }
        };
        by_layout!(self,
            array => array.row(row).iter().map(|value| value.widen()).enumerate().for_each(visit),
            csr => csr.row(row).for_each(visit));
    }

    /// The population variance of each column; exactly 0 for a constant one.
    pub fn column_variances(&self) -> Vec<f64> {
        let (n, d) = (self.len() as f64, self.width());
        // Offsets from the first row, with the zeros that are not visited counted apart.
        let (mut centres, mut zeros) = (vec![0.0; d], vec![n; d]);
        self.read_row(0, &mut centres);
        let (mut sums, mut squares) = (vec![0.0; d], vec![0.0; d]);
        for row in 0..self.len() {
            self.for_each_entry(row, |f, value| {
                (sums[f], zeros[f]) = (sums[f] + (value - centres[f]), zeros[f] - 1.0);
            });
        }
        (0..d).for_each(|f| centres[f] += (sums[f] - zeros[f] * centres[f]) / n);
        for row in 0..self.len() {
            self.for_each_entry(row, |f, value| squares[f] += (value - centres[f]).powi(2));
        }
        (0..d).map(|f| (squares[f] + zeros[f] * centres[f].powi(2)) / n).collect()
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: impl ExactSizeIterator<Item = usize>) -> Result<Rows<'static>> {
        let share = rows.len() as f64 / self.len() as f64;
        let bytes_per_value = by_layout!(self, array => size_of_val(&array[(0, 0)]), _csr => 16);
        memory::require(share * (self.stored_values() * bytes_per_value) as f64, FEWER_ROWS)?;
        Ok(match self {
            Self::Single(array) => Rows::Single(select_dense(array.view(), rows)?.into()),
            Self::Double(array) => Rows::Double(select_dense(array.view(), rows)?.into()),
            Self::Sparse(csr) => csr.select(rows)?.into(),
        })
    }

    pub fn to_static(&self) -> Result<Rows<'static>> {
        self.select(0..self.len())
    }

    /// The mean of each group of rows, in the layout and precision of these rows.
    pub fn group_means(&self, groups: &[Vec<usize>]) -> Rows<'static> {
        if let Self::Sparse(csr) = self {
            return csr.group_means(groups).into();
        }
        let mut means = Array2::zeros((groups.len(), self.width()));
        for (mut mean, group) in means.rows_mut().into_iter().zip(groups) {
            for &row in group {
                self.for_each_entry(row, |column, value| mean[column] += value);
            }
            mean /= group.len() as f64;
        }
        if self.is_single() {
            Rows::Single(means.mapv(f32::narrow).into())
        } else {
            Rows::Double(means.into())
        }
    }
}

impl From<CsrMatrix> for Rows<'_> {
    fn from(matrix: CsrMatrix) -> Self {
        Self::Sparse(std::borrow::Cow::Owned(matrix))
    }
}

/// At most `count` of the indices `0..len`, evenly spread.
pub fn spread_out(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    let count = count.min(len);
    (0..count).map(move |index| index * len / count)
}

fn first_non_finite<T: Real>(array: ArrayView2<'_, T>) -> Option<(usize, usize)> {
    if array.as_slice_memory_order().is_some_and(all_finite) {
        return None;
    }
    let found = array.indexed_iter().find(|(_, value)| !value.widen().is_finite());
    found.map(|(position, _)| position)
}

#[inline]
fn read_dense<T: Real>(array: ArrayView2<'_, T>, row: usize, start: usize, out: &mut [f64]) {
    let row = array.row(row);
    match row.to_slice() {
        Some(values) => out.iter_mut().zip(&values[start..]).for_each(|(o, v)| *o = v.widen()),
        None => out.iter_mut().zip(start..).for_each(|(o, column)| *o = row[column].widen()),
    }
}

fn select_dense<T: Real>(
    array: ArrayView2<'_, T>,
    rows: impl ExactSizeIterator<Item = usize>,
) -> Result<Array2<T>> {
    let mut copy = memory::array(rows.len(), array.ncols())?;
    for (mut target, row) in copy.rows_mut().into_iter().zip(rows) {
        target.assign(&array.row(row));
    }
    Ok(copy)
}
