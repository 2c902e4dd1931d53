//! Factorisations of symmetric matrices, given by their lower triangle.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors, tridiag};
use faer::linalg::{cholesky, householder, lu, qr, triangular_inverse, triangular_solve};
use faer::{Conj, Par, Spec};

use super::{Accum, Columns, Mat, MatMut, MatRef, Reborrow, ReborrowMut};
use super::{column, column_mut, mirror_lower, par_multiply, scale};
use crate::error::{Error, Result};
use crate::parallel::Context;
use crate::real::all_finite;
use crate::tuning::{PARALLEL_EIGEN_ORDER, TILE, dense_eigen_flops, pieces};

/// Runs one of faer's own routines on a matrix of order `n`, with scratch memory.
fn run<R: Send>(
    context: &Context,
    n: usize,
    scratch: impl FnOnce(Par) -> StackReq + Send,
    routine: impl FnOnce(Par, &mut MemStack) -> R + Send,
) -> Result<R> {
    context.check()?;
    let run = |threads| {
        let par = if threads > 1 { Par::rayon(threads) } else { Par::Seq };
        routine(par, MemStack::new(&mut MemBuffer::new(scratch(par))))
    };
    Ok(if n < PARALLEL_EIGEN_ORDER { run(1) } else { context.delegate(run) })
}

/// Divide and conquer beats QR iteration well below faer's default order of 128.
fn eigen_params() -> Spec<evd::SelfAdjointEvdParams, f64> {
    let mut params = Spec::<evd::SelfAdjointEvdParams, f64>::default();
    params.recursion_threshold = 48;
    params
}

/// All eigenvalues in descending order, and the eigenvectors of the first `count(eigenvalues)`.
/// The matrix is overwritten.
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

    let block = qr::no_pivoting::factor::recommended_block_size::<f64>(n, n);
    let mut reflectors = Mat::zeros(block, n - 1);
    run(
        context,
        n,
        |par| tridiag::tridiag_in_place_scratch::<f64>(n, par, Spec::default()),
        |par, stack| {
            tridiag::tridiag_in_place(
                matrix.rb_mut(),
                reflectors.as_mut(),
                par,
                stack,
                Spec::default(),
            );
        },
    )?;

    let below = faer::Col::from_fn(n, |i| if i + 1 < n { matrix[(i + 1, i)] } else { 0.0 });
    let (mut ascending, mut rotation) = (Diag::zeros(n), Columns::zeros(n, n)?);
    run(
        context,
        n,
        |par| {
            evd::self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, par, eigen_params())
        },
        |par, stack| {
            let (diagonal, below) = (matrix.rb().diagonal(), below.as_diagonal());
            let (values, vectors) = (ascending.as_mut(), Some(rotation.first_mut(n)));
            evd::tridiagonal_self_adjoint_evd(
                diagonal,
                below,
                values,
                vectors,
                par,
                stack,
                eigen_params(),
            )
        },
    )?
    .map_err(|_| Error::Computation("the dense solver did not converge; try lanczos".into()))?;
    let values: Vec<f64> = (0..n).rev().map(|i| size * ascending[i]).collect();
    if !all_finite(&values) {
        return Err(Error::overflow());
    }

    let k = count(&values);
    let mut vectors = Mat::from_fn(n, k, |i, j| rotation.first(n)[(i, n - 1 - j)]);
    let (basis, reflectors) = (matrix.rb().submatrix(1, 0, n - 1, n - 1), reflectors.as_ref());
    let flops = dense_eigen_flops(n, k) - dense_eigen_flops(n, 0);
    let width = k.div_ceil(context.threads_for(flops)).clamp(1, TILE);
    let strips = column_strips(vectors.as_mut().subrows_mut(1, n - 1), width);
    context.for_each(flops, strips.into_iter(), |strip| {
        let scratch =
            householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>;
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            basis,
            reflectors,
            Conj::No,
            strip,
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch(n - 1, block, width))),
        );
        Ok(())
    })?;
    Ok((values, vectors))
}

/// Divides by the largest entry and returns it: faer's tolerances assume entries near 1.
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

fn column_strips(mut rest: MatMut<'_, f64>, width: usize) -> Vec<MatMut<'_, f64>> {
    let mut strips = Vec::new();
    for columns in pieces(rest.ncols(), width) {
        let strip;
        (strip, rest) = rest.split_at_col_mut(columns.len());
        strips.push(strip);
    }
    strips
}

pub fn invert_lower(lower: MatRef<'_, f64>) -> Mat<f64> {
    let mut inverse = Mat::zeros(lower.nrows(), lower.ncols());
    triangular_inverse::invert_lower_triangular(inverse.as_mut(), lower, Par::Seq);
    inverse
}

/// Overwrites `rhs` with `A⁻¹·rhs`. `make` builds the lower triangle of A; it is called a second
/// time if A turns out to be indefinite. A singular A leaves non-finite values.
pub fn solve_symmetric(
    context: &Context,
    make: impl Fn() -> Result<Columns>,
    mut rhs: MatMut<'_, f64>,
) -> Result<()> {
    let n = rhs.nrows();
    let mut storage = make()?;
    if cholesky_in_place(context, storage.first_mut(n))? {
        let lower = storage.first(n);
        let flops = 2.0 * (n * n) as f64 * rhs.ncols() as f64;
        let width = rhs.ncols().div_ceil(context.threads_for(flops)).clamp(1, TILE);
        return context.for_each(flops, column_strips(rhs, width).into_iter(), |mut strip| {
            triangular_solve::solve_lower_triangular_in_place(lower, strip.rb_mut(), Par::Seq);
            triangular_solve::solve_upper_triangular_in_place(lower.transpose(), strip, Par::Seq);
            Ok(())
        });
    }
    drop(storage);
    let mut storage = make()?;
    let (mut matrix, width) = (storage.first_mut(n), rhs.ncols());
    mirror_lower(matrix.rb_mut());
    let scratch = |par| {
        lu::partial_pivoting::factor::lu_in_place_scratch::<usize, f64>(n, n, par, Spec::default())
            .or(lu::partial_pivoting::solve::solve_in_place_scratch::<usize, f64>(n, width, par))
    };
    run(context, n, scratch, |par, stack| {
        let (mut forward, mut backward) = (vec![0_usize; n], vec![0_usize; n]);
        let factor = lu::partial_pivoting::factor::lu_in_place;
        let (_, order) =
            factor(matrix.rb_mut(), &mut forward, &mut backward, par, stack, Spec::default());
        lu::partial_pivoting::solve::solve_in_place(
            matrix.rb(),
            matrix.rb(),
            order,
            rhs.rb_mut(),
            par,
            stack,
        );
    })
}

/// Cholesky by panels, so that it can be cancelled. False if the matrix is not positive definite.
fn cholesky_in_place(context: &Context, mut matrix: MatMut<'_, f64>) -> Result<bool> {
    let scratch = cholesky::llt::factor::cholesky_in_place_scratch::<f64>;
    let mut scratch = MemBuffer::new(scratch(TILE, Par::Seq, Spec::default()));
    for columns in pieces(matrix.nrows(), TILE) {
        let (done, rest) =
            matrix.rb_mut().get_mut(columns.start.., ..).split_at_col_mut(columns.start);
        let (done, mut panel) = (done.rb(), rest.subcols_mut(0, columns.len()));
        let pivot_rows = done.subrows(0, columns.len()).transpose();
        par_multiply(context, panel.rb_mut(), Accum::Add, -1.0, done, pivot_rows)?;
        let (mut corner, below) = panel.split_at_row_mut(columns.len());
        let (plain, stack) =
            (cholesky::llt::factor::LltRegularization::default(), MemStack::new(&mut scratch));
        if cholesky::llt::factor::cholesky_in_place(
            corner.rb_mut(),
            plain,
            Par::Seq,
            stack,
            Spec::default(),
        )
        .is_err()
        {
            return Ok(false);
        }
        let flops = (below.nrows() * TILE * TILE) as f64;
        context.for_each(
            flops,
            column_strips(below.transpose_mut(), TILE).into_iter(),
            |strip| {
                triangular_solve::solve_lower_triangular_in_place(corner.rb(), strip, Par::Seq);
                Ok(())
            },
        )?;
    }
    Ok(true)
}
