"""Every kernel, solver and route against LAPACK."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from kpca import ComputationError, KernelPCA, _kpca
from oracle import KERNELS, SOLVERS, Oracle, fit_and_check, gaussian, scattered
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles

SPECTRA = {
    "flat": gaussian(1000, 60),
    "decaying": gaussian(1000, 12) * 0.5 ** np.arange(12) + 0.3,
}


@functools.cache
def oracle_for(spectrum, kernel):
    return Oracle(SPECTRA[spectrum], kernel)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_each_kernel_and_solver_matches_lapack(spectrum, kernel, solver):
    fit_and_check(SPECTRA[spectrum], 10, kernel, solver, oracle_for(spectrum, kernel))


@pytest.mark.parametrize("level", ["baseline", "sse4.2", "avx2", "avx512"])
def test_each_simd_level_matches_lapack(level):
    if level not in _kpca.simd_levels():
        pytest.skip(f"this CPU has no {level}")
    program = """
from oracle import *
for kernel in ("poly", "rbf", "sigmoid"):
    for dtype in ("f4", "f8"):
        fit_and_check(gaussian(601, 7).astype(dtype), 6, kernel, "lanczos")
"""
    env = os.environ | {"KPCA_SIMD": level, "KPCA_PARALLEL_FLOPS": "1"}
    subprocess.run([sys.executable, "-c", program], env=env, cwd=Path(__file__).parent, check=True)


@pytest.mark.parametrize("seed", range(150))
def test_random_jobs_match_the_oracle(seed):
    rng = np.random.default_rng(seed)
    n, d = int(2 * 300 ** rng.random()), int(120 ** rng.random())
    X = rng.normal(size=(n, d)) * rng.uniform(0.2, 1) ** np.arange(d) + rng.choice([0, 0.5])
    layout = rng.choice(["C", "F", "strided", "sparse", "duplicates"])
    if layout == "sparse":
        X *= rng.random((n, d)) < rng.random(d) ** 2
    elif layout == "duplicates":
        X = X[rng.integers(0, 1 + n // 4, n)]
    X = X.astype(rng.choice(["f4", "f8", "f8"]))
    X = {
        "F": np.asfortranarray,
        "strided": lambda X: np.repeat(X, 2, axis=1)[::-1, ::2],
        "sparse": scipy.sparse.csr_array,
    }.get(layout, np.array)(X)
    kernel, solver = str(rng.choice(KERNELS)), str(rng.choice(SOLVERS))
    k = int(min(n, 12 if solver == "power" else 80) ** rng.random() + 0.5)
    params = {"gamma": 10 ** rng.uniform(-2, 0.7) / d, "degree": int(rng.integers(1, 5))}
    fit_and_check(X, k, kernel, solver, cache_size=rng.choice([None, 0, 0.5]), **params)


@functools.cache
def large_case(name):
    X, kernel, params = {
        "exact factor": (make_circles(3000, noise=0.05, random_state=0)[0], "rbf", {"gamma": 1}),
        "exact polynomial factor": (gaussian(3000, 3), "poly", {}),
        "warm start": (gaussian(3000, 8) * 0.7 ** np.arange(8), "rbf", {"gamma": 0.2}),
    }[name]
    return X, kernel, params, Oracle(X, kernel, **params)


@pytest.mark.parametrize("k", [2, 25])
@pytest.mark.parametrize("name", ["exact factor", "exact polynomial factor", "warm start"])
def test_low_rank_routes_match_lapack(name, k):
    X, kernel, params, oracle = large_case(name)
    fit_and_check(X, k, kernel, oracle=oracle, **params)
    # With few tiles kept, the warm start for two components makes its passes in float32.
    fit_and_check(X, k, kernel, oracle=oracle, cache_size=8, **params)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_a_flat_spectrum_that_outlasts_the_iteration_matches_lapack(kernel, dtype):
    fit_and_check(gaussian(700, 300).astype(dtype), 70, kernel)


@pytest.mark.parametrize("solver", ["auto", "dense", "lanczos"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kernel", ["poly", "sigmoid"])
def test_a_nearly_constant_kernel_keeps_its_digits(kernel, dtype, solver):
    fit_and_check(gaussian(300, 5).astype(dtype), 12, kernel, solver, gamma=1e-4)


@pytest.mark.parametrize("offset", [1e2, 1e4, 1e6])
def test_a_constant_added_to_a_float32_kernel_row_changes_nothing(offset):
    X = np.round(gaussian(400, 3) * [3, 2, 1])
    K = (X @ X.T).astype("f4")
    model = KernelPCA(3, kernel="precomputed").fit(K)
    np.testing.assert_allclose(
        model.transform(K + np.float32(offset)), model.transform(K), atol=1e-4
    )


def test_no_cache_agrees_with_the_default_on_6000_rows():
    X = gaussian(6000, 10) * 0.8 ** np.arange(10)
    kept, recomputed = (KernelPCA(5, kernel="rbf", cache_size=size) for size in (None, 0))
    a, b = kept.fit_transform(X), recomputed.fit_transform(X)
    np.testing.assert_allclose(recomputed.eigenvalues_, kept.eigenvalues_, rtol=1e-9)
    assert np.all(np.abs(a - b).max(axis=0) <= 1e-6 * np.abs(a).max(axis=0))


@pytest.mark.parametrize("kernel", ["linear", "cosine", "rbf"])
def test_wide_sparse_rows_match_lapack(kernel):
    X = scattered(700, 20_000, 0.002)
    X = scipy.sparse.hstack([X, gaussian(700, 2)], format="csr")
    fit_and_check(X, 8, kernel, gamma=0.05)


@pytest.mark.parametrize("copies", [3, 9, 20])
def test_repeated_eigenvalues_keep_their_multiplicity(copies):
    # Equal clusters, too far apart to see each other, repeat their eigenvalues.
    cluster = gaussian(30, 2) * [1, 0.4]
    X = np.vstack([cluster + np.array([100.0 * i, 0]) for i in range(copies)])
    for solver in ("auto", "lanczos"):
        fit_and_check(X, copies + 4, "rbf", solver, gamma=0.5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_all_components_match_lapack(kernel):
    X = gaussian(250, 5)
    oracle = Oracle(X, kernel)
    model = fit_and_check(X, None, kernel, oracle=oracle)
    assert len(model.eigenvalues_) == np.sum(oracle.values > 1e-12 * oracle.values[0])


def test_a_fractional_degree_matches_lapack():
    fit_and_check(np.abs(gaussian(300, 4)), 4, "poly", degree=2.5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_fits_repeat_bit_for_bit(solver):
    def scores():
        return KernelPCA(4, kernel="rbf", eigen_solver=solver).fit_transform(SPECTRA["decaying"])

    assert scores().tobytes() == scores().tobytes()


@pytest.mark.parametrize("solver", ["lanczos", "power"])
def test_an_unconverged_solver_raises(solver):
    with pytest.raises(ComputationError, match="raise max_iter"):
        KernelPCA(5, kernel="rbf", eigen_solver=solver, max_iter=2).fit(SPECTRA["flat"])


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_gamma_rules_follow_their_definitions(container):
    X = np.round(gaussian(400, 3) * 2) * (gaussian(400, 3, seed=1) > 0.8)
    distances = pdist(X, "sqeuclidean")
    rules = {
        "auto": 1 / 3,
        "scale": 1 / (3 * X.var()),
        "median": 1 / np.median(distances[distances > 0]),
    }
    for rule, expected in rules.items():
        model = KernelPCA(2, kernel="rbf", gamma=rule).fit(container(X))
        assert model.gamma_ == pytest.approx(expected, rel=1e-12)
        assert model.gamma == rule
    assert model.fit(container(2 * X)).gamma_ == pytest.approx(rules["median"] / 4, rel=1e-12)
