//! A fitted model as a plain formula, for export to other runtimes.

use pyo3::prelude::*;

use super::arrays::hand_over;
use super::call::Call;
use super::model::Model;
use crate::kernel::Parameters;
use crate::linalg::{self, as_column};

/// scores = k(X, B)·coefficients − offsets, with true kernel values.
///
/// Under a linear kernel (cosine too) the rows B are folded in, and
/// scores = (scaled X − shift)·coefficients − offsets. Under a kernel of squared distances, taking
/// `shift` from both X and B changes nothing but the rounding. Otherwise it is 0.
#[derive(IntoPyObject)]
pub struct Formula {
    degree: f64,
    coef0: f64,
    nu: f64,
    is_linear: bool,
    shift: Vec<f64>,
    coefficients: Py<PyAny>,
    offsets: Vec<f64>,
}

#[pyfunction]
pub fn formula(py: Python<'_>, model: &Model, call: Call) -> PyResult<Formula> {
    let model = model.fitted()?;
    let (kernel, _) = model.source.rows("a formula needs a kernel function")?;
    let (Parameters { degree, coef0, nu, .. }, k) =
        (kernel.function.kind.described().1, model.n_components());
    let (is_linear, mut shift) = (kernel.function.is_linear(), vec![0.0; model.n_features()]);
    kernel.input.add_to_input(&kernel.input.shift, &mut shift);
    let (coefficients, offsets) = call.run(py, |context| {
        let (mut coefficients, offsets) = model.coefficients()?;
        let true_offset =
            |j| offsets[j] + kernel.offset() * as_column(coefficients.col_as_slice(j)).sum();
        let offsets: Vec<f64> = (0..k).map(true_offset).collect();
        if is_linear {
            coefficients = kernel.input.to_input(&model.linear_axes(context)?)?;
        }
        Ok((linalg::to_array(coefficients.subcols(0, k))?, offsets))
    })?;
    Ok(Formula {
        degree,
        coef0,
        nu,
        is_linear,
        shift,
        coefficients: hand_over(py, coefficients),
        offsets,
    })
}
