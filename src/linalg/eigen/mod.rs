//! The dense symmetric eigensolver. The matrix is reduced to a band, and that to a tridiagonal
//! matrix for its eigenvalues. The wanted eigenvectors are found in the band, and transformed back.

mod band;
mod inverse_iteration;
mod reduction;
mod tridiagonal;

pub use inverse_iteration::residual_bound;

use super::{Mat, MatMut, Reborrow, ReborrowMut, column, column_mut, scale};
use crate::error::{Error, Result};
use crate::parallel::Context;
use crate::real::all_finite;

/// All eigenvalues in descending order, and the eigenvectors of the first `count(eigenvalues)`.
/// The matrix is given by its lower triangle, and is overwritten.
pub fn symmetric_eigen(
    context: &Context,
    mut matrix: MatMut<'_, f64>,
    count: impl FnOnce(&[f64]) -> usize,
) -> Result<(Vec<f64>, Mat<f64>)> {
    let n = matrix.nrows();
    let size = normalise_lower(matrix.rb_mut())?;
    if size == 0.0 || n == 1 {
        let values = vec![if size == 0.0 { 0.0 } else { size * matrix[(0, 0)] }; n];
        let vectors = Mat::identity(n, count(&values));
        return Ok((values, vectors));
    }

    let (band, reflectors) = reduction::reduce(context, matrix)?;
    let tridiagonal = band.tridiagonalise(context, |_, _, _| ())?;
    let spectrum = tridiagonal.eigenvalues()?;
    let values: Vec<f64> = spectrum.iter().map(|value| size * value).collect();
    if !all_finite(&values) {
        return Err(Error::overflow());
    }
    let count = count(&values);
    let mut vectors =
        if let Some(found) = inverse_iteration::eigenvectors(context, &band, &spectrum, count)? {
            found
        } else {
            let mut vectors = tridiagonal.eigenvectors(context, count)?;
            band.transform_back(context, vectors.as_mut())?;
            vectors
        };
    reflectors.apply(context, vectors.as_mut())?;
    Ok((values, vectors))
}

/// Divides by the largest entry and returns it: the tolerances assume entries near 1.
fn normalise_lower(mut matrix: MatMut<'_, f64>) -> Result<f64> {
    let mut largest = 0.0_f64;
    for j in 0..matrix.ncols() {
        if !all_finite(&column(matrix.rb(), j)[j..]) {
            return Err(Error::overflow());
        }
        largest = largest.max(matrix.rb().get(j.., j).norm_max());
    }
    if largest < f64::MIN_POSITIVE {
        return Ok(0.0);
    }
    for j in 0..matrix.ncols() {
        scale(&mut column_mut(matrix.rb_mut(), j)[j..], largest.recip());
    }
    Ok(largest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::{MatRef, diagonal, product};

    type Entry<'a> = &'a dyn Fn(usize, usize) -> f64;

    fn assert_decomposes(name: &str, matrix: &Mat<f64>) {
        let (context, n) = (Context::eager(), matrix.nrows());
        for count in [n, n.div_ceil(3)] {
            let (values, vectors) =
                symmetric_eigen(&context, matrix.clone().as_mut(), |_| count).unwrap();
            let times =
                |a: MatRef<'_, f64>, b: &Mat<f64>| product(&context, a, b.as_ref()).unwrap();
            let residual = times(matrix.as_ref(), &vectors)
                - times(vectors.as_ref(), &diagonal(&values[..count]));
            let overlap = times(vectors.transpose(), &vectors) - Mat::<f64>::identity(count, count);
            assert!(values.is_sorted_by(|a, b| a >= b), "{name}, {n}");
            assert!(residual.norm_max() <= 1e-14 * values[0].max(-values[n - 1]), "{name}, {n}");
            assert!(overlap.norm_max() <= 1e-12, "{name}, {n}");
        }
    }

    #[test]
    fn hard_matrices_give_small_residuals_and_orthonormal_vectors() {
        let mut rng = fastrand::Rng::with_seed(3);
        for n in (2..14).chain([21, 63, 150]) {
            let points: Vec<f64> = (0..n).map(|_| rng.f64()).collect();
            let noise = Mat::from_fn(n, n, |_, _| rng.f64() - 0.5);
            let band = |i: usize, j: usize, on: f64, off: f64| [on, off, 0.0][i.abs_diff(j).min(2)];
            let peak = |i: usize| (i % 21).abs_diff(10) as f64;
            let glue = |i: usize| if i.is_multiple_of(21) { 1e-9 } else { 1.0 };
            let cases: [(&str, Entry<'_>); 9] = [
                ("noise", &|i, j| noise[(i, j)] + noise[(j, i)]),
                ("smooth kernel", &|i, j| (-(points[i] - points[j]).powi(2)).exp()),
                ("rough kernel", &|i, j| (-30.0 * (points[i] - points[j]).abs()).exp()),
                ("circle", &|i, j| {
                    (9.0 * (std::f64::consts::TAU * i.abs_diff(j) as f64 / n as f64).cos()).exp()
                }),
                ("centred identity", &|i, j| f64::from(i == j) - 1.0 / n as f64),
                ("diagonal", &|i, j| band(i, j, points[i], 0.0)),
                ("zero diagonal", &|i, j| band(i, j, 0.0, 1.0)),
                ("glued Wilkinson", &|i, j| band(i, j, peak(i), glue(i.max(j)))),
                ("rising grades", &|i, j| {
                    (noise[(i, j)] + noise[(j, i)]) * 4.0_f64.powf((i + j) as f64)
                }),
            ];
            for (name, entry) in cases {
                assert_decomposes(name, &Mat::from_fn(n, n, entry));
            }
        }
    }
}
