"""The longest wait between Ctrl-C and the moment that Python hears of it."""

import signal
import time
from functools import partial

import datasets
import numpy as np
from kpca import KernelPCA, NystromKernelPCA
from timing import duration, header, row


def longest_wait(job):
    """Signal all the time, and find the longest gap between two that get through."""
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    job()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*heard, time.perf_counter()]).max()


if __name__ == "__main__":
    X, model = datasets.clustered(20_000, 20), KernelPCA(10, kernel="rbf")
    dense = KernelPCA(10, kernel="rbf", eigen_solver="dense")
    header("job", "longest wait")
    for name, job in [
        ("fit, 20,000 rows, k = 10", partial(model.fit, X)),
        ("transform, 20,000 rows", partial(model.transform, X)),
        ("fit, 6,000 rows, k = 300", partial(KernelPCA(300, kernel="rbf").fit, X[:6000])),
        ("Nyström fit, 20,000 rows", partial(NystromKernelPCA(10).fit, X)),
        ("dense solver, 2,000 rows", partial(dense.fit, X[:2000])),
        ("dense solver, 4,000 rows", partial(dense.fit, X[:4000])),
    ]:
        row(name, duration(longest_wait(job)))
