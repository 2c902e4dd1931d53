"""Standing in for scikit-learn's KernelPCA."""

import copy
import inspect
import os
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from kpca import KernelPCA, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FURTHER_KERNELS, KERNELS, METRICS, gaussian, scattered
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.decomposition import KernelPCA as Peer
from sklearn.decomposition.tests import test_kernel_pca as peer_tests
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import estimator_checks

X, NEW = gaussian(120, 5) * [3, 2, 1.5, 1, 0.5], gaussian(30, 5, seed=1)
ESTIMATORS = [
    *(KernelPCA(kernel=kernel) for kernel in KERNELS + FURTHER_KERNELS),
    *(PCoA(metric=metric) for metric in [*METRICS, "chebyshev"]),
    NystromKernelPCA(kernel="tanimoto"),
    KernelPCA(2, kernel="precomputed"),
    NystromKernelPCA(),
]


def laplacian(x, y, width=1.0):
    return np.exp(-np.abs(x - y).sum() / width)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator(estimator):
    estimator_checks.check_estimator(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_param_validation",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
@pytest.mark.parametrize("estimator", [KernelPCA(2), NystromKernelPCA(), PCoA()], ids=repr)
def test_further_estimator_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_the_peers_own_tests_fail_only_on_listed_differences(tmp_path):
    (tmp_path / "swap.py").write_text(
        "import kpca, sklearn.decomposition as module\nmodule.KernelPCA = kpca.KernelPCA\n"
    )
    (tmp_path / "pytest.ini").touch()
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-c",
        "pytest.ini",
        "-p",
        "swap",
        "-p",
        "no:cacheprovider",
    ]
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    env = os.environ | {"PYTHONPATH": path, "COLUMNS": "300"}
    run = subprocess.run(
        [*command, peer_tests.__file__], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    failed = set(re.findall(r"^FAILED .*?::(\w+(?:\[randomized\])?)", run.stdout, re.MULTILINE))
    assert failed == {
        "test_kernel_pca_sparse",
        "test_kernel_pca_raise_not_fitted_error",
        "test_precomputed_kernel_not_psd[randomized]",
    }, run.stdout
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 25


def test_every_parameter_has_the_peers_default_and_position():
    ours, theirs = (list(inspect.signature(cls).parameters.values()) for cls in (KernelPCA, Peer))
    described = [[(p.name, p.default, p.kind) for p in params] for params in (ours, theirs)]
    assert described[0][: len(theirs)] == described[1]


@pytest.mark.parametrize("kernel", [*KERNELS, laplacian])
def test_results_and_attributes_equal_the_peers(kernel):
    params = {"n_components": 4, "kernel": kernel, "kernel_params": {"width": 5}}
    ours, peer = KernelPCA(**params), Peer(**params)
    assert_allclose(ours.fit_transform(X), peer.fit_transform(X), atol=1e-8)
    assert_allclose(ours.transform(NEW), peer.transform(NEW), atol=1e-8)
    for name in ("eigenvalues_", "eigenvectors_", "gamma_", "X_fit_", "n_features_in_"):
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-8)
    assert not hasattr(ours, "dual_coef_")


@pytest.mark.parametrize("kernel", ["poly", "rbf", "cosine", laplacian])
def test_the_learned_inverse_equals_the_peers_on_centred_data(kernel):
    params = {"n_components": 4, "kernel": kernel, "fit_inverse_transform": True, "alpha": 0.1}
    centred = X - X.mean(axis=0)
    ours, peer = KernelPCA(**params).fit(centred), Peer(**params).fit(centred)
    scores = peer.transform(NEW)
    assert_allclose(ours.inverse_transform(scores), peer.inverse_transform(scores), atol=1e-6)
    if kernel != "rbf":
        assert_allclose(ours.denoise(NEW), peer.inverse_transform(scores), atol=1e-6)
    assert_allclose(ours.dual_coef_, peer.dual_coef_, atol=1e-5)
    assert_allclose(ours.X_transformed_fit_, peer.X_transformed_fit_, atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_the_learned_inverse_solves_its_system(kernel):
    rows = gaussian(500, 3) + 0.3
    model = KernelPCA(3, kernel=kernel, gamma=1, fit_inverse_transform=True, alpha=0.1).fit(rows)
    K = pairwise_kernels(model.X_transformed_fit_, metric=kernel, filter_params=True, gamma=1)
    fitted = K @ model.dual_coef_ + rows.mean(axis=0)
    assert_allclose(fitted + 0.1 * model.dual_coef_, rows, atol=1e-8)


def test_the_learned_inverse_follows_a_shift():
    model = KernelPCA(4, kernel="rbf", fit_inverse_transform=True)
    scores = model.fit(X).transform(NEW)
    expected = model.inverse_transform(scores)
    assert_allclose(model.fit(X + 1000).inverse_transform(scores) - 1000, expected, atol=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_precomputed_kernel_equals_its_built_in_one(dtype):
    rows = gaussian(700, 5) * [3, 2, 1.5, 1, 0.5] + 1
    model = KernelPCA(3, kernel="precomputed").fit((rows @ rows.T).astype(dtype))
    scores = model.transform((NEW @ rows.T).astype(dtype))
    assert scores.dtype == dtype
    assert_allclose(
        scores, KernelPCA(3).fit(rows).transform(NEW), atol=1e-4 if dtype == "f4" else 1e-8
    )
    assert not hasattr(model, "X_fit_")
    assert len(pickle.dumps(model)) < 50_000


def test_sparse_rows_stay_sparse():
    rows = scattered(300, 10**8, 2e-7)
    for kernel in ("linear", "rbf"):
        model = KernelPCA(2, kernel=kernel, gamma=0.1)
        assert_allclose(model.fit_transform(rows), model.transform(rows), atol=1e-9)
        assert (model.X_fit_ != rows).nnz == 0


def test_dtypes_follow_numpys_promotion():
    single, double = (KernelPCA(2, kernel="rbf").fit(X.astype(dtype)) for dtype in ("f4", "f8"))
    assert single.eigenvalues_.dtype == single.transform(NEW.astype("f4")).dtype == np.float32
    assert single.transform(NEW).dtype == double.transform(NEW.astype("f4")).dtype == np.float64


@pytest.mark.parametrize(("output", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_names_the_columns(output, frame):
    scores = KernelPCA(2).set_output(transform=output).fit_transform(X)
    assert isinstance(scores, frame)
    assert list(scores.columns) == ["kernelpca0", "kernelpca1"]


@pytest.mark.parametrize("kernel", ["rbf", laplacian])
def test_copies_are_independent(kernel):
    model = KernelPCA(3, kernel=kernel).fit(X)
    expected, values = model.transform(NEW), model.eigenvalues_
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model)]
    assert not np.array_equal(model.set_params(kernel="poly").fit(NEW).eigenvalues_, values)
    for duplicate in copies:
        assert_array_equal(duplicate.transform(NEW), expected)
        assert_array_equal(duplicate.eigenvalues_, values)
    with pytest.raises(NotFittedError):
        clone(model).transform(NEW)


def test_a_failed_fit_changes_nothing():
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = KernelPCA(3, kernel="rbf").fit(frame)
    before = dict(vars(model))
    for bad in (np.full((9, 2), np.nan), NEW[:1, :2], 1e4 * NEW):
        with warnings.catch_warnings(), pytest.raises((ValueError, UserWarning)):  # noqa: PT012
            warnings.simplefilter("error")
            model.fit(bad)
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize(("k", "solver"), [(10, "auto"), (3, "randomized"), (3, "dense")])
def test_max_iter_is_ignored_where_the_peer_ignores_it(k, solver):
    rows = gaussian(900, 10)
    ours = KernelPCA(k, kernel="rbf", eigen_solver=solver, max_iter=1).fit(rows)
    assert_allclose(ours.eigenvalues_, Peer(k, kernel="rbf").fit(rows).eigenvalues_)


def test_a_callable_can_use_bitwise_operators_on_bool_rows():
    bits = gaussian(40, 30) > 0
    ours, peer = (
        cls(3, kernel=lambda a, b: (a & b).sum() / (a | b).sum()) for cls in (KernelPCA, Peer)
    )
    assert_allclose(ours.fit_transform(bits), peer.fit_transform(bits), atol=1e-9)
    assert_allclose(ours.transform(~bits), peer.transform(~bits), atol=1e-9)


def test_a_matrix_that_rounding_left_asymmetric_is_averaged():
    wine = load_wine().data.astype("f4")
    norms = np.sum(wine**2, axis=1)
    K = np.exp(np.float32(-1e-4) * (norms[:, None] - 2 * wine @ wine.T.copy() + norms))
    assert np.abs(K - K.T).max() > 1e-6
    expected = Peer(3, kernel="precomputed").fit((K.astype("f8") + K.T) / 2).eigenvalues_
    assert_allclose(KernelPCA(3, kernel="precomputed").fit(K).eigenvalues_, expected, rtol=1e-5)
    with pytest.raises(ValueError, match="not symmetric"):
        KernelPCA(3, kernel="precomputed").fit(np.triu(K))


def test_similarities_may_have_a_zero_diagonal_but_distances_name_pcoa():
    K = squareform(np.exp(-0.05 * pdist(X, "sqeuclidean")))
    ours, peer = (cls(3, kernel="precomputed").fit_transform(K) for cls in (KernelPCA, Peer))
    assert_allclose(ours, peer, atol=1e-8)
    with pytest.raises(ValueError, match="PCoA"):
        KernelPCA(3, kernel="precomputed").fit(squareform(pdist(X)))


@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
def test_a_linear_model_has_the_components_of_pca(estimator):
    model, pca = estimator(0.9, kernel="linear").fit(X + 5), PCA(0.9).fit(X + 5)
    assert model.n_components_ == pca.n_components_
    assert_allclose(np.abs(model.components_), np.abs(pca.components_), atol=1e-9)
    assert_allclose((NEW - pca.mean_) @ model.components_.T, model.transform(NEW), atol=1e-9)
    assert not hasattr(estimator(2, kernel="rbf").fit(X), "components_")
