"""What the detector catches, in rows of each kind."""

import tracemalloc

import numpy as np
import pytest
import scipy.signal
import scipy.sparse
from kpca import KernelPCADetector, NystromKernelPCA
from numpy.testing import assert_allclose
from oracle import gaussian
from sensors import NEW, X, curve, flagged, named, plant, rbf
from sklearn.covariance import EmpiricalCovariance
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler, normalize


def test_a_table_sorted_by_class_does_as_well_as_a_shuffled_one():
    digits, labels = load_digits(return_X_y=True)

    def caught(rows):
        return flagged(KernelPCADetector().fit(digits[rows]), digits[labels >= 5])

    # One draw's limit rests on its few oddest rows, and moves the share caught by some 8 points.
    normal = np.flatnonzero(labels < 5)
    draws = [np.random.default_rng(seed).permutation(normal)[:700] for seed in range(8)]
    shuffled = [caught(rows) for rows in draws]
    ordered = [caught(rows[np.lexsort([rows, labels[rows]])]) for rows in draws]
    assert min(ordered) > 0.45
    assert np.mean(ordered) == pytest.approx(np.mean(shuffled), abs=0.1)


def test_the_inside_of_a_sphere_is_novel():
    sphere = normalize(gaussian(800, 3)) + 0.03 * gaussian(800, 3, seed=1)
    assert flagged(KernelPCADetector().fit(sphere), 0.1 * gaussian(200, 3, seed=2)) == 1


@pytest.mark.parametrize("scaled", [False, True])
def test_it_matches_mahalanobis_on_a_plant_in_any_units(scaled):
    train, normal, faulty = plant(500), plant(1000, seed=1), plant(1000, seed=2)
    faulty[:, 0] += 0.007
    if scaled:
        train, normal, faulty = map(StandardScaler().fit(train).transform, (train, normal, faulty))
    distance = EmpiricalCovariance().fit(train).mahalanobis
    # The distance is sure of half of the allowance.
    baseline = np.mean(distance(faulty) > np.quantile(distance(normal), 0.996))
    assert flagged(KernelPCADetector().fit(train).calibrate(normal), faulty) >= baseline > 0.7


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_constant_and_collinear_columns_are_watched(dtype):
    def widen(rows):
        return np.column_stack([rows, rows[:, 0] + rows[:, 1], np.full(len(rows), 5.1)])

    detector = KernelPCADetector().fit(widen(X).astype(dtype))
    assert flagged(detector, widen(gaussian(2000, 4, seed=2))) < 0.025
    off_the_sum, moved = widen(NEW) + 0.05 * np.eye(6)[4], widen(NEW) + 0.05 * np.eye(6)[5]
    assert flagged(detector, off_the_sum) == flagged(detector, moved) == 1
    assert named(detector, moved, 5) == 1


def test_wide_rows_get_the_distance_of_probabilistic_pca():
    train, normal = plant(210, d=400), plant(500, d=400, seed=1)
    detector, scaler = KernelPCADetector().fit(train), StandardScaler().fit(train)
    variances, axes = np.linalg.eigh(np.corrcoef(train.T))
    variances[:-50] = variances[:-50].mean()
    expected = (scaler.transform(normal) @ axes) ** 2 @ (1 / variances)
    assert_allclose(detector.statistics(normal)[:, 1], expected, rtol=1e-6)
    assert flagged(detector, normal) < 0.03
    normal[:, 7] += 5 * train[:, 7].std()
    assert flagged(detector, normal) == named(detector, normal[:50], 7) == 1


def test_wide_rows_keep_the_rate():
    draws = (gaussian(1250, 600, seed) for seed in range(5))
    rates = [flagged(KernelPCADetector().fit(rows[:250]), rows[250:]) for rows in draws]
    assert 0.004 <= np.mean(rates) <= 0.015


def test_a_constant_among_wide_rows_is_watched():
    rows = gaussian(260, 400)
    rows[:, 0] = np.repeat([5, 5.1], [250, 10])
    detector = KernelPCADetector().fit(rows[:250])
    assert flagged(detector, rows[250:]) == named(detector, rows[250:], 0) == 1


def test_columns_that_seldom_move_do_not_put_the_limits_out_of_reach():
    digits = StandardScaler().fit_transform(load_digits().data[:700])
    detector = KernelPCADetector().fit(digits)
    assert flagged(detector, digits[:50] + 50 * np.eye(64)[20]) == 1


def test_narrow_sparse_rows_give_the_dense_results():
    rows, new = X * (X > 0), 2 * NEW * (NEW > 0)
    dense, sparse = (KernelPCADetector().fit(A) for A in (rows, scipy.sparse.coo_matrix(rows)))
    assert_allclose(sparse.limits_, dense.limits_, rtol=1e-6)
    shares = sparse.contributions(scipy.sparse.csc_array(new))
    assert_allclose(shares, dense.contributions(new), rtol=1e-5, atol=1e-8)


def test_wide_sparse_rows_stay_sparse():
    rng, width = np.random.default_rng(0), 200_000
    cells = np.repeat(np.arange(900), 20), 100 * rng.integers(2000, size=18_000)
    rows = scipy.sparse.csr_array((rng.uniform(1, 2, 18_000), cells), shape=(900, width))
    tracemalloc.start()
    detector = KernelPCADetector(rbf(10)).fit(rows[:400])
    rate = flagged(detector, rows[400:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * width * 8 / 10
    assert rate < 0.03
    novel = rows[400:403] + scipy.sparse.csr_array(([50.0] * 3, ([0, 1, 2], [7] * 3)), (3, width))
    assert flagged(detector, novel) == named(detector, novel, 7) == 1


def test_many_rows_get_a_nystrom_model():
    detector = KernelPCADetector(cv=2).fit(curve(2500, 0))
    assert isinstance(detector.estimator_[-1], NystromKernelPCA)
    assert flagged(detector, curve(3000, 1)) < 0.02
    assert flagged(detector, curve(200, 2) + np.array([0, 0.3, 0])) > 0.9
