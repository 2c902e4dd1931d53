//! The solvers on matrices with a chosen spectrum.

use fastrand::Rng;

use super::davidson::Approximation;
use super::dense::Matrix;
use super::*;
use crate::accuracy::Scale;
use crate::linalg::{self, Mat, product};
use crate::parallel::Context;

const ORDER: usize = 300;

/// A random orthogonal matrix Q, and Q·diag(spectrum)·Qᵀ, with zeros after the given values.
fn with_spectrum(spectrum: &[f64]) -> (Mat<f64>, Mat<f64>) {
    let (context, mut q) = (Context::eager(), Mat::zeros(ORDER, spectrum.len()));
    extend_basis(&context, q.as_mut(), 0, &mut Rng::with_seed(1)).unwrap();
    let scaled = product(&context, q.as_ref(), linalg::diagonal(spectrum).as_ref()).unwrap();
    let matrix = product(&context, scaled.as_ref(), q.transpose()).unwrap();
    (q, matrix)
}

fn operator(matrix: &Mat<f64>) -> Matrix<'_> {
    Matrix(matrix.as_ref(), Scale { trace: 0.0, epsilon: f64::EPSILON, removed: 0.0 })
}

fn request(count: usize) -> Request {
    Request {
        wanted: Components::Count(count),
        max_pairs: count,
        tolerance: 0.0,
        max_iterations: None,
        seed: 0,
    }
}

/// Blocks of four, a test after every pass, and room for so many vectors.
struct Steady(usize);

impl lanczos::Pace for Steady {
    fn sizes(&self) -> (usize, usize) {
        (4, self.0)
    }

    fn begins(&mut self, _: usize, _: usize) -> bool {
        true
    }

    fn is_test_due(&mut self, _: usize) -> bool {
        true
    }

    fn goes_on(&mut self, _: usize, _: &[f64], _: &[f64], _: &[f64]) -> bool {
        true
    }
}

fn converged(outcome: crate::Result<Outcome>) -> Eigenpairs {
    match outcome.unwrap() {
        Outcome::Converged(pairs) => pairs,
        Outcome::Stopped(stop, _) => panic!("{stop:?}"),
    }
}

fn assert_pairs(matrix: &Mat<f64>, pairs: &Eigenpairs, expected: &[f64]) {
    let products = matrix * &pairs.vectors;
    for (j, value) in expected.iter().enumerate() {
        assert!((pairs.values[j] - value).abs() < 1e-10, "{:?}", pairs.values);
        assert!((products.col(j) - pairs.vectors.col(j) * *value).norm_l2() < 1e-7 * expected[0]);
    }
    let overlap = pairs.vectors.transpose() * &pairs.vectors;
    assert!((overlap - Mat::<f64>::identity(expected.len(), expected.len())).norm_max() < 1e-12);
    assert!(pairs.products.as_ref().is_none_or(|found| (found - products).norm_max() < 1e-12));
}

/// Every solver must find the first `count` of a descending spectrum.
fn assert_solved(spectrum: &[f64], count: usize) {
    let (context, (_, matrix), request) =
        (Context::eager(), with_spectrum(spectrum), request(count));
    let whole =
        dense::solve(&context, matrix.clone().as_mut(), request.wanted, operator(&matrix).1);
    assert_pairs(&matrix, &whole.unwrap(), &spectrum[..count]);
    let operator = &mut operator(&matrix);
    for outcome in [
        lanczos::solve(&context, operator, &request, &mut Steady(ORDER), None),
        lanczos::solve(&context, operator, &request, &mut Steady(0), None),
        power::solve(&context, operator, &request),
    ] {
        assert_pairs(&matrix, &converged(outcome), &spectrum[..count]);
    }
}

#[test]
fn a_flat_spectrum_converges_through_restarts() {
    let spectrum: Vec<f64> = (0..ORDER).map(|i| 2.0 - i as f64 / ORDER as f64).collect();
    assert_solved(&spectrum, 3);
}

#[test]
fn large_negative_eigenvalues_are_passed_over() {
    assert_solved(&[5.0, 3.0, 1.0, -5.0, -40.0], 3);
}

#[test]
fn more_copies_than_a_block_holds_are_all_found() {
    let tail = (0..200).map(|i| 0.9_f64.powi(i));
    assert_solved(&[2.0; 19].into_iter().chain(tail).collect::<Vec<_>>(), 22);
}

#[test]
fn pairs_beyond_the_rank_are_orthonormal_and_null() {
    assert_solved(&[3.0, 2.0, 0.0, 0.0, 0.0], 5);
}

#[test]
fn davidson_corrects_a_wrong_guess_and_a_rough_operator() {
    let spectrum: Vec<f64> = (1..=ORDER).map(|i| 1.0 / (i * i) as f64).collect();
    let (context, (q, matrix)) = (Context::eager(), with_spectrum(&spectrum));
    let wobble = |i: usize, j: usize| 1e-4 * ((i * 7 + j * 13) as f64).sin();
    let factor = Mat::from_fn(ORDER, 40, |i, j| (q[(i, j)] + wobble(i, j)) * spectrum[j].sqrt());
    let axes = Mat::identity(40, 40);
    let guess = Approximation {
        factor: factor.as_ref(),
        axes: axes.as_ref(),
        values: &spectrum[..40],
        block: 8,
        roughness: 1e-3,
    };
    let rounded = linalg::convert(linalg::convert::<f64, f32>(matrix.as_ref()).as_ref());
    let mut rough =
        Matrix(rounded.as_ref(), Scale { epsilon: f32::EPSILON.into(), ..operator(&matrix).1 });
    for rough in [None, Some(&mut rough as &mut dyn Operator)] {
        let pairs = davidson::solve(&context, &mut operator(&matrix), rough, &request(4), &guess);
        assert_pairs(&matrix, &converged(pairs), &spectrum[..4]);
    }
}

#[test]
fn davidson_finds_an_eigenvector_that_its_guess_lacks() {
    let spectrum: Vec<f64> = (0..60).map(|i| 0.7_f64.powi(i)).collect();
    let (context, (q, matrix)) = (Context::eager(), with_spectrum(&spectrum));
    let seen: Vec<usize> = (0..30).filter(|&j| j != 2).collect();
    let values: Vec<f64> = seen.iter().map(|&j| spectrum[j]).collect();
    let factor = Mat::from_fn(ORDER, 29, |i, j| q[(i, seen[j])] * values[j].sqrt());
    let axes = Mat::identity(29, 29);
    let guess = Approximation {
        factor: factor.as_ref(),
        axes: axes.as_ref(),
        values: &values,
        block: 8,
        roughness: 0.03,
    };
    let pairs = davidson::solve(&context, &mut operator(&matrix), None, &request(4), &guess);
    assert_pairs(&matrix, &converged(pairs), &spectrum[..4]);
}
