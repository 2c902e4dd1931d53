//! The dense symmetric eigensolver: reduce to a tridiagonal matrix, solve that, and transform back.

use faer::diag::{Diag, DiagRef};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::{evd, householder};
use faer::{Conj, Par, Spec};

use super::reduction::tridiagonalise;
use super::routine::run;
use super::tridiagonal::{Tridiagonal, no_convergence};
use super::{Columns, Mat, MatMut, MatRef, Reborrow, ReborrowMut};
use super::{column, column_mut, column_strips, scale, zeros};
use crate::error::{Error, Result};
use crate::parallel::Context;
use crate::real::all_finite;
use crate::tuning::TILE;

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

    let factors = tridiagonalise(context, matrix.rb_mut())?;
    let tridiagonal = Tridiagonal {
        diagonal: (0..n).map(|i| matrix[(i, i)]).collect(),
        below: (1..n).map(|i| matrix[(i, i - 1)]).chain([0.0]).collect(),
    };
    let spectrum = tridiagonal.eigenvalues()?;
    let values: Vec<f64> = spectrum.iter().map(|value| size * value).collect();
    if !all_finite(&values) {
        return Err(Error::overflow());
    }
    let count = count(&values);
    let mut vectors = match tridiagonal.eigenvectors(context, &spectrum, count)? {
        Some(vectors) => vectors,
        None => divide_and_conquer(context, &tridiagonal, count)?,
    };
    let reflectors = matrix.rb().submatrix(1, 0, n - 1, n - 1);
    transform_back(context, reflectors, factors.as_ref(), vectors.subrows_mut(1, n - 1))?;
    Ok((values, vectors))
}

/// The leading eigenvectors however close their eigenvalues, at O(n³).
fn divide_and_conquer(context: &Context, matrix: &Tridiagonal, count: usize) -> Result<Mat<f64>> {
    let n = matrix.diagonal.len();
    let mut params = Spec::<evd::SelfAdjointEvdParams, f64>::default();
    // It beats QR iteration well below faer's default order of 128.
    params.recursion_threshold = 48;
    let (mut values, mut ascending) = (Diag::zeros(n), Columns::zeros(n, n)?);
    run(
        context,
        n,
        |par| evd::self_adjoint_evd_scratch::<f64>(n, evd::ComputeEigenvectors::Yes, par, params),
        |par, stack| {
            let [diagonal, below] =
                [&matrix.diagonal, &matrix.below].map(|v| DiagRef::from_slice(v));
            let (values, vectors) = (values.as_mut(), Some(ascending.first_mut(n)));
            evd::tridiagonal_self_adjoint_evd(diagonal, below, values, vectors, par, stack, params)
        },
    )?
    .map_err(|_| no_convergence())?;
    let mut vectors = zeros(n, count)?;
    vectors.copy_from(ascending.first(n).reverse_cols().subcols(0, count));
    Ok(vectors)
}

fn transform_back(
    context: &Context,
    reflectors: MatRef<'_, f64>,
    factors: MatRef<'_, f64>,
    vectors: MatMut<'_, f64>,
) -> Result<()> {
    let ((n, count), panel) = (vectors.shape(), factors.nrows());
    let flops = 2.0 * (n * n) as f64 * count as f64;
    let strips = count.div_ceil(TILE / 2).next_multiple_of(context.threads_for(flops));
    let width = count.div_ceil(strips.max(1)).max(1).next_multiple_of(4);
    context.for_each(flops, column_strips(vectors, width).into_iter().rev(), |strip| {
        // Leading vectors die away early, and the reflectors beyond that would change nothing.
        let reach = |j| column(strip.rb(), j).iter().rposition(|entry| entry.abs() > 1e-20);
        let last = (0..strip.ncols()).filter_map(reach).max().unwrap_or(0);
        let used = n.min((last + 1).next_multiple_of(panel));
        let scratch =
            householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>;
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            reflectors.subcols(0, used),
            factors.subcols(0, used),
            Conj::No,
            strip,
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch(n, panel, width))),
        );
        Ok(())
    })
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
    use crate::linalg::{diagonal, product};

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
