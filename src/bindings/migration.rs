//! 0.1.0 pickled a callable kernel's model as a precomputed one, with its rows kept in Python.

use std::sync::Arc;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::arrays::Matrix;
use super::model::{Any, Model};
use crate::error::Error;
use crate::kernel::{KernelType, Origin, PreparedKernel};
use crate::model::{self, LearnedInverse};
use crate::persist::Stored;
use crate::source::Source;

/// The model with these rows, and with any learned inverse's scores, coefficients and mean.
#[pyfunction]
pub fn with_training_rows(
    old: &Model,
    rows: Matrix<'_>,
    learned: Option<(Matrix<'_>, PyReadonlyArray2<'_, f64>, Vec<f64>)>,
) -> PyResult<Model> {
    let (mut fitted, rows) =
        (model::Model::restore(old.fitted()?.record())?, rows.rows().to_static()?);
    let function = KernelType::Callable.function().expect("a callable is a function");
    fitted.source =
        Source::Rows(PreparedKernel::new(function, &rows, Origin::Fixed)?, Arc::new(rows));
    if let Some((scores, coefficients, mean)) = learned {
        let coefficients =
            coefficients.as_array().t().as_standard_layout().into_owned().reversed_axes();
        fitted.learned = Some(LearnedInverse::new(scores.rows().to_static()?, coefficients, mean));
    }
    let (Any::Exact(mut estimator), true) = (old.0.clone(), fitted.is_valid()) else {
        return Err(Error::ModelFile("the pickle's rows do not suit its model".into()).into());
    };
    (estimator.state.settings.kernel, estimator.state.model) =
        (KernelType::Callable, Some(Arc::new(fitted)));
    Ok(Model(Any::Exact(estimator)))
}
