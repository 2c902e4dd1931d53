"""Fits beyond the n² wall: exact, by landmarks, and streamed."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import datasets
import numpy as np
import psutil
from kpca import KernelPCA, NystromKernelPCA
from sklearn.decomposition import PCA
from sklearn.decomposition import KernelPCA as Peer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from timing import arguments, duration, header, is_chosen, race, ratio, row, seconds, with_peak


def alone(job, *args):
    """Run in a new process, whose memory is the job's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *args).result()


def time_and_total_megabytes(job):
    before = psutil.Process().memory_info().rss / 1e6
    taken, peak = with_peak(lambda: seconds(job))
    return taken, before + peak


def sampled_residual(model, X):
    """The worst ‖Kc·v − λv‖/λ, estimated with NumPy from 300 rows."""
    V, values = model.eigenvectors_, model.eigenvalues_
    rows = np.random.default_rng(0).choice(len(X), 300, replace=False)
    products = rbf_kernel(X[rows], X, gamma=model.gamma_) @ (V - V.mean(axis=0))
    residuals = products - V[rows] * values
    # Centring takes the same constant from every row, which the sample's mean stands in for.
    return (residuals.std(axis=0) * np.sqrt(len(X)) / values).max()


def fit_exactly(make, n, params, cache_size):
    X, model = make(n), KernelPCA(kernel="rbf", cache_size=cache_size, **params)
    return *time_and_total_megabytes(partial(model.fit_transform, X)), sampled_residual(model, X)


def exact(args):
    header("exact fit", "time", "T", "time / T", "process peak", "residual / λ")
    for name, make, n, params, cache_size in [
        (
            "100,000 x 20 clustered, k = 10, `cache_size=256`",
            partial(datasets.clustered, d=20),
            100_000,
            {"n_components": 10},
            256,
        ),
        (
            "200,000 ring points, γ = 5, k = 2",
            datasets.rings,
            200_000,
            {"n_components": 2, "gamma": 5},
            None,
        ),
    ]:
        peers = (Peer(kernel="rbf", eigen_solver=s, **params) for s in ("arpack", "randomized"))
        X = make(20_000)
        T = min(race(*(partial(peer.fit_transform, X) for peer in peers), rounds=2, patience=20))
        taken, peak, residual = alone(fit_exactly, make, n, params, cache_size)
        row(
            name,
            duration(taken),
            duration(T),
            f"{taken / T:.2f}",
            f"{peak:.0f} MB",
            f"{residual:.0e}",
        )


def worst_error(values, truth):
    return np.abs(values / truth - 1).max()


def with_outliers(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 9)) * 0.3
    X[::100] *= 30
    return X


def landmarks(args):
    header("6,000 rows, 500 landmarks", "uniform landmarks", "kpca's", "ratio")
    for name in ("letter", "usps", "fashion", "far outliers"):
        X = with_outliers(6000) if name == "far outliers" else datasets.load(name, 6000, args.data)
        truth, errors = KernelPCA(10, kernel="rbf").fit(X).eigenvalues_, []
        for seed in range(5):
            uniform = X[np.random.default_rng(seed).choice(len(X), 500, replace=False)]
            models = (
                NystromKernelPCA(10, n_landmarks=500, landmarks=given, random_state=seed)
                for given in (uniform, None)
            )
            errors.append([worst_error(model.fit(X).eigenvalues_, truth) for model in models])
        uniform, ours = np.mean(errors, axis=0)
        row(name, f"{uniform:.1e}", f"{ours:.1e}", ratio(uniform / ours))


def peer_eigenvalues(X):
    features = Nystroem(n_components=1000, random_state=0).fit_transform(X)
    return PCA(10, random_state=0).fit(features).explained_variance_ * (len(X) - 1)


def nystrom(args):
    header(
        "all rows, k = 10",
        "`Nystroem(1000)` + `PCA`",
        "its error",
        "landmarks",
        "kpca",
        "its error",
        "ratio",
    )
    for name in ("letter", "fashion"):
        X = datasets.load(name, None, args.data)
        truth = (
            KernelPCA(10, kernel="rbf", tol=1e-3, cache_size=12_000)
            .fit(X.astype("f4"))
            .eigenvalues_
        )
        target = worst_error(peer_eigenvalues(X), truth)
        for count in range(100, 1001, 50):
            model = NystromKernelPCA(10, n_landmarks=count)
            if (error := worst_error(model.fit(X).eigenvalues_, truth)) <= target:
                break
        own, their = race(partial(model.fit, X), partial(peer_eigenvalues, X), patience=20)
        row(
            f"{name}, {len(X):,} rows",
            duration(their),
            f"{target:.1e}",
            count,
            duration(own),
            f"{error:.1e}",
            ratio(their / own),
        )


def fit_stream(n):
    model, rng, pool = (
        NystromKernelPCA(10, n_landmarks=500),
        np.random.default_rng(0),
        datasets.clustered(100_000, 20),
    )
    batches = (pool[rng.integers(len(pool), size=50_000)] for _ in range(n // 50_000))
    return time_and_total_megabytes(lambda: [model.partial_fit(batch) for batch in batches])


def stream(args):
    header("`partial_fit`, 20 columns, 500 landmarks, batches of 50,000", "time", "process peak")
    for n in (500_000, 5_000_000):
        taken, peak = alone(fit_stream, n)
        row(f"{n:,} rows", duration(taken), f"{peak:.0f} MB")


if __name__ == "__main__":
    args = arguments(__doc__)
    for part in (exact, landmarks, nystrom, stream):
        if is_chosen(part.__name__, args):
            part(args)
