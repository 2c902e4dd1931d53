"""Round trips through skops, and through MLflow, which writes with it."""

import warnings

import numpy as np
import pandas as pd
import pytest
import skops.io
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_array_equal
from oracle import gaussian
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

with warnings.catch_warnings():
    # MLflow warns about its own type hints and dependencies as it is imported.
    warnings.simplefilter("ignore")
    import mlflow.pyfunc
    import mlflow.sklearn

X, NEW = (pd.DataFrame(gaussian(n, 4, seed=n), columns=list("abcd")) for n in (250, 20))
EXACT, NYSTROM = "kpca._exact.KernelPCA", "kpca._nystrom.NystromKernelPCA"
PCOA, DETECTOR = "kpca._pcoa.PCoA", "kpca._detector.KernelPCADetector"
each_model = pytest.mark.parametrize(
    ("model", "trusted"),
    [
        (KernelPCA(3, kernel="rbf", fit_inverse_transform=True), [EXACT]),
        (NystromKernelPCA(3, n_landmarks=40), [NYSTROM]),
        (PCoA(metric="manhattan"), [PCOA]),
        (PCoA(metric="seuclidean"), [PCOA]),
        (KernelPCADetector(), [DETECTOR, EXACT]),
        (
            KernelPCADetector(make_pipeline(StandardScaler(), NystromKernelPCA(5, n_landmarks=40))),
            [DETECTOR, NYSTROM],
        ),
    ],
    ids=["exact", "Nystrom", "PCoA", "SciPy's metric", "detector", "detector of a pipeline"],
)


def assert_same_results(found, model, rows=NEW):
    assert type(found) is type(model)
    methods = ["transform", "denoise", "statistics", "predict", "contributions"]
    for method in filter(lambda name: hasattr(model, name), methods):
        assert_array_equal(getattr(found, method)(rows), getattr(model, method)(rows))


@each_model
def test_skops_keeps_the_fit_and_asks_only_about_public_classes(model, trusted):
    model = clone(model).fit(X)
    data = skops.io.dumps(model)
    assert skops.io.get_untrusted_types(data=data) == trusted
    assert_same_results(skops.io.loads(data, trusted=trusted), model)


def test_skops_keeps_a_detector_of_wide_rows():
    model, rows = KernelPCADetector().fit(gaussian(250, 100)), gaussian(5, 100, seed=1)
    found = skops.io.loads(skops.io.dumps(model), trusted=[DETECTOR, EXACT])
    assert_same_results(found, model, rows)


def test_a_stream_goes_on_after_skops():
    model = NystromKernelPCA(3, n_landmarks=40).partial_fit(X)
    found = skops.io.loads(skops.io.dumps(model), trusted=[NYSTROM])
    assert_same_results(found.partial_fit(NEW), model.partial_fit(NEW))


def overlap(x, y):
    return np.exp(-np.abs(x - y).sum())


def test_skops_asks_about_a_callable_kernel():
    model = KernelPCA(2, kernel=overlap, fit_inverse_transform=True).fit(X[:30])
    data, trusted = skops.io.dumps(model), [EXACT, f"{__name__}.overlap"]
    assert skops.io.get_untrusted_types(data=data) == trusted
    assert_same_results(skops.io.loads(data, trusted=trusted), model)


def save(model, folder, trusted):
    mlflow.sklearn.save_model(
        model,
        folder,
        serialization_format="skops",
        skops_trusted_types=trusted,
        pip_requirements=[],
    )


@each_model
def test_mlflow_keeps_the_fit(model, trusted, tmp_path):
    model = clone(model).fit(X)
    save(model, tmp_path / "model", trusted)
    assert_same_results(mlflow.sklearn.load_model(str(tmp_path / "model")), model)


def test_mlflow_serves_a_pipeline(tmp_path):
    pipeline = make_pipeline(KernelPCA(3, kernel="rbf"), LogisticRegression()).fit(X, X["a"] > 0)
    save(pipeline, tmp_path / "model", [EXACT])
    served = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    assert_array_equal(served.predict(NEW), pipeline.predict(NEW))
