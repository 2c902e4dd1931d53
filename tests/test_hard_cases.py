"""Inputs on which Kernel PCA commonly goes wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from kpca import ComputationError, KernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KERNELS, SOLVERS, Oracle, fit_and_check, gaussian, scattered
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics.pairwise import rbf_kernel

each_solver = pytest.mark.parametrize("solver", SOLVERS)


@each_solver
@pytest.mark.parametrize(
    ("kernel", "dtype", "offset"), [("rbf", "f8", 1.7e9), ("linear", "f4", 1e4)]
)
def test_an_offset_changes_nothing(kernel, dtype, offset, solver):
    X = (gaussian(200, 3) + offset).astype(dtype)
    fit_and_check(X, 3, kernel, solver, Oracle(X.astype("f8") - offset, kernel))


@each_solver
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e6), ("f4", 1e3)])
def test_few_wide_rows_are_right_across_bands_and_tiles(dtype, offset, layout, solver):
    X = layout((gaussian(210, 1100) * 0.7 ** np.arange(1100).clip(max=9) + offset).astype(dtype))
    fit_and_check(X, 3, "linear", solver, Oracle(X.astype("f8") - offset, "linear"))


def test_wide_rows_that_overflow_float32_are_summed_in_float64():
    X = gaussian(20, 1100) * 0.7 ** np.arange(1100).clip(max=9)
    fit_and_check((1e17 * X).astype("f4"), 3, "linear", "lanczos")
    with pytest.raises(ComputationError, match="overflow"):
        KernelPCA(3).fit(1e160 * X)


ANGLES = np.arange(400) * np.pi / 200


@pytest.mark.parametrize(
    ("X", "gamma"),
    [
        (gaussian(400, 10) * np.where(np.arange(400) < 20, 30, 1)[:, None], 0.1),
        (np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), 300),
        (gaussian(400, 10), 2),
    ],
    ids=["twenty outliers", "pairs", "nearly the identity"],
)
def test_all_components_are_right_where_eigenvalues_repeat(X, gamma):
    assert fit_and_check(X, None, "rbf", "dense", route=("dense", "float64"), gamma=gamma)


def with_sentinels():
    X = gaussian(400, 4).astype("f4")
    X[::10, 0] = -9999
    return X


def with_timestamps():
    X = scattered(400, 60, 0.05).tocoo()
    return scipy.sparse.hstack([X, 1.7e9 + gaussian(400, 1)], format="csr")


CANCELLING = {
    "wine": load_wine().data.astype("f4"),
    "breast cancer": load_breast_cancer().data.astype("f4"),
    "sentinels": with_sentinels(),
    "clusters 1e6 apart": gaussian(400, 3) + 1e6 * (np.arange(400) % 3 == 0)[:, None],
    "clusters 1e12 apart": gaussian(400, 3) + 1e12 * (np.arange(400) < 150)[:, None],
    "sparse with timestamps": with_timestamps(),
    "sparse with rare timestamps": with_timestamps().multiply(np.arange(400)[:, None] % 9 == 0),
    "duplicates": np.repeat(gaussian(12, 3), 50, axis=0),
}


@pytest.mark.parametrize("solver", ["auto", "dense", "lanczos"])
@pytest.mark.parametrize("name", CANCELLING)
def test_rbf_survives_cancellation(name, solver):
    fit_and_check(CANCELLING[name], 14, "rbf", solver)


@each_solver
def test_a_saturated_float32_sigmoid_is_accurate(solver):
    # Like raw Letter: 16 small positive integers, on which tanh is within 1e-7 of 1.
    X = np.random.default_rng(0).binomial(15, 0.3, size=(800, 16)).astype("f4")
    assert fit_and_check(X, 3, "sigmoid", solver).eigenvalues_[0] > 0


def test_float32_with_an_offset_keeps_its_rank():
    assert KernelPCA().fit_transform((gaussian(200, 3) + 100).astype("f4")).shape == (200, 3)


@each_solver
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_tiny_gamma_is_accurate(dtype, solver):
    X = gaussian(400, 3).astype(dtype)
    fit_and_check(X, 6, "rbf", solver, gamma=1e-6)
    KernelPCA(kernel="rbf", gamma=1e-6).fit(X)


@each_solver
@pytest.mark.parametrize("scale", [1e-120, 1e-4, 1e6, 1e120])
def test_scale_does_not_matter(scale, solver):
    fit_and_check(gaussian(300, 5) * [5, 4, 3, 2, 1] * scale, 4, "linear", solver)


@each_solver
def test_an_identity_kernel_warns(solver):
    model = KernelPCA(10, kernel="rbf", eigen_solver=solver)
    with pytest.warns(UserWarning, match="too large for the data's scale"):
        assert model.fit_transform(1000 * gaussian(300, 10)).shape == (300, 10)
    assert_allclose(model.eigenvalues_, 1, rtol=1e-9)


def test_an_identity_kernel_warns_with_weights_too():
    with pytest.warns(UserWarning, match="too large for the data's scale"):
        KernelPCA(2, kernel="rbf").fit(
            1000 * gaussian(300, 10), sample_weight=1 + np.arange(300) % 3
        )


def test_one_hot_rows_fit_in_little_memory_at_any_length():
    n, d = 3_000_000, 1000
    columns = np.random.default_rng(0).zipf(1.5, n) % d
    X = scipy.sparse.csr_array((np.ones(n), columns, np.arange(n + 1)), shape=(n, d))
    counts, model = np.bincount(columns, minlength=d), KernelPCA(2).fit(X)
    expected = np.linalg.eigvalsh(np.diag(counts) - np.outer(counts, counts) / n)[:-3:-1]
    assert_allclose(model.eigenvalues_, expected, rtol=1e-9)
    assert model.fit_report_["route"] == "covariance"


@each_solver
def test_a_circle_has_pairs_of_equal_eigenvalues(solver):
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    values = fit_and_check(X, 4, "rbf", solver, gamma=50).eigenvalues_
    assert_allclose(values[::2], values[1::2], rtol=1e-9)
    assert values[1] > 1.01 * values[2]


@each_solver
def test_components_beyond_the_rank_are_zero(solver):
    X = gaussian(300, 3)
    model = fit_and_check(X, 10, "linear", solver)
    assert_array_equal(model.eigenvalues_ > 0, np.arange(10) < 3)
    assert_array_equal(model.transform(X).any(axis=0), np.arange(10) < 3)


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("value", [0, 0.1, np.float32(7.3)])
def test_constant_data_gives_zero_columns(n, kernel, value):
    X = np.full((n, 3), value)
    model = KernelPCA(2, kernel=kernel)
    assert_array_equal(model.fit_transform(X), np.zeros((n, 2)))
    assert_array_equal(model.transform(X[:5] + 1), np.zeros((5, 2)))
    assert_array_equal(model.explained_variance_ratio_, [0, 0])


def test_a_default_sigmoid_gives_its_positive_components():
    X = gaussian(60, 4)
    with pytest.warns(UserWarning, match="negative eigenvalues"):
        model = KernelPCA(kernel="sigmoid").fit(X)
    values = Oracle(X, "sigmoid").values
    assert_allclose(model.eigenvalues_, values[values > 1e-12 * values[0]], atol=1e-12)


@each_solver
def test_negative_eigenvalues_are_reported_with_zero_columns(solver):
    X = gaussian(20, 4)
    model = KernelPCA(20, kernel="sigmoid", eigen_solver=solver)
    with pytest.warns(UserWarning, match="not positive semidefinite"):
        scores = model.fit_transform(X)
    Oracle(X, "sigmoid").check(model, scores)
    assert model.eigenvalues_[-1] < -0.01
    assert not model.transform(X)[:, -1].any()


def with_spectrum(spectrum, n):
    vectors = gaussian(n, len(spectrum))
    vectors = np.linalg.qr(vectors - vectors.mean(axis=0))[0]
    return vectors * spectrum @ vectors.T


@each_solver
@pytest.mark.parametrize("n", [6, 400])
def test_the_largest_eigenvalues_are_algebraic(n, solver):
    model = KernelPCA(2, kernel="precomputed", eigen_solver=solver)
    for lowest in (-4, -40):
        model.fit(with_spectrum([5, 3, 1, lowest], n))
        assert_allclose(model.eigenvalues_, [5, 3], rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_a_distance_matrix_is_named_as_the_cause(metric):
    X = gaussian(100, 3)
    with pytest.raises(ValueError, match="distance matrix"):
        KernelPCA(2, kernel="precomputed").fit(cdist(X, X, metric))


@pytest.mark.parametrize("k", [3, None])
def test_a_rounded_kernel_matrix_is_accepted(k):
    X = gaussian(300, 3)
    model = KernelPCA(k, kernel="precomputed").fit(rbf_kernel(X).round(6))
    assert_allclose(model.eigenvalues_[:3], Oracle(X, "rbf").values[:3], rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("m", [1, 199, 200, 600])
def test_transform_follows_the_formula_for_any_batch(kernel, m):
    X, Y = gaussian(200, 4) * [3, 2, 1, 0.5], gaussian(m, 4, seed=1) + 0.5
    expected = Oracle(X, kernel).transform(Y, 3)
    assert_allclose(KernelPCA(3, kernel=kernel).fit(X).transform(Y), expected, atol=1e-7)


def test_set_params_waits_for_the_next_fit():
    X = gaussian(100, 3)
    model = KernelPCA(2, kernel="rbf").fit(X)
    before = model.transform(X)
    model.set_params(kernel="poly", gamma=5, n_components=3)
    assert_array_equal(model.transform(X), before)
    assert model.fit_transform(X).shape == (100, 3)


def unaligned(X):
    array = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    assert not array.flags.aligned
    return array


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def untidy_csr(X):
    """Each entry in two halves, with the columns in reverse."""
    n, d = X.shape
    columns = np.tile(np.arange(d)[::-1], 2 * n)
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    return scipy.sparse.csr_matrix((halves, columns, np.arange(n + 1) * 2 * d), shape=X.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "integers": lambda X: X.astype(int),
    "unsigned bytes": lambda X: X.astype("u1"),
    "booleans": lambda X: X.astype(bool),
    "float16": lambda X: X.astype("f2"),
    "objects": lambda X: X.astype(object),
    "Fortran": np.asfortranarray,
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": unaligned,
    "read-only": read_only,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame,
    "untidy CSR": untidy_csr,
    "CSC": scipy.sparse.csc_array,
    "COO": scipy.sparse.coo_matrix,
}
BINARY = (np.random.default_rng(0).random((250, 12)) < np.linspace(0.05, 0.6, 12)).astype(float)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "cosine"])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_result_of_a_plain_array(form, kernel):
    reference, model = KernelPCA(3, kernel=kernel), KernelPCA(3, kernel=kernel)
    expected, X = reference.fit_transform(BINARY), FORMS[form](BINARY)
    assert_allclose(model.fit_transform(X), expected, atol=1e-8)
    assert_allclose(model.transform(X), expected, atol=1e-8)
    if form != "polars":  # Its columns have names.
        assert_allclose(model.transform(BINARY), expected, atol=1e-8)
        assert_allclose(reference.transform(X), expected, atol=1e-8)


def test_a_memory_map_is_read_and_not_kept(tmp_path):
    np.save(tmp_path / "X.npy", BINARY)
    X = np.load(tmp_path / "X.npy", mmap_mode="r+")
    model = KernelPCA(3, kernel="rbf", copy_X=False).fit(X)
    assert_array_equal(X, BINARY)
    X[:] = 0
    assert_array_equal(
        model.transform(BINARY), KernelPCA(3, kernel="rbf").fit(BINARY).transform(BINARY)
    )


def test_big_endian_float32_stays_float32():
    assert KernelPCA(2).fit_transform(BINARY.astype(">f4")).dtype == np.float32


@each_solver
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_overflow_is_named(kernel, solver):
    X = gaussian(300, 3)
    model = KernelPCA(2, kernel=kernel, eigen_solver=solver).fit(X)
    X[7, 1] = 1e200
    if kernel == "linear":
        # Its scores need no squares.
        np.testing.assert_allclose(model.transform(X)[7], 1e200 * model.components_[:, 1])
    for call in (model.reconstruction_error if kernel == "linear" else model.transform, model.fit):
        with pytest.raises(ComputationError, match="overflow"):
            call(X)


@each_solver
@pytest.mark.parametrize("n", [30, 2500])
def test_an_overflowing_polynomial_is_named(n, solver):
    with pytest.raises(ComputationError, match="overflow"):
        KernelPCA(2, kernel="poly", degree=200, eigen_solver=solver).fit(100 * gaussian(n, 3))


def test_cosine_is_right_at_any_scale():
    X = gaussian(50, 3)
    scales = np.resize([1e200, 1, 1e-200], 50)[:, None]
    fit_and_check(X * scales, 2, "cosine", oracle=Oracle(X, "cosine"))


def test_float32_rows_whose_squares_overflow_are_computed_in_float64():
    fit_and_check((gaussian(400, 3) * 1e25).astype("f4"), 3, "rbf", gamma=1e-50)
