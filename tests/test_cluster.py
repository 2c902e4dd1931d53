"""Exact fits on a real cluster of worker processes, and on matrices that are not in memory."""

import os
import signal
import threading
import time
import tracemalloc

import dask
import dask.array as da
import kpca
import numpy as np
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from kpca import KernelPCA, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from scipy.spatial.distance import cdist
from sklearn.base import clone

# Dask's own sockets and logs close lazily.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
X = gaussian(1100, 6) * 0.7 ** np.arange(6)
UNEVEN = (300, 0, 1, 399, 400)
WEIGHTS = np.arange(1100) % 3
D = cdist(np.abs(X), np.abs(X), "braycurtis")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with (
        LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def wait_until_empty(client):
    for _ in range(200):
        held = client.run(lambda dask_worker: len(dask_worker.state.tasks) + len(dask_worker.data))
        if not any(held.values()):
            return
        time.sleep(0.05)
    raise AssertionError(f"the workers still hold {held}")


def kpca_tasks(client):
    """The last of the package's own tasks that each worker saw."""
    logs = client.run(lambda dask_worker: [str(line[0]) for line in dask_worker.state.log])
    return {worker: [key for key in log if "kpca" in key][-1:] for worker, log in logs.items()}


def with_negative(matrix):
    matrix = matrix.copy()
    matrix[901, 502] = -1
    return matrix


def forced(model, route="lanczos", precision="float64"):
    """A job this small would stay local."""
    model._route = route, precision
    return model


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("form", "route", "precision"),
    [
        (np.array, "lanczos", "float64"),
        (np.float32, "lanczos", "float32"),
        (np.array, "davidson", "mixed"),
        (lambda X: scipy.sparse.csr_matrix(X * (np.abs(X) > 0.3)), "lanczos", "float64"),
    ],
)
def test_passes_on_the_workers_give_the_local_result(client, form, route, precision, weights):
    model, before = KernelPCA(3, kernel="rbf", gamma="median", cache_size=2), kpca_tasks(client)
    expected = clone(model).fit_transform(form(X), sample_weight=weights)
    rows = da.from_array(X, chunks=(UNEVEN, 6)).map_blocks(form, meta=form(X[:0]))
    scores = forced(model, route, precision).fit_transform(rows, sample_weight=weights)
    assert_allclose(scores, expected, atol=1e-4 if precision == "float32" else 1e-7)
    assert all(last != before[worker] for worker, last in kpca_tasks(client).items())
    wait_until_empty(client)


@pytest.mark.parametrize(("n", "is_shared"), [(1000, False), (14_000, True)])
def test_the_planner_sends_only_a_large_job_to_the_workers(client, n, is_shared):
    counts = np.abs(gaussian(n, 3) @ gaussian(3, 20, seed=1))
    before, model = kpca_tasks(client), PCoA(2, metric="braycurtis", cache_size=50)
    expected = clone(model).fit_transform(counts)
    assert_allclose(model.fit_transform(da.from_array(counts, chunks=700)), expected, atol=1e-7)
    assert any(last and last != before[at] for at, last in kpca_tasks(client).items()) == is_shared


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("model", "matrix"),
    [
        (PCoA(3, metric="precomputed"), D),
        (PCoA(3, metric="precomputed", cache_size=1), D.astype("f4")),
        (KernelPCA(3, kernel="precomputed"), X @ X.T + 50),
        (KernelPCA(3, kernel="precomputed"), X @ X.T + X[:, :1]),
    ],
    ids=["distances", "float32", "kernel", "row offsets"],
)
def test_a_chunked_matrix_gives_the_local_result(client, model, matrix, weights):
    local, bound = clone(model), 1e-4 if matrix.dtype == "f4" else 1e-7
    lazy = da.from_array(matrix, chunks=(UNEVEN, (500, 600)))
    scores = model.fit_transform(lazy, sample_weight=weights)
    assert_allclose(scores, local.fit_transform(matrix, sample_weight=weights), atol=bound)
    assert_allclose(model.transform(matrix[:9]), local.transform(matrix[:9]), atol=bound)
    assert_allclose(model.explained_variance_ratio_, local.explained_variance_ratio_, atol=bound)
    wait_until_empty(client)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (1 - D, "similarity"),
        (np.triu(D), "not symmetric"),
        (with_negative(D), "Negative.*row 901, column 502 is"),
    ],
)
def test_a_failed_fit_names_the_cause_and_leaves_nothing_behind(client, matrix, message):
    with pytest.raises(ValueError, match=message):
        PCoA(metric="precomputed").fit(da.from_array(matrix, chunks=400))
    wait_until_empty(client)


def test_a_worker_of_another_version_is_refused_by_name(client):
    def set_version(version):
        import kpca

        kpca.__version__ = version

    address = min(client.nthreads())
    client.run(set_version, "0.0.9", workers=[address])
    try:
        for model in (KernelPCA(2, kernel="rbf"), NystromKernelPCA()):
            with pytest.raises(
                ValueError, match=rf"{address} runs kpca 0\.0\.9.*{kpca.__version__}"
            ):
                model.fit(da.from_array(X, chunks=300))
    finally:
        client.run(set_version, kpca.__version__)


def test_ctrl_c_stops_the_workers(client):
    rows = da.from_array(gaussian(400_000, 2), chunks=100_000)

    def running(dask_worker):
        return {task.key for task in dask_worker.state.executing if "kpca" in str(task.key)}

    def interrupt():
        """Wait until both workers are well into a pass."""
        earlier = None
        while (tasks := client.run(running)) != earlier or not all(tasks.values()):
            earlier = tasks
            time.sleep(0.3)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A shell starts background jobs with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            KernelPCA(2, kernel="sigmoid", cache_size=0).fit(rows)
    finally:
        signal.signal(signal.SIGINT, inherited)
    wait_until_empty(client)


def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, tmp_path):
    def die_at_the_third_pass(marker):
        from kpca._cluster import _Share

        def multiply(self, *arguments, original=_Share.multiply, passes=[]):  # noqa: B006
            passes.append(None)
            if len(passes) == 3:
                marker.touch()
                os._exit(1)
            return original(self, *arguments)

        _Share.multiply = multiply

    model, rows = forced(KernelPCA(3, kernel="rbf")), da.from_array(X, chunks=300)
    expected = model.fit_transform(rows)
    client.run(die_at_the_third_pass, tmp_path / "died", workers=[min(client.nthreads())])
    assert_array_equal(model.fit_transform(rows), expected)
    assert (tmp_path / "died").exists()


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_a_matrix_is_not_gathered_and_each_pass_reads_it_once():
    reads = []

    def chunk(block_info=None):
        (top, bottom), (left, right) = block_info[None]["array-location"]
        reads.append((top, left))
        return D[top:bottom, left:right].copy()

    lazy = da.map_blocks(chunk, chunks=((110,) * 10,) * 2, meta=np.empty((0, 0)))
    model = PCoA(2, metric="precomputed", cache_size=0)
    with dask.config.set(scheduler="synchronous"):
        tracemalloc.start()
        model.fit(lazy)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < D.nbytes / 2
    assert len(reads) == 100 * model.fit_report_["passes"]
    assert_allclose(model.embedding_, PCoA(2, metric="precomputed").fit_transform(D), atol=1e-8)


@pytest.mark.parametrize(
    "model", [PCoA(metric="precomputed"), KernelPCA(2, kernel="precomputed")], ids=repr
)
def test_a_chunked_matrix_must_be_square(model):
    with pytest.raises(ValueError, match=r"square.* 1100 x 6"):
        model.fit(da.from_array(X, chunks=400))


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_a_failure_in_the_pass_for_weighted_scores_changes_nothing():
    def read(block):
        reads.append(None)
        if len(reads) > most_reads:
            raise OSError("the disk is gone")
        return block

    model, reads, most_reads = PCoA(2, metric="precomputed", cache_size=0), [], np.inf
    lazy = da.from_array(D, chunks=550).map_blocks(read, meta=D[:0])
    with dask.config.set(scheduler="synchronous"):
        model.fit(lazy, sample_weight=WEIGHTS)
        reads, most_reads = [], len(reads) - 1
        expected = model.fit(D[:50, :50]).eigenvalues_
        with pytest.raises(OSError, match="disk is gone"):
            model.fit(lazy, sample_weight=WEIGHTS)
    assert_array_equal(model.eigenvalues_, expected)
