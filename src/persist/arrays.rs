//! Arrays in every format version: a shape, then the values as one string of little-endian bytes.
//! That is a plain copy, where a value at a time would be several times slower.

use std::borrow::Cow;

use bytemuck::Pod;
use ndarray::{Array2, ArrayView2, ShapeBuilder};
use serde::{Deserialize, Serialize};

use crate::data::{CsrMatrix, Rows};
use crate::error::{Error, Result};
use crate::linalg::{self, Mat, column};
use crate::memory;
use crate::real::{Real, all_finite};

const _: () = assert!(cfg!(target_endian = "little"), "model files are little-endian");

pub fn damaged(reason: &str) -> Error {
    Error::ModelFile(format!("the file is damaged: {reason}"))
}

#[derive(Serialize, Deserialize)]
pub struct Values<'a>(#[serde(borrow, with = "serde_bytes")] pub Cow<'a, [u8]>);

impl<'a> Values<'a> {
    pub fn of<T: Pod>(values: &'a [T]) -> Self {
        Self(Cow::Borrowed(bytemuck::cast_slice(values)))
    }

    pub fn read<T: Real>(&self) -> Result<Vec<T>> {
        if !self.0.len().is_multiple_of(size_of::<T>()) {
            return Err(damaged("an array ends inside a value"));
        }
        let mut values = memory::reserve(self.0.len() / size_of::<T>())?;
        // Each piece is checked while it is still in the cache.
        for piece in self.0.chunks(1 << 14) {
            let start = values.len();
            values
                .extend(piece.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
            if !all_finite(&values[start..]) {
                return Err(damaged("an array is not finite"));
            }
        }
        Ok(values)
    }

    fn of_rows<T: Pod>(array: ArrayView2<'a, T>) -> Self {
        Self::of(array.to_slice().expect("a model's arrays are contiguous"))
    }

    /// The lower triangle of a square matrix, column by column.
    pub fn of_triangle(matrix: &Mat<f64>) -> Self {
        let columns =
            (0..matrix.ncols()).map(|j| bytemuck::cast_slice(&column(matrix.as_ref(), j)[j..]));
        Self(Cow::Owned(columns.collect::<Vec<&[u8]>>().concat()))
    }

    pub fn read_triangle(&self) -> Result<Mat<f64>> {
        let values: Vec<f64> = self.read()?;
        let n = (2 * values.len()).isqrt();
        if n * (n + 1) / 2 != values.len() {
            return Err(damaged("a triangle has the wrong length"));
        }
        let (mut matrix, mut rest) = (linalg::zeros(n, n)?, &values[..]);
        for j in 0..n {
            matrix.col_as_slice_mut(j)[j..].copy_from_slice(&rest[..n - j]);
            rest = &rest[n - j..];
        }
        Ok(matrix)
    }
}

fn shaped<T>(shape: impl ShapeBuilder<Dim = ndarray::Ix2>, values: Vec<T>) -> Result<Array2<T>> {
    Array2::from_shape_vec(shape, values).map_err(|_| damaged("an array lacks its shape"))
}

/// Column-major, after its shape.
pub type Matrix<'a> = ((usize, usize), Values<'a>);

pub fn matrix(array: &Array2<f64>) -> Matrix<'_> {
    (array.dim(), Values::of_rows(array.t()))
}

pub fn read_matrix((shape, values): &Matrix<'_>) -> Result<Array2<f64>> {
    shaped(shape.f(), values.read()?)
}

#[derive(Serialize, Deserialize)]
pub enum StoredRows<'a> {
    Single((usize, usize), #[serde(borrow)] Values<'a>),
    Double((usize, usize), #[serde(borrow)] Values<'a>),
    Sparse {
        single: bool,
        n_cols: usize,
        row_starts: Cow<'a, [usize]>,
        columns: Cow<'a, [usize]>,
        #[serde(borrow)]
        values: Values<'a>,
    },
    /// From version 2.
    Bytes((usize, usize), #[serde(borrow)] Values<'a>),
}

impl<'a> StoredRows<'a> {
    pub fn of(rows: &'a Rows<'_>) -> Self {
        match rows {
            Rows::Single(array) => Self::Single(array.dim(), Values::of_rows(array.view())),
            Rows::Double(array) => Self::Double(array.dim(), Values::of_rows(array.view())),
            Rows::Bytes(array) => Self::Bytes(array.dim(), Values::of_rows(array.view())),
            Rows::Sparse(csr) => Self::Sparse {
                single: csr.is_single(),
                n_cols: csr.ncols(),
                row_starts: csr.row_starts().into(),
                columns: csr.columns().into(),
                values: Values::of(csr.values()),
            },
        }
    }

    pub fn read(&self) -> Result<Rows<'static>> {
        let rows = match self {
            Self::Single(shape, values) => Rows::Single(shaped(*shape, values.read()?)?.into()),
            Self::Double(shape, values) => Rows::Double(shaped(*shape, values.read()?)?.into()),
            Self::Bytes(shape, values) => {
                let mut bytes = memory::reserve(values.0.len())?;
                bytes.extend_from_slice(&values.0);
                Rows::Bytes(shaped(*shape, bytes)?.into())
            }
            Self::Sparse { single, n_cols, row_starts, columns, values } => {
                let values: Vec<f64> = values.read()?;
                let matrix = if *single {
                    let values: Vec<f32> = values.into_iter().map(f32::narrow).collect();
                    CsrMatrix::new(*n_cols, row_starts, columns, &values)
                } else {
                    CsrMatrix::new(*n_cols, row_starts, columns, &values)
                };
                let malformed = |error| {
                    if let Error::InvalidInput(why) = error { damaged(&why) } else { error }
                };
                matrix.map_err(malformed)?.into()
            }
        };
        rows.require_entries().map_err(|_| damaged("the rows are empty")).map(|()| rows)
    }
}
