//! The steps of a Nyström fit, taken apart for Dask. Spans and sums travel as bytes.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::arrays::{Matrix, Vector, values};
use super::call::Call;
use super::model::{Any, Model};
use crate::data::Weights;
use crate::error::{Error, Result};
use crate::features::Sums;
use crate::kernel::{EntryMoments, Parameters, median_rows};
use crate::nystrom::Span;
use crate::persist::{self, Stored};
use crate::{Gamma, KernelType};

pub fn encode(value: &impl Stored) -> Result<Vec<u8>> {
    postcard::to_stdvec(&value.record()).map_err(|error| Error::Computation(error.to_string()))
}

pub fn decode<T: Stored>(bytes: &[u8]) -> Result<T> {
    let foreign = |_| Error::InvalidInput("every worker must run the same version of kpca".into());
    T::restore(persist::decode(bytes).map_err(foreign)?)
}

/// The rows that a fit on `n_rows` rows chooses its landmarks from.
#[pyfunction]
pub fn landmark_sample(model: &Model, n_rows: usize, weights: Vector<'_>) -> PyResult<Vec<usize>> {
    let state = &model.as_nystrom()?.state;
    state.settings.require_rows(n_rows)?;
    Ok(state.method.sample(n_rows, &Weights::new(values(&weights)?, n_rows)?, state.settings.seed))
}

/// The rows that `gamma="median"` looks at, and any weights that they keep.
#[pyfunction]
pub fn median_sample(
    n_rows: usize,
    weights: Vector<'_>,
) -> PyResult<(Vec<usize>, Option<Vec<f64>>)> {
    let (rows, weights) = median_rows(n_rows, &Weights::new(values(&weights)?, n_rows)?);
    Ok((rows, weights.each.map(|each| each.to_vec())))
}

/// A chunk's weights, which may all be 0. Those of the whole array have been checked.
fn chunk_weights(weights: &Vector<'_>, len: usize) -> PyResult<Weights> {
    let each = values(weights)?;
    let nothing = each.filter(|each| each.iter().all(|&weight| weight == 0.0));
    Ok(nothing.map_or_else(
        || Weights::new(each, len),
        |each| Ok(Weights { each: Some(each.into()), total: 0.0, unit: 1.0 }),
    )?)
}

/// What `gamma="scale"` needs of one chunk.
#[pyfunction]
pub fn entry_moments(
    py: Python<'_>,
    x: Matrix<'_>,
    weights: Vector<'_>,
    call: Call,
) -> PyResult<[f64; 3]> {
    let rows = x.rows();
    let weights = chunk_weights(&weights, rows.len())?;
    call.run(py, |context| Ok(EntryMoments::of(context, &rows, &weights)?.0))
}

#[pyfunction]
pub fn choose_span(
    py: Python<'_>,
    model: &Model,
    sample: Matrix<'_>,
    gamma_sample: (Matrix<'_>, Option<Vec<f64>>),
    moments: Vec<[f64; 3]>,
    call: Call,
) -> PyResult<Vec<u8>> {
    let (state, sample, gamma_rows) =
        (&model.as_nystrom()?.state, sample.rows(), gamma_sample.0.rows());
    let weights = Weights::new(gamma_sample.1.as_deref(), gamma_rows.len())?;
    let moments = || {
        Ok(moments
            .into_iter()
            .map(EntryMoments)
            .fold(EntryMoments::default(), EntryMoments::merged))
    };
    call.run(py, |context| {
        let kernel = state.settings.kernel.resolve_with(
            context,
            &gamma_rows.validated()?,
            &weights,
            moments,
        )?;
        encode(&state.method.span(
            context,
            &state.settings,
            kernel,
            sample.validated()?.to_static()?,
        )?)
    })
}

#[pyfunction]
pub fn sum_rows(
    py: Python<'_>,
    span: &[u8],
    x: Matrix<'_>,
    weights: Vector<'_>,
    call: Call,
) -> PyResult<Vec<u8>> {
    let rows = x.rows();
    let weights = chunk_weights(&weights, rows.len())?;
    call.run(py, |context| {
        let span: Span = decode(span)?;
        rows.require_finite().and_then(|()| span.kernel.function.kind.check(&rows))?;
        encode(&span.sum(context, &rows, &weights)?)
    })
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
    Ok(Model(Any::Nystrom(fresh)))
}

/// A kernel's γ under the "median" rule.
#[pyfunction]
pub fn median_gamma(
    py: Python<'_>,
    kernel: &str,
    x: Matrix<'_>,
    call: Call,
) -> PyResult<Option<f64>> {
    let (rows, parameters) =
        (x.rows(), Parameters { gamma: Gamma::Median, ..Parameters::default() });
    call.run(py, |context| {
        let resolve = |kind: KernelType| kind.resolve(context, &rows, &Weights::equal(rows.len()));
        rows.require_finite()?;
        Ok(KernelType::named(kernel, parameters)
            .map(resolve)
            .transpose()?
            .and_then(|kind| kind.function()?.map.gamma()))
    })
}
