"""Ten jobs under address-space limits, and their estimated beside their measured peaks. Linux only.

Every run is a fork of a process that has made its input but has never called the extension.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import kpca
import numpy as np
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA
from timing import header, row

SPARE_MEGABYTES = [10, 20, 35, 50, 70, 85, 100, 130, 160, 200, 250, 300, 400, 500]
#: A refusal gives its sizes to the nearest 10 MB.
RESOLUTION = 10e6


def gaussian(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def wide():
    return np.tile(gaussian(1000, 5), 2000)


def sparse(n, d, per_row):
    rng = np.random.default_rng(0)
    columns, starts = rng.integers(d, size=n * per_row), np.arange(n + 1) * per_row
    # Columns of falling weight give a spectrum that decays.
    return scipy.sparse.csr_matrix(
        (rng.random(n * per_row) / (1 + columns), columns, starts), (n, d)
    )


def fit(estimator, X):
    return partial(estimator.fit_transform, X)


def model_file(folder):
    """Fit in another process, so that this one stays cold."""
    path = Path(folder) / "model.bin"
    program = """import sys, kpca, numpy as np
kpca.KernelPCA(60, kernel="rbf").fit(np.random.default_rng(0).random((1000, 8))).save(sys.argv[1])
kpca.KernelPCA(2).fit(np.random.default_rng(0).random((200_000, 60))).save(sys.argv[1] + ".large")
"""
    if not path.exists():
        subprocess.run([sys.executable, "-c", program, path], check=True)
    return str(path)


def transform(folder):
    return partial(kpca.load(model_file(folder)).transform, gaussian(300_000, 8))


#: Each makes its input, given a folder, and returns the call to measure.
#: A cache is optional memory, which no estimate counts, so only one job has one.
JOBS = {
    "exact-cached": lambda _: fit(KernelPCA(5, kernel="rbf"), gaussian(4000, 30)),
    "exact-wide": lambda _: fit(KernelPCA(5, kernel="rbf", cache_size=0), wide()),
    "exact-linear": lambda _: fit(KernelPCA(10), gaussian(300_000, 30)),
    "dense": lambda _: fit(KernelPCA(kernel="rbf"), gaussian(2200, 20)),
    "dense-inverse": lambda _: fit(
        KernelPCA(5, kernel="poly", gamma="median", fit_inverse_transform=True, cache_size=0),
        gaussian(4000, 4),
    ),
    "nystrom": lambda _: fit(NystromKernelPCA(5, n_landmarks=1500), gaussian(6000, 20)),
    "sparse-linear": lambda _: fit(KernelPCA(2), sparse(100_000, 3000, 20)),
    "sparse-nystrom": lambda _: fit(NystromKernelPCA(n_landmarks=50), sparse(100_000, 3000, 50)),
    "transform": transform,
    "load": lambda folder: partial(kpca.load, model_file(folder) + ".large"),
}


def status(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def in_fork(task):
    """Return the text that the task returns in a child, or how the child ended."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.write(writer, task().encode())
        except BaseException as error:
            os.write(writer, f"{type(error).__name__}: {error}".encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        text = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return text if code == 0 else f"abort: exit code {code}"


def warm_up():
    """Start the threads, whose buffers are address space that is hardly touched."""
    KernelPCA(kernel="rbf").fit(gaussian(400, 5))


def limited(job, spare, *, is_warm=False):
    if is_warm:
        warm_up()
    limit = int(status("VmSize") + spare)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    job()
    return "result"


def outcome(job, spare, **options):
    """Return "result", "MemoryError: …", or whatever else came of it."""
    text = in_fork(partial(limited, job, spare, **options))
    return text.removeprefix("_Array")


def peak(job):
    warm_up()
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    job()
    return str(status("VmHWM") - before)


def estimate(job):
    """Grant what each refusal says is missing, until there is no refusal."""
    spare = RESOLUTION
    while (text := outcome(job, spare, is_warm=True)) != "result":
        sizes = re.search(r"needs ([\d.]+) GB of memory, but ([\d.]+) GB", text)
        missing = 1e9 * (float(sizes[1]) - float(sizes[2])) if sizes else 0
        spare += max(missing - RESOLUTION, RESOLUTION)
        if spare > 10e9:
            raise RuntimeError(text)
    return spare


def sweep(name, job, megabytes):
    outcomes = {spare: outcome(job, spare * 1e6) for spare in megabytes}
    kinds = {spare: text.split(":")[0] for spare, text in outcomes.items()}
    failed = [spare for spare, kind in kinds.items() if kind not in ("result", "MemoryError")]
    counts = Counter(kinds.values())
    details = "; ".join(f"{spare} MB: {outcomes[spare][:60]}" for spare in failed)
    row(name, counts["result"], counts["MemoryError"], len(failed), details)
    return len(failed)


def compare(name, job):
    estimated, measured = estimate(job), float(in_fork(partial(peak, job)))
    row(
        name, f"{estimated / 1e6:.0f} MB", f"{measured / 1e6:.0f} MB", f"{estimated / measured:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["limits", "peaks"])
    parser.add_argument("only", nargs="*", help="run only these jobs")
    parser.add_argument("--spare", type=float, nargs="+", default=SPARE_MEGABYTES, help="in MB")
    arguments, failures = parser.parse_args(), 0
    if arguments.mode == "limits":
        header("job", "results", "MemoryErrors", "aborts and other errors", "where")
    else:
        header("job", "estimated", "measured peak", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only or JOBS:
            job = JOBS[name](folder)
            if arguments.mode == "limits":
                failures += sweep(name, job, arguments.spare)
            else:
                compare(name, job)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
