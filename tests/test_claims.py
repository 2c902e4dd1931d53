"""Promises of the manual and the docstrings that no other test pins in full."""

import pickle

import dask.array as da
import kpca
import numpy as np
import pandas as pd
import pytest
import scipy.sparse.linalg
from kpca import ComputationError, KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FURTHER_KERNELS, KERNELS, METRICS, Oracle, gaussian, kernel_matrix
from scipy.spatial.distance import cdist, pdist
from sklearn import manifold
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.decomposition import KernelPCA as Peer
from sklearn.metrics import pairwise_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

X = np.abs(gaussian(120, 5)) * [3, 2, 1.5, 1, 0.5]
NEW = np.abs(gaussian(10, 5, seed=1))
K = kernel_matrix(X, X, "laplacian")
BUILT_IN = KERNELS + FURTHER_KERNELS
SEMIDEFINITE = [kernel for kernel in BUILT_IN if kernel != "sigmoid"]
EVERY_MODEL = [
    *(KernelPCA(3, kernel=kernel) for kernel in BUILT_IN),
    *(NystromKernelPCA(3, kernel=kernel, n_landmarks=40) for kernel in SEMIDEFINITE),
    *(PCoA(2, metric=metric) for metric in METRICS if metric != "jaccard"),
]


def product(x, y):
    return (x @ y + 1) ** 2


@pytest.mark.parametrize("kernel", [*KERNELS, product])
def test_the_detector_takes_any_kernel_but_a_precomputed_one(kernel):
    detector = KernelPCADetector(KernelPCA(2, kernel=kernel), false_alarm_rate=0.1).fit(X[:60])
    faulty = X[:2] + 100 * (np.arange(5) == 3)
    assert_array_equal(detector.predict(faulty), -1)
    assert_array_equal(detector.contributions(faulty).argmax(axis=1), 3)


def test_every_method_of_a_detector_with_a_pipeline_takes_raw_rows():
    model, scale = KernelPCA(10, kernel="rbf"), StandardScaler().fit(X).transform
    whole = KernelPCADetector(make_pipeline(StandardScaler(), model), false_alarm_rate=0.1).fit(X)
    by_hand = KernelPCADetector(model, false_alarm_rate=0.1).fit(scale(X))
    whole.calibrate(X[::2])
    by_hand.calibrate(scale(X[::2]))
    rows = 3 * NEW
    for method in ("predict", "statistics", "decision_function", "contributions"):
        expected = getattr(by_hand, method)(scale(rows))
        assert_allclose(getattr(whole, method)(rows), expected, rtol=1e-4, atol=1e-6)


def test_the_detectors_model_has_all_the_rows_but_the_wild_ones():
    rows = gaussian(300, 3)
    rows[7, 0] = 1e4
    scale, model = KernelPCADetector().fit(rows).estimator_
    assert_array_equal(model.X_fit_, scale.transform(np.delete(rows, 7, axis=0)))


@pytest.mark.parametrize("kernel", FURTHER_KERNELS)
def test_with_every_row_a_landmark_each_further_kernel_is_exact(kernel):
    model, oracle = NystromKernelPCA(3, kernel=kernel).fit(X), Oracle(X, kernel)
    assert len(model.landmarks_) == len(X)
    assert_allclose(model.eigenvalues_, oracle.values[:3], rtol=1e-8)
    assert_allclose(model.transform(NEW), oracle.transform(NEW, 3), atol=1e-7)


@pytest.mark.filterwarnings("ignore:.*outside the landmarks' span")
@pytest.mark.parametrize("k", [3, 0.6, None])
@pytest.mark.parametrize("kernel", SEMIDEFINITE)
def test_any_split_gives_one_fit_and_each_batch_leaves_a_usable_model(kernel, k):
    stream = NystromKernelPCA(k, kernel=kernel, gamma=0.1, landmarks=X[:40])
    cuts = np.sort(np.random.default_rng(0).choice(np.arange(3, len(X)), 4, replace=False))
    for batch in np.split(X, [1, 2, *cuts]):
        assert np.isfinite(stream.partial_fit(batch).transform(NEW)).all()
    assert_allclose(stream.transform(NEW), clone(stream).fit(X).transform(NEW), atol=1e-6)


def test_a_nystrom_model_keeps_all_positive_components_for_none():
    found = NystromKernelPCA(None, kernel="laplacian").fit(X).eigenvalues_
    assert_allclose(found, Oracle(X, "laplacian").values[:-1], rtol=1e-7)


@pytest.mark.parametrize("model", EVERY_MODEL, ids=repr)
def test_every_model_repeats_its_bits_and_keeps_its_own_rows(model, tmp_path):
    rows = X.copy()
    fitted = clone(model).fit(rows)
    assert_array_equal(rows, X)
    rows[:] = 0
    expected = clone(model).fit(X).transform(NEW)
    fitted.save(tmp_path / "any.extension")
    for found in (fitted, kpca.load(tmp_path / "any.extension")):
        assert_array_equal(found.transform(NEW), expected)


@pytest.mark.parametrize("kernel", ["linear", "cosine"])
def test_linear_and_cosine_fits_of_many_rows_make_no_pass(kernel):
    rows = gaussian(200_000, 4) * [4, 3, 2, 1]
    model = KernelPCA(kernel=kernel).fit(rows)
    expected = PCA().fit(normalize(rows) if kernel == "cosine" else rows).explained_variance_
    assert model.fit_report_["passes"] == 0
    assert_allclose(model.explained_variance_, expected, rtol=1e-9)


@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
@pytest.mark.parametrize("method", ["inverse_transform", "impute", "hotelling_t2"])
def test_the_other_row_wise_methods_are_lazy_too(estimator, method):
    pytest.importorskip("pyarrow")
    dd = pytest.importorskip("dask.dataframe")
    model = estimator(5, kernel="rbf").fit(X)
    rows = np.where(np.eye(10, 5), np.nan, NEW) if method == "impute" else NEW / 10
    for lazy in (da.from_array(rows, chunks=(4, 5)), dd.from_array(rows, chunksize=4)):
        result = getattr(model, method)(lazy)
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), getattr(model, method)(rows), atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    "metric",
    [
        *("canberra", "correlation", "dice", "hamming", "haversine", "l1", "l2", "nan_euclidean"),
        *("rogerstanimoto", "russellrao", "sokalsneath", "sqeuclidean", "yule"),
    ],
)
def test_any_other_metric_of_pairwise_distances_is_computed(metric):
    rows = (gaussian(40, 20) - 0.2).clip(0)
    rows = rows[:, :2] / 3 if metric == "haversine" else rows
    centring = np.eye(40) - 1 / 40
    centred = -0.5 * centring @ pairwise_distances(rows, metric=metric) ** 2 @ centring
    assert_allclose(PCoA(metric=metric).fit(rows).eigenvalues_, np.linalg.eigvalsh(centred)[:-3:-1])


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard"])
def test_empty_samples_lie_together_at_distance_one_from_all_others(metric):
    rows = np.vstack([np.zeros((2, 5)), X])
    assert_allclose(PCoA(1, metric=metric).fit(rows).dissimilarity_matrix_[0], rows.any(axis=1))


def test_an_axis_has_its_lowest_share_when_all_axes_are_kept():
    values = Oracle(X, "braycurtis distance").values
    shares = [PCoA(k, metric="braycurtis").fit(X).explained_variance_ratio_[0] for k in (2, 20)]
    assert shares[0] > shares[1] > values[0] / values[values > 0].sum()


def test_each_fit_applies_the_gamma_rule_anew():
    model = KernelPCA(2, kernel="rbf", gamma="median")
    for rows in (X[:30], 10 * X[:30]):
        assert_allclose(model.fit(rows).gamma_, 1 / np.median(pdist(rows, "sqeuclidean")))


def test_denoise_beats_the_inverse_on_wide_rows_noisier_than_the_training_rows():
    clean = load_digits().data[:400] / 16
    model = KernelPCA(0.9, kernel="rbf", gamma="median").fit(clean[:300])
    noisy = clean[300:] + 0.4 * gaussian(100, 64)
    denoised, inverted = model.denoise(noisy), model.inverse_transform(model.transform(noisy))
    assert np.linalg.norm(denoised - clean[300:]) < np.linalg.norm(inverted - clean[300:])


def test_a_pickle_holds_a_named_function_as_its_kernel():
    restored = pickle.loads(pickle.dumps(KernelPCA(2, kernel=product).fit(X[:30])))
    expected = Oracle(X[:30], "poly", gamma=1, degree=2).transform(NEW, 2)
    assert_allclose(restored.transform(NEW), expected, atol=1e-8)


def test_a_model_has_all_the_peers_fitted_attributes():
    frame, params = pd.DataFrame(X, columns=list("abcde")), {"fit_inverse_transform": True}
    ours, peer = (cls(3, kernel="rbf", **params).fit(frame) for cls in (KernelPCA, Peer))
    for name in vars(peer):
        if name.endswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(getattr(peer, name))


def outcome(model, rows):
    """The type of the error that a fit raises, or None."""
    try:
        model.fit(rows)
    except (ValueError, TypeError, RuntimeError) as error:
        return type(error)
    return None


GIVEN = {"kernel": "precomputed"}
ARPACK_ERROR = scipy.sparse.linalg.ArpackNoConvergence
WIDE, ONE_STEP = gaussian(400, 40), {"kernel": "rbf", "max_iter": 1, "random_state": 0}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("params", "rows", "theirs", "ours"),
    [
        ({}, X[:1], None, ValueError),
        ({"kernel": "sigmoid", "n_components": None}, X, ValueError, None),
        (GIVEN, np.tril(K), None, ValueError),
        (GIVEN, scipy.sparse.csr_array(K), TypeError, ValueError),
        ({"kernel": "poly"}, 1e120 * X, ValueError, ComputationError),
        ({"kernel": "poly", "degree": 2.5}, 9 * gaussian(30, 3), ValueError, ComputationError),
        (ONE_STEP | {"eigen_solver": "arpack"}, WIDE, ARPACK_ERROR, ComputationError),
        ({"fit_inverse_transform": True}, scipy.sparse.csr_array(X), NotImplementedError, None),
    ],
)
def test_each_library_fits_or_raises_as_the_table_of_differences_says(params, rows, theirs, ours):
    found = [outcome(cls(**{"n_components": 3} | params), rows) for cls in (Peer, KernelPCA)]
    assert found == [theirs, ours]


@pytest.mark.skipif(not hasattr(manifold, "ClassicalMDS"), reason="needs scikit-learn 1.8")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("metric", "rows", "theirs", "ours"),
    [
        ("precomputed", K, None, ValueError),
        ("precomputed", -cdist(X, X), None, ValueError),
        ("braycurtis", X - 1, None, ValueError),
        ("jaccard", X - 1, None, ValueError),
        ("braycurtis", np.vstack([X, np.zeros((2, 5))]), ValueError, None),
        ("euclidean", X[:1], None, ValueError),
    ],
)
def test_each_ordination_fits_or_raises_as_the_table_says(metric, rows, theirs, ours):
    found = [outcome(cls(1, metric=metric), rows) for cls in (manifold.ClassicalMDS, PCoA)]
    assert found == [theirs, ours]
