"""The approximate estimator, on arrays and streams."""

import warnings

import kpca
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose
from oracle import gaussian, kernel_matrix, signs

X, NEW = gaussian(900, 6) * [3, 2, 1.5, 1, 0.7, 0.5] + 0.5, gaussian(40, 6, seed=1)
SEMIDEFINITE = ["linear", "poly", "rbf", "cosine"]


@pytest.mark.parametrize("kernel", SEMIDEFINITE)
def test_with_every_row_a_landmark_it_is_exact(kernel):
    exact, model = (cls(4, kernel=kernel).fit(X[:300]) for cls in (KernelPCA, NystromKernelPCA))
    assert_allclose(model.eigenvalues_, exact.eigenvalues_, rtol=1e-9)
    assert_allclose(model.explained_variance_ratio_, exact.explained_variance_ratio_, rtol=1e-9)
    assert model.approximation_error_ < 1e-10
    methods = ["transform", "reconstruction_error", "hotelling_t2", "feature_sensitivity"]
    for method in methods + ["denoise"] * (kernel in ("linear", "rbf")):
        assert_allclose(getattr(model, method)(NEW), getattr(exact, method)(NEW), atol=1e-6)


@pytest.mark.parametrize(("kernel", "m"), [("rbf", 50), ("poly", 30), ("linear", 4), ("cosine", 4)])
def test_it_is_pca_of_the_features_in_the_landmarks_span(kernel, m):
    def k(A, B):
        return kernel_matrix(A, B, kernel) + (kernel == "rbf")

    whitening = np.linalg.inv(scipy.linalg.sqrtm(k(X[:m], X[:m])))
    features = k(X, X[:m]) @ whitening
    mean = features.mean(axis=0)
    _, singular, axes = np.linalg.svd(features - mean, full_matrices=False)
    axes = axes[:3].T * signs((features[:m] - mean) @ axes[:3].T)
    total = np.trace(k(X, X)) - len(X) * mean @ mean
    new = k(NEW, X[:m]) @ whitening
    scores = (new - mean) @ axes
    errors = np.diag(k(NEW, NEW)) - 2 * new @ mean + mean @ mean - (scores**2).sum(axis=1)

    model = NystromKernelPCA(3, kernel=kernel, landmarks=X[:m]).fit(X)
    assert_allclose(model.eigenvalues_, singular[:3] ** 2, rtol=1e-9)
    assert_allclose(model.transform(NEW), scores, atol=1e-7)
    assert_allclose(model.reconstruction_error(NEW), errors, atol=1e-6)
    assert_allclose(model.approximation_error_, 1 - (singular**2).sum() / total, rtol=1e-7)
    assert_allclose(model.landmarks_, X[:m])


def test_chosen_landmarks_beat_uniform_ones():
    truth = KernelPCA(5, kernel="rbf").fit(X).eigenvalues_
    chosen, uniform = (
        NystromKernelPCA(5, n_landmarks=80, landmarks=given) for given in (None, X[:80])
    )
    errors = [np.abs(model.fit(X).eigenvalues_ / truth - 1).max() for model in (chosen, uniform)]
    assert errors[0] < errors[1] / 2
    assert chosen.landmarks_.shape == (80, 6)


@pytest.mark.parametrize("container", [np.float32, scipy.sparse.csr_array])
def test_other_dtypes_and_layouts_agree(container):
    rows = X * (np.abs(X) > 1.5)
    expected = NystromKernelPCA(3, n_landmarks=60).fit(rows)
    model = NystromKernelPCA(3, landmarks=container(expected.landmarks_))
    assert_allclose(model.fit_transform(container(rows)), expected.transform(rows), atol=1e-4)
    chosen = NystromKernelPCA(3, n_landmarks=60).fit(container(rows))
    assert_allclose(chosen.eigenvalues_, expected.eigenvalues_, rtol=0.02)
    assert scipy.sparse.issparse(chosen.landmarks_) == scipy.sparse.issparse(container(rows))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_offset_changes_nothing(kernel):
    rows = X + 1.7e9
    far, near = (
        NystromKernelPCA(3, kernel=kernel, landmarks=A[:50]).fit(A) for A in (rows, rows - 1.7e9)
    )
    assert_allclose(far.eigenvalues_, near.eigenvalues_, rtol=1e-9)


@pytest.mark.parametrize("kernel", SEMIDEFINITE)
@pytest.mark.parametrize("value", [0, 0.1])
def test_constant_data_gives_zero_columns(kernel, value):
    model = NystromKernelPCA(kernel=kernel, n_landmarks=10)
    assert not model.fit_transform(np.full((50, 3), value)).any()


def test_batches_add_up_to_one_fit_across_a_save(tmp_path):
    whole, model = (NystromKernelPCA(4, landmarks=X[:100]) for _ in range(2))
    model.partial_fit(X[:300]).partial_fit(X[300:301]).save(tmp_path / "model.bin")
    model = kpca.load(tmp_path / "model.bin").partial_fit(X[301:])
    assert model.n_samples_seen_ == len(X)
    assert_allclose(model.transform(NEW), whole.fit(X).transform(NEW), atol=1e-10)
    assert model.fit(NEW).n_samples_seen_ == len(NEW)


def test_a_bad_batch_loses_nothing():
    model = NystromKernelPCA(n_landmarks=50).partial_fit(X)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.full((5, 6), np.nan))
    assert model.n_samples_seen_ == len(X)


def test_a_sorted_stream_warns_and_a_shuffled_one_does_not():
    model = NystromKernelPCA(n_landmarks=200, gamma="median")
    gamma = model.partial_fit(X[:300]).gamma_
    assert model.partial_fit(X[300:]).gamma_ == gamma
    ordered = X[np.argsort(X[:, 0])]
    model.fit(ordered[:300])
    with pytest.warns(UserWarning, match="outside the landmarks' span"):
        model.partial_fit(ordered[600:])


def test_a_small_first_batch_warns():
    with pytest.warns(UserWarning, match="only 40 rows"):
        NystromKernelPCA().partial_fit(NEW)


@pytest.mark.parametrize("params", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_an_indefinite_kernel_is_refused(params):
    with pytest.raises(ValueError, match="positive semidefinite"):
        NystromKernelPCA(**params).fit(X)


def test_wide_linear_rows_far_from_the_origin_keep_their_components():
    rows = gaussian(20, 40) + 1e7
    exact, model = (cls(3, kernel="linear").fit(rows) for cls in (KernelPCA, NystromKernelPCA))
    assert_allclose(model.eigenvalues_, exact.eigenvalues_, rtol=1e-9)


def test_repeating_landmarks_changes_nothing():
    once, often = (
        NystromKernelPCA(kernel="linear", landmarks=np.tile(X[:2], (n, 1))).fit(X) for n in (1, 9)
    )
    assert_allclose(often.transform(NEW), once.transform(NEW))


def test_a_stream_whose_first_batch_is_mostly_landmarks_does_not_seem_to_drift():
    bits = np.random.default_rng(0).random((600, 2048)) < 0.02
    model = NystromKernelPCA(kernel="tanimoto", n_landmarks=200).partial_fit(bits[:300])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.partial_fit(bits[300:])
    assert not [warning for warning in caught if "drifts" in str(warning.message)]
