//! Rows: dense or sparse, of floats or bytes, all read as float64.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{ArrayBase, CowRepr, Ix2, s};

use super::dense::{self, Value};
use super::sparse::CsrMatrix;
use crate::error::{Error, Result};
use crate::linalg::{self, Mat, MatMut, ReborrowMut};
use crate::memory::{self, FEWER_ROWS};
use crate::real::Real;
use crate::simd::SIMD;

/// `CowArray`, spelled out so that it is covariant in `'a`.
type Dense<'a, T> = ArrayBase<CowRepr<'a, T>, Ix2, T>;

/// At least one row and one column of finite values.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    Single(Dense<'a, f32>),
    Double(Dense<'a, f64>),
    /// Bits, pixels and small counts, which would take eight times the room as floats.
    Bytes(Dense<'a, u8>),
    Sparse(Cow<'a, CsrMatrix>),
}

/// Runs the first expression on dense rows of any type, or the second on sparse rows.
macro_rules! by_layout {
    ($rows:expr, $array:ident => $dense:expr, $csr:ident => $sparse:expr) => {
        match $rows {
            Rows::Single($array) => $dense,
            Rows::Double($array) => $dense,
            Rows::Bytes($array) => $dense,
            Rows::Sparse($csr) => $sparse,
        }
    };
}

impl Rows<'_> {
    /// Checks what the type promises.
    pub fn validated(self) -> Result<Self> {
        self.require_finite().map(|()| self)
    }

    pub fn require_finite(&self) -> Result<()> {
        self.refuse_non_finite(|value| !value.is_finite())
    }

    /// As [`Self::validated`], but NaN passes, as the mark of a missing value.
    pub fn validated_with_gaps(self) -> Result<Self> {
        self.refuse_non_finite(f64::is_infinite).map(|()| self)
    }

    fn refuse_non_finite(&self, is_wrong: impl Fn(f64) -> bool) -> Result<()> {
        self.require_entries()?;
        let first = if let Self::Bytes(_) = self { None } else { self.find(is_wrong) };
        first.map_or(Ok(()), |(row, column)| Err(Error::NonFinite { row, column }))
    }

    /// The row and column of the first value that `is_wrong`.
    pub fn find(&self, is_wrong: impl Fn(f64) -> bool) -> Option<(usize, usize)> {
        by_layout!(self, array => dense::find(array.view(), is_wrong), csr => csr.find(is_wrong))
    }

    pub fn require_entries(&self) -> Result<()> {
        if self.len() == 0 || self.width() == 0 { Err(Error::EmptyInput) } else { Ok(()) }
    }

    pub fn require_dense(&self) -> Result<()> {
        let message = "a precomputed matrix must be dense; sparse input is not supported for it";
        if self.is_sparse() { Err(Error::InvalidInput(message.into())) } else { Ok(()) }
    }

    pub fn view(&self) -> Rows<'_> {
        match self {
            Self::Single(array) => Rows::Single(array.view().into()),
            Self::Double(array) => Rows::Double(array.view().into()),
            Self::Bytes(array) => Rows::Bytes(array.view().into()),
            Self::Sparse(csr) => Rows::Sparse(Cow::Borrowed(csr)),
        }
    }

    /// The memory that a copy takes.
    pub fn bytes(&self) -> f64 {
        let each = by_layout!(self, array => size_of_val(&array[(0, 0)]), _csr => 16);
        each as f64 * self.stored_values() as f64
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

    /// The non-zero entries of a range of rows, or a bound on them.
    pub fn entries_in(&self, range: Range<usize>) -> usize {
        by_layout!(self, array => array.slice(s![range, ..]).fold(0, |count, x| count + usize::from(x.widened() != 0.0)),
            csr => csr.row_starts()[range.end] - csr.row_starts()[range.start])
    }

    pub fn is_single(&self) -> bool {
        match self {
            Self::Single(_) => true,
            Self::Double(_) | Self::Bytes(_) => false,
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
    #[inline]
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        by_layout!(self, array => dense::read(array.row(row), out), csr => {
            out.fill(0.0);
            csr.row(row).for_each(|(column, value)| out[column] = value);
        });
    }

    /// Writes each of these dense rows from its column `first` on, less `shift`, into a column of `out`.
    pub fn read_shifted<T: Real>(
        &self,
        range: Range<usize>,
        first: usize,
        shift: &[f64],
        mut out: MatMut<'_, T>,
    ) {
        by_layout!(self, array => {
            let part = array.slice(s![range, first..]);
            dispatch!(*SIMD, _simd => for (slot, row) in part.rows().into_iter().enumerate() {
                dense::read_shifted(row, shift, linalg::column_mut(out.rb_mut(), slot));
            });
        }, _csr => unreachable!("the rows are dense"));
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        by_layout!(self, array => array[(row, column)].widened(), csr => {
            csr.row(row).find(|entry| entry.0 == column).map_or(0.0, |entry| entry.1)
        })
    }

    /// A part of a dense matrix, or its transpose. It is read in the order of its memory.
    pub fn read_tile(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        transposed: bool,
    ) -> Mat<f64> {
        by_layout!(self, array => {
            let part = array.slice(s![rows, columns]);
            dense::column_major(if transposed { part.t() } else { part.view() })
        }, _csr => unreachable!("a kernel matrix is dense"))
    }

    /// Visits the non-zero entries of one row, in column order.
    pub fn for_each_entry(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let visit = |(column, value): (usize, f64)| {
            if value != 0.0 {
                visit(column, value);
            }
        };
        by_layout!(self,
            array => array.row(row).iter().map(|value| value.widened()).enumerate().for_each(visit),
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
        memory::require(share * self.bytes(), FEWER_ROWS)?;
        Ok(match self {
            Self::Single(array) => Rows::Single(dense::select(array.view(), rows)?.into()),
            Self::Double(array) => Rows::Double(dense::select(array.view(), rows)?.into()),
            Self::Bytes(array) => Rows::Bytes(dense::select(array.view(), rows)?.into()),
            Self::Sparse(csr) => csr.select(rows)?.into(),
        })
    }

    pub fn to_static(&self) -> Result<Rows<'static>> {
        self.select(0..self.len())
    }

    /// Whether a row's values lie apart in memory, as in Fortran order or a data frame.
    pub fn is_strided(&self) -> bool {
        by_layout!(self, array => array.row(0).to_slice().is_none(), _csr => false)
    }

    /// The mean of each group of rows, in the layout and precision of these rows.
    pub fn group_means(&self, groups: &[Vec<usize>]) -> Result<Rows<'static>> {
        if let Self::Sparse(csr) = self {
            return csr.group_means(groups).map(Rows::from);
        }
        let mut means = memory::array::<f64>(groups.len(), self.width())?;
        for (mut mean, group) in means.rows_mut().into_iter().zip(groups) {
            for &row in group {
                self.for_each_entry(row, |column, value| mean[column] += value);
            }
            mean /= group.len() as f64;
        }
        Ok(if self.is_single() {
            Rows::Single(means.mapv(f32::narrow).into())
        } else {
            Rows::Double(means.into())
        })
    }
}

impl From<CsrMatrix> for Rows<'_> {
    fn from(matrix: CsrMatrix) -> Self {
        Self::Sparse(Cow::Owned(matrix))
    }
}

/// At most `count` of the indices `0..len`, evenly spread.
pub fn spread_out(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    let count = count.min(len);
    (0..count).map(move |index| index * len / count)
}
