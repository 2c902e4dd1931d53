//! `cargo bench`: the solvers, the kernel tiles, centring, transform and the other methods.

mod clusters;

use std::time::Duration;

use clusters::rows;
use criterion::{BenchmarkId, Criterion, Throughput};
use kpca::{EigenSolver, Gamma, KernelPCA, KernelType, Metric, NystromKernelPCA, PCoA, steps};

const RBF: KernelType = KernelType::RBF { gamma: Gamma::Auto };

fn solvers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("solver");
    for n in [200, 1000, 5000] {
        let x = rows(n, 16);
        for solver in [
            EigenSolver::Auto,
            EigenSolver::Dense,
            EigenSolver::Lanczos,
            EigenSolver::PowerIteration,
        ] {
            if n <= 1000 || matches!(solver, EigenSolver::Auto | EigenSolver::Lanczos) {
                let mut model = KernelPCA::new(RBF, 5).unwrap().with_eigen_solver(solver);
                let id = BenchmarkId::new(format!("{solver:?}"), n);
                group.bench_function(id, |bencher| {
                    bencher.iter(|| model.fit_transform(&x).unwrap());
                });
            }
        }
    }
    let (x, mut model) =
        (rows(20_000, 16), NystromKernelPCA::new(RBF, 5).unwrap().with_n_landmarks(300));
    group.bench_function("Nystrom/20000", |bencher| {
        bencher.iter(|| model.fit_transform(&x).unwrap());
    });
}

fn tiles(criterion: &mut Criterion) {
    let (gamma, coef0) = (Gamma::Auto, 1.0);
    let mut group = criterion.benchmark_group("tile");
    group.throughput(Throughput::Elements(192 * 192));
    for (name, kernel) in [
        ("linear", KernelType::Linear),
        ("poly", KernelType::Poly { degree: 3, gamma, coef0 }),
        ("rbf", RBF),
        ("sigmoid", KernelType::Sigmoid { gamma, coef0 }),
        ("cosine", KernelType::Cosine),
    ] {
        for d in [2, 16, 256] {
            let (double, single) = (rows(192, d), rows(192, d).mapv(|value| value as f32));
            let (mut double, mut single) =
                (steps::tile(kernel, &double).unwrap(), steps::tile(kernel, &single).unwrap());
            group.bench_function(format!("{name}/f64/{d}"), |bencher| {
                bencher.iter(&mut double);
            });
            group.bench_function(format!("{name}/f32/{d}"), |bencher| {
                bencher.iter(&mut single);
            });
        }
    }
}

/// The gate is right if it lies where the two times cross.
fn centring(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("centring");
    for n in [250, 400, 600, 1000, 3000] {
        let x = rows(n, 4);
        for (name, gate) in [("serial", f64::INFINITY), ("parallel", 1.0)] {
            let mut centre = steps::centring(&x, gate).unwrap();
            group.bench_function(BenchmarkId::new(name, n), |bencher| {
                bencher.iter(|| centre().unwrap());
            });
        }
    }
}

fn transform(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("transform");
    let mut model = KernelPCA::new(RBF, 5).unwrap();
    model.fit(&rows(5000, 16)).unwrap();
    for m in [1, 100, 5000] {
        let x = rows(m, 16);
        group.throughput(Throughput::Elements(m as u64));
        group.bench_function(m.to_string(), |bencher| {
            bencher.iter(|| model.transform(&x).unwrap());
        });
    }
}

/// Each method at n and 10·n rows. An exact fit needs 100 times the work there, and so does any
/// method that takes as many rows as its model has.
fn methods(criterion: &mut Criterion) {
    let (mut group, gamma) = (criterion.benchmark_group("method"), Gamma::Auto);
    for n in [500, 5000] {
        let mut time = |name: &str, job: &mut dyn FnMut()| {
            group.bench_function(BenchmarkId::new(name, n), |bencher| bencher.iter(&mut *job));
        };
        let (x, weights) = (rows(n, 30), (0..n).map(|i| (1 + i % 3) as f64).collect::<Vec<_>>());
        let (counts, bits) = (x.mapv(f64::exp).floor(), rows(n, 512).mapv(|x| u8::from(x > 1.0)));
        for (name, kernel, x) in [
            ("laplacian", KernelType::Laplacian { gamma }, &x),
            ("matern", KernelType::Matern { gamma, nu: 1.5 }, &x),
            ("chi2", KernelType::ChiSquared { gamma }, &counts),
            ("minmax", KernelType::MinMax, &counts),
        ] {
            let mut model = KernelPCA::new(kernel, 10).unwrap();
            time(name, &mut || _ = model.fit_transform(x).unwrap());
        }
        let mut model = KernelPCA::new(KernelType::Tanimoto, 10).unwrap();
        time("tanimoto", &mut || _ = model.fit_transform(&bits).unwrap());
        for metric in [
            Metric::Euclidean,
            Metric::Manhattan,
            Metric::Cosine,
            Metric::BrayCurtis,
            Metric::Jaccard,
        ] {
            let mut model = PCoA::new(metric, 10).unwrap();
            model.fit(&counts).unwrap();
            time(&format!("PCoA {metric:?}"), &mut || _ = model.fit_transform(&counts).unwrap());
            time(&format!("PCoA {metric:?} transform"), &mut || {
                _ = model.transform(&counts).unwrap();
            });
        }
        let mut nystrom = NystromKernelPCA::new(RBF, 10).unwrap().with_n_landmarks(100);
        time("weighted Nystrom", &mut || _ = nystrom.fit_weighted(&x, &weights).unwrap());
        let mut gappy = x.clone();
        gappy.column_mut(0).fill(f64::NAN);
        for (name, kernel) in [("linear", KernelType::Linear), ("rbf", RBF)] {
            let mut model = KernelPCA::new(kernel, 10).unwrap();
            model.fit(&x).unwrap();
            time(&format!("impute {name}"), &mut || _ = model.impute(&gappy).unwrap());
            time(&format!("weighted {name}"), &mut || {
                _ = model.fit_weighted(&x, &weights).unwrap();
            });
        }
    }
}

/// Its throughput is in flops.
fn matrix_product(criterion: &mut Criterion) {
    let (mut group, mut multiply) =
        (criterion.benchmark_group("gemm"), steps::matrix_product(1536));
    group.throughput(Throughput::Elements(2 * 1536_u64.pow(3)));
    group.bench_function("1536", |bencher| bencher.iter(|| multiply().unwrap()));
}

fn main() {
    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
    let mut criterion = quick.measurement_time(Duration::from_secs(1)).configure_from_args();
    for group in [solvers, tiles, centring, transform, methods, matrix_product] {
        group(&mut criterion);
    }
    criterion.final_summary();
}
