//! Any estimator as one immutable Python object. A fit returns a new one, so a failed fit
//! changes nothing and threads can share it.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::arrays::{Matrix, Vector, copy, hand_over, to_python, values};
use super::call::{Call, file_error};
use super::cluster::PythonCluster;
use super::params::{ExactParams, SharedParams};
use crate::error::{Error, Result};
use crate::estimator::Method;
use crate::exact::Cluster;
use crate::{KernelPCA, Nystrom, NystromKernelPCA, Ordination, PCoA, persist};

#[derive(Clone)]
pub enum Any {
    Exact(KernelPCA),
    Nystrom(NystromKernelPCA),
    Ordination(PCoA),
}

macro_rules! any {
    ($any:expr, $estimator:ident => $body:expr) => {
        match $any {
            Any::Exact($estimator) => $body,
            Any::Nystrom($estimator) => $body,
            Any::Ordination($estimator) => $body,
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
    ($self:ident, $py:ident, $call:ident, $x:ident, $method:ident) => {{
        let (model, rows) = ($self.fitted()?, $x.rows());
        with_output!(model.is_single && rows.is_single(), Out => {
            let result = $call.run($py, |context| model.$method::<Out>(context, &rows.validated()?))?;
            Ok(hand_over($py, result))
        })
    }};
}

#[derive(IntoPyObject)]
struct Report {
    route: &'static str,
    precision: &'static str,
    passes: usize,
    residual: f64,
}

#[pyclass(frozen, module = "kpca._kpca")]
pub struct Model(pub Any);

impl Model {
    pub fn fitted(&self) -> Result<&crate::model::Model> {
        any!(&self.0, estimator => estimator.model())
    }

    pub fn as_nystrom(&self) -> Result<&NystromKernelPCA> {
        match &self.0 {
            Any::Nystrom(estimator) => Ok(estimator),
            Any::Exact(_) | Any::Ordination(_) => {
                Err(Error::InvalidInput("only a Nyström fit takes rows in parts".into()))
            }
        }
    }

    fn with_cluster(mut self, cluster: Option<Arc<dyn Cluster>>) -> Self {
        match &mut self.0 {
            Any::Exact(exact) => exact.state.method.cluster = cluster,
            Any::Ordination(pcoa) => pcoa.state.method.0.cluster = cluster,
            Any::Nystrom(_) => {}
        }
        self
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let file = persist::Opened::new(bytes)?;
        Ok(Self(match file.name {
            Nystrom::NAME => Any::Nystrom(file.estimator()?),
            Ordination::NAME => Any::Ordination(file.estimator()?),
            _ => Any::Exact(file.estimator()?),
        }))
    }
}

#[pymethods]
impl Model {
    /// The model in the bytes of a model file.
    #[new]
    fn new(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        Ok(py.detach(|| Self::decode(data))?)
    }

    #[staticmethod]
    fn exact(
        shared: SharedParams,
        own: ExactParams,
        route: Option<(String, String)>,
    ) -> PyResult<Self> {
        Ok(Self(Any::Exact(KernelPCA::from_parts(shared.settings()?, own.method(route)?)?)))
    }

    #[staticmethod]
    fn ordination(shared: SharedParams, cache_size: Option<f64>) -> PyResult<Self> {
        let method =
            Ordination(crate::Exact { cache_megabytes: cache_size, ..crate::Exact::default() });
        Ok(Self(Any::Ordination(PCoA::from_parts(shared.settings()?, method)?)))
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
        Ok(Self(Any::Nystrom(NystromKernelPCA::from_parts(shared.settings()?, method)?)))
    }

    fn fit(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        weights: Vector<'_>,
        call: Call,
    ) -> PyResult<Self> {
        let (mut fresh, rows, weights) = (self.0.clone(), x.rows(), values(&weights)?);
        call.run(
            py,
            |context| any!(&mut fresh, estimator => estimator.fit_rows(context, &rows, weights)),
        )?;
        Ok(Self(fresh))
    }

    fn fit_transform(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        weights: Vector<'_>,
        call: Call,
    ) -> PyResult<(Self, Py<PyAny>)> {
        let (mut fresh, rows, weights) = (self.0.clone(), x.rows(), values(&weights)?);
        let scores = with_output!(rows.is_single(), Out => hand_over(py, call.run(py, |context| {
            any!(&mut fresh, estimator => estimator.fit_transform_rows::<Out>(context, &rows, weights))
        })?));
        Ok((Self(fresh), scores))
    }

    /// [`Self::fit_transform`], or [`Self::fit`] without scores, with the passes on a cluster.
    fn fit_on(
        &self,
        cluster: Bound<'_, PyAny>,
        x: Matrix<'_>,
        weights: Vector<'_>,
        with_scores: bool,
        call: Call,
    ) -> PyResult<(Self, Option<Py<PyAny>>)> {
        let (py, cluster) = (cluster.py(), Arc::new(PythonCluster::new(cluster)?));
        let shared = Self(self.0.clone()).with_cluster(Some(Arc::<PythonCluster>::clone(&cluster)));
        let fitted = if with_scores {
            shared.fit_transform(py, x, weights, call).map(|(model, scores)| (model, Some(scores)))
        } else {
            shared.fit(py, x, weights, call).map(|model| (model, None))
        };
        let (model, scores) =
            cluster.raised.get().map_or(fitted, |error| Err(error.clone_ref(py)))?;
        Ok((model.with_cluster(None), scores))
    }

    /// These settings, fitted on the rows behind `earlier` and on `x`.
    fn partial_fit(
        &self,
        py: Python<'_>,
        earlier: Option<&Self>,
        x: Matrix<'_>,
        weights: Vector<'_>,
        call: Call,
    ) -> PyResult<Self> {
        let (mut fresh, rows, weights) = (self.as_nystrom()?.clone(), x.rows(), values(&weights)?);
        if let Some(earlier) = earlier {
            fresh.state.model.clone_from(&earlier.as_nystrom()?.state.model);
        }
        call.run(py, |context| fresh.partial_fit_rows(context, &rows.validated()?, weights))?;
        Ok(Self(Any::Nystrom(fresh)))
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

    fn reconstruction_error(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        call: Call,
    ) -> PyResult<Py<PyAny>> {
        apply!(self, py, call, x, reconstruction_error)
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

    #[getter]
    fn n_features(&self) -> PyResult<usize> {
        Ok(self.fitted()?.n_features())
    }

    #[getter]
    fn n_components(&self) -> PyResult<usize> {
        Ok(self.fitted()?.n_components())
    }

    #[getter]
    fn total_weight(&self) -> PyResult<f64> {
        Ok(self.fitted()?.weights.total)
    }

    #[getter]
    fn estimator(&self) -> &'static str {
        match self.0 {
            Any::Exact(_) => crate::Exact::NAME,
            Any::Nystrom(_) => Nystrom::NAME,
            Any::Ordination(_) => Ordination::NAME,
        }
    }

    #[getter]
    fn is_single(&self) -> PyResult<bool> {
        Ok(self.fitted()?.is_single)
    }

    #[getter]
    fn gamma(&self) -> PyResult<Option<f64>> {
        Ok(self.fitted()?.gamma())
    }

    #[getter]
    fn kernel(&self) -> PyResult<&'static str> {
        Ok(self.fitted()?.source.kind().described().0)
    }

    #[getter]
    fn has_learned_inverse(&self) -> PyResult<bool> {
        Ok(self.fitted()?.learned.is_some())
    }

    #[getter]
    fn approximation_error(&self) -> PyResult<Option<f64>> {
        Ok(self.as_nystrom()?.get_approximation_error())
    }

    fn report(&self) -> Option<Report> {
        let report = any!(&self.0, estimator => estimator.get_report())?;
        let crate::Report { route, precision, passes, residual } = report;
        Some(Report { route: route.name(), precision: precision.name(), passes, residual })
    }

    fn eigenvalues(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        copy(py, &self.fitted()?.eigenvalues)
    }

    fn explained_variance(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        Ok(hand_over(py, self.fitted()?.explained_variance()))
    }

    fn explained_variance_ratio(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        Ok(hand_over(py, self.fitted()?.explained_variance_ratio()))
    }

    fn eigenvectors(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        self.fitted()?.eigenvectors().map(|vectors| copy(py, vectors)).transpose()
    }

    fn components(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        let axes = py.detach(|| any!(&self.0, estimator => estimator.get_components()));
        axes.map(|axes| hand_over(py, axes))
    }

    /// The training rows or the landmarks.
    fn basis(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        self.fitted()?.source.rows("").ok().map(|(_, rows)| to_python(py, rows)).transpose()
    }

    /// The kernel matrix of the training rows, uncentred.
    fn kernel_matrix(&self, py: Python<'_>, call: Call) -> PyResult<Py<PyAny>> {
        let model = self.fitted()?;
        Ok(hand_over(py, call.run(py, |context| model.kernel_matrix(context))?))
    }

    fn inverse_scores(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        self.fitted()?.learned.as_ref().map(|learned| to_python(py, &learned.scores)).transpose()
    }

    fn inverse_coefficients(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        self.fitted()?.learned.as_ref().map(|learned| copy(py, &learned.coefficients)).transpose()
    }

    fn warnings(&self) -> Vec<String> {
        any!(&self.0, estimator => estimator.get_warnings())
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    fn is_fitted(&self) -> bool {
        self.fitted().is_ok()
    }

    /// The settings, as the Python estimator's parameters.
    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let params = SharedParams::of(any!(&self.0, estimator => &estimator.state.settings))
            .into_pyobject(py)?;
        match &self.0 {
            Any::Exact(exact) => params
                .update(ExactParams::of(&exact.state.method).into_pyobject(py)?.as_mapping())?,
            Any::Ordination(pcoa) => {
                params.set_item("cache_size", pcoa.state.method.0.cache_megabytes)?;
            }
            Any::Nystrom(nystrom) => {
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
        any!(&self.0, estimator => (estimator.get_feature_names(), estimator.state.python_params.as_deref()))
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        feature_names: Option<Vec<String>>,
        params: String,
    ) -> PyResult<()> {
        let saved = any!(&mut self.0.clone(), estimator => {
            (estimator.state.feature_names, estimator.state.python_params) = (feature_names, Some(params));
            py.detach(|| estimator.save_to_path(&path))
        });
        saved.map_err(|error| file_error(error, &path))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let bytes = py.detach(|| any!(&self.0, estimator => estimator.to_bytes()))?;
        let bytes = PyBytes::new_with(py, bytes.len(), |copy| {
            copy.copy_from_slice(&bytes);
            Ok(())
        })?;
        Ok((py.get_type::<Self>().into_any(), (bytes,)))
    }
}

/// 0.1.0's pickles call it.
#[pyfunction]
pub fn from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Model> {
    Model::new(py, data)
}

#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Model> {
    py.detach(|| Model::decode(&persist::read(&path)?)).map_err(|error| file_error(error, &path))
}
