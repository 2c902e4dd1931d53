//! The first stage of two-stage tridiagonalisation: block Householder reduction to a band of B
//! subdiagonals, as in LAPACK's `dsytrd_sy2sb`.
//!
//! A reduction in one stage reads the whole matrix for every column, and waits for memory. This
//! one reads it once for each panel of B columns, and holds the updates of several panels back.

use faer::Scale;
use faer::linalg::householder::make_householder_in_place;
use faer::reborrow::IntoConst;

use super::band::{B, Band};
use crate::error::Result;
use crate::linalg::{
    Accum, Mat, MatMut, MatRef, Reborrow, ReborrowMut, column, column_strips, mirror_lower,
    multiply, multiply_tile, sum_in_order, zeros,
};
use crate::parallel::Context;
use crate::tuning::{TILE, pieces};

/// The columns of a strip, a multiple of B, and the rows of a tile in it. A tile stays in the
/// L2 cache for its three products.
const STRIP: usize = 48;
const HEIGHT: usize = 2 * TILE;
/// The columns whose updates are applied together.
const HELD: usize = 32;
/// The most reflectors to apply as one block. So many rows above each one's 1 are cleared.
const WIDEST: usize = TILE / 2;

/// The orthogonal Q of A = Q·band·Qᵀ, as a product of reflectors I − v·vᵀ/τ.
pub struct Reflectors<'a> {
    /// The jth begins with a 1 in row j. They act on the last rows of a vector.
    vectors: MatRef<'a, f64>,
    taus: Vec<f64>,
}

/// The matrix is given by its lower triangle, and is overwritten by the reflectors.
pub fn reduce<'a>(
    context: &Context,
    mut matrix: MatMut<'a, f64>,
) -> Result<(Band, Reflectors<'a>)> {
    let (n, mut taus) = (matrix.nrows(), Vec::new());
    let mut band = Band::zeros(n);
    // Q leaves a multiple of the identity as it is, so that part need not gather rounding errors.
    let shift = matrix.rb().diagonal().column_vector().sum() / n as f64;
    (0..n).for_each(|i| matrix[(i, i)] -= shift);
    pieces(n, STRIP).for_each(|strip| mirror_lower(matrix.rb_mut().get_mut(strip.clone(), strip)));
    // The held-back update is left·rightᵀ, with the columns (V, W, …) and (−W, −V, …).
    let [mut left, mut right] = [zeros(n, 2 * HELD)?, zeros(n, 2 * HELD)?];
    let (mut u, mut held) = (zeros(n, B)?, 0);
    for columns in pieces(n, B) {
        let (first, rest) = (columns.start, columns.end);
        matrix.rb_mut().get_mut(first.saturating_sub(WIDEST)..first, columns.clone()).fill(0.0);
        let mut panel = matrix.rb_mut().get_mut(first.., columns.clone());
        let pending = right.get(columns.clone(), ..held).transpose();
        multiply_tile(panel.rb_mut(), Accum::Add, left.get(first.., ..held), pending, &[]);
        let count = taus.len();
        factor_panel(panel.rb_mut().get_mut(columns.len().., ..), &mut taus);
        for (j, at) in columns.enumerate() {
            panel[(j, j)] += shift;
            band.set_column(at, &column(panel.rb(), j)[j..]);
            let top = panel.nrows().min(B + j + 1);
            panel.rb_mut().get_mut(..top, j).fill(0.0);
            panel.rb_mut().get_mut(top.min(B + j)..top, j).fill(1.0);
        }
        context.advance_within("dense eigensolver", panel.ncols());
        if rest == n {
            break;
        }
        // With Q = I − U·Vᵀ and X = A·U, QᵀA·Q = A − V·Wᵀ − W·Vᵀ for W = X − ½·V·UᵀX.
        let v = panel.rb().get(B.., ..);
        taus.resize(count + B, f64::INFINITY);
        let factor = block_factor(v, &taus[count..]);
        multiply_tile(u.get_mut(rest.., ..), Accum::Replace, v, factor.as_ref(), &[]);
        let update = (held == 2 * HELD).then(|| [left.as_ref(), right.as_ref()]);
        let mut w = multiply_and_update(context, matrix.rb_mut(), rest, u.as_ref(), update)?;
        let (u, mut w) = (u.get(rest.., ..), w.get_mut(rest.., ..));
        let weights = overlaps(right.get(rest.., ..held), u);
        multiply_tile(w.rb_mut(), Accum::Add, left.get(rest.., ..held), weights.as_ref(), &[]);
        let (v, half) = (matrix.rb().get(rest.., first..rest), overlaps(u, w.rb()) * Scale(-0.5));
        multiply_tile(w.rb_mut(), Accum::Add, v, half.as_ref(), &[]);
        held %= 2 * HELD;
        for (part, at) in [(v, 0), (w.rb(), B)] {
            left.get_mut(rest.., held + at..).subcols_mut(0, B).copy_from(part);
            faer::zip!(right.get_mut(rest.., held + B - at..).subcols_mut(0, B), part)
                .for_each(|faer::unzip!(negated, value)| *negated = -value);
        }
        held += 2 * B;
    }
    taus.truncate(n.saturating_sub(B));
    Ok((band, Reflectors { vectors: matrix.into_const().get(n.min(B).., ..taus.len()), taus }))
}

/// lhsᵀ·rhs, on this thread.
fn overlaps(lhs: MatRef<'_, f64>, rhs: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = Mat::zeros(lhs.ncols(), rhs.ncols());
    multiply_tile(out.as_mut(), Accum::Replace, lhs.transpose(), rhs, &[]);
    out
}

/// Householder QR. faer's would skip dependent columns, and so move the reflectors.
fn factor_panel(mut panel: MatMut<'_, f64>, taus: &mut Vec<f64>) {
    let mut overlaps = Mat::zeros(1, panel.ncols());
    for j in 0..panel.ncols().min(panel.nrows()) {
        let (mut v, mut later) = panel.rb_mut().get_mut(j.., j..).split_at_col_mut(1);
        let (mut head, tail) = v.rb_mut().col_mut(0).split_at_row_mut(1);
        let tau = make_householder_in_place(&mut head[0], tail).tau;
        let length = std::mem::replace(&mut v[(0, 0)], 1.0);
        let mut overlaps = overlaps.subcols_mut(0, later.ncols());
        multiply(overlaps.rb_mut().transpose_mut(), Accum::Replace, later.rb().transpose(), v.rb());
        overlaps *= Scale(-tau.recip());
        multiply_tile(later.rb_mut(), Accum::Add, v.rb(), overlaps.rb(), &[]);
        v[(0, 0)] = length;
        taus.push(tau);
    }
}

/// The triangular T with which these reflectors' product is I − V·T·Vᵀ: the compact WY form.
fn block_factor(vectors: MatRef<'_, f64>, taus: &[f64]) -> Mat<f64> {
    let mut factor = overlaps(vectors, vectors);
    for (j, tau) in taus.iter().enumerate() {
        for i in 0..j {
            factor[(i, j)] = -(i..j).map(|p| factor[(i, p)] * factor[(p, j)]).sum::<f64>() / tau;
        }
        factor.get_mut(j.., j).fill(0.0);
        factor[(j, j)] = tau.recip();
    }
    factor
}

/// Multiplies the rows and columns from `first` on by `vectors`, and then adds any left·rightᵀ to
/// them. Each strip's diagonal block is kept whole.
fn multiply_and_update(
    context: &Context,
    matrix: MatMut<'_, f64>,
    first: usize,
    vectors: MatRef<'_, f64>,
    update: Option<[MatRef<'_, f64>; 2]>,
) -> Result<Mat<f64>> {
    let (n, width) = vectors.shape();
    let flops = 4.0 * ((n - first).pow(2) * width) as f64;
    let mut lanes: Vec<_> = (0..context.threads_for(flops)).map(|_| Vec::new()).collect();
    let strips = pieces(n, STRIP).zip(column_strips(matrix, STRIP)).enumerate();
    for (index, strip) in strips.skip(first / STRIP) {
        // To and fro, which gives the lanes equal work.
        let turn = index % (2 * lanes.len());
        let lane = turn.min(2 * lanes.len() - 1 - turn);
        lanes[lane].push(strip);
    }
    let sums = context.map(flops, lanes.into_iter(), |mut strips| {
        let mut sum = zeros(n, width)?;
        // Every other sweep begins with the strips that are still in the cache.
        if (first / width).is_multiple_of(2) {
            strips.reverse();
        }
        for (all, strip) in strips {
            let columns = all.start.max(first)..all.end;
            let mut strip = strip.get_mut(.., columns.start - all.start..);
            let below = pieces(n - all.end, HEIGHT).map(|at| at.start + all.end..at.end + all.end);
            for rows in std::iter::once(columns.clone()).chain(below) {
                let tile = strip.rb_mut().get_mut(rows.clone(), ..);
                let mut add = |to, tile, from| {
                    multiply_tile(
                        sum.get_mut(to, ..),
                        Accum::Add,
                        tile,
                        vectors.get(from, ..),
                        &[],
                    );
                };
                if rows != columns {
                    add(columns.clone(), tile.rb().transpose(), rows.clone());
                }
                add(rows.clone(), tile.rb(), columns.clone());
                if let Some([left, right]) = update {
                    multiply(
                        tile,
                        Accum::Add,
                        left.get(rows, ..),
                        right.get(columns.clone(), ..).transpose(),
                    );
                }
            }
        }
        Ok(sum)
    })?;
    Ok(sum_in_order(sums))
}

impl Reflectors<'_> {
    /// Multiplies `vectors` by Q.
    pub fn apply(&self, context: &Context, vectors: MatMut<'_, f64>) -> Result<()> {
        let (n, count) = (self.vectors.nrows(), vectors.ncols());
        let flops = 2.0 * (n * n) as f64 * count as f64;
        // Wider blocks multiply faster, but cost more to make.
        let block = (count / 8).next_multiple_of(8).clamp(8, WIDEST);
        let blocks = context.map(2.0 * (n * n * block) as f64, pieces(n, block), |at| {
            let v = self.vectors.get(at.start.., at.clone());
            Ok((v, -block_factor(v, &self.taus[at])))
        })?;
        let strips = count.div_ceil(TILE).next_multiple_of(context.threads_for(flops));
        let width = count.div_ceil(strips.max(1)).max(1).next_multiple_of(4);
        let skipped = vectors.nrows() - n;
        let strips = column_strips(vectors.subrows_mut(skipped, n), width);
        context.for_each(flops, strips.into_iter().rev(), |mut strip| {
            // Leading vectors die away early, and the reflectors beyond that would change nothing.
            let reach = |j| column(strip.rb(), j).iter().rposition(|entry| entry.abs() > 1e-20);
            let reach = (0..strip.ncols()).filter_map(reach).max().map_or(0, |last| last + 1);
            let [mut overlaps, mut weights] = [(); 2].map(|()| Mat::zeros(block, strip.ncols()));
            for (v, factor) in blocks[..reach.div_ceil(block)].iter().rev() {
                context.check()?;
                let rows = strip.rb_mut().get_mut(n - v.nrows().., ..);
                let [mut overlaps, mut weights] =
                    [&mut overlaps, &mut weights].map(|small| small.subrows_mut(0, v.ncols()));
                multiply(overlaps.rb_mut(), Accum::Replace, v.transpose(), rows.rb());
                multiply(weights.rb_mut(), Accum::Replace, factor.as_ref(), overlaps.rb());
                multiply(rows, Accum::Add, *v, weights.rb());
            }
            Ok(())
        })
    }
}
