//! Blocked Householder tridiagonalisation, as in LAPACK's `dsytrd`.
//!
//! faer's version rewrites the rest of the matrix for every column. This one only reads it, holds
//! the updates back as V·Wᵀ + W·Vᵀ, and applies them once for each panel. That halves the traffic
//! to memory, and it can be cancelled. The output is in faer's form.
#![allow(clippy::inline_always, reason = "code takes its instruction set from its caller")]

use faer::linalg::householder::make_householder_in_place;
use fearless_simd::{dispatch, f64x4, prelude::*};

use super::{Accum, Mat, MatMut, MatRef, Reborrow, ReborrowMut};
use super::{add_scaled, as_column, column, column_strips, dot, matrix_mut, multiply, scale};
use crate::error::Result;
use crate::parallel::Context;
use crate::simd::SIMD;
use crate::tuning::TILE;

/// Columns that share one pass over the vectors, and rows in a step of that pass.
const GROUP: usize = 4;
/// Neighbouring groups that go to the same thread.
const STRIP: usize = 4;

/// Leaves the tridiagonal matrix and, below it, the reflectors I − v·vᵀ/τ. Each block of the result
/// has its panel's τ on the diagonal, and the vectors' inner products above it.
pub fn tridiagonalise(context: &Context, mut matrix: MatMut<'_, f64>) -> Result<Mat<f64>> {
    let n = matrix.nrows();
    let panel = (n / 16).clamp(8, 32).next_multiple_of(8).min(n - 1);
    let mut factors = Mat::zeros(panel, n - 1);
    // The held-back update is left·rightᵀ, with the columns (v, w, …) and (−w, −v, …).
    let (mut left, mut right) = (Mat::zeros(n, 2 * panel), Mat::zeros(n, 2 * panel));
    let (mut v, mut overlap) = (vec![0.0; n], vec![0.0; 2 * panel]);
    let mut parts = vec![vec![0.0; n]; context.threads_for(f64::INFINITY)];
    for k in 0..n - 1 {
        let (i, rest) = (k % panel, k + 1..n);
        let pending = right.get(k, ..2 * i).transpose().as_mat();
        multiply(
            matrix.rb_mut().get_mut(k.., k).as_mat_mut(),
            Accum::Add,
            left.get(k.., ..2 * i),
            pending,
        );
        let (mut head, tail) = matrix.rb_mut().get_mut(rest.clone(), k).split_at_row_mut(1);
        let tau = make_householder_in_place(&mut head[0], tail).tau;
        v.copy_from_slice(column(matrix.rb(), k));
        v[k + 1] = 1.0;

        let w = symmetric_product(context, matrix.rb(), k + 1, &v, &mut parts)?;
        let (v, mut overlap) = (&v[rest.clone()], matrix_mut(&mut overlap, 2 * i, 1));
        let (held_left, held_right) = (left.get(k + 1.., ..2 * i), right.get(k + 1.., ..2 * i));
        multiply(overlap.rb_mut(), Accum::Replace, held_left.transpose(), as_column(v));
        multiply(matrix_mut(w, rest.len(), 1), Accum::Add, held_right, overlap.rb());
        scale(w, tau.recip());
        add_scaled(w, -0.5 * dot(w, v) / tau, v);

        (0..i).for_each(|j| factors[(j, k)] = overlap[(2 * j, 0)]);
        factors[(i, k)] = tau;
        for (at, vector) in [(2 * i, v), (2 * i + 1, w)] {
            left.col_as_slice_mut(at)[rest.clone()].copy_from_slice(vector);
            let negated = &mut right.col_as_slice_mut(at ^ 1)[rest.clone()];
            negated.iter_mut().zip(vector).for_each(|(negated, value)| *negated = -value);
        }
        context.advance_within("dense eigensolver");
        if i + 1 == panel || k + 2 == n {
            let [left, right] = [&left, &right].map(|held| held.get(k + 1.., ..2 * i + 2));
            add_to_lower(context, matrix.rb_mut().get_mut(k + 1.., k + 1..), left, right)?;
        }
    }
    Ok(factors)
}

/// `lower += left·rightᵀ`. Some of the upper triangle changes too.
fn add_to_lower(
    context: &Context,
    lower: MatMut<'_, f64>,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
) -> Result<()> {
    let n = lower.nrows();
    let (flops, width) =
        ((n * n * left.ncols()) as f64, (n / 16).clamp(1, TILE).next_multiple_of(24));
    context.for_each(
        flops,
        column_strips(lower, width).into_iter().enumerate(),
        |(index, strip)| {
            let update = right.subrows(index * width, strip.ncols()).transpose();
            multiply(
                strip.get_mut(index * width.., ..),
                Accum::Add,
                left.get(index * width.., ..),
                update,
            );
            Ok(())
        },
    )
}

/// A·v for the rows and columns from `first` on, reading the lower triangle once.
/// `parts` has room for each thread's sum.
fn symmetric_product<'a>(
    context: &Context,
    lower: MatRef<'_, f64>,
    first: usize,
    v: &[f64],
    parts: &'a mut [Vec<f64>],
) -> Result<&'a mut [f64]> {
    const ENTRY_FLOPS: f64 = 24.0;
    let n = v.len();
    let flops = ENTRY_FLOPS * (n - first).pow(2) as f64 / 2.0;
    let lanes = context.threads_for(flops);
    // Groups are counted from the last column, so that each keeps its thread and is whole.
    let groups = (n - first) / GROUP;
    context.for_each(flops, parts[..lanes].iter_mut().enumerate(), |(lane, sum)| {
        sum[first..].fill(0.0);
        let mut add = |strip: usize| {
            dispatch!(*SIMD, simd => for group in strip * STRIP..groups.min((strip + 1) * STRIP) {
                add_group(simd, lower, n - (group + 1) * GROUP, v, sum);
            });
        };
        // Going to and fro, each product begins with the columns that are still in the cache.
        let strips = (lane..groups.div_ceil(STRIP)).step_by(lanes);
        match first % 2 {
            0 => strips.for_each(&mut add),
            _ => strips.rev().for_each(&mut add),
        }
        Ok(())
    })?;
    let (total, others) = parts[..lanes].split_first_mut().expect("there is a thread");
    for part in others {
        add_scaled(&mut total[first..], 1.0, &part[first..]);
    }
    for j in first..n - groups * GROUP {
        total[j] += dot(&column(lower, j)[j..], &v[j..]);
        add_scaled(&mut total[j + 1..], v[j], &column(lower, j)[j + 1..]);
    }
    Ok(&mut total[first..])
}

/// Adds to `sum` what the group of columns at `first`, and its mirror image, make of `v`.
#[inline(always)]
fn add_group<S: Simd>(simd: S, lower: MatRef<'_, f64>, first: usize, v: &[f64], sum: &mut [f64]) {
    let (v, sum) = (v[first..].as_chunks::<GROUP>().0, sum[first..].as_chunks_mut::<GROUP>().0);
    let (sum, mut columns) = (&mut sum[..v.len()], [v; GROUP]);
    for (j, entries) in columns.iter_mut().enumerate() {
        *entries = &column(lower, first + j)[first..].as_chunks().0[..v.len()];
    }
    let (factors, mut dots) = (v[0], [f64x4::splat(simd, 0.0); GROUP]);
    for at in 1..v.len() {
        let (x, mut total) = (f64x4::load_array(simd, v[at]), f64x4::load_array(simd, sum[at]));
        for j in 0..GROUP {
            let entries = f64x4::load_array(simd, columns[j][at]);
            dots[j] = entries.mul_add(x, dots[j]);
            total = entries.mul_add(factors[j], total);
        }
        sum[at] = *total;
    }
    for j in 0..GROUP {
        let corner = (0..GROUP).map(|i| columns[i.min(j)][0][i.max(j)] * factors[i]);
        sum[0][j] += corner.sum::<f64>() + dots[j].reduce_sum();
    }
}
