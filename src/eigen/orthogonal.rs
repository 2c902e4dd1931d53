//! Growing an orthonormal basis by a block of vectors.

use fastrand::Rng;

use crate::error::{Error, Result};
use crate::linalg::{
    self, Accum, Mat, MatMut, Reborrow, ReborrowMut, column, column_mut, inner_products, multiply,
    par_multiply,
};
use crate::parallel::Context;

/// A projection that leaves this share of a vector has not magnified its rounding errors.
const SAFE_SHARE: f64 = 0.5;
/// What is left below this share is rounding noise.
const LOST_SHARE: f64 = 1e-14;
/// Two rounds are enough, unless a vector is lost and replaced.
const ROUNDS: usize = 10;

/// Makes the columns after the first `known` orthonormal, to those and to each other.
/// A column that adds no new direction, such as a zero one, is replaced by a random one.
pub fn extend_basis(
    context: &Context,
    basis: MatMut<'_, f64>,
    known: usize,
    rng: &mut Rng,
) -> Result<()> {
    let (old, mut new) = basis.split_at_col_mut(known);
    orthonormalise(new.rb_mut(), rng)?;
    if known == 0 || new.ncols() == 0 {
        return Ok(());
    }
    for _ in 0..ROUNDS {
        let overlap = inner_products(context, new.rb(), old.rb())?;
        par_multiply(context, new.rb_mut(), Accum::Add, -1.0, old.rb(), overlap.transpose())?;
        // So small an overlap changes lengths and angles by less than ε.
        if overlap.norm_l2() < 1e-8 {
            return Ok(());
        }
        for j in 0..new.ncols() {
            if linalg::norm(column(new.rb(), j)) < LOST_SHARE {
                column_mut(new.rb_mut(), j).fill(0.0);
            }
        }
        if orthonormalise(new.rb_mut(), rng)? > SAFE_SHARE {
            return Ok(());
        }
    }
    Err(breakdown())
}

/// Gram-Schmidt within one block. Returns the least length that any column had left.
fn orthonormalise(mut block: MatMut<'_, f64>, rng: &mut Rng) -> Result<f64> {
    let mut least = f64::INFINITY;
    for j in 0..block.ncols() {
        let (earlier, rest) = block.rb_mut().split_at_col_mut(j);
        let mut vector = rest.subcols_mut(0, 1);
        let original = linalg::norm(column(vector.rb(), 0));
        let (mut length, mut floor) = (original, (LOST_SHARE * original).max(f64::MIN_POSITIVE));
        let mut overlap = Mat::zeros(j, 1);
        let is_settled = (0..ROUNDS).any(|_| {
            if length <= floor {
                column_mut(vector.rb_mut(), 0).fill_with(|| rng.f64() - 0.5);
                (length, floor, least) = (linalg::norm(column(vector.rb(), 0)), LOST_SHARE, 0.0);
            }
            multiply(overlap.as_mut(), Accum::Replace, earlier.rb().transpose(), vector.rb());
            linalg::scale(overlap.col_as_slice_mut(0), -1.0);
            multiply(vector.rb_mut(), Accum::Add, earlier.rb(), overlap.as_ref());
            let before = std::mem::replace(&mut length, linalg::norm(column(vector.rb(), 0)));
            length > (SAFE_SHARE * before).max(floor)
        });
        if !is_settled {
            return Err(breakdown());
        }
        linalg::scale(column_mut(vector, 0), length.recip());
        least = least.min(length);
    }
    Ok(least)
}

fn breakdown() -> Error {
    Error::Computation("the solver lost orthogonality; try the dense solver".into())
}
