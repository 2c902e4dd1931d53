"""Dask arrays, on a real cluster of worker processes."""

import os

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose
from oracle import gaussian

# Dask's own sockets and logs close lazily.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
X = gaussian(3000, 5)
X = X[np.argsort(X[:, 0])] * [3, 2, 1.5, 1, 0.5]


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with (
        LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("gamma", [None, "scale", "median"])
def test_a_dask_fit_equals_the_fit_in_memory(gamma):
    rows = da.from_array(X, chunks=((700, 0, 1, 299) + (250,) * 8, (2, 3)))
    model, expected = (NystromKernelPCA(4, gamma=gamma, n_landmarks=60) for _ in range(2))
    scores = model.fit_transform(rows)
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), expected.fit_transform(X), atol=1e-8)
    assert_allclose(model.landmarks_, expected.landmarks_, atol=1e-12)


def test_unknown_chunk_sizes_and_given_landmarks():
    rows = da.from_array(X, chunks=(500, 5))
    model, expected = (NystromKernelPCA(3, landmarks=X[::50]) for _ in range(2))
    model.fit(rows[rows[:, 0] > 0])
    assert_allclose(model.eigenvalues_, expected.fit(X[X[:, 0] > 0]).eigenvalues_, rtol=1e-10)


@pytest.mark.parametrize("method", ["transform", "denoise", "reconstruction_error"])
def test_row_wise_methods_are_lazy_and_outlive_a_refit(method):
    def unreadable(block):
        raise AssertionError("computed too early")

    model, rows = KernelPCA(3, kernel="rbf").fit(X[::10].astype("f4")), X[:600].astype("f4")
    lazy_rows = da.from_array(rows, chunks=(200, 5))
    getattr(model, method)(lazy_rows.map_blocks(unreadable, meta=rows[:0]))
    lazy, expected = getattr(model, method)(lazy_rows), getattr(model, method)(rows)
    model.fit(X[:50])
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_allclose(lazy.compute(), expected, atol=1e-4)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="NaN or infinity"):
        NystromKernelPCA().fit(da.from_array(np.where(X > 6, np.nan, X), chunks=(1000, 5)))
    with pytest.raises(ValueError, match="3 features"):
        KernelPCA(2).fit(X).transform(da.ones((9, 3)))


def test_a_fit_survives_the_loss_of_a_worker(tmp_path):
    marker = tmp_path / "died"

    def die_once(block, block_id=None):
        # Each chunk is read twice: for the landmarks, and then for the sums.
        seen = tmp_path / f"seen {block_id[0]}"
        if block_id[0] == 7 and seen.exists() and not marker.exists():
            marker.touch()
            os._exit(1)
        seen.touch()
        return block

    rows = da.from_array(X, chunks=(250, 5)).map_blocks(die_once, meta=X[:0])
    model, expected = (NystromKernelPCA(3, n_landmarks=60).fit(A) for A in (rows, X))
    assert marker.exists()
    assert_allclose(model.transform(X), expected.transform(X), atol=1e-8)
