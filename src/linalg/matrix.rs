//! Views, copies and entry-by-entry arithmetic.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use ndarray::Array2;

use crate::error::Result;
use crate::memory::{self, Buffer};
use crate::real::{Real, all_finite};
use crate::tuning::pieces;

/// A large matrix of zeros that costs memory only for the columns in use.
pub struct Columns {
    values: Buffer<f64>,
    n_rows: usize,
}

impl Columns {
    pub fn zeros(n_rows: usize, capacity: usize) -> Result<Self> {
        let values = Buffer::zeros(n_rows.saturating_mul(capacity))?;
        Ok(Self { values, n_rows })
    }

    pub fn first(&self, count: usize) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values[..self.n_rows * count], self.n_rows, count)
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    pub fn first_mut(&mut self, count: usize) -> MatMut<'_, f64> {
        matrix_mut(&mut self.values, self.n_rows, count)
    }
}

/// `Mat::zeros`, with an error where that would panic for want of memory.
pub fn zeros<T: Real>(n_rows: usize, n_cols: usize) -> Result<Mat<T>> {
    let mut matrix = Mat::new();
    let bytes = n_rows as f64 * n_cols as f64 * size_of::<T>() as f64;
    memory::attempt(bytes, || matrix.try_reserve(n_rows, n_cols).ok())?;
    #[cfg(target_os = "linux")]
    memory::ask_for_huge_pages(matrix.as_ptr(), n_rows * n_cols);
    matrix.resize_with(n_rows, n_cols, |_, _| T::default());
    Ok(matrix)
}

/// The start of `values` as a column-major matrix.
pub fn matrix_mut<T>(values: &mut [T], n_rows: usize, n_cols: usize) -> MatMut<'_, T> {
    MatMut::from_column_major_slice_mut(&mut values[..n_rows * n_cols], n_rows, n_cols)
}

/// `values` as a matrix of one column.
pub fn as_column<T>(values: &[T]) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

#[inline]
pub fn column<T>(matrix: MatRef<'_, T>, index: usize) -> &[T] {
    let column = matrix.col(index).try_as_col_major();
    column.expect("matrices are column-major").as_slice()
}

#[inline]
pub fn column_mut<T>(matrix: MatMut<'_, T>, index: usize) -> &mut [T] {
    let column = matrix.col_mut(index).try_as_col_major_mut();
    column.expect("matrices are column-major").as_slice_mut()
}

/// A column-major copy in another precision.
pub fn convert<A: Real, B: Real>(matrix: MatRef<'_, A>) -> Mat<B> {
    faer::zip!(matrix).map(|faer::unzip!(value)| B::narrow(value.widen()))
}

/// `out = convert(matrix)ᵀ`, both column-major. Eight columns at a time fill whole cache lines.
pub fn transpose_into<A: Copy, B>(
    mut out: MatMut<'_, B>,
    matrix: MatRef<'_, A>,
    convert: impl Fn(A) -> B,
) {
    const GROUP: usize = 8;
    let (len, whole) = (matrix.nrows(), matrix.ncols() / GROUP * GROUP);
    for first in (0..whole).step_by(GROUP) {
        let columns: [_; GROUP] = std::array::from_fn(|j| &column(matrix, first + j)[..len]);
        for i in 0..len {
            let target = &mut column_mut(out.rb_mut(), i)[first..first + GROUP];
            target.iter_mut().zip(columns).for_each(|(out, column)| *out = convert(column[i]));
        }
    }
    for j in whole..matrix.ncols() {
        let target = out.rb_mut().row_mut(j).iter_mut();
        target.zip(column(matrix, j)).for_each(|(out, &value)| *out = convert(value));
    }
}

pub fn is_finite(matrix: MatRef<'_, f64>) -> bool {
    (0..matrix.ncols()).all(|j| all_finite(column(matrix, j)))
}

pub fn scale(values: &mut [f64], factor: f64) {
    for value in values {
        *value *= factor;
    }
}

pub fn add_constant(values: &mut [f64], constant: f64) {
    for value in values {
        *value += constant;
    }
}

/// `target[i] *= factors[i]`.
pub fn multiply_entries(target: &mut [f64], factors: faer::ColRef<'_, f64>) {
    let target = faer::ColMut::from_slice_mut(target);
    faer::zip!(target, factors).for_each(|faer::unzip!(target, factor)| *target *= *factor);
}

/// `target += factor·source`.
#[inline]
pub fn add_scaled<T: Real>(target: &mut [T], factor: T, source: &[T]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Not faer's `*`, which would start rayon's global pool.
    let (a, b) = (faer::RowRef::from_slice(a), faer::ColRef::from_slice(b));
    faer::linalg::matmul::dot::inner_prod(a, faer::Conj::No, b, faer::Conj::No)
}

/// ‖a − b‖², in eight sums so that it vectorises.
#[inline]
pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    let ((eights, rest), (others, other_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let add = |sums: [f64; 8], (a, b): (&[f64; 8], &[f64; 8])| {
        std::array::from_fn(|i| sums[i] + (a[i] - b[i]).powi(2))
    };
    let sums = eights.iter().zip(others).fold([0.0; 8], add);
    sums.iter().sum::<f64>()
        + rest.iter().zip(other_rest).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
}

/// The Euclidean norm, safe from overflow and underflow.
pub fn norm(values: &[f64]) -> f64 {
    faer::ColRef::from_slice(values).norm_l2()
}

/// A column-major array with the entries of `matrix`.
pub fn to_array(matrix: MatRef<'_, f64>) -> Result<Array2<f64>> {
    let (n_rows, n_cols) = matrix.shape();
    let mut transposed = memory::array(n_cols, n_rows)?;
    let values = transposed.as_slice_mut().expect("a new array is contiguous");
    matrix_mut(values, n_rows, n_cols).copy_from(matrix);
    Ok(transposed.reversed_axes())
}

/// The matrix in an array made by [`to_array`].
pub fn view(array: &Array2<f64>) -> MatRef<'_, f64> {
    let values = array.t().to_slice().expect("the array is column-major");
    MatRef::from_column_major_slice(values, array.nrows(), array.ncols())
}

pub fn diagonal(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), values.len(), |i, j| if i == j { values[i] } else { 0.0 })
}

/// Copies the lower triangle over the upper one.
pub fn mirror_lower<T: Real>(mut matrix: MatMut<'_, T>) {
    for j in 1..matrix.ncols() {
        let (left, right) = matrix.rb_mut().split_at_col_mut(j);
        right.get_mut(..j, 0).copy_from(left.rb().row(j).transpose());
    }
}

pub fn select_columns(matrix: &Mat<f64>, columns: &[usize]) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), columns.len(), |i, j| matrix[(i, columns[j])])
}

pub fn column_strips(mut rest: MatMut<'_, f64>, width: usize) -> Vec<MatMut<'_, f64>> {
    let mut strips = Vec::new();
    for columns in pieces(rest.ncols(), width) {
        let strip;
        (strip, rest) = rest.split_at_col_mut(columns.len());
        strips.push(strip);
    }
    strips
}
