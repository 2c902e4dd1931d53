//! Arrays in serialised form: a shape, then the values as one string of little-endian bytes.
//! That is a plain copy, where a value at a time would be several times slower.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2, ShapeBuilder};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{CsrMatrix, Rows};
use crate::linalg::{Mat, column};
use crate::memory;
use crate::real::{Real, all_finite};

const _: () = assert!(cfg!(target_endian = "little"), "model files are little-endian");

#[derive(Serialize, Deserialize)]
struct Values<'a>(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>);

impl<'a> Values<'a> {
    fn of<T: Real>(values: &'a [T]) -> Self {
        Self(Cow::Borrowed(bytemuck::cast_slice(values)))
    }

    fn of_rows<T: Real>(array: ArrayView2<'a, T>) -> Self {
        array
            .to_slice()
            .map_or_else(|| Self::owned(&array.iter().copied().collect::<Vec<T>>()), Self::of)
    }

    fn owned<T: Real>(values: &[T]) -> Self {
        Self(Cow::Owned(bytemuck::cast_slice(values).to_vec()))
    }

    fn read<T: Real, E: serde::de::Error>(&self) -> Result<Vec<T>, E> {
        if !self.0.len().is_multiple_of(size_of::<T>()) {
            return Err(E::custom("an array ends inside a value"));
        }
        let mut values = memory::reserve(self.0.len() / size_of::<T>()).map_err(E::custom)?;
        // Each piece is checked while it is still in the cache.
        for piece in self.0.chunks(1 << 14) {
            let start = values.len();
            values
                .extend(piece.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
            if !all_finite(&values[start..]) {
                return Err(E::custom("an array is not finite"));
            }
        }
        Ok(values)
    }
}

pub mod vector {
    use super::{Deserialize, Deserializer, Serialize, Serializer, Values};

    pub fn serialize<'a, S: Serializer>(
        values: impl ndarray::AsArray<'a, f64>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        Values::of_rows(values.into().insert_axis(ndarray::Axis(0))).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, V: FromIterator<f64>>(
        deserializer: D,
    ) -> Result<V, D::Error> {
        Ok(Values::deserialize(deserializer)?.read()?.into_iter().collect())
    }
}

/// A column-major matrix.
pub mod matrix {
    use serde::de::Error;

    use super::{Array2, Deserialize, Deserializer, Serialize, Serializer, ShapeBuilder, Values};

    pub fn serialize<S: Serializer>(array: &Array2<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        (array.dim(), Values::of_rows(array.t())).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Array2<f64>, D::Error> {
        let (shape, values) = <((usize, usize), Values<'de>)>::deserialize(deserializer)?;
        Array2::from_shape_vec(shape.f(), values.read()?).map_err(D::Error::custom)
    }
}

/// The lower triangle of a square matrix, column by column.
pub mod lower_triangle {
    use serde::de::Error;

    use super::{Deserialize, Deserializer, Mat, Serialize, Serializer, Values, column};

    pub fn serialize<S: Serializer>(matrix: &Mat<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        let columns: Vec<&[f64]> =
            (0..matrix.ncols()).map(|j| &column(matrix.as_ref(), j)[j..]).collect();
        Values::of(&columns.concat()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mat<f64>, D::Error> {
        let values: Vec<f64> = Values::deserialize(deserializer)?.read()?;
        let n = (2 * values.len()).isqrt();
        if n * (n + 1) / 2 != values.len() {
            return Err(D::Error::custom("a triangle has the wrong length"));
        }
        Ok(Mat::from_fn(
            n,
            n,
            |i, j| {
                if i >= j { values[j * n - j * (j + 1) / 2 + i] } else { 0.0 }
            },
        ))
    }
}

#[derive(Serialize, Deserialize)]
enum StoredRows<'a> {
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
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = match self {
            Self::Single(array) => StoredRows::Single(array.dim(), Values::of_rows(array.view())),
            Self::Double(array) => StoredRows::Double(array.dim(), Values::of_rows(array.view())),
            Self::Sparse(csr) => StoredRows::Sparse {
                single: csr.is_single(),
                n_cols: csr.ncols(),
                row_starts: csr.row_starts().into(),
                columns: csr.columns().into(),
                values: Values::of(csr.values()),
            },
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rows<'static> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fn dense<T: Real, E: serde::de::Error>(
            shape: (usize, usize),
            values: &Values<'_>,
        ) -> Result<Array2<T>, E> {
            Array2::from_shape_vec(shape, values.read()?).map_err(E::custom)
        }
        let rows = match StoredRows::deserialize(deserializer)? {
            StoredRows::Single(shape, values) => Rows::Single(dense(shape, &values)?.into()),
            StoredRows::Double(shape, values) => Rows::Double(dense(shape, &values)?.into()),
            StoredRows::Sparse { single, n_cols, row_starts, columns, values } => {
                let values: Vec<f64> = values.read()?;
                let matrix = if single {
                    let values: Vec<f32> = values.into_iter().map(f32::narrow).collect();
                    CsrMatrix::new(n_cols, &row_starts, &columns, &values)
                } else {
                    CsrMatrix::new(n_cols, &row_starts, &columns, &values)
                };
                matrix.map_err(D::Error::custom)?.into()
            }
        };
        if rows.len() == 0 || rows.width() == 0 {
            return Err(D::Error::custom("the rows are empty"));
        }
        Ok(rows)
    }
}
