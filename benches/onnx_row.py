"""The time that onnxruntime takes for one row, with kpca's export and with scikit-learn's."""

import os
from functools import partial

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import datasets
import kpca.onnx
import onnxruntime
from skl2onnx import to_onnx
from sklearn import decomposition
from timing import duration, header, race, row


def one_row_job(model, X):
    """Return the job, and the size of its file."""
    data = to_onnx(model.fit(X), X[:1]).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options)
    return partial(session.run, None, {"X": X[:1]}), f"{len(data) / 1e3:,.0f} kB"


if __name__ == "__main__":
    X = datasets.clustered(2000, 20).astype("f4")
    header("kernel", "kpca", "scikit-learn", "kpca's file", "scikit-learn's file")
    for kernel in ("linear", "poly", "rbf", "cosine"):
        models = (cls(10, kernel=kernel) for cls in (kpca.KernelPCA, decomposition.KernelPCA))
        jobs, sizes = zip(*(one_row_job(model, X) for model in models), strict=True)
        row(kernel, *map(duration, race(*jobs)), *sizes)
