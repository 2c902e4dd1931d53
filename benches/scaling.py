"""Exact fits beyond one process: Dask workers, a matrix on disk, and the serial share."""

import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import dask.array as da
import datasets
import numpy as np
import psutil
from distributed import Client, LocalCluster
from kpca import KernelPCA, NystromKernelPCA, PCoA, _kpca
from sklearn.metrics import euclidean_distances
from timing import arguments, duration, header, is_chosen, row, seconds


def workers():
    X = datasets.clustered(50_000, 60)
    make = partial(KernelPCA, 8, kernel="rbf", cache_size=256)
    header(
        "50,000 x 60, rbf, k = 8, `cache_size=256`",
        "time",
        "passes",
        "the client computes",
        "with all its threads",
    )

    def report(name, model, rows):
        before = np.array([time.thread_time(), time.process_time()])
        taken = seconds(partial(model.fit, rows))
        # The scheduler is one of the client's threads.
        busy = [time.thread_time(), time.process_time()] - before
        row(name, duration(taken), model.fit_report_["passes"], *map(duration, busy))

    report("in the process, two threads", make(n_jobs=2), X)
    for count in (1, 2):
        cluster = LocalCluster(n_workers=count, threads_per_worker=1, dashboard_address=None)
        with cluster, Client(cluster):
            report(f"{count} one-thread workers", make(), da.from_array(X, chunks=10_000))


def with_anonymous_peak(job):
    """The job's time, and the most megabytes that the process held outside mapped files."""
    process, finished, samples = psutil.Process(), threading.Event(), []

    def watch():
        while not finished.wait(0.01):
            memory = process.memory_info()
            samples.append(memory.rss - memory.shared)

    watcher = threading.Thread(target=watch)
    watcher.start()
    taken = seconds(job)
    finished.set()
    watcher.join()
    return taken, max(samples) / 1e6


def mapped(n=40_000):
    header("PCoA of a mapped float32 matrix, k = 10", "time", "passes", "anonymous memory")
    X = datasets.clustered(n, 20)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "distances"
        with path.open("wb") as file:
            for rows in np.array_split(X, n // 250):
                # The root of a distance has full rank, so no shortcut applies.
                np.sqrt(euclidean_distances(rows, X).round(5), dtype="f4").tofile(file)
        model, D = PCoA(10, metric="precomputed"), np.memmap(path, "f4", "r", shape=(n, n))
        taken, peak = with_anonymous_peak(partial(model.fit, D))
        row(f"{n:,} x {n:,}", duration(taken), model.fit_report_["passes"], f"{peak:.0f} MB")


def serial():
    """The share of the work that one thread does alone, if two share the rest evenly."""
    header("fit on two threads", "route", "time", "serial share")
    X, rbf = datasets.clustered(20_000, 60), partial(KernelPCA, 10, kernel="rbf", n_jobs=2)
    for name, model, rows in [
        ("20,000 x 60, rbf", rbf(), X),
        ("the same, float32", rbf(), X.astype("f4")),
        ("the same, no cache", rbf(cache_size=0), X),
        ("20,000 x 60, Bray-Curtis", PCoA(10, metric="braycurtis", n_jobs=2), np.abs(X)),
        ("20,000 documents, rbf", rbf(gamma=1.0), datasets.documents(20_000, 20_000)),
        ("50,000 x 60, rbf", rbf(cache_size=256), datasets.clustered(50_000, 60)),
        ("200,000 ring points", rbf(gamma=5), datasets.rings(200_000)),
        ("Nyström, 1,000,000 x 20", NystromKernelPCA(10, n_jobs=2), datasets.clustered(10**6, 20)),
    ]:
        before = _kpca.parallel_seconds()
        taken = seconds(partial(model.fit, rows))
        shared = _kpca.parallel_seconds() - before
        share = (taken - shared) / (taken + shared)
        row(name, model.fit_report_["route"], duration(taken), f"{share:.1%}")


if __name__ == "__main__":
    args = arguments(__doc__)
    for part in (serial, mapped, workers):
        if is_chosen(part.__name__, args):
            part()
