//! The eigenvalues of a symmetric tridiagonal matrix, and its eigenvectors however close those are.

use faer::Spec;
use faer::diag::{Diag, DiagRef};
use faer::linalg::evd;

use crate::error::{Error, Result};
use crate::linalg::routine::run;
use crate::linalg::{Columns, Mat, zeros};
use crate::parallel::Context;

/// Far below the rounding of a matrix whose largest entries are near 1.
pub const TINY: f64 = 1e-40;

/// Its largest entries are near 1.
pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Ends with a 0, to be as long as the diagonal.
    pub below: Vec<f64>,
}

impl Tridiagonal {
    /// In descending order, by QR iteration on the squares of the couplings, as in LAPACK's `dsterf`.
    pub fn eigenvalues(&self) -> Result<Vec<f64>> {
        let mut values = self.diagonal.clone();
        let mut squares: Vec<f64> = self.below.iter().map(|e| e * e).collect();
        let (mut last, mut sweeps) = (values.len() - 1, 0..30 * values.len());
        while last > 0 {
            let is_split = |&i: &usize| {
                squares[i]
                    <= (0.5 * f64::EPSILON).powi(2) * (values[i] * values[i + 1]).abs() + TINY
            };
            let first = (0..last).rfind(is_split).map_or(0, |i| i + 1);
            if first == last {
                last -= 1;
                continue;
            }
            sweeps.next().ok_or_else(no_convergence)?;
            qr_step(&mut values[first..=last], &mut squares[first..last]);
        }
        values.sort_unstable_by(|a, b| b.total_cmp(a));
        Ok(values)
    }

    /// The leading eigenvectors by divide and conquer, at O(n³).
    pub fn eigenvectors(&self, context: &Context, count: usize) -> Result<Mat<f64>> {
        let n = self.diagonal.len();
        let mut params = Spec::<evd::SelfAdjointEvdParams, f64>::default();
        // It beats QR iteration well below faer's default order of 128.
        params.recursion_threshold = 48;
        let (mut values, mut ascending) = (Diag::zeros(n), Columns::zeros(n, n)?);
        run(
            context,
            n,
            |par| {
                evd::self_adjoint_evd_scratch::<f64>(n, evd::ComputeEigenvectors::Yes, par, params)
            },
            |par, stack| {
                let [diagonal, below] =
                    [&self.diagonal, &self.below].map(|v| DiagRef::from_slice(v));
                let (values, vectors) = (values.as_mut(), Some(ascending.first_mut(n)));
                evd::tridiagonal_self_adjoint_evd(
                    diagonal, below, values, vectors, par, stack, params,
                )
            },
        )?
        .map_err(|_| no_convergence())?;
        let mut vectors = zeros(n, count)?;
        vectors.copy_from(ascending.first(n).reverse_cols().subcols(0, count));
        Ok(vectors)
    }
}

fn no_convergence() -> Error {
    Error::Computation("the dense solver did not converge; try lanczos".into())
}

/// One QR step with Wilkinson's shift, in the form of Pal, Walker and Kahan.
fn qr_step(diagonal: &mut [f64], squares: &mut [f64]) {
    let last = squares.len();
    let (half_gap, square) = ((diagonal[last - 1] - diagonal[last]) / 2.0, squares[last - 1]);
    let root = (half_gap * half_gap + square).sqrt();
    let shift = diagonal[last] - square / (half_gap + root.copysign(half_gap));
    // `cosine`, `sine` and `pivot` are all squared.
    let (mut cosine, mut sine, mut carried) = (1.0, 0.0, diagonal[0] - shift);
    let mut pivot = carried * carried;
    for i in 0..last {
        let (square, next, earlier) = (squares[i], diagonal[i + 1], (cosine, carried));
        let length = pivot + square;
        if i > 0 {
            squares[i - 1] = sine * length;
        }
        (cosine, sine) = (pivot / length, square / length);
        carried = cosine * (next - shift) - sine * carried;
        diagonal[i] = earlier.1 + (next - carried);
        pivot = if pivot > TINY * TINY {
            carried * carried * (length / pivot)
        } else {
            earlier.0 * square
        };
    }
    (squares[last - 1], diagonal[last]) = (sine * pivot, shift + carried);
}
