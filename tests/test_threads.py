"""How many threads a call gets, and that it waits for nobody else's."""

import os
import subprocess
import sys

import joblib
import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or joblib.cpu_count() < 2, reason="needs Linux and two cores"
)
CORES = joblib.cpu_count()
TOOLS = """
import os
def allowed():
    import kpca, threadpoolctl
    pools = threadpoolctl.threadpool_info()
    return next(pool["num_threads"] for pool in pools if pool["user_api"] == "kpca")
def helpers_after_a_fit(**params):
    import kpca, numpy
    kpca.KernelPCA(kernel="rbf", **params).fit(numpy.random.default_rng(0).random((600, 5)))
    tasks = os.listdir("/proc/self/task")
    return [int(task) for task in tasks if open(f"/proc/self/task/{task}/comm").read() == "kpca\\n"]
def cluster():
    from distributed import LocalCluster
    return LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
"""


def printed(program, **env):
    # An earlier test's Dask cluster leaves its workers' variables here.
    stale = ("OMP_", "MKL_NUM", "OPENBLAS_NUM", "MALLOC_TRIM", "PYTHONHASHSEED")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(stale)}
    command = [sys.executable, "-c", TOOLS + program]
    done = subprocess.run(command, env=inherited | env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_two_jobs_start_one_thread_even_for_faers_own_routines():
    # Repeated eigenvalues reach faer's divide and conquer, and the sigmoid inverse its LU.
    program = """
import kpca, numpy as np
def tasks(): return len(os.listdir("/proc/self/task"))
before = tasks()
kpca.KernelPCA(kernel="precomputed", n_jobs=2).fit(np.eye(500))
rows = np.random.default_rng(0).normal(size=(500, 3))
kpca.KernelPCA(3, kernel="sigmoid", alpha=1e-3, fit_inverse_transform=True, n_jobs=2).fit(rows)
print(tasks() - before)
"""
    assert printed(program) == ["1"]


@pytest.mark.parametrize("first", ["import kpca", ""], ids=["kpca first", "cluster first"])
def test_a_local_cluster_limits_its_workers_but_not_its_client(first):
    program = f"""{first}
with cluster() as workers, workers.get_client() as client:
    print(os.environ["OMP_NUM_THREADS"], client.submit(allowed).result(), allowed())
print(len(helpers_after_a_fit()) > 0, allowed())
os.environ["OMP_NUM_THREADS"] = "1,1"
print(allowed())
"""
    assert printed(program) == ["1", "1", str(CORES), "True", str(CORES), "1"]


@pytest.mark.parametrize("is_inherited", [True, False])
def test_the_users_own_limit_outlives_a_local_cluster(is_inherited):
    program = """
os.environ["OMP_NUM_THREADS"] = "1"
cluster().close()
print(allowed(), len(helpers_after_a_fit()))
"""
    env = {"MALLOC_TRIM_THRESHOLD_": "0", "OMP_NUM_THREADS": "1"} if is_inherited else {}
    assert printed(program, **env) == ["1", "0"]


def test_helpers_escape_the_core_that_openmp_pins_the_main_thread_to():
    program = """
given = os.sched_getaffinity(0)
import sklearn
pinned = os.sched_getaffinity(0)
masks = [os.sched_getaffinity(helper) for helper in helpers_after_a_fit()]
print(pinned < given, allowed(), masks.count(given) == len(masks) > 0)
print(os.sched_getaffinity(0) == pinned)
"""
    assert printed(program, OMP_PROC_BIND="true") == ["True", str(CORES), "True", "True"]


@pytest.mark.parametrize("env", [{}, {"OMP_PROC_BIND": "true"}], ids=str)
def test_the_users_own_affinity_mask_stands(env):
    program = """
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(allowed(), len(helpers_after_a_fit()))
"""
    assert printed(program, **env) == ["1", "0"]


def test_limits_that_have_ended_leave_no_trace():
    program = """
import kpca, threadpoolctl
given = os.sched_getaffinity(0)
os.sched_setaffinity(0, [min(given)])
with threadpoolctl.threadpool_limits(1):
    print(allowed())
os.sched_setaffinity(0, given)
print(allowed())
"""
    assert printed(program) == ["1", str(CORES)]


def test_a_small_call_finishes_while_two_fits_hold_every_helper():
    program = """
import kpca, numpy as np, threading, time
X = np.random.default_rng(0).normal(size=(2500, 20))
model = kpca.KernelPCA(5, kernel="rbf").fit(X)
expected = model.transform(X[:400])
# Sums that would take many minutes, over rows that take no memory.
rows = np.broadcast_to(X[0], (20_000_000, 20))
fit = kpca.NystromKernelPCA(3, landmarks=X[:1000]).fit
fits = [threading.Thread(target=fit, args=[rows]) for _ in range(2)]
[thread.start() for thread in fits]
# Their preparation takes less processor time than this.
under_way = time.process_time() + 5
while time.process_time() < under_way and fits[0].is_alive():
    time.sleep(0.1)
is_same = (model.transform(X[:400]) == expected).all()
print(is_same, all(thread.is_alive() for thread in fits), flush=True)
os._exit(0)
"""
    assert printed(program) == ["True", "True"]
