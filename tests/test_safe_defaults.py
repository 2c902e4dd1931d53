"""Numbers that are easily wrong without a word, and kernels that do not suit the data."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from kpca import ComputationError, KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose
from oracle import gaussian
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.preprocessing import scale

each_estimator = pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])


def one_hot(n, d, dtype):
    """Rows of Zipf-distributed levels, and the spectrum of their scatter."""
    odds = np.arange(1, d + 1) ** -1.2
    levels = np.random.default_rng(0).choice(d, n, p=odds / odds.sum())
    counts = np.bincount(levels, minlength=d).astype(float)
    spectrum = np.linalg.eigvalsh(np.diag(counts) - np.outer(counts, counts) / n)[::-1]
    return scipy.sparse.csr_matrix((np.ones(n, dtype), levels, np.arange(n + 1)), (n, d)), spectrum


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_float32_sums_over_a_million_sparse_rows_keep_their_digits(solver):
    X, spectrum = one_hot(1_000_000, 1000, "f4")
    model = KernelPCA(2, eigen_solver=solver, n_jobs=1).fit(X)
    assert_allclose(model.eigenvalues_, spectrum[:2], rtol=1e-5)


def test_float32_sums_over_a_million_dense_rows_keep_their_digits():
    X = np.float32([[0.1, 0.7, 0], [0.3, 0, 0.2], [0, 0.1, 0.9], [0.2, 0.2, 0.2], [1.1, 0, 0]])
    few = KernelPCA(1).fit(X.astype("f8")).eigenvalues_
    model = KernelPCA(1, eigen_solver="lanczos", n_jobs=1).fit(np.repeat(X, 400_000, axis=0))
    assert_allclose(model.eigenvalues_, 400_000 * few, rtol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_float32_sums_along_long_sparse_rows_keep_their_digits(kernel):
    groups = np.random.default_rng(0).choice(8, 300, p=np.arange(1, 9) / 36)
    patterns = scipy.sparse.kron(
        scipy.sparse.csr_array(np.eye(8)), np.full((1, 30_000), 0.1), format="csr"
    )
    X, model = patterns[groups].astype("f4"), KernelPCA(3, kernel=kernel, gamma=1e-3)
    expected = model.fit(X.astype("f8")).eigenvalues_
    assert_allclose(model.set_params(eigen_solver="lanczos").fit(X).eigenvalues_, expected, 1e-5)


@each_estimator
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_linear_error_beside_timestamps_is_the_squared_residual(estimator, container):
    noise = gaussian(500, 3)
    X = np.column_stack([1.7e12 + 6e6 * np.arange(500), noise])
    model = estimator(1, kernel="linear").fit(container(X))
    times = np.column_stack([np.ones(500), np.linspace(-1, 1, 500)])
    residuals = noise - times @ np.linalg.lstsq(times, noise, rcond=None)[0]
    errors = model.reconstruction_error(container(X))
    assert_allclose(errors, np.sum((X - model.denoise(X)) ** 2, axis=1), rtol=1e-4)
    if estimator is KernelPCA:
        assert_allclose(errors, np.sum(residuals**2, axis=1), rtol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "dense", "lanczos", "power"])
@pytest.mark.parametrize("seed", range(3))
def test_float32_signs_on_a_symmetric_grid_are_those_of_float64(solver, seed):
    grid = np.indices((40, 25)).reshape(2, -1).T
    model = KernelPCA(8, kernel="rbf", gamma=0.002)
    expected = model.fit_transform(grid.astype("f8"))
    model.set_params(eigen_solver=solver, random_state=seed)
    assert_allclose(model.fit_transform(grid.astype("f4")), expected, atol=1e-3)


def test_float32_eigenvalues_that_would_underflow_are_kept():
    X = gaussian(100, 3)
    model = KernelPCA(2).fit((1e-25 * X).astype("f4"))
    assert_allclose(model.eigenvalues_, 1e-50 * KernelPCA(2).fit(X).eigenvalues_, rtol=1e-5)
    assert np.all(model.explained_variance_ > 0)


def test_a_share_beyond_the_landmarks_is_an_error_and_in_a_stream_a_warning():
    X, model = load_digits().data, NystromKernelPCA(0.95, gamma="median", n_landmarks=100)
    with pytest.raises(ValueError, match=r"only 0\.7\d+; raise n_landmarks"):
        model.fit(X)
    with pytest.warns(UserWarning, match=r"only 0\.7\d+; raise n_landmarks"):
        model.partial_fit(X)


@pytest.mark.parametrize("first", [1, 3])
def test_a_stream_with_given_landmarks_can_start_with_any_batch(first):
    X = gaussian(400, 4)
    whole, model = (NystromKernelPCA(5, gamma=0.2, landmarks=X[::5]) for _ in range(2))
    assert np.isfinite(model.partial_fit(X[:first]).explained_variance_).all()
    assert_allclose(model.partial_fit(X[first:]).transform(X), whole.fit_transform(X), atol=1e-9)


@pytest.mark.parametrize(
    ("load", "model"),
    [
        (load_digits, KernelPCA(2, kernel="rbf")),
        (load_wine, KernelPCA(2, kernel="rbf")),
        (load_breast_cancer, KernelPCA(2, kernel="sigmoid")),
        (load_digits, NystromKernelPCA(n_landmarks=20)),
        (load_digits, NystromKernelPCA(n_landmarks=500)),
    ],
)
def test_a_kernel_that_is_useless_on_raw_data_warns(load, model):
    X = load().data
    with pytest.warns(UserWarning, match="(?=.*gamma)(?=.*standardise)"):
        model.fit(X)
    for n in (10, 30, len(X)):
        model.fit(scale(X[:n]))


def test_landmarks_that_miss_nearly_everything_warn():
    with pytest.warns(UserWarning, match=r"99% of the variance.*n_landmarks"):
        NystromKernelPCA(kernel="linear", landmarks=np.eye(3, 300)).fit(gaussian(400, 300))


def test_a_learned_inverse_that_rounding_would_spoil_is_refused():
    params = {"kernel": "poly", "degree": 8, "coef0": 50, "gamma": 1e-9}
    with pytest.raises(ComputationError, match="raise alpha"):
        KernelPCA(3, fit_inverse_transform=True, **params).fit(gaussian(200, 5))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
def test_one_thread_gives_the_same_bits_under_any_affinity_mask():
    program = """
import hashlib, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import numpy as np, kpca
X = np.random.default_rng(0).normal(size=(2500, 12))
print(hashlib.sha1(kpca.KernelPCA(9, kernel="rbf", n_jobs=1).fit_transform(X)).hexdigest())
"""
    outputs = {subprocess.check_output([sys.executable, "-c", program, n]) for n in ("1", "999")}
    assert len(outputs) == 1
