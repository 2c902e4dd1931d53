"""Asking for more components than there are rows gives one for each row, without a word."""

import dask.array as da
import kpca
import numpy as np
import pytest
from kpca import KernelPCA, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_wine
from sklearn.decomposition import KernelPCA as Peer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X = gaussian(12, 20)
WEIGHTS = np.arange(12) % 3


def test_cross_validation_keeps_a_count_above_a_folds_rows():
    ours, theirs = (
        cross_val_score(
            make_pipeline(StandardScaler(), cls(150, kernel="rbf"), LogisticRegression()),
            *load_wine(return_X_y=True),
            error_score="raise",
        )
        for cls in (KernelPCA, Peer)
    )
    assert_array_equal(ours, theirs)


@pytest.mark.filterwarnings("ignore:.*(axes|axis).*:UserWarning")
@pytest.mark.parametrize(("weights", "count"), [(None, 12), (WEIGHTS, 8), (2.0, 12)])
@pytest.mark.parametrize(
    ("estimator", "params", "data"),
    [
        (KernelPCA, {"kernel": "rbf"}, X),
        (KernelPCA, {"kernel": "precomputed"}, X @ X.T),
        (NystromKernelPCA, {}, X),
        (NystromKernelPCA, {"landmarks": gaussian(40, 20, seed=1)}, X),
        (PCoA, {}, X),
        (PCoA, {"metric": "precomputed"}, squareform(pdist(X))),
        (PCoA, {"metric": "precomputed"}, pdist(X)),
    ],
    ids=["exact", "precomputed", "Nystrom", "given landmarks", "PCoA", "square", "condensed"],
)
def test_the_count_is_that_of_the_rows_with_weight(estimator, params, data, weights, count):
    model = estimator(30, **params)
    scores = model.fit_transform(data, sample_weight=weights)
    assert (model.n_components, model.n_components_, scores.shape) == (30, count, (12, count))
    assert_array_equal(
        scores, estimator(count, **params).fit_transform(data, sample_weight=weights)
    )


def test_a_file_keeps_the_count_that_was_asked_for(tmp_path):
    KernelPCA(30).fit(X).save(tmp_path / "model")
    loaded = kpca.load(tmp_path / "model")
    assert (loaded.n_components, loaded.n_components_) == (30, 12)


@pytest.mark.parametrize(("weights", "count"), [(None, 12), (WEIGHTS, 8)])
@pytest.mark.parametrize("is_sized", [True, False])
def test_a_dask_fit_is_clipped_as_in_memory(is_sized, weights, count):
    rows = da.from_array(X, chunks=(5, 20))
    model = NystromKernelPCA(30).fit(rows if is_sized else rows[rows[:, 0] < 99], None, weights)
    assert (model.n_components, model.n_components_) == (30, count)
    expected = NystromKernelPCA(count).fit(X, sample_weight=weights).eigenvalues_
    assert_allclose(model.eigenvalues_, expected, atol=1e-10)


def test_a_stream_keeps_the_count_of_its_first_batch():
    model = NystromKernelPCA(30)
    with pytest.warns(UserWarning, match="landmarks"):
        model.partial_fit(X)
    assert model.partial_fit(np.vstack([X, X, X])).n_components_ == 12


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_more_components_than_n_landmarks_stays_an_error(method):
    with pytest.raises(ValueError, match="at most n_landmarks=5"):
        getattr(NystromKernelPCA(8, n_landmarks=5), method)(X)
