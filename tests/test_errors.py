"""Bad input gets an error of the right type that names the cause."""

import numpy as np
import pytest
import scipy.sparse
from kpca import (
    ComputationError,
    KernelPCA,
    KernelPCADetector,
    ModelFileError,
    NystromKernelPCA,
    PCoA,
    _score,
)
from oracle import gaussian
from sklearn.exceptions import NotFittedError

X = gaussian(20, 3)
each_estimator = pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
METHODS = [
    "transform",
    "inverse_transform",
    "denoise",
    "reconstruction_error",
    "hotelling_t2",
    "feature_sensitivity",
]


def test_the_new_exceptions_extend_builtin_ones():
    assert issubclass(ComputationError, RuntimeError)
    assert issubclass(ModelFileError, ValueError)


@each_estimator
@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 1.5}, "n_components"),
        ({"n_components": 10**30}, "n_components"),
        ({"kernel": "rbf", "gamma": -1}, "gamma"),
        ({"kernel": "rbf", "gamma": np.inf}, "gamma"),
        ({"kernel": "poly", "coef0": np.nan}, "coef0"),
        ({"kernel": "gaussian"}, "kernel"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_parameter_is_named(estimator, params, named):
    with pytest.raises(ValueError, match=named):
        estimator(**params).fit(X)


@pytest.mark.parametrize(
    "params",
    [{"kernel": name, "gamma": 0} for name in ("sigmoid", "rbf", "poly", "laplacian", "matern")]
    + [{"kernel": "poly", "degree": 0}],
    ids=str,
)
def test_a_constant_kernel_gives_zero_columns(params):
    model = KernelPCA(2, **params)
    assert not model.fit_transform(X).any()
    assert not model.transform(X).any()


@each_estimator
@pytest.mark.parametrize(
    ("rows", "message"),
    [(X[:0], "0 sample"), (X[:, :0], "0 feature"), (X[:1], "at least 2 rows"), (X[0], "2D")],
)
def test_too_little_input_is_refused(estimator, rows, message):
    with pytest.raises(ValueError, match=message):
        estimator(1).fit(rows)


@pytest.mark.parametrize("rule", ["scale", "median"])
def test_gamma_rules_refuse_constant_data(rule):
    with pytest.raises(ValueError, match="constant data"):
        KernelPCA(2, kernel="rbf", gamma=rule).fit(np.full((30, 3), 0.1))


@each_estimator
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("container", [np.asfortranarray, scipy.sparse.csr_array, np.float32])
def test_a_non_finite_value_is_located(estimator, value, container):
    bad, model = X.copy(), estimator(3, kernel="rbf").fit(X)
    bad[7, 2] = bad[9, 0] = value
    for method in ["fit", *METHODS]:
        with pytest.raises(ValueError, match="row 7, column 2"):
            getattr(model, method)(container(bad))


def test_a_value_is_located_beyond_the_first_batch_of_a_score(monkeypatch):
    monkeypatch.setattr(_score, "_BATCH_ENTRIES", 15)
    bad = X.copy()
    bad[17, 2] = np.inf
    with pytest.raises(ValueError, match="row 17, column 2"):
        KernelPCA(2).fit(X).score(bad)


@pytest.mark.parametrize("estimator", [None, KernelPCA(2)], ids=repr)
def test_a_value_is_located_beyond_a_wild_row_that_the_detector_left_out(estimator):
    bad = gaussian(250, 3)
    bad[5, 1], bad[100, 2] = -9999, np.nan
    with pytest.raises(ValueError, match="row 100, column 2"):
        KernelPCADetector(estimator).fit(bad)


@each_estimator
def test_a_value_is_located_beyond_rows_of_no_weight(estimator):
    bad = np.abs(X)
    bad[7, 2] = -1
    with pytest.raises(ValueError, match="row 7, column 2"):
        estimator(2, kernel="chi2").fit(bad, sample_weight=np.arange(20) % 2)


@each_estimator
@pytest.mark.parametrize("method", METHODS)
def test_methods_need_a_fit_and_its_width(estimator, method):
    model = estimator(2, kernel="rbf")
    with pytest.raises(NotFittedError):
        getattr(model, method)(X)
    with pytest.raises(ValueError, match=r"has 4 .* expect"):
        getattr(model.fit(X), method)(np.ones((2, 4)))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (X, "square"),
        (scipy.sparse.csr_array(np.eye(5)), "sparse"),
        (X @ X.T + np.triu(np.ones((20, 20))), "not symmetric"),
        (-X @ X.T, "negative trace"),
    ],
)
def test_a_bad_precomputed_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        KernelPCA(2, kernel="precomputed").fit(matrix)


def test_sparse_indices_outside_the_shape_are_refused():
    rows = scipy.sparse.csr_array(X)
    rows.indices[5] = 99
    with pytest.raises(ValueError, match="malformed"):
        KernelPCA(2).fit(rows)


def test_a_fractional_power_of_a_negative_number_is_named():
    with pytest.raises(ComputationError, match="fractional power"):
        KernelPCA(2, kernel="poly", degree=2.5, gamma=5).fit(X)


@pytest.mark.parametrize("kernel", ["poly", "sigmoid", "cosine"])
def test_an_inverse_that_must_be_learned_is_asked_for(kernel):
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        KernelPCA(2, kernel=kernel).fit(X).denoise(X)


@pytest.mark.parametrize(
    "model",
    [
        KernelPCA(kernel="rbf"),
        KernelPCA(2, kernel="rbf", eigen_solver="dense"),
        KernelPCA(150_000, kernel="rbf"),
        KernelPCA(150_000),
        KernelPCA(2, kernel="rbf", fit_inverse_transform=True),
        NystromKernelPCA(n_landmarks=150_000),
    ],
    ids=repr,
)
def test_a_job_too_large_for_memory_is_refused(model):
    with pytest.raises(MemoryError, match=r"needs \d+\.\d+ GB.*(Nystrom|n_landmarks)"):
        model.fit(gaussian(400_000, 2))


def test_a_singular_learned_inverse_is_refused():
    with pytest.raises(ComputationError, match="raise alpha"):
        KernelPCA(2, kernel="rbf", fit_inverse_transform=True, alpha=0).fit(gaussian(200, 3))


def test_a_bad_landmark_is_not_blamed_on_the_input():
    with pytest.raises(ValueError, match=r"^landmarks contains NaN .* row 0, column 1"):
        NystromKernelPCA(landmarks=np.where(np.eye(5, X.shape[1], 1), np.nan, 1)).fit(X)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        *((KernelPCA(2, kernel="rbf", gamma=1e6), name) for name in ("fit", "fit_transform")),
        *((PCoA(20), name) for name in ("fit", "fit_transform")),
        *(
            (NystromKernelPCA(gamma=50, n_landmarks=5), name)
            for name in ("fit", "fit_transform", "partial_fit")
        ),
        (KernelPCADetector(KernelPCA(2, kernel="rbf", gamma=1e6)), "fit"),
    ],
)
def test_a_warning_points_at_the_callers_line(model, method):
    with pytest.warns(UserWarning, match=".") as caught:
        getattr(model, method)(gaussian(100, 3))
    assert {warning.filename for warning in caught} == {__file__}
