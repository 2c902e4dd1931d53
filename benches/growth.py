"""Time each method at 500 and at 5,000 rows, beside the growth that its work needs."""

from functools import partial

import datasets
import numpy as np
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from scipy.spatial.distance import pdist
from sklearn.gaussian_process.kernels import RationalQuadratic
from timing import arguments, duration, header, is_chosen, race, ratio, row

#: At ten times the rows, work on each row grows so much, and work on each pair of rows so much.
ROWS, PAIRS = 10, 100


def jobs(n):
    """Each job's name, the growth of its work, and a function that prepares it."""
    X, weights = datasets.clustered(n, 30), 1.0 + np.arange(n) % 3
    counts, bits, gappy = np.floor(np.exp(X)), datasets.clustered(n, 512) > 1, X.copy()
    gappy[:, 0] = np.nan

    def fit(model, rows, **options):
        return lambda: partial(model.fit_transform, rows, **options)

    def apply(model, method, rows, queries=None):
        queries = rows if queries is None else queries
        return lambda: partial(getattr(model.fit(rows), method), queries)

    kernels = {"laplacian": X, "matern": X, "chi2": counts, "minmax": counts, "tanimoto": bits}
    for kernel, rows in kernels.items():
        yield kernel, PAIRS, fit(KernelPCA(10, kernel=kernel), rows)
        yield f"{kernel}, transform", PAIRS, apply(KernelPCA(10, kernel=kernel), "transform", rows)
    yield "a kernel object", PAIRS, fit(KernelPCA(10, kernel=RationalQuadratic(5)), X)
    for metric in ("euclidean", "manhattan", "cosine", "braycurtis", "jaccard", "canberra"):
        growth, model = ROWS if metric == "euclidean" else PAIRS, PCoA(10, metric=metric)
        yield f"PCoA, {metric}", growth, fit(model, counts)
        yield f"PCoA, {metric}, transform", growth, apply(model, "transform", counts)
    yield "PCoA, a condensed vector", PAIRS, fit(PCoA(10, metric="precomputed"), pdist(X))
    for name, growth, model in [
        ("linear", ROWS, KernelPCA(10)),
        ("rbf", PAIRS, KernelPCA(10, kernel="rbf")),
        ("Nyström", ROWS, NystromKernelPCA(10, n_landmarks=100)),
    ]:
        yield f"{name}, weighted", growth, fit(model, X, sample_weight=weights)
        yield f"{name}, impute", growth, apply(model, "impute", X, gappy)
        yield f"{name}, score", growth, apply(model, "score", X)
    yield "detector, fit", PAIRS, lambda: partial(KernelPCADetector().fit, X)
    for method in ("statistics", "contributions"):
        yield f"detector, {method}", PAIRS, apply(KernelPCADetector(), method, X)


if __name__ == "__main__":
    args = arguments(__doc__)
    header("job", "500 rows", "5,000 rows", "growth", "of its work")
    for (name, needed, small), (_, _, large) in zip(jobs(500), jobs(5000), strict=True):
        if is_chosen(name, args):
            times = [race(prepare(), rounds=2, patience=1)[0] for prepare in (small, large)]
            row(name, *map(duration, times), ratio(times[1] / times[0]), ratio(needed))
