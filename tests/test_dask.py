"""Dask arrays and frames, on a real cluster of worker processes."""

import os

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from kpca import ComputationError, KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose
from oracle import gaussian
from sklearn.exceptions import NotFittedError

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


def test_a_bad_value_in_a_later_chunk_is_located():
    rows = np.abs(X)
    model = NystromKernelPCA(kernel="chi2", gamma="median", n_landmarks=20).fit(rows)
    rows[2030, 1] = -1
    lazy = da.from_array(rows, chunks=(1000, 5))
    for method in (model.transform, model.reconstruction_error):
        with pytest.raises(ValueError, match="row 30 of chunk 2, column 1 is"):
            method(lazy).compute()
    with pytest.raises(ValueError, match="row 2030, column 1 is"):
        model.fit(lazy)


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


def assert_fits_alike(lazy, rows):
    model, expected = (NystromKernelPCA(3, gamma="scale", n_landmarks=40) for _ in range(2))
    assert_allclose(model.fit_transform(lazy).compute(), expected.fit_transform(rows), atol=1e-8)
    assert_allclose(model.gamma_, expected.gamma_, rtol=1e-12)
    assert_allclose(*(KernelPCA(2).fit(A).eigenvalues_ for A in (lazy, rows)), rtol=1e-10)
    assert_allclose(*(model.feature_sensitivity(A) for A in (lazy, rows)), rtol=1e-10)
    return model


def test_sparse_chunks_give_the_result_in_memory():
    rows = np.where(X > 0.5, X, 0)
    lazy = da.from_array(rows, chunks=(700, 5)).map_blocks(scipy.sparse.csr_matrix)
    assert_fits_alike(lazy, scipy.sparse.csr_matrix(rows))


def test_masked_chunks_give_the_result_in_memory():
    lazy = da.ma.masked_greater(da.from_array(X, chunks=(700, 2)), 1)
    assert_fits_alike(lazy, np.ma.masked_greater(X, 1))


def test_constant_chunks_have_no_scale():
    with pytest.raises(ValueError, match="constant data"):
        NystromKernelPCA(gamma="scale").fit(da.full((100, 3), 0.1, chunks=(33, 3)))


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "poly", "degree": 1.5, "coef0": -1},
        {"kernel": lambda a, b: float(a @ b) / float(a @ a + b @ b)},
    ],
    ids=["poly", "callable"],
)
@pytest.mark.parametrize("method", ["transform", "reconstruction_error"])
def test_a_kernel_need_not_be_defined_at_zero(params, method):
    rows = 3 + np.abs(X[::100])
    apply = getattr(KernelPCA(2, **params).fit(rows), method)
    assert_allclose(apply(da.from_array(rows, chunks=(10, 5))).compute(), apply(rows), atol=1e-9)


def test_errors_come_at_once_unless_they_depend_on_the_values():
    model = KernelPCA(2, kernel="poly", degree=1.5, coef0=-1).fit(3 + np.abs(X[::100]))
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        model.denoise(da.ones((9, 5)))
    lazy = model.transform(da.zeros((9, 5)))
    with pytest.raises(ComputationError):
        lazy.compute()


@pytest.fixture
def dd():
    pytest.importorskip("pyarrow")
    return pytest.importorskip("dask.dataframe")


FRAME = pd.DataFrame(X, columns=list("abcde"))


def test_a_dask_frame_gives_the_result_in_memory(dd):
    frame = FRAME.astype({"b": "Float64"}).assign(e=np.arange(3000) % 2)
    lazy = dd.from_pandas(frame, npartitions=4)
    # The rows are sorted, so this empties a partition.
    model = assert_fits_alike(lazy[lazy.a > -1], frame[frame.a > -1])
    for fitted in (model, KernelPCA(2).fit(lazy), NystromKernelPCA().partial_fit(lazy)):
        assert list(fitted.feature_names_in_) == list("abcde")


@pytest.mark.parametrize("method", ["transform", "denoise", "hotelling_t2"])
def test_a_dask_frame_is_checked_by_name_without_being_read(dd, method):
    def unreadable(part):
        raise AssertionError("computed too early")

    frame = FRAME.astype("f4")
    lazy = dd.from_pandas(frame, npartitions=3).map_partitions(unreadable, meta=frame[:0])
    apply = getattr(KernelPCA(2).fit(frame), method)
    assert isinstance(apply(lazy), da.Array)
    assert apply(lazy).dtype == np.float32
    with pytest.raises(ValueError, match="same order"):
        apply(lazy[list("edcba")])
    with pytest.raises(ValueError, match="same order"):
        NystromKernelPCA(landmarks=frame[list("edcba")][:9]).fit(lazy)


def test_a_partition_with_its_columns_in_another_order_is_refused(dd):
    parts = [FRAME[:9], FRAME[9:20][list("edcba")]]
    lazy = dd.from_map(lambda at: parts[at], [0, 1], meta=FRAME[:0], enforce_metadata=False)
    with pytest.raises(ValueError, match="same order"):
        KernelPCA(2).fit(FRAME).transform(lazy).compute()
