//! Running a job without the GIL, within reach of Ctrl-C, and raising its errors.

use std::num::NonZeroIsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

use super::arrays::to_python;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::parallel::cores::allowed_threads;
use crate::parallel::{Callback, Context, Monitor, Progress};
use crate::real::all_finite;

pyo3::import_exception!(kpca._errors, ComputationError);
pyo3::import_exception!(kpca._errors, ModelFileError);
pyo3::import_exception!(sklearn.exceptions, NotFittedError);

/// `(n_jobs, report, function)`. `report(stage, share)` shows progress, and
/// `function(rows, columns)` is a callable kernel's [`Callback`].
#[derive(FromPyObject)]
pub struct Call(Option<NonZeroIsize>, Option<Py<PyAny>>, Option<Py<PyAny>>);

impl Call {
    pub fn run<R: Send>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Context) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.run_in(py, Context::new, job)
    }

    /// [`Self::run`] on a Dask worker, whose `n_jobs` are its own threads.
    pub fn run_granted<R: Send>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Context) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.run_in(py, |threads, monitor| Context::granted(threads.unwrap_or(1), monitor), job)
    }

    fn run_in<R: Send>(
        self,
        py: Python<'_>,
        context: fn(Option<usize>, Option<Monitor>) -> Context,
        job: impl FnOnce(&Context) -> Result<R> + Send,
    ) -> PyResult<R> {
        let Self(n_jobs, report, function) = self;
        // As in joblib, −1 is every core and −2 all but one.
        let threads = n_jobs.map(|jobs| {
            usize::try_from(jobs.get())
                .unwrap_or_else(|_| allowed_threads().saturating_add_signed(jobs.get() + 1))
        });
        let raised = Arc::new(OnceLock::new());
        let slot = Arc::clone(&raised);
        let monitor = move |Progress { stage, share, .. }| {
            let poll = |py: Python<'_>| {
                py.check_signals()?;
                report.as_ref().map_or(Ok(()), |report| report.call1(py, (stage, share)).map(drop))
            };
            // There is no interpreter to attach to once it is shutting down.
            match Python::try_attach(poll) {
                Some(Err(error)) => ControlFlow::Break(_ = slot.set(error)),
                _ => ControlFlow::Continue(()),
            }
        };
        let mut context = context(threads, Some(Arc::new(monitor)));
        context.callback = function.map(|function| callback(function, Arc::clone(&raised)));
        let result = py.detach(|| context.check().and_then(|()| job(&context)));
        raised.get().map_or_else(|| Ok(result?), |error: &PyErr| Err(error.clone_ref(py)))
    }
}

/// An exception ends the job, and waits in `raised`.
fn callback(function: Py<PyAny>, raised: Arc<OnceLock<PyErr>>) -> Callback {
    Box::new(move |rows, columns| {
        let call = |py: Python<'_>| -> PyResult<Vec<f64>> {
            let first = to_python(py, rows)?;
            let second = columns.map(|columns| {
                if std::ptr::addr_eq(rows, columns) {
                    Ok(first.clone_ref(py))
                } else {
                    to_python(py, columns)
                }
            });
            let values = function.call1(py, (&first, second.transpose()?))?;
            Ok(values.extract::<PyReadonlyArray1<'_, f64>>(py)?.as_array().to_vec())
        };
        let values = Python::attach(call)
            .map_err(|error| _ = raised.set(error))
            .map_err(|()| Error::Cancelled)?;
        if values.len() == rows.len() * columns.map_or(1, Rows::len) && all_finite(&values) {
            return Ok(values);
        }
        Err(Error::InvalidInput(
            "the kernel or metric must give one finite number for each pair of rows, not NaN or \
             infinity; look for empty or constant rows, on which some metrics are undefined"
                .into(),
        ))
    })
}

/// Like `From`, but an `OSError` gets its `errno` and `filename`.
pub fn file_error(error: Error, path: &Path) -> PyErr {
    match &error {
        Error::Io(io)
            if cfg!(unix)
                && let Some(errno) = io.raw_os_error() =>
        {
            let message = io.to_string().replace(&format!(" (os error {errno})"), "");
            PyOSError::new_err((errno, message, path.as_os_str().to_owned()))
        }
        _ => error.into(),
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::InvalidParameter { .. }
            | Error::EmptyInput
            | Error::InvalidInput(_)
            | Error::NonFinite { .. }
            | Error::DimensionMismatch { .. } => PyValueError::new_err(message),
            Error::NotFitted | Error::NoInverse => NotFittedError::new_err(message),
            Error::Computation(_) => ComputationError::new_err(message),
            Error::Io(error) => error.into(),
            Error::ModelFile(_) => ModelFileError::new_err(message),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
            Error::Cancelled => PyKeyboardInterrupt::new_err(message),
        }
    }
}
