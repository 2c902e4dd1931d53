//! The steps of a Nyström fit, taken apart for Dask. Spans and sums travel as bytes.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::arrays::Matrix;
use super::call::Call;
use super::model::{Either, Model};
use crate::error::{Error, Result};
use crate::features::Sums;
use crate::kernel::{EntryMoments, median_rows};
use crate::nystrom::{Span, landmarks};
use crate::persist::{self, Stored};
use crate::{Gamma, KernelType};

fn encode(value: &impl Stored) -> Result<Vec<u8>> {
    postcard::to_stdvec(&value.record()).map_err(|error| Error::Computation(error.to_string()))
}

fn decode<T: Stored>(bytes: &[u8]) -> Result<T> {
    let foreign = |_| Error::InvalidInput("every worker must run the same version of kpca".into());
    T::restore(persist::decode(bytes).map_err(foreign)?)
}

/// The rows that a fit on `n_rows` rows chooses its landmarks from.
#[pyfunction]
pub fn landmark_sample(model: &Model, n_rows: usize) -> PyResult<Vec<usize>> {
    let state = &model.as_nystrom()?.state;
    state.settings.require_rows(n_rows)?;
    let count = if state.method.landmarks.is_some() { 1 } else { state.method.n_landmarks };
    Ok(landmarks::sample(n_rows, count, state.settings.seed))
}

/// The rows that `gamma="median"` looks at.
#[pyfunction]
pub fn median_sample(n_rows: usize) -> Vec<usize> {
    median_rows(n_rows).collect()
}

/// What `gamma="scale"` needs of one chunk.
#[pyfunction]
pub fn entry_moments(py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<[f64; 3]> {
    let rows = x.rows();
    call.run(py, |context| Ok(EntryMoments::of(context, &rows)?.0))
}

#[pyfunction]
pub fn choose_span(
    py: Python<'_>,
    model: &Model,
    sample: Matrix<'_>,
    gamma_sample: Matrix<'_>,
    moments: Vec<[f64; 3]>,
    call: Call,
) -> PyResult<Vec<u8>> {
    let (state, sample, gamma_sample) =
        (&model.as_nystrom()?.state, sample.rows(), gamma_sample.rows());
    let moments = || {
        Ok(moments
            .into_iter()
            .map(EntryMoments)
            .fold(EntryMoments::default(), EntryMoments::merged))
    };
    call.run(py, |context| {
        let kernel =
            state.settings.kernel.resolve_with(context, &gamma_sample.validated()?, moments)?;
        encode(&state.method.span(context, &state.settings, kernel, &sample.validated()?)?)
    })
}

#[pyfunction]
pub fn sum_rows(py: Python<'_>, span: &[u8], x: Matrix<'_>, call: Call) -> PyResult<Vec<u8>> {
    let rows = x.rows();
    call.run(py, |context| encode(&decode::<Span>(span)?.sum(context, &rows.validated()?)?))
}

#[pyfunction]
pub fn merge_sums(py: Python<'_>, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    Ok(py.detach(|| {
        let (first, rest) = parts.split_first().ok_or(Error::EmptyInput)?;
        let mut total: Sums = decode(first)?;
        for part in rest {
            total.merge(&decode(part)?);
        }
        encode(&total)
    })?)
}

#[pyfunction]
pub fn solve_sums(
    py: Python<'_>,
    model: &Model,
    span: &[u8],
    sums: &[u8],
    call: Call,
) -> PyResult<Model> {
    let mut fresh = model.as_nystrom()?.clone();
    let fitted = call.run(py, |context| {
        decode::<Span>(span)?.finish(context, &fresh.state.settings, decode(sums)?)
    })?;
    fresh.adopt(fitted, None);
    Ok(Model(Either::Nystrom(fresh)))
}

/// The γ of the rbf kernel's "median" rule.
#[pyfunction]
pub fn median_gamma(py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<f64> {
    let rows = x.rows();
    let kernel = call.run(py, |context| {
        KernelType::RBF { gamma: Gamma::Median }.resolve(context, &rows.validated()?)
    })?;
    Ok(kernel.function().and_then(|function| function.map.gamma()).expect("rbf has a gamma"))
}
