"""Write pickles of each kind of model, with what they compute, into the folder that is named.

Run it with the release whose pickles are to be recorded.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA

rng = np.random.default_rng(0)
X, new = rng.normal(size=(25, 4)) * [3, 2, 1, 0.5], rng.normal(size=(3, 4))
frame, new_frame = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, new))
MODELS = {
    "linear": (KernelPCA(2), X, new),
    "rbf-named": (KernelPCA(2, kernel="rbf", gamma="median"), frame, new_frame),
    "rbf-float32": (KernelPCA(2, kernel="rbf"), X.astype("f4"), new),
    "cosine-sparse": (KernelPCA(2, kernel="cosine"), scipy.sparse.csr_matrix(X * (X > 1)), new),
    "poly-learned-inverse": (KernelPCA(2, kernel="poly", fit_inverse_transform=True), X / 3, new),
    "precomputed": (KernelPCA(2, kernel="precomputed"), X @ X.T + 5, new @ X.T + 5),
    "callable": (KernelPCA(2, kernel=np.dot), X, new),
    "callable-learned-inverse": (KernelPCA(2, kernel=np.dot, fit_inverse_transform=True), X, new),
    "nystrom-rbf": (NystromKernelPCA(2, n_landmarks=10), X, new),
}

for name, (model, rows, queries) in MODELS.items():
    results = {"transform": model.fit(rows).transform(queries).tolist()}
    for method in ("hotelling_t2", "reconstruction_error", "denoise"):
        try:
            results[method] = getattr(model, method)(queries).tolist()
        except ValueError:
            continue
    record = model, np.asarray(queries).tolist(), results
    Path(sys.argv[1], f"{name}.pickle").write_bytes(pickle.dumps(record, protocol=4))
