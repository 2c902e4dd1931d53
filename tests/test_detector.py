"""The detector as an estimator: its input, its errors and its pickles."""

import pickle
import warnings
from pathlib import Path

import dask.array as da
import kpca.plot
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kpca import KernelPCA, KernelPCADetector
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sensors import NAMES, NEW, X, flagged, named, rbf
from sklearn.decomposition import PCA
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

plt.switch_backend("Agg")


@pytest.mark.filterwarnings("ignore:false_alarm_rate=0.01 needs")
@parametrize_with_checks([KernelPCADetector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimator": KernelPCA(kernel="precomputed")}, r"needs k\(x, x\)"),
        ({"estimator": make_pipeline(StandardScaler(), PCA())}, "must end in KernelPCA"),
        ({"cv": 1}, "cv. parameter"),
        ({"cv": 400}, "at least 400 rows"),
        ({"cv": []}, "held out no rows"),
        ({"false_alarm_rate": 1e-4}, "needs at least"),
    ],
)
def test_a_failed_fit_changes_nothing(params, message):
    detector = KernelPCADetector().fit(X)
    scores = detector.score_samples(NEW)
    with pytest.raises(ValueError, match=message):
        detector.set_params(**params).fit(gaussian(300, 2))
    assert_array_equal(detector.score_samples(NEW), scores)


@pytest.mark.parametrize("method", ["predict", "statistics", "contributions", "calibrate"])
def test_it_must_be_fitted_first(method):
    with pytest.raises(NotFittedError):
        getattr(KernelPCADetector(), method)(X)


def test_a_pickle_keeps_every_result():
    detector = KernelPCADetector(make_pipeline(PCA(), rbf())).fit(X)
    copy = pickle.loads(pickle.dumps(detector))
    assert_array_equal(copy.score_samples(NEW), detector.score_samples(NEW))
    assert_array_equal(copy.contributions(NEW), detector.contributions(NEW))


def test_a_pickle_of_the_first_release_predicts_as_it_did():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        old = pickle.loads((Path(__file__).parent / "fixtures/v1/detector.pickle").read_bytes())
    detector, rows = old["detector"], np.array(old["rows"])
    assert set(old["predictions"]) == {-1, 1}
    assert_array_equal(detector.predict(rows), old["predictions"])
    assert_array_equal(pickle.loads(pickle.dumps(detector)).predict(rows), old["predictions"])
    assert_allclose(-detector.statistics(rows)[:, 0], old["scores"])
    assert named(detector, [[0, 9, 0]], 1) == 1
    assert [len(ax.lines) for ax in kpca.plot.control_chart(detector, rows).axes] == [2, 1]
    plt.close("all")
    normal = gaussian(1000, 3, seed=5)
    assert np.isfinite(detector.calibrate(normal).limits_).all()
    assert flagged(detector, normal) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("form", ["frame", "array", "sparse"])
def test_a_dask_collection_gives_the_result_in_memory(form):
    if form == "frame":
        pytest.importorskip("pyarrow")
        rows = pd.DataFrame(X, columns=NAMES)
        lazy = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3)
    else:
        container = np.array if form == "array" else scipy.sparse.csr_matrix
        rows, lazy = container(X), da.from_array(X, chunks=(100, 4)).map_blocks(container)
    found, expected = (KernelPCADetector(rbf(5)).fit(A) for A in (lazy, rows))
    assert_allclose(found.limits_, expected.limits_, rtol=1e-9)
    assert_allclose(found.calibrate(lazy).limits_, expected.calibrate(rows).limits_, rtol=1e-9)
    assert_array_equal(found.predict(lazy), expected.predict(rows))
    shares = found.contributions(lazy)
    assert type(shares) is (pd.DataFrame if form == "frame" else np.ndarray)
    assert_allclose(shares, expected.contributions(rows), atol=1e-9)
