//! Choosing landmarks: Cholesky pivots reach the outliers, and one Lloyd step then moves each
//! to the middle of the rows that it stands for, if the kernel is one of Euclidean space.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::data::{Rows, Weights};
use crate::error::Result;
use crate::features::PivotedCholesky;
use crate::kernel::{Kernel, Origin, PackedRows, PreparedKernel};
use crate::parallel::Context;
use crate::tuning::{TILE, pieces};

/// With many more, choosing would cost as much as fitting.
const ROWS_PER_LANDMARK: usize = 10;

/// The rows that landmarks are chosen from, in order. A heavy row can come more than once.
pub fn sample(n_rows: usize, weights: &Weights, n_landmarks: usize, seed: u64) -> Vec<usize> {
    if n_rows <= n_landmarks {
        return weights.kept_rows().unwrap_or_else(|| (0..n_rows).collect());
    }
    weights.sample(|copies| uniform_sample(copies, n_landmarks, seed))
}

/// Floyd's method.
fn uniform_sample(n_rows: usize, n_landmarks: usize, seed: u64) -> Vec<usize> {
    let size = n_landmarks.saturating_mul(ROWS_PER_LANDMARK).min(n_rows);
    let (mut rng, mut chosen) = (Rng::with_seed(seed), BTreeSet::new());
    for last in n_rows - size..n_rows {
        if !chosen.insert(rng.usize(..=last)) {
            chosen.insert(last);
        }
    }
    chosen.into_iter().collect()
}

pub fn choose(
    context: &Context,
    function: Kernel,
    sample: Rows<'static>,
    count: usize,
    seed: u64,
) -> Result<Rows<'static>> {
    if count == sample.len() {
        return Ok(sample);
    }
    crate::memory::require(8.0 * sample.len() as f64 * count as f64, "lower n_landmarks")?;
    let kernel = PreparedKernel::new(function, &sample, Origin::Free)?;
    let packed = PackedRows::new(context, &kernel, &sample)?;
    let mut cholesky = PivotedCholesky::new(context, &packed, &sample, count, seed)?;
    context.foresee(10.0);
    context.begin("choosing landmarks", count);
    while cholesky.grow(context)? {}
    let mut pivots = std::mem::take(&mut cholesky.pivots);
    drop(cholesky);
    if pivots.len() == count && function.primitive.gradient().is_some() {
        return lloyd_step(context, &kernel, &sample, &pivots);
    }
    // If the pivots span the sample already, other rows make up the number.
    let taken: BTreeSet<usize> = pivots.iter().copied().collect();
    let mut others: Vec<usize> = (0..sample.len()).filter(|row| !taken.contains(row)).collect();
    Rng::with_seed(seed).shuffle(&mut others);
    pivots.extend(&others[..count - taken.len()]);
    sample.select(pivots.into_iter())
}

fn lloyd_step(
    context: &Context,
    kernel: &PreparedKernel,
    sample: &Rows<'_>,
    pivots: &[usize],
) -> Result<Rows<'static>> {
    let centres = PackedRows::<f64>::new(context, kernel, &sample.select(pivots.iter().copied())?)?;
    let flops = (sample.len() * pivots.len()) as f64 * centres.cost.entry;
    let nearest = context.map(flops, pieces(sample.len(), TILE), |rows| {
        centres.nearest(context, &kernel.pack(sample, rows)?)
    })?;
    let mut groups = vec![Vec::new(); pivots.len()];
    for (row, centre) in nearest.into_iter().flatten().enumerate() {
        groups[centre].push(row);
    }
    for (group, &pivot) in groups.iter_mut().zip(pivots).filter(|(group, _)| group.is_empty()) {
        group.push(pivot);
    }
    sample.group_means(&groups)
}
