//! From eigenpairs to a model: null and negative components, signs and the training scores.

use std::sync::Arc;

use super::job::{Job, Solution};
use crate::data::Rows;
use crate::eigen::{Components, Scale};
use crate::error::{Error, Result};
use crate::estimator::Fitted;
use crate::kernel::{Kernel, Space};
use crate::linalg::{self, centre_columns};
use crate::model::{Model, Prepared, Warning, Weights, inverse_root, sign, zero_null_values};

/// `basis` is `None` for a precomputed kernel.
pub fn finish(
    job: &Job<'_>,
    solution: Solution,
    space: Space,
    basis: Option<Rows<'static>>,
    is_single: bool,
) -> Result<Fitted> {
    let Solution { mut pairs, centring } = solution;
    let (scale, largest) = (centring.scale, pairs.values.first().copied().unwrap_or(0.0));
    let mut null_bound = scale.noise(pairs.radius).max(scale.null_bound(&[largest]));
    if scale.epsilon > f64::EPSILON {
        // Zeroing more would break the accuracy that float32 input is promised.
        null_bound = null_bound.min(5e-5 * pairs.radius);
    }
    let row_sum = linalg::as_column(&centring.row_means).sum() + space.deficit() * job.n as f64;
    if !matches!(space.kernel, Kernel::Rbf { .. }) {
        // Which components are null must not depend on whether the tiles were lowered.
        null_bound =
            null_bound.max(Scale { epsilon: f64::EPSILON, removed: row_sum, ..scale }.noise(0.0));
    }
    if is_single && largest > f64::from(f32::MAX) {
        return Err(Error::Computation(
            "the eigenvalues overflow float32; standardise the data or pass float64".into(),
        ));
    }
    if matches!(job.request.wanted, Components::VarianceShare(_)) && scale.trace < -null_bound {
        let reason = "this kernel's centred matrix has a negative trace, so it has no variance to share; give a count";
        return Err(Error::parameter("n_components", reason));
    }
    zero_null_values(&mut pairs.values, null_bound);

    let mut warnings = Vec::new();
    if basis.is_none() {
        reject_negative(pairs.lowest, largest, null_bound, is_single)?;
        pairs.values.iter_mut().for_each(|value| *value = value.max(0.0));
    } else if pairs.lowest < -null_bound {
        warnings.push(Warning::NegativeEigenvalue(pairs.lowest));
    }
    // The median, since duplicates would raise the mean.
    let median = *centring.row_means.clone().select_nth_unstable_by(job.n / 2, f64::total_cmp).1;
    let varies = |rows: &Rows<'_>| rows.column_variances().iter().any(|&variance| variance > 0.0);
    let useless =
        Warning::of_scale(job.settings, space.kernel, median + space.deficit(), job.n as f64);
    warnings.extend(useless.filter(|_| basis.as_ref().is_some_and(varies)));
    if job.method.remove_zero_eig || job.request.wanted == Components::All {
        pairs.values.retain(|&value| value > 0.0);
        pairs.vectors.truncate(job.n, pairs.values.len());
    }

    // The scores are Kc·v/√λ, as `transform` has them. An iterative solver's λ·v is not as close.
    let has_images = pairs.images.is_some();
    let mut scores = pairs.images.unwrap_or_else(|| pairs.vectors.clone());
    scores.truncate(job.n, pairs.values.len());
    centre_columns(scores.as_mut());
    for (j, &value) in pairs.values.iter().enumerate() {
        let sign = sign(pairs.vectors.col_as_slice(j));
        linalg::scale(pairs.vectors.col_as_slice_mut(j), sign);
        match inverse_root(value) {
            0.0 => scores.col_as_slice_mut(j).fill(0.0),
            root => linalg::scale(
                scores.col_as_slice_mut(j),
                sign * root * if has_images { 1.0 } else { value },
            ),
        }
    }
    let model = Model {
        space,
        basis: basis.map(Arc::new),
        weights: Weights::Eigenvectors {
            vectors: linalg::to_array(pairs.vectors.as_ref())?,
            row_means: centring.row_means,
        },
        eigenvalues: pairs.values.into(),
        trace: scale.trace,
        n_samples: job.n,
        is_single,
        learned: None,
        prepared: Prepared::default(),
    };
    Ok(Fitted { model, scores: Some(scores), warnings })
}

/// A user's own kernel with a clearly negative eigenvalue is most likely a mistake.
/// The thresholds are scikit-learn's.
fn reject_negative(lowest: f64, largest: f64, null_bound: f64, is_single: bool) -> Result<()> {
    let tolerated = if is_single { 5e-3 } else { 1e-5 } * largest;
    if lowest >= -tolerated.max(null_bound) {
        return Ok(());
    }
    Err(Error::InvalidInput(format!(
        "There are significant negative eigenvalues among those asked for ({lowest:.3e}, beside a \
         largest of {largest:.3e}), so the kernel is not positive semidefinite; check it, or ask for fewer components"
    )))
}
