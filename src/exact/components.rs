//! From eigenpairs to components: null and negative ones, signs, and the training scores.

use super::solve::Solution;
use crate::accuracy::{
    DOUBLE_SHARE, Precision, SINGLE_SHARE, Scale, inverse_root, sign, zero_null_values,
};
use crate::data::Weights;
use crate::eigen::{Components, Eigenpairs};
use crate::error::{Error, Result};
use crate::estimator::Fitted;
use crate::gram::Centring;
use crate::kernel::Spectrum;
use crate::linalg::{self, Mat};
use crate::memory;
use crate::model::{Expansion, Model};
use crate::parallel::Context;
use crate::report::{Report, Warning};
use crate::settings::Settings;
use crate::source::Source;
use crate::tuning::COPY_FLOPS;

/// scikit-learn's shares of the largest eigenvalue, in float64 and float32, beyond which a
/// negative one is an error.
const CLEARLY_NEGATIVE: [f64; 2] = [1e-5, 5e-3];

/// A lighter row has too few digits in the eigenvectors to give its scores, or a sign.
fn is_heavy(weights: &Weights, row: usize) -> bool {
    weights.of(row) > DOUBLE_SHARE * weights.total
}

pub fn components(
    context: &Context,
    settings: &Settings,
    removes_null: bool,
    source: Source<'static>,
    weights: &Weights,
    solution: Solution,
    is_single: bool,
) -> Result<Fitted> {
    let Solution { mut pairs, mut centring, step, passes } = solution;
    let (n, largest) = (source.shape().0, pairs.values.first().copied().unwrap_or(0.0));
    let spectrum = source.kind().spectrum();
    let arithmetic =
        if step.precision == Precision::Single { f32::EPSILON.into() } else { f64::EPSILON };
    let noise = Scale { epsilon: arithmetic, ..centring.scale }.noise(pairs.radius);
    if is_single && spectrum == Spectrum::Claimed {
        centring.scale.epsilon = f32::EPSILON.into();
    }
    let (trace, null_bound) =
        (centring.scale.trace, null_bound(&source, weights, &pairs, &centring));
    if is_single && largest > f64::from(f32::MAX) {
        return Err(Error::Computation(
            "the eigenvalues overflow float32; standardise the data or pass float64".into(),
        ));
    }
    // A negative trace is let through only where every wanted component is clearly real.
    let tolerated = (CLEARLY_NEGATIVE[usize::from(is_single)] * largest).max(null_bound);
    if spectrum == Spectrum::Claimed
        && trace < -tolerated
        && pairs.lowest <= CLEARLY_NEGATIVE[0] * pairs.radius
    {
        return Err(Error::distance_matrix());
    }
    zero_null_values(&mut pairs.values, null_bound);

    let mut warnings = Vec::from_iter(scale_warning(settings, &source, weights, &centring));
    match spectrum {
        Spectrum::Claimed if pairs.lowest < -tolerated => {
            return Err(Error::InvalidInput(format!(
                "There are significant negative eigenvalues among those asked for ({:.3e}, beside a \
                 largest of {largest:.3e}), so the kernel is not positive semidefinite; check it, or ask for fewer components",
                pairs.lowest
            )));
        }
        Spectrum::Claimed => pairs.values.iter_mut().for_each(|value| *value = value.max(0.0)),
        Spectrum::Distances => {}
        Spectrum::Semidefinite | Spectrum::Indefinite => {
            warnings.extend(
                (pairs.lowest < -null_bound).then_some(Warning::NegativeEigenvalue(pairs.lowest)),
            );
        }
    }
    if removes_null || settings.components == Components::All {
        pairs.values.retain(|&value| value > 0.0);
        pairs.vectors.truncate(n, pairs.values.len());
    }
    let report = Report {
        route: step.route,
        precision: step.precision,
        passes,
        residual: pairs.residual(noise),
    };
    let (eigenvalues, positive_sum) = (pairs.values.clone(), pairs.positive_sum);
    let (vectors, scores) = signed_vectors_and_scores(context, pairs, weights)?;
    let expansion = Expansion::Eigenvectors { vectors, row_means: centring.row_means };
    let mut model = Model::new(source, expansion, eigenvalues, trace, n, is_single);
    (model.weights, model.positive_sum) = (weights.clone(), positive_sum.max(model.positive_sum));
    let are_resolved = (0..n).all(|row| is_heavy(weights, row));
    Ok(Fitted { model, scores: are_resolved.then_some(scores), warnings, report })
}

/// The magnitude up to which an eigenvalue is zero.
fn null_bound(
    source: &Source<'_>,
    weights: &Weights,
    pairs: &Eigenpairs,
    Centring { row_means, scale }: &Centring,
) -> f64 {
    let mut bound = scale.noise(pairs.radius).max(scale.null_bound(&pairs.values));
    if scale.is_single() {
        // Zeroing more would break the accuracy that float32 input is promised.
        bound = bound.min(SINGLE_SHARE / 2.0 * pairs.radius);
    }
    if let Source::Rows(kernel, _) = source
        && !kernel.function.primitive.is_distance()
    {
        // Which components are null must not depend on whether the tiles had an offset.
        let removed = weights.sum(row_means) + kernel.offset() * weights.total;
        bound = bound.max(Scale { epsilon: f64::EPSILON, removed, ..*scale }.noise(0.0));
    }
    bound
}

fn scale_warning(
    settings: &Settings,
    source: &Source<'_>,
    weights: &Weights,
    centring: &Centring,
) -> Option<Warning> {
    let Source::Rows(kernel, rows) = source else {
        return None;
    };
    kernel.function.map.gamma()?;
    // Each row's mean, as if it had the least weight and the others were counted in that unit.
    let least = weights.each.iter().flat_map(|each| each.iter()).copied().reduce(f64::min);
    let (least, decays) = (least.unwrap_or(1.0), kernel.function.primitive.is_distance());
    let own = |row| if decays { (weights.of(row) - least) / weights.total } else { 0.0 };
    let mut means: Vec<f64> =
        centring.row_means.iter().enumerate().map(|(row, mean)| mean - own(row)).collect();
    // The median, since duplicates would raise the mean.
    let median = *means.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1;
    Warning::of_scale(
        settings.kernel,
        kernel.function.map,
        median + kernel.offset(),
        weights.total / least,
    )
    .filter(|_| rows.column_variances().iter().any(|&variance| variance > 0.0))
}

/// The scores are Kc·v/√λ, as `transform` has them. An iterative solver's λ·v is not as close.
/// Without their weights, the vectors have the entries that copies of the rows would have.
fn signed_vectors_and_scores(
    context: &Context,
    mut pairs: Eigenpairs,
    weights: &Weights,
) -> Result<(ndarray::Array2<f64>, Mat<f64>)> {
    weights.scale_rows(pairs.vectors.as_mut(), -0.5);
    if let Some(products) = &mut pairs.products {
        weights.scale_rows(products.as_mut(), -0.5);
    }
    let (n, k) = (pairs.vectors.nrows(), pairs.values.len());
    let (mut scores, unsigned) = match pairs.products {
        Some(products) => (products, Some(pairs.vectors)),
        None => (pairs.vectors, None),
    };
    scores.truncate(n, k);
    let mut vectors = memory::array(k, n)?;
    let targets = vectors.as_slice_mut().expect("a new array is contiguous").chunks_exact_mut(n);
    let columns = linalg::column_strips(scores.as_mut(), 1).into_iter().zip(targets).enumerate();
    context.for_each(3.0 * COPY_FLOPS * (n * k) as f64, columns, |(j, (scores, target))| {
        let (scores, value) = (linalg::column_mut(scores, 0), pairs.values[j]);
        let entries = unsigned.as_ref().map_or(&*scores, |vectors| vectors.col_as_slice(j));
        let heavy = weights.each.as_ref().map(|_| {
            (0..n).filter(|&row| is_heavy(weights, row)).map(|row| entries[row]).collect::<Vec<_>>()
        });
        let sign = sign(heavy.as_deref().unwrap_or(entries));
        target.iter_mut().zip(entries).for_each(|(target, entry)| *target = sign * entry);
        let factor = sign * inverse_root(value) * if unsigned.is_some() { 1.0 } else { value };
        let mean = weights.sum(scores) / weights.total;
        for score in scores {
            // Adding 0 turns a null column's −0 into 0.
            *score = (*score - mean) * factor + 0.0;
        }
        Ok(())
    })?;
    Ok((vectors.reversed_axes(), scores))
}
