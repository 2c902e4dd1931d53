//! Running a job without the GIL, within reach of Ctrl-C, and raising its errors.

use std::num::NonZeroIsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::parallel::cores::allowed_threads;
use crate::parallel::{Context, Progress};

pyo3::import_exception!(kpca._errors, ComputationError);
pyo3::import_exception!(kpca._errors, ModelFileError);
pyo3::import_exception!(sklearn.exceptions, NotFittedError);

/// `(n_jobs, report)`, where `report(stage, step, done, total)` shows progress.
#[derive(FromPyObject)]
pub struct Call(Option<NonZeroIsize>, Option<Py<PyAny>>);

impl Call {
    pub fn run<R: Send>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Context) -> Result<R> + Send,
    ) -> PyResult<R> {
        let Self(n_jobs, report) = self;
        // As in joblib, −1 is every core and −2 all but one.
        let threads = n_jobs.map(|jobs| {
            usize::try_from(jobs.get())
                .unwrap_or_else(|_| allowed_threads().saturating_add_signed(jobs.get() + 1))
        });
        let raised = Arc::new(OnceLock::new());
        let slot = Arc::clone(&raised);
        let monitor = move |Progress { stage, step, done, total }| {
            let poll = |py: Python<'_>| {
                py.check_signals()?;
                report
                    .as_ref()
                    .map_or(Ok(()), |report| report.call1(py, (stage, step, done, total)).map(drop))
            };
            // There is no interpreter to attach to once it is shutting down.
            match Python::try_attach(poll) {
                Some(Err(error)) => ControlFlow::Break(_ = slot.set(error)),
                _ => ControlFlow::Continue(()),
            }
        };
        let context = Context::new(threads, Some(Arc::new(monitor)));
        let result = py.detach(|| context.check().and_then(|()| job(&context)));
        raised.get().map_or_else(|| Ok(result?), |error: &PyErr| Err(error.clone_ref(py)))
    }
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
