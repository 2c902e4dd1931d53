//! `cargo bench --bench prices`: measures the prices of `src/prices.rs` on one core of this
//! machine, and prints them beside the ones in use.

mod clusters;

use std::hint::black_box;
use std::time::Instant;

use faer::linalg::{matmul::matmul, solvers::SolveLstsq};
use faer::{Accum, Mat, Par};
use kpca::steps::{self, prices};
use kpca::{Gamma, KernelType};

/// The best time of those that fit in a fifth of a second.
fn seconds(mut job: impl FnMut()) -> f64 {
    let (start, mut best) = (Instant::now(), f64::INFINITY);
    while start.elapsed().as_secs_f64() < 0.2 {
        let began = Instant::now();
        job();
        best = best.min(began.elapsed().as_secs_f64());
    }
    best
}

fn main() {
    let (ones, mut out) = (Mat::<f64>::ones(1000, 1000), Mat::zeros(1000, 1000));
    let rate = 2e9 / seconds(|| matmul(&mut out, Accum::Replace, &ones, &ones, 1.0, Par::Seq));
    println!("One flop is 1/{:.0} ns.\n\n| price | measured | in use |\n|---|---|---|", rate / 1e9);

    let (gamma, coef0) = (Gamma::Auto, 1.0);
    for kernel in [
        KernelType::Linear,
        KernelType::Poly { degree: 3, gamma, coef0 },
        KernelType::RBF { gamma },
        KernelType::Sigmoid { gamma, coef0 },
    ] {
        for d in [4, 256] {
            let x = clusters::rows(192, d).mapv(f64::abs);
            let measured = rate * seconds(steps::tile(kernel, &x).unwrap()) / (192.0 * 192.0);
            println!(
                "| {kernel:?}, {d} columns | {measured:.0} | {:.0} |",
                steps::entry_price(kernel, &x).unwrap()
            );
        }
    }

    let values = vec![1_u64; 1 << 26];
    let read = seconds(|| _ = black_box(black_box(&values).iter().sum::<u64>()));
    println!(
        "| a value from memory | {:.1} | {:.1} |",
        rate * read / values.len() as f64,
        prices::read()
    );

    // Least squares on relative errors.
    let sizes =
        [50, 100, 200, 400, 800, 1600].into_iter().flat_map(|n| [(n, 1), (n, n / 4), (n, n)]);
    let rows: Vec<_> = sizes
        .map(|(n, k)| {
            let x = clusters::rows(n, 8);
            let matrix =
                Mat::from_fn(n, n, |i, j| (-(&x.row(i) - &x.row(j)).pow2().sum() / 8.0).exp());
            let flops = rate * seconds(|| _ = steps::symmetric_eigen(matrix.clone().as_mut(), k));
            prices::dense_terms(n, k).map(|term| term / flops)
        })
        .collect();
    let terms = Mat::from_fn(rows.len(), prices::DENSE.len(), |i, j| rows[i][j]);
    let fitted = terms.qr().solve_lstsq(Mat::<f64>::ones(rows.len(), 1));
    println!(
        "| the dense solver's terms | {:.1?} | {:.1?} |",
        fitted.col_as_slice(0),
        prices::DENSE
    );
}
