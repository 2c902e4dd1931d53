//! Python's arrays as rows, and back.

use std::borrow::Cow;

use ndarray::{Array, ArrayRef, Dimension, aview1};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::data::{CsrMatrix, Element, Entry, Rows};

/// An array, or a CSR matrix as the tuple `(data, indices, indptr, n_columns)`.
pub enum Matrix<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
    Bytes(PyReadonlyArray2<'py, u8>),
    Sparse(CsrMatrix),
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = object.extract() {
            return aligned(array).map(Self::Double);
        }
        if let Ok(array) = object.extract() {
            return aligned(array).map(Self::Single);
        }
        if let Ok(array) = object.extract() {
            return Ok(Self::Bytes(array));
        }
        sparse::<f64>(object)
            .or_else(|_| sparse::<f32>(object))?
            .map(Self::Sparse)
            .map_err(PyErr::from)
    }
}

/// rust-numpy would hand out misaligned references without a word.
fn aligned<T: numpy::Element>(array: PyReadonlyArray2<'_, T>) -> PyResult<PyReadonlyArray2<'_, T>> {
    if array.is_aligned() {
        Ok(array)
    } else {
        Err(PyValueError::new_err("the array is not aligned"))
    }
}

fn sparse<T: Element + numpy::Element>(
    object: Borrowed<'_, '_, PyAny>,
) -> PyResult<crate::Result<CsrMatrix>> {
    type Indices<'py> = PyReadonlyArray1<'py, usize>;
    let (values, columns, row_starts, n_cols): (
        PyReadonlyArray1<'_, T>,
        Indices<'_>,
        Indices<'_>,
        usize,
    ) = object.extract()?;
    Ok(CsrMatrix::new(n_cols, row_starts.as_slice()?, columns.as_slice()?, values.as_slice()?))
}

impl Matrix<'_> {
    /// Not yet validated, which can wait until the GIL is released.
    pub fn rows(&self) -> Rows<'_> {
        match self {
            Self::Double(array) => f64::rows(array.as_array()),
            Self::Single(array) => f32::rows(array.as_array()),
            Self::Bytes(array) => u8::rows(array.as_array()),
            Self::Sparse(matrix) => Rows::Sparse(Cow::Borrowed(matrix)),
        }
    }
}

/// A copy, in the form that [`Matrix`] takes.
pub fn to_python(py: Python<'_>, rows: &Rows<'_>) -> PyResult<Py<PyAny>> {
    match rows {
        Rows::Double(array) => copy(py, array),
        Rows::Single(array) => copy(py, array),
        Rows::Bytes(array) => copy(py, array),
        Rows::Sparse(csr) => {
            let indices = |indices| copy(py, &aview1(indices));
            (
                copy(py, &aview1(csr.values()))?,
                indices(csr.columns())?,
                indices(csr.row_starts())?,
                csr.ncols(),
            )
                .into_py_any(py)
        }
    }
}

/// Checks the memory first, because rust-numpy panics if NumPy has none.
pub fn copy<T: numpy::Element, D: Dimension>(
    py: Python<'_>,
    array: &ArrayRef<T, D>,
) -> PyResult<Py<PyAny>> {
    crate::memory::require((array.len() * size_of::<T>()) as f64, "free some memory")?;
    array.view().to_pyarray(py).into_py_any(py)
}

/// Hands an array over to Python without a copy.
pub fn hand_over<T: numpy::Element, D: Dimension>(py: Python<'_>, array: Array<T, D>) -> Py<PyAny> {
    array.into_pyarray(py).into_any().unbind()
}

/// Row weights, if there are any.
pub type Vector<'py> = Option<PyReadonlyArray1<'py, f64>>;

#[allow(clippy::ref_option, reason = "the slice borrows from it")]
pub fn values<'a>(vector: &'a Vector<'_>) -> PyResult<Option<&'a [f64]>> {
    Ok(vector.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}
