//! `cargo bench --bench faer`: each hand-written product and factorisation beside faer's.
//! One that does not win by 15% is not worth keeping.

use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::{cholesky, evd, matmul::matmul};
use faer::{Accum, Mat, MatRef, Par, Spec};
use kpca::{Element, steps};

fn kernel_matrix(n: usize) -> Mat<f64> {
    let mut rng = fastrand::Rng::with_seed(0);
    let points = Mat::from_fn(8, n, |_, _| rng.f64());
    Mat::from_fn(n, n, |i, j| (-(points.col(i) - points.col(j)).squared_norm_l2()).exp())
}

fn products<T: Element>(criterion: &mut Criterion, name: &str) {
    let one = T::narrow(1.0);
    for (shape, rows, depth, columns, is_transposed) in [
        ("tile x vectors", 192, 192, 8, false),
        ("mirrored tile x vectors", 192, 192, 8, true),
        ("panel x panel, 16 columns", 24, 16, 24, false),
        ("panel x panel, 256 columns", 24, 256, 24, false),
    ] {
        let mut group = criterion.benchmark_group(format!("{shape}, {name}"));
        let (lhs, rhs) = (Mat::full(rows, depth, one), Mat::full(depth, columns, one));
        let lhs = if is_transposed { lhs.transpose() } else { lhs.as_ref() };
        let mut out = Mat::zeros(rows, columns);
        group.bench_function("kpca", |bencher| {
            bencher.iter(|| steps::multiply_tile(out.as_mut(), lhs, rhs.as_ref(), &[]));
        });
        group.bench_function("faer", |bencher| {
            bencher.iter(|| matmul(&mut out, Accum::Replace, lhs, &rhs, one, Par::Seq));
        });
    }
}

/// A pass over tiles that lie in main memory, where fetching the next one meanwhile is what pays.
fn kept_tiles<T: Element>(criterion: &mut Criterion, name: &str) {
    const LEN: usize = 192 * 192;
    let (mut group, one) =
        (criterion.benchmark_group(format!("kept tiles, {name}")), T::narrow(1.0));
    let (values, vectors, mut out) =
        (vec![one; 1000 * LEN], Mat::full(192, 8, one), Mat::zeros(192, 8));
    for is_own in [true, false] {
        group.bench_function(if is_own { "kpca" } else { "faer" }, |bencher| {
            bencher.iter(|| {
                for pair in values.windows(2 * LEN).step_by(LEN) {
                    let tile = MatRef::from_column_major_slice(&pair[..LEN], 192, 192);
                    let (sooner, later) = pair[LEN..].split_at(LEN / 2);
                    steps::multiply_tile(out.as_mut(), tile.transpose(), vectors.as_ref(), sooner);
                    if is_own {
                        steps::multiply_tile(out.as_mut(), tile, vectors.as_ref(), later);
                    } else {
                        matmul(&mut out, Accum::Replace, tile, &vectors, one, Par::Seq);
                    }
                }
            });
        });
    }
}

fn eigensolvers(criterion: &mut Criterion) {
    for (n, count) in [(100, 100), (1000, 20), (1000, 1000)] {
        let mut group = criterion.benchmark_group(format!("eigenpairs, {count} of {n}"));
        let matrix = kernel_matrix(n);
        group.bench_function("kpca", |bencher| {
            bencher.iter(|| steps::symmetric_eigen(matrix.clone().as_mut(), count).unwrap());
        });
        let scratch = evd::self_adjoint_evd_scratch::<f64>(
            n,
            evd::ComputeEigenvectors::Yes,
            Par::Seq,
            Spec::default(),
        );
        let (mut values, mut vectors) = (faer::diag::Diag::zeros(n), Mat::zeros(n, n));
        let mut scratch = MemBuffer::new(scratch);
        group.bench_function("faer", |bencher| {
            bencher.iter(|| {
                let (values, vectors) = (values.as_mut(), Some(vectors.as_mut()));
                let stack = MemStack::new(&mut scratch);
                evd::self_adjoint_evd(
                    matrix.as_ref(),
                    values,
                    vectors,
                    Par::Seq,
                    stack,
                    Spec::default(),
                )
                .unwrap();
            });
        });
    }
}

fn factorisations(criterion: &mut Criterion) {
    use cholesky::llt::factor::{LltRegularization, cholesky_in_place, cholesky_in_place_scratch};
    for n in [500, 3000] {
        let mut group = criterion.benchmark_group(format!("cholesky, {n}"));
        let (matrix, par) = (kernel_matrix(n) + Mat::<f64>::identity(n, n), Par::rayon(0));
        group.bench_function("kpca", |bencher| {
            bencher.iter(|| steps::cholesky(matrix.clone().as_mut()).unwrap());
        });
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(n, par, Spec::default()));
        group.bench_function("faer", |bencher| {
            bencher.iter(|| {
                let (plain, stack) = (LltRegularization::default(), MemStack::new(&mut scratch));
                black_box(
                    cholesky_in_place(matrix.clone().as_mut(), plain, par, stack, Spec::default())
                        .unwrap(),
                )
            });
        });
    }
}

fn main() {
    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100));
    let mut criterion = quick.measurement_time(Duration::from_millis(400)).configure_from_args();
    for group in [
        |c: &mut _| products::<f64>(c, "f64"),
        |c: &mut _| products::<f32>(c, "f32"),
        |c: &mut _| kept_tiles::<f64>(c, "f64"),
        |c: &mut _| kept_tiles::<f32>(c, "f32"),
        eigensolvers,
        factorisations,
    ] {
        group(&mut criterion);
    }
    criterion.final_summary();
}
