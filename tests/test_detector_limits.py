"""The detector's limits, and the false alarms that they give."""

import numpy as np
import pytest
import scipy.signal
import scipy.sparse
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sensors import NEW, X, flagged, named, rbf
from sklearn.covariance import EmpiricalCovariance
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def polluted(values, seed=0):
    rng, rows = np.random.default_rng(seed), gaussian(600, 6, seed)
    wild = np.sort(rng.choice(600, 12, replace=False))
    rows[wild, rng.integers(6, size=12)] = values
    return rows, wild


@pytest.mark.parametrize("n", [200, 1000])
def test_one_percent_asked_is_about_one_percent_flagged(n):
    draws = (gaussian(n + 2000, 10, seed) for seed in range(10))
    rates = [flagged(KernelPCADetector().fit(rows[:n]), rows[n:]) for rows in draws]
    assert 0.005 <= np.mean(rates) <= 0.015


def test_a_long_tail_keeps_the_rate():
    draws = (np.exp(gaussian(2600, 6, seed)) for seed in range(5))
    rates = [flagged(KernelPCADetector(rbf(10)).fit(rows[:600]), rows[600:]) for rows in draws]
    assert 0.005 <= np.mean(rates) <= 0.015


def test_the_statistics_are_the_reconstruction_error_and_mahalanobis_distance():
    detector = KernelPCADetector().fit(X)
    errors, distances = detector.statistics(NEW).T
    assert_array_equal(errors, detector.estimator_.reconstruction_error(NEW))
    assert_allclose(distances, EmpiricalCovariance().fit(X).mahalanobis(NEW), rtol=1e-5)
    worst = (detector.statistics(NEW) / detector.limits_).max(axis=1)
    assert detector.offset_ == -1
    assert_allclose(detector.score_samples(NEW), -worst)
    assert_allclose(detector.decision_function(NEW), 1 - worst)


@pytest.mark.parametrize("estimator", [rbf(4), NystromKernelPCA(4, n_landmarks=50)], ids=repr)
def test_a_limit_is_a_quantile_of_unseen_errors(estimator):
    detector = KernelPCADetector(estimator, false_alarm_rate=0.1, cv=KFold(2)).fit(X)
    halves = [(X[150:], X[:150]), (X[:150], X[150:])]
    errors = [estimator.fit(train).reconstruction_error(test) for train, test in halves]
    # It has between half of the allowance and all of it.
    assert np.quantile(errors, 0.9) <= detector.limits_[0] <= np.quantile(errors, 0.955)


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
def test_calibrated_limits_together_flag_the_rate(rate):
    other_run = 1.3 * gaussian(2000, 4, seed=2)
    detector = KernelPCADetector(false_alarm_rate=rate).fit(X).calibrate(other_run)
    assert flagged(detector, other_run) == pytest.approx(rate, abs=2 / 2000)
    assert (detector.statistics(other_run) > detector.limits_).any(axis=0).all()


def test_a_low_rate_that_the_rows_cannot_resolve_is_an_error():
    with pytest.raises(ValueError, match=r"at least 19999 normal rows.* there are 300"):
        KernelPCADetector(false_alarm_rate=1e-4).fit(X)


def test_too_few_rows_give_the_largest_values_and_a_warning():
    detector = KernelPCADetector().fit(X)
    with pytest.warns(UserWarning, match=r"up to 3\.9% of normal rows"):
        detector.calibrate(NEW)
    assert_allclose(detector.limits_, detector.statistics(NEW).max(axis=0))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("estimator", [None, KernelPCA(), rbf(2)], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_rounding_noise_flags_no_one_hot_row(seed, estimator, dtype):
    levels = np.random.default_rng(seed).integers(5, size=200) if seed else np.arange(200) % 5
    rows = np.eye(5, dtype=dtype)[levels]
    detector = KernelPCADetector(estimator).fit(rows)
    assert flagged(detector, rows) == 0
    assert flagged(detector.calibrate(rows), rows[:7]) == 0
    assert flagged(detector, [[1, 1, 0, 0, 0], [0, 0, 0, 0, 0]]) == 1


@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_model_that_keeps_every_direction_still_alarms(shift):
    detector = KernelPCADetector(KernelPCA(0.9)).fit(gaussian(500, 3) + shift)
    assert detector.limits_[0] > 1e-10
    assert flagged(detector, np.array([[0, 0, 1000]]) + shift) == 1
    assert flagged(detector, gaussian(3000, 3, seed=1) + shift) < 0.02


def test_a_fault_along_the_kept_component_is_flagged():
    rows = gaussian(500, 1) + 0.01 * gaussian(500, 3, seed=1)
    assert flagged(KernelPCADetector(KernelPCA(0.9)).fit(rows), [[8, 8, 8]]) == 1


@pytest.mark.parametrize("values", [np.linspace(20, 50, 12), -9999], ids=["spikes", "fills"])
def test_wild_training_values_do_not_blind_it(values):
    rows, wild = polluted(values)
    detector = KernelPCADetector().fit(rows)
    assert_array_equal(detector.wild_rows_, wild)
    assert flagged(detector, 8 * np.eye(6)) == 1
    assert flagged(detector.calibrate(polluted(values, seed=1)[0]), 8 * np.eye(6)) == 1
    assert (
        flagged(KernelPCADetector().fit(StandardScaler().fit_transform(rows)), 1e6 * np.eye(6)) == 1
    )


def test_a_rare_mode_of_operation_is_not_wild():
    rows = gaussian(600, 4)
    rows[::30] += 25
    detector = KernelPCADetector().fit(rows)
    assert len(detector.wild_rows_) == 0
    assert flagged(detector, [[25, 25, 25, 25]]) == 0


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("d", [4, 150])
@pytest.mark.parametrize(
    "estimator",
    [
        None,
        KernelPCA(2),
        KernelPCA(2, kernel="poly"),
        KernelPCA(2, kernel="cosine"),
        NystromKernelPCA(5, n_landmarks=20),
        make_pipeline(StandardScaler(with_mean=False), rbf(5)),
    ],
    ids=["default", "linear", "poly", "cosine", "nystrom", "pipeline"],
)
def test_a_float32_fill_value_is_flagged_and_named(estimator, d, container):
    rows = (0.1 * gaussian(200, d)).astype("f4")
    detector = KernelPCADetector(estimator).fit(container(rows))
    queries = np.tile(rows[np.argmax(detector.score_samples(container(rows)))], (3, 1))
    queries[:2, 1] = 3e38, 1e5
    assert_array_equal(detector.predict(container(queries)), [-1, -1, 1])
    assert np.isfinite(detector.score_samples(container(queries))).all()
    assert named(detector, container(queries[:2]), 1) == 1
