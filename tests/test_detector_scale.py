"""The default detector sees the same thing whatever the columns' units and tails."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kpca import KernelPCADetector
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sensors import NAMES, NEW, X, curve, flagged, named

INSIDE = np.random.default_rng(0).uniform(-0.5, 0.5, (200, 2))


def ring(n, seed=0):
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 0.03 * gaussian(n, 2, seed + 9)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(("unit", "origin"), [(10, 0), (-1e-9, 0), (1e6, 1e10)])
def test_a_columns_unit_and_origin_change_nothing(unit, origin, container):
    def convert(rows):
        return container(rows * [1, unit] + [0, origin])

    plain, mixed = (KernelPCADetector().fit(rows) for rows in (ring(501), convert(ring(501))))
    assert flagged(mixed, convert(INSIDE)) == 1
    assert_allclose(mixed.score_samples(convert(INSIDE)), plain.score_samples(INSIDE), rtol=1e-2)


EXTRA_COLUMNS = {
    "lognormal": lambda rng, n: 0.1 * rng.lognormal(0, 1.5, n),
    "over ten decades": lambda rng, n: rng.lognormal(0, 4, n),
    "two tails": lambda rng, n: rng.standard_t(2, n),
    "mostly zero": lambda rng, n: rng.lognormal(5, 1.5, n) * (rng.random(n) < 0.07),
    "rare flag": lambda rng, n: rng.random(n) < 0.02,
    "two levels": lambda rng, n: rng.normal(size=n) + 100 * (rng.random(n) < 0.3),
    "constant but for rounding": lambda rng, n: rng.choice([0.1 + 0.2, 0.3], n),
}


@pytest.mark.parametrize("kind", EXTRA_COLUMNS)
def test_an_unrelated_column_does_not_hide_a_hole(kind):
    extra = EXTRA_COLUMNS[kind](np.random.default_rng(1), 4000)
    rows = np.column_stack([ring(4000), extra])
    detector = KernelPCADetector().fit(rows[:1000])
    assert flagged(detector, np.column_stack([INSIDE, np.full(200, np.median(1.0 * extra))])) > 0.98
    assert flagged(detector, rows[1000:]) < 0.025


@pytest.mark.parametrize(("n_rows", "n_tails"), [(300, 1), (1000, 2), (2500, 1)])
def test_long_tails_hide_no_hole_among_few_rows_or_many(n_rows, n_tails):
    for seed in range(3):
        rows = np.hstack([ring(n_rows, seed), np.exp(1.5 * gaussian(n_rows, n_tails, seed + 20))])
        inside = np.hstack([INSIDE, np.ones((200, n_tails))])
        assert flagged(KernelPCADetector().fit(rows), inside) > 0.95


@pytest.mark.parametrize("share", [0.03, 0.3])
def test_a_far_mode_does_not_hide_a_hole(share):
    rows = ring(1000)
    rows[np.random.default_rng(1).random(1000) < share, 0] += 25
    assert flagged(KernelPCADetector().fit(rows), INSIDE) > 0.98


@pytest.mark.parametrize("n_modes", [2, 3])
def test_the_gap_between_modes_is_novel(n_modes):
    rows = gaussian(1000, 3)
    rows[:, 0] += 12 * np.random.default_rng(1).integers(n_modes, size=1000)
    assert flagged(KernelPCADetector().fit(rows), 0.5 * gaussian(200, 3, 2) + [6, 0, 0]) > 0.95


def test_a_sensor_that_leaves_a_curve_is_named_in_its_own_units():
    units = np.array([1e4, 1e-3, 1])
    detector = KernelPCADetector().fit(curve(600, 0) * units)
    live = (curve(300, 1) + np.array([0, 0.3, 0])) * units
    assert min(flagged(detector, live), named(detector, live, 1)) > 0.9


def test_counts_keep_their_common_unit_and_a_measurement_joins_them():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.linspace(0.02, 0.5, 150), (300, 150))
    rows = scipy.sparse.csr_array(np.column_stack([counts, rng.normal(5e4, 1e4, 300)]))
    scaled = KernelPCADetector().fit(rows).estimator_[0].transform(rows).toarray()
    assert_allclose(scaled[:, :-1], counts / counts.max())
    assert np.ptp(scaled[:, -1]) == pytest.approx(1, abs=0.1)


def test_the_default_estimator_takes_raw_rows_and_gives_them_back():
    train, new = (pd.DataFrame(A * [1, 10, 100, 0] + 7, columns=NAMES) for A in (X, 3 * NEW))
    detector = KernelPCADetector().fit(train)
    scale, model = pipeline = detector.estimator_
    assert_array_equal(pipeline.reconstruction_error(new), detector.statistics(new)[:, 0])
    assert_array_equal(pipeline.transform(new), model.transform(scale.transform(new)))
    assert_allclose(scale.inverse_transform(scale.transform(new)), new)
    gappy = new.assign(level=np.nan)
    filled = scale.inverse_transform(model.impute(scale.transform(gappy)))
    assert_allclose(np.delete(filled, 1, axis=1), new.drop(columns="level"))
    assert np.isfinite(filled).all()
