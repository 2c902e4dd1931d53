//! Either estimator as one immutable Python object. A fit returns a new one, so a failed fit
//! changes nothing and threads can share it.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::arrays::{Matrix, copy, hand_over, to_python};
use super::call::{Call, file_error};
use super::params::{ExactParams, SharedParams};
use crate::error::{Error, Result};
use crate::estimator::Method;
use crate::{KernelPCA, Nystrom, NystromKernelPCA, persist};

#[derive(Clone)]
pub enum Either {
    Exact(KernelPCA),
    Nystrom(NystromKernelPCA),
}

macro_rules! either {
    ($either:expr, $estimator:ident => $body:expr) => {
        match $either {
            Either::Exact($estimator) => $body,
            Either::Nystrom($estimator) => $body,
        }
    };
}

/// Evaluates `$body` with `$out` as the result's element type.
macro_rules! with_output {
    ($is_single:expr, $out:ident => $body:expr) => {
        if $is_single {
            type $out = f32;
            $body
        } else {
            type $out = f64;
            $body
        }
    };
}

/// Calls a method of the fitted model on rows. As in NumPy, the result is float32 only if both are.
macro_rules! apply {
    ($self:ident, $py:ident, $call:ident, $x:ident, $method:ident $(, $argument:expr)?) => {{
        let (model, rows) = ($self.fitted()?, $x.rows());
        with_output!(model.is_single && rows.is_single(), Out => {
            let result = $call.run($py, |context| model.$method::<Out>(context, &rows.validated()? $(, $argument)?))?;
            Ok(hand_over($py, result))
        })
    }};
}

#[pyclass(frozen, module = "kpca._kpca")]
pub struct Model(pub Either);

impl Model {
    fn fitted(&self) -> Result<&crate::model::Model> {
        either!(&self.0, estimator => estimator.model())
    }

    pub fn as_nystrom(&self) -> Result<&NystromKernelPCA> {
        match &self.0 {
            Either::Nystrom(estimator) => Ok(estimator),
            Either::Exact(_) => {
                Err(Error::InvalidInput("only a Nyström fit takes rows in parts".into()))
            }
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let (name, payload) = persist::open(bytes)?;
        Ok(Self(match name {
            Nystrom::NAME => Either::Nystrom(NystromKernelPCA::decode(name, payload)?),
            _ => Either::Exact(KernelPCA::decode(name, payload)?),
        }))
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn exact(shared: SharedParams, own: ExactParams) -> PyResult<Self> {
        Ok(Self(Either::Exact(KernelPCA::from_parts(shared.settings()?, own.method()?)?)))
    }

    #[staticmethod]
    fn nystrom(
        shared: SharedParams,
        n_landmarks: usize,
        landmarks: Option<Matrix<'_>>,
    ) -> PyResult<Self> {
        let landmarks = landmarks
            .map(|given| given.rows().validated()?.to_static().map(Arc::new))
            .transpose()?;
        let method = Nystrom { n_landmarks, landmarks };
        Ok(Self(Either::Nystrom(NystromKernelPCA::from_parts(shared.settings()?, method)?)))
    }

    fn fit(&self, py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<Self> {
        let (mut fresh, rows) = (self.0.clone(), x.rows());
        call.run(py, |context| either!(&mut fresh, estimator => estimator.fit_rows(context, &rows.validated()?)))?;
        Ok(Self(fresh))
    }

    fn fit_transform(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        call: Call,
    ) -> PyResult<(Self, Py<PyAny>)> {
        let (mut fresh, rows) = (self.0.clone(), x.rows());
        let scores = with_output!(rows.is_single(), Out => hand_over(py, call.run(py, |context| {
            either!(&mut fresh, estimator => estimator.fit_transform_rows::<Out>(context, &rows.validated()?))
        })?));
        Ok((Self(fresh), scores))
    }

    /// These settings, fitted on the rows behind `earlier` and on `x`.
    fn partial_fit(
        &self,
        py: Python<'_>,
        earlier: Option<&Self>,
        x: Matrix<'_>,
        call: Call,
    ) -> PyResult<Self> {
        let (mut fresh, rows) = (self.as_nystrom()?.clone(), x.rows());
        if let Some(earlier) = earlier {
            fresh.state.model.clone_from(&earlier.as_nystrom()?.state.model);
        }
        call.run(py, |context| fresh.partial_fit_rows(context, &rows.validated()?))?;
        Ok(Self(Either::Nystrom(fresh)))
    }

    fn transform(&self, py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, transform)
    }

    fn inverse_transform(&self, py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, inverse_transform)
    }

    fn denoise(&self, py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, denoise)
    }

    fn impute(&self, py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<Py<PyAny>> {
        let (model, rows) = (self.fitted()?, x.rows());
        with_output!(model.is_single && rows.is_single(), Out => {
            let fill = |context: &_| model.impute::<Out>(context, &rows.validated_with_gaps()?);
            Ok(hand_over(py, call.run(py, fill)?))
        })
    }

    #[pyo3(signature = (x, call, diagonal=None))]
    fn reconstruction_error(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        call: Call,
        diagonal: Option<Vec<f64>>,
    ) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, reconstruction_error, diagonal.as_deref())
    }

    fn hotelling_t2(&self, py: Python<'_>, x: Matrix<'_>, call: Call) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, hotelling_t2)
    }

    fn feature_sensitivity(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        call: Call,
    ) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, feature_sensitivity)
    }

    /// A copy of one of the fitted results; `None` if this model has no such thing.
    fn result(&self, py: Python<'_>, name: &str) -> PyResult<Py<PyAny>> {
        let model = self.fitted()?;
        let learned = model.learned.as_ref();
        match (name, &self.0) {
            ("n_features", _) => model.n_features().into_py_any(py),
            ("n_components", _) => model.n_components().into_py_any(py),
            ("n_samples", _) => model.n_samples.into_py_any(py),
            ("is_single", _) => model.is_single.into_py_any(py),
            ("can_denoise", _) => model.can_denoise().into_py_any(py),
            ("gamma", _) => model.space.kernel.gamma().into_py_any(py),
            ("eigenvalues", _) => copy(py, &model.eigenvalues),
            ("explained_variance", _) => Ok(hand_over(py, model.explained_variance())),
            ("explained_variance_ratio", _) => Ok(hand_over(py, model.explained_variance_ratio())),
            ("basis", _) => {
                model.basis.as_ref().map(|rows| to_python(py, rows)).transpose()?.into_py_any(py)
            }
            ("inverse_scores", _) => {
                learned.map(|learned| to_python(py, &learned.scores)).transpose()?.into_py_any(py)
            }
            ("inverse_coefficients", _) => {
                learned.map(|learned| copy(py, &learned.coefficients)).transpose()?.into_py_any(py)
            }
            ("eigenvectors", Either::Exact(exact)) => exact
                .get_eigenvectors()
                .map(|vectors| copy(py, vectors))
                .transpose()?
                .into_py_any(py),
            ("approximation_error", Either::Nystrom(nystrom)) => {
                nystrom.get_approximation_error().into_py_any(py)
            }
            _ => Ok(py.None()),
        }
    }

    fn warnings(&self) -> Vec<String> {
        either!(&self.0, estimator => estimator.get_warnings())
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    fn is_fitted(&self) -> bool {
        self.fitted().is_ok()
    }

    /// The settings, as the Python estimator's parameters.
    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let params = SharedParams::of(either!(&self.0, estimator => &estimator.state.settings))
            .into_pyobject(py)?;
        match &self.0 {
            Either::Exact(exact) => params
                .update(ExactParams::of(&exact.state.method).into_pyobject(py)?.as_mapping())?,
            Either::Nystrom(nystrom) => {
                let Nystrom { n_landmarks, landmarks } = &nystrom.state.method;
                params.set_item("n_landmarks", n_landmarks)?;
                params.set_item(
                    "landmarks",
                    landmarks.as_ref().map(|rows| to_python(py, rows)).transpose()?,
                )?;
            }
        }
        Ok(params)
    }

    /// The feature names and Python's record of its parameters, as they were saved.
    fn annotations(&self) -> (Option<&[String]>, Option<&str>) {
        either!(&self.0, estimator => (estimator.get_feature_names(), estimator.state.python_params.as_deref()))
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        feature_names: Option<Vec<String>>,
        params: String,
    ) -> PyResult<()> {
        let saved = either!(&mut self.0.clone(), estimator => {
            (estimator.state.feature_names, estimator.state.python_params) = (feature_names, Some(params));
            py.detach(|| estimator.save_to_path(&path))
        });
        saved.map_err(|error| file_error(error, &path))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let bytes = py.detach(|| either!(&self.0, estimator => estimator.to_bytes()))?;
        let bytes = PyBytes::new_with(py, bytes.len(), |copy| {
            copy.copy_from_slice(&bytes);
            Ok(())
        })?;
        Ok((py.import("kpca._kpca")?.getattr("from_bytes")?, (bytes,)))
    }
}

#[pyfunction]
pub fn from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Model> {
    Ok(py.detach(|| Model::decode(data))?)
}

#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Model> {
    py.detach(|| Model::decode(&persist::read(&path)?)).map_err(|error| file_error(error, &path))
}
