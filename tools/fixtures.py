"""Record each kind of model, with what it computes, for later releases to be tested against.

Run it with the release that is to be recorded. It writes pickles into
tests/fixtures/pickles-RELEASE. Given a format version, such as v2, it writes model files there too.
"""

import pickle
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import kpca
import numpy as np
import pandas as pd
import scipy.sparse
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA
from scipy.spatial.distance import cdist, pdist

FIXTURES, RELEASE = Path(__file__).parent.parent / "tests" / "fixtures", version("kpca")
METHODS = [
    "transform",
    "hotelling_t2",
    "reconstruction_error",
    "denoise",
    "statistics",
    "contributions",
]

rng = np.random.default_rng(0)
X, new = rng.normal(size=(25, 4)) * [3, 2, 1, 0.5], rng.normal(size=(3, 4))
frame, sparse = pd.DataFrame(X, columns=list("abcd")), scipy.sparse.csr_matrix(X * (X > 1))
MODELS = {
    "linear": (KernelPCA(2), X, new),
    "rbf-named": (
        KernelPCA(2, kernel="rbf", gamma="median"),
        frame,
        pd.DataFrame(new, columns=frame.columns),
    ),
    "rbf-float32": (KernelPCA(2, kernel="rbf"), X.astype("f4"), new),
    "cosine-sparse": (KernelPCA(2, kernel="cosine"), sparse, new),
    "poly-learned-inverse": (KernelPCA(2, kernel="poly", fit_inverse_transform=True), X / 3, new),
    "precomputed": (KernelPCA(2, kernel="precomputed"), X @ X.T + 5, new @ X.T + 5),
    "callable": (KernelPCA(2, kernel=np.dot), X, new),
    "callable-learned-inverse": (KernelPCA(2, kernel=np.dot, fit_inverse_transform=True), X, new),
    "nystrom-rbf": (NystromKernelPCA(2, n_landmarks=10), X, new),
}
if RELEASE != "0.1.0":
    counts, new_counts = rng.poisson(1.5, (25, 6)), rng.poisson(1.5, (3, 6))
    MODELS |= {
        "sigmoid": (KernelPCA(2, kernel="sigmoid", gamma=0.02), X, new),
        "laplacian-weighted": (KernelPCA(2, kernel="laplacian"), X, new),
        "matern": (KernelPCA(2, kernel="matern", kernel_params={"nu": 2.5}), X, new),
        "chi2": (KernelPCA(2, kernel="chi2"), counts, new_counts),
        "tanimoto-bytes": (KernelPCA(2, kernel="tanimoto"), counts > 1, 1.0 * (new_counts > 1)),
        "minmax-sparse": (KernelPCA(2, kernel="minmax"), sparse, abs(new)),
        "nystrom-weighted": (NystromKernelPCA(2, kernel="laplacian", n_landmarks=10), X, new),
        "nystrom-given-landmarks": (NystromKernelPCA(2, kernel="poly", landmarks=X[:8]), X, new),
        "pcoa-precomputed": (kpca.PCoA(metric="precomputed"), pdist(X), cdist(new, X)),
        "pcoa-called": (kpca.PCoA(metric="seuclidean"), X, new),
        "pcoa-euclidean-weighted": (kpca.PCoA(), X, new),
        "detector": (KernelPCADetector(false_alarm_rate=0.1), rng.normal(size=(60, 4)), new),
    }
    for metric in ("manhattan", "cosine", "braycurtis", "jaccard"):
        MODELS[f"pcoa-{metric}"] = kpca.PCoA(metric=metric), counts, new_counts

pickles = FIXTURES / f"pickles-{RELEASE}"
for name, (model, rows, queries) in MODELS.items():
    model.fit(rows, **{"sample_weight": np.arange(25) % 4 / 2} if "weighted" in name else {})
    results = {}
    for method in METHODS:
        with suppress(AttributeError, ValueError):
            results[method] = np.asarray(getattr(model, method)(queries)).tolist()
    pickles.mkdir(exist_ok=True)
    record = model, np.asarray(queries).tolist(), results
    (pickles / f"{name}.pickle").write_bytes(pickle.dumps(record, protocol=4))
    if sys.argv[1:] and not name.startswith(("callable", "detector")):
        path = FIXTURES / sys.argv[1] / f"{name}.bin"
        path.parent.mkdir(exist_ok=True)
        model.save(path)
        np.savetxt(path.with_suffix(".input.txt"), queries)
        np.savetxt(path.with_suffix(".output.txt"), np.column_stack(list(results.values())))
