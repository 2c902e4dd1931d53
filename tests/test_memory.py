"""Address-space limits. The limits of control groups are tested in Rust, on mock files."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
SWEEP = Path(__file__).parent.parent / "benches" / "memory.py"
TOOLS = """
import kpca, numpy as np, psutil, resource, scipy.sparse
X = np.random.default_rng(0).normal(size=(1200, 20))
def leave(spare, kind=resource.RLIMIT_AS):
    used = psutil.Process().memory_info()
    limit = int(spare + (used.vms if kind == resource.RLIMIT_AS else used.data))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(kind, (limit, limit))
"""


def printed(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_cold_start_gives_a_result_or_a_memory_error():
    jobs, spare = ["exact-cached", "exact-linear", "sparse-linear", "load"], "10 70 130 200 4000"
    table = printed(SWEEP, "limits", *jobs, "--spare", *spare.split()).splitlines()[-len(jobs) :]
    for line in table:
        results, refusals, failures = map(int, line.split("|")[2:5])
        assert (results > 0, refusals > 0, failures) == (True, True, 0), line


@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_small_job_is_refused_where_its_threads_buffer_would_abort(kind):
    program = f"""
leave(3e6, resource.{kind})
try:
    kpca.KernelPCA(kernel="rbf").fit(X[:200])
except MemoryError as error:
    print(error)
"""
    assert "ulimit" in printed("-c", TOOLS + program)


def test_a_sparse_input_too_large_to_copy_is_refused():
    program = """
n = 5_000_000
rows = scipy.sparse.csr_matrix((np.ones(n), np.arange(n) % 50, np.arange(0, n + 1, 50)))
leave(12 * n)
try:
    kpca.KernelPCA(2).fit(rows)
except MemoryError as error:
    print(error)
"""
    assert "pass fewer rows" in printed("-c", TOOLS + program)


@pytest.mark.parametrize("spare", [45e6, 60e6])
def test_small_allocations_cannot_add_up_to_an_abort(spare):
    # Blocks of one column are tiny, and have as much again in bookkeeping.
    program = f"""
rows = np.random.default_rng(0).random((3_000_000, 1))
model = kpca.KernelPCA(1, n_jobs=1).fit(X)
leave({spare})
try:
    print(model.fit(rows).eigenvalues_.shape)
except MemoryError:
    print("MemoryError")
"""
    assert printed("-c", TOOLS + program).strip() in ("(1,)", "MemoryError")


def test_measuring_the_free_address_space_reserves_none_of_it():
    program = """
def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmPeak:")[1].split()[0])
model, rows = kpca.KernelPCA(kernel="rbf").fit(X), np.tile(X, (50, 1))
leave(2e9)
before = peak()
try:
    model.fit(rows)
except MemoryError:
    print(peak() - before)
"""
    assert int(printed("-c", TOOLS + program)) < 1e9
