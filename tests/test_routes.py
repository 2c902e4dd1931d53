"""Each route in each precision, forced on a small job; and the report of what ran."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from kpca import ComputationError, KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose
from oracle import Oracle, fit_and_check, gaussian
from sklearn.datasets import make_circles

DECAYING = gaussian(450, 8) * 0.7 ** np.arange(8)
SPARSE = scipy.sparse.csr_array(DECAYING * (gaussian(450, 8, seed=1) > np.linspace(-1, 1.5, 8)))


@pytest.mark.parametrize(
    ("route", "precision", "kernel", "X"),
    [
        ("covariance", "float64", "linear", DECAYING),
        ("covariance", "float64", "cosine", SPARSE),
        ("dense", "float64", "rbf", DECAYING),
        ("low-rank factor", "float64", "rbf", DECAYING[:, :2]),
        ("low-rank factor", "float64", "poly", DECAYING),
        ("davidson", "float64", "rbf", DECAYING),
        ("davidson", "float32", "rbf", DECAYING),
        ("davidson", "mixed", "rbf", DECAYING),
        ("lanczos", "float64", "sigmoid", DECAYING),
        ("lanczos", "float32", "rbf", DECAYING),
        ("lanczos on rows", "float64", "linear", SPARSE),
        ("lanczos on rows", "float32", "linear", DECAYING),
        ("power", "float64", "rbf", DECAYING),
        ("power on rows", "float64", "linear", DECAYING),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("cache_size", [None, 0.9])
def test_a_forced_route_runs_and_matches_lapack(route, precision, kernel, X, cache_size):
    X = X.astype("f4") if precision == "float32" else X
    solver = "power" if route.startswith("power") else "auto"
    cache_size = None if route == "low-rank factor" else cache_size
    model = fit_and_check(X, 3, kernel, solver, cache_size=cache_size, route=(route, precision))
    report = model.fit_report_
    assert (report["route"], report["precision"]) == (route, precision)
    assert (report["passes"] == 0) == (route in ("covariance", "low-rank factor"))
    assert report["residual"] < (1e-4 if precision == "float32" else 1e-7)


def test_a_float32_fit_that_is_too_rough_hands_its_vectors_to_float64():
    grid = np.indices((40, 25)).reshape(2, -1).T
    single, double = (
        KernelPCA(2, kernel="rbf", gamma=0.02, eigen_solver="lanczos").fit(grid.astype(dtype))
        for dtype in ("f4", "f8")
    )
    assert single.fit_report_["precision"] == "float64"
    assert double.fit_report_["passes"] < single.fit_report_["passes"]
    assert_allclose(single.eigenvalues_, double.eigenvalues_, rtol=1e-6)


@pytest.mark.parametrize("solver", ["lanczos", "power"])
def test_a_positive_tol_bounds_the_residual_and_saves_passes(solver):
    X, oracle = gaussian(500, 200), Oracle(gaussian(500, 200), "rbf")
    rough, full = (
        KernelPCA(3, kernel="rbf", eigen_solver=solver, tol=tol).fit(X) for tol in (1e-3, 0)
    )
    vectors, values = rough.eigenvectors_, rough.eigenvalues_
    residuals = np.linalg.norm(oracle.centred @ vectors - vectors * values, axis=0) / values
    assert 1e-8 < residuals.max() <= rough.fit_report_["residual"] <= 2e-3
    assert rough.fit_report_["passes"] < full.fit_report_["passes"]


def test_a_chosen_solver_that_does_not_converge_on_a_share_raises():
    with pytest.raises(ComputationError, match="raise max_iter"):
        KernelPCA(0.9, kernel="rbf", eigen_solver="power", max_iter=1).fit(DECAYING)


def test_a_nystrom_report_bounds_the_true_residual_and_is_not_saved():
    model = NystromKernelPCA(2, n_landmarks=60).fit(DECAYING)
    vectors = model.transform(DECAYING) / np.sqrt(model.eigenvalues_)
    errors = Oracle(DECAYING, "rbf").centred @ vectors / model.eigenvalues_ - vectors
    assert np.linalg.norm(errors, axis=0).max() <= model.fit_report_["residual"] < 1
    assert model.fit_report_["route"] == "nystrom"
    assert not hasattr(pickle.loads(pickle.dumps(model)), "fit_report_")


@pytest.mark.parametrize("gamma", [0.5, 3])
def test_all_the_components_of_a_low_rank_matrix_need_no_dense_solve(gamma):
    X = make_circles(2500, factor=0.3, noise=0.05, random_state=0)[0]
    model = fit_and_check(X, None, "rbf", "auto", gamma=gamma)
    assert model.fit_report_["route"] == "low-rank factor"
