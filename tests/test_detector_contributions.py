"""Which feature the detector blames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from kpca import KernelPCA, KernelPCADetector
from kpca._monitoring import tables
from numpy.testing import assert_allclose
from oracle import gaussian
from sensors import NAMES, NEW, X, curve, flagged, named, plant, rbf
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def test_a_contribution_is_the_squared_residual_from_the_other_features():
    rows = plant(300, d=5)
    detector = KernelPCADetector(KernelPCA()).fit(rows)
    shares = detector.contributions(rows) * detector.limits_[1]
    for feature in range(5):
        others = np.column_stack([np.delete(rows, feature, axis=1), np.ones(300)])
        residuals = rows[:, feature] - others @ np.linalg.lstsq(others, rows[:, feature], None)[0]
        assert_allclose(shares[:, feature], residuals**2 / residuals.var(), rtol=2e-3, atol=2e-3)


def test_a_biased_sensor_is_named():
    train, normal = plant(500), plant(20, seed=1)
    detector = KernelPCADetector().fit(train)
    for sensor, bias in enumerate(np.diag(5 * train.std(axis=0))):
        assert named(detector, normal + bias, sensor) == 1


@pytest.mark.parametrize(
    "steps", [[], [StandardScaler()], [StandardScaler(), PCA()]], ids=["bare", "scaled", "rotated"]
)
def test_a_sensor_that_leaves_a_curve_within_its_range_is_named(steps):
    detector = KernelPCADetector(make_pipeline(*steps, rbf(0.999))).fit(curve(600, 0))
    live = curve(300, 1) + np.array([0, 0.3, 0])
    by_kernel, by_distance = (detector.statistics(live) > detector.limits_).T
    assert np.mean(by_kernel & ~by_distance) > 0.7
    assert named(detector, live[by_kernel & ~by_distance], 1) > 0.9


def test_a_sensor_that_leaves_a_curve_is_named_among_many():
    def sensors(n, seed):
        state = np.random.default_rng(seed).uniform(-1, 1, (n, 1))
        lines = state * np.linspace(0.5, 1.5, 19)
        return np.hstack([state**2, lines]) + 0.02 * gaussian(n, 20, seed + 9)

    detector, live = KernelPCADetector().fit(sensors(600, 0)), sensors(200, 1)
    live[:, 0] = np.where(live[:, 0] < 0.5, live[:, 0] + 0.4, live[:, 0] - 0.4)
    assert np.mean(detector.statistics(live)[:, 1] > detector.limits_[1]) < 0.05
    assert min(flagged(detector, live), named(detector, live, 0)) > 0.95


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "estimator", [None, make_pipeline(StandardScaler(), rbf())], ids=["bare", "pipeline"]
)
def test_a_frame_gives_a_frame(estimator, library, monkeypatch):
    train, live = (library.DataFrame(dict(zip(NAMES, A.T, strict=True))) for A in (X, 3 * NEW))
    expected = KernelPCADetector(estimator).fit(X).contributions(3 * NEW)
    monkeypatch.setattr(tables, "_BLOCK_VALUES", 64)
    detector = KernelPCADetector(estimator).fit(train)
    shares = detector.contributions(live)
    assert isinstance(shares, library.DataFrame)
    assert list(shares.columns) == list(detector.feature_names_in_) == NAMES
    assert_allclose(shares.to_numpy(), expected, atol=1e-8)
    assert expected.min() >= 0
    with pytest.raises(ValueError, match="feature names should match"):
        detector.predict(live[NAMES[::-1]])


@pytest.mark.parametrize("estimator", [None, make_pipeline(PCA(2), rbf())], ids=["bare", "mixed"])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame, pl.DataFrame])
def test_no_alarms_have_no_contributions(container, estimator):
    rows = container(X)
    shares = KernelPCADetector(estimator).fit(rows).contributions(rows[:0])
    assert (type(shares), shares.shape) == (type(rows), (0, 4))
