//! Sparse rows in compressed sparse row form.

use crate::error::{Error, Result};
use crate::memory::{self, FEWER_ROWS};
use crate::real::Real;

/// A column and its value.
const ENTRY_BYTES: f64 = size_of::<(usize, f64)>() as f64;

/// A sparse matrix in compressed sparse row form.
///
/// ```
/// // [[1, 0, 2], [0, 3, 0]]
/// let x = kpca::CsrMatrix::new(3, &[0, 2, 3], &[0, 2, 1], &[1.0, 2.0, 3.0])?;
/// assert_eq!((x.nrows(), x.ncols()), (2, 3));
/// # Ok::<(), kpca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CsrMatrix {
    n_cols: usize,
    row_starts: Vec<usize>,
    /// Strictly increasing within each row.
    columns: Vec<usize>,
    values: Vec<f64>,
    single: bool,
}

impl CsrMatrix {
    /// Copies a matrix whose row `i` is the entries `row_starts[i]..row_starts[i + 1]`.
    /// A row's columns may come in any order, and repeated ones are added up.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the three slices do not describe a matrix of `n_cols` columns,
    /// or [`Error::OutOfMemory`].
    pub fn new<T: Real>(
        n_cols: usize,
        row_starts: &[usize],
        columns: &[usize],
        values: &[T],
    ) -> Result<Self> {
        let well_formed = row_starts.first() == Some(&0)
            && row_starts.is_sorted()
            && row_starts.last().is_some_and(|&end| end <= columns.len())
            && columns.len() == values.len()
            && columns.iter().all(|&column| column < n_cols)
            && i64::try_from(n_cols).is_ok_and(|n_cols| n_cols < 1 << 48);
        if !well_formed {
            let message = "the sparse matrix is malformed: its indices do not fit its shape";
            return Err(Error::InvalidInput(message.into()));
        }
        let n_rows = row_starts.len() - 1;
        let mut matrix = Self::with_room(n_cols, T::IS_SINGLE, n_rows, row_starts[n_rows])?;
        let longest = row_starts.windows(2).map(|bounds| bounds[1] - bounds[0]).max().unwrap_or(0);
        // Sorting a row can take a second copy of it.
        memory::require(2.0 * ENTRY_BYTES * longest as f64, FEWER_ROWS)?;
        let mut entries = memory::reserve(longest)?;
        for bounds in row_starts.windows(2) {
            entries.extend((bounds[0]..bounds[1]).map(|at| (columns[at], values[at].widen())));
            matrix.push_row(&mut entries);
        }
        Ok(matrix)
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// The number of columns.
    pub fn ncols(&self) -> usize {
        self.n_cols
    }

    /// No rows yet, and room for so many that filling it allocates nothing.
    pub(crate) fn with_room(
        n_cols: usize,
        single: bool,
        n_rows: usize,
        entries: usize,
    ) -> Result<Self> {
        let bytes = ENTRY_BYTES * entries as f64 + size_of::<usize>() as f64 * n_rows as f64;
        memory::require(bytes, FEWER_ROWS)?;
        let mut row_starts = memory::reserve(n_rows + 1)?;
        row_starts.push(0);
        let (columns, values) = (memory::reserve(entries)?, memory::reserve(entries)?);
        Ok(Self { n_cols, row_starts, columns, values, single })
    }

    /// Appends a row, and leaves `entries` empty.
    pub(crate) fn push_row(&mut self, entries: &mut Vec<(usize, f64)>) {
        entries.sort_by_key(|&(column, _)| column);
        for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
            let sum: f64 = repeats.iter().map(|&(_, value)| value).sum();
            self.columns.push(repeats[0].0);
            self.values.push(if self.single { f32::narrow(sum).widen() } else { sum });
        }
        self.row_starts.push(self.columns.len());
        entries.clear();
    }

    pub(crate) fn row_starts(&self) -> &[usize] {
        &self.row_starts
    }

    pub(crate) fn columns(&self) -> &[usize] {
        &self.columns
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    pub(crate) fn is_single(&self) -> bool {
        self.single
    }

    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.row_starts[row]..self.row_starts[row + 1];
        let values = self.values[entries.clone()].iter().copied();
        self.columns[entries].iter().copied().zip(values)
    }

    /// The row and column of the first value that `is_wrong`.
    pub(crate) fn find(&self, is_wrong: impl Fn(f64) -> bool) -> Option<(usize, usize)> {
        let at = self.values.iter().position(|&value| is_wrong(value))?;
        Some((self.row_starts.partition_point(|&start| start <= at) - 1, self.columns[at]))
    }

    pub(crate) fn select(&self, rows: impl ExactSizeIterator<Item = usize>) -> Result<Self> {
        let mut chosen = memory::reserve(rows.len())?;
        chosen.extend(rows);
        let entries =
            chosen.iter().map(|&row| self.row_starts[row + 1] - self.row_starts[row]).sum();
        let mut copy = Self::with_room(self.n_cols, self.single, chosen.len(), entries)?;
        for row in chosen {
            let entries = self.row_starts[row]..self.row_starts[row + 1];
            copy.columns.extend_from_slice(&self.columns[entries.clone()]);
            copy.values.extend_from_slice(&self.values[entries]);
            copy.row_starts.push(copy.columns.len());
        }
        Ok(copy)
    }

    pub(crate) fn group_means(&self, groups: &[Vec<usize>]) -> Result<Self> {
        let mut means = Self::with_room(self.n_cols, self.single, groups.len(), self.values.len())?;
        let mut entries = Vec::new();
        for group in groups {
            let members = group.iter().flat_map(|&row| self.row(row));
            entries.extend(members.map(|(column, value)| (column, value / group.len() as f64)));
            means.push_row(&mut entries);
        }
        Ok(means)
    }

    /// Σ term(a, b) between one of these rows and one of `other`'s.
    pub(crate) fn distance(
        &self,
        row: usize,
        other: &Self,
        other_row: usize,
        term: impl Fn(f64, f64) -> f64,
    ) -> f64 {
        let mut rest = other.row(other_row).peekable();
        let mut sum = 0.0;
        for (column, value) in self.row(row) {
            while let Some((_, alone)) = rest.next_if(|&(earlier, _)| earlier < column) {
                sum += term(0.0, alone);
            }
            let partner = rest.next_if(|&(same, _)| same == column);
            sum += term(value, partner.map_or(0.0, |(_, value)| value));
        }
        sum + rest.map(|(_, alone)| term(0.0, alone)).sum::<f64>()
    }
}
