//! Races the `rustyml` crate once for each solver, through its public interface alone:
//! `cargo bench --features rustyml --bench rustyml`.

mod clusters;

use std::time::Instant;

use ndarray::Array1;
use rustyml::machine_learning::decomposition::kernel_pca as peer;

const COMPONENTS: usize = 5;
const GAMMA: f64 = 1.0 / 16.0;

/// Seconds for `fit`, and the worst relative error of the eigenvalues that it returns.
fn measure(truth: &Array1<f64>, fit: impl FnOnce() -> Option<Array1<f64>>) -> String {
    let start = Instant::now();
    let values = fit();
    let seconds = start.elapsed().as_secs_f64();
    let worst = |values: Array1<f64>| {
        (values / truth).fold(0.0, |worst: f64, ratio| worst.max((ratio - 1.0).abs()))
    };
    let error = values.map_or("failed".into(), |values| format!("{:.0e}", worst(values)));
    format!("{seconds:.3} s | {error}")
}

fn main() {
    let x = clusters::rows(600, 16);
    let ours = |solver| {
        let kernel = kpca::KernelType::RBF { gamma: GAMMA.into() };
        let mut model = kpca::KernelPCA::new(kernel, COMPONENTS).ok()?.with_eigen_solver(solver);
        model.fit_transform(&x).ok()?;
        model.get_eigenvalues().cloned()
    };
    let theirs = |solver| {
        let kernel = peer::KernelType::RBF { gamma: peer::Gamma::Value(GAMMA) };
        let mut model = peer::KernelPCA::new(kernel, COMPONENTS).ok()?.with_eigen_solver(solver);
        model.fit_transform(&x).ok()?;
        model.get_eigenvalues().cloned()
    };
    let truth = ours(kpca::EigenSolver::Dense).expect("the dense solver succeeds");
    println!("| solver | kpca | its error | rustyml | its error |\n|---|---|---|---|---|");
    for (own, other) in [
        (kpca::EigenSolver::Dense, peer::EigenSolver::Dense),
        (kpca::EigenSolver::Lanczos, peer::EigenSolver::Lanczos),
        (kpca::EigenSolver::PowerIteration, peer::EigenSolver::PowerIteration),
    ] {
        println!(
            "| {own:?} | {} | {} |",
            measure(&truth, || ours(own)),
            measure(&truth, || theirs(other))
        );
    }
}
