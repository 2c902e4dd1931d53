//! Linear systems of symmetric matrices, given by their lower triangle.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::{cholesky, lu, triangular_inverse, triangular_solve};
use faer::{Par, Spec};

use super::routine::run;
use super::{Accum, Columns, Mat, MatMut, MatRef, Reborrow, ReborrowMut};
use super::{column_strips, mirror_lower, par_multiply};
use crate::error::Result;
use crate::parallel::Context;
use crate::tuning::{TILE, pieces};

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
pub fn cholesky_in_place(context: &Context, mut matrix: MatMut<'_, f64>) -> Result<bool> {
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
