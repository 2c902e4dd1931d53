"""Living in a real process: threads, forks, signals, memory limits and progress bars."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

X = gaussian(3000, 8)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run(program, **env):
    command = [sys.executable, "-c", "import os, numpy as np, kpca\n" + program]
    return subprocess.run(
        command, env=os.environ | env, check=True, capture_output=True, text=True
    ).stdout


def allowed_threads(*_):
    pools = threadpoolctl.threadpool_info()
    return next(pool["num_threads"] for pool in pools if pool["user_api"] == "kpca")


def scores(_=None):
    return KernelPCA(3, kernel="rbf").fit(X).transform(X[:500])


@linux_only
@pytest.mark.parametrize(
    ("setup", "n_jobs", "omp", "starts_threads"),
    [
        ("", None, "", True),
        ("", 1, "", False),
        ("", None, "1", False),
        ("import threadpoolctl; threadpoolctl.threadpool_limits(1)", -1, "", False),
    ],
)
def test_each_limit_keeps_the_work_on_one_thread(setup, n_jobs, omp, starts_threads):
    program = f"""{setup}
before = len(os.listdir("/proc/self/task"))
kpca.KernelPCA(kernel="rbf", n_jobs={n_jobs}).fit_transform(np.random.rand(600, 5))
print(len(os.listdir("/proc/self/task")) > before)
"""
    assert run(program, OMP_NUM_THREADS=omp).strip() == str(
        starts_threads and joblib.cpu_count() > 1
    )


def test_threadpoolctl_restores_its_limit():
    before = allowed_threads()
    with threadpoolctl.threadpool_limits(1):
        assert allowed_threads() == 1
    assert allowed_threads() == before


def test_grid_search_workers_share_the_cores():
    def threads_as_score(*_):
        pools = threadpoolctl.threadpool_info()
        return next(pool["num_threads"] for pool in pools if pool["user_api"] == "kpca")

    grid = {"gamma": [0.1, 1]}
    search = GridSearchCV(KernelPCA(2, kernel="rbf"), grid, scoring=threads_as_score, n_jobs=2)
    assert 1 <= search.fit(X[:500]).best_score_ <= max(1, joblib.cpu_count() // 2)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_can_fit():
    expected = scores()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for found in pool.map_async(scores, range(2)).get(timeout=120):
            assert_array_equal(found, expected)


def test_threads_can_share_a_model():
    model = KernelPCA(3, kernel="rbf").fit(X)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.transform, [X[:700]] * 32))
    for result in results:
        assert_array_equal(result, model.transform(X[:700]))


def test_the_thread_count_changes_only_rounding():
    one, every = (KernelPCA(3, kernel="rbf", n_jobs=n).fit_transform(X) for n in (1, None))
    assert_allclose(one, every, atol=1e-9)


@pytest.mark.parametrize("method", ["fit", "transform", "denoise"])
@pytest.mark.parametrize(
    "model", [KernelPCA(2, kernel="rbf", cache_size=0), NystromKernelPCA()], ids=repr
)
def test_ctrl_c_leaves_the_estimator_as_it_was(model, method):
    expected = model.fit(X).transform(X[:9])
    long_job = np.tile(X, (2000 if method != "fit" else 200, 1))
    # A shell starts background jobs with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            getattr(model, method)(long_job)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, inherited)
    assert_array_equal(model.transform(X[:9]), expected)


@linux_only
def test_an_address_space_limit_is_respected():
    program = """
import psutil, resource
X = np.random.default_rng(0).normal(size=(12_000, 5))
kpca.KernelPCA(2, kernel="rbf").fit(X[:1000])
limit = psutil.Process().memory_info().vms + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    kpca.KernelPCA(kernel="rbf").fit(X[:5000])
except MemoryError:
    print(kpca.KernelPCA(2, kernel="rbf", eigen_solver="lanczos").fit_transform(X).shape)
"""
    assert run(program).strip() == "(12000, 2)"


def test_verbose_shows_a_bar_on_long_work(capsys):
    model = KernelPCA(2, kernel="rbf", n_jobs=1).fit(X)
    model.denoise(X[:1000])
    assert not capsys.readouterr().err
    model.set_params(verbose=True).denoise(X)
    assert "100%" in capsys.readouterr().err


def test_the_bar_of_many_short_passes_only_advances(capsys):
    model = KernelPCA(3, kernel="rbf", eigen_solver="power", cache_size=0, n_jobs=1, verbose=True)
    model.fit(X)
    shown = [int(percent) for percent in re.findall(r"(\d+)%", capsys.readouterr().err)]
    assert model.fit_report_["passes"] > 100
    assert shown == sorted(shown)
    assert shown[-1] == 100
    assert any(5 < percent < 95 for percent in shown)


def test_threads_can_run_the_dense_solver_at_once():
    def eigenvalues(_=None):
        return KernelPCA(kernel="rbf").fit(X[:500]).eigenvalues_

    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(eigenvalues, range(12), timeout=120):
            assert_array_equal(found, eigenvalues())


@pytest.mark.parametrize(
    ("cls", "method"),
    [(KernelPCA, "fit"), (NystromKernelPCA, "fit"), (NystromKernelPCA, "partial_fit")],
)
def test_only_a_fit_that_succeeds_advances_a_random_state(cls, method):
    state, twin = np.random.RandomState(0), np.random.RandomState(0)
    model = cls(2, kernel="rbf", random_state=state)
    with pytest.raises(ValueError, match="NaN"):
        getattr(model, method)(np.where(X > 3, np.nan, X))
    getattr(model, method)(X[:1200])
    expected = cls(2, kernel="rbf", random_state=twin.randint(2**31))
    assert_array_equal(model.transform(X[:9]), getattr(expected, method)(X[:1200]).transform(X[:9]))
    assert state.random() == twin.random()


@pytest.mark.parametrize("cls", [KernelPCA, NystromKernelPCA])
def test_a_notebook_repr_keeps_no_copy_of_the_rows(cls):
    model = cls(2, kernel="rbf").fit(X[:300])
    for shown in (model, make_pipeline(model)):
        assert cls.__name__ in shown._repr_html_()
    held = vars(model) | vars(model).get("_copies", {})
    assert not [name for name, value in held.items() if isinstance(value, np.ndarray)]
