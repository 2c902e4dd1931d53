"""The detector: its limits, what it catches, what it blames, and its chart."""

import pickle
import tracemalloc
import warnings
from pathlib import Path

import kpca.plot
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.signal
import scipy.sparse
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA
from kpca._monitoring import folds, tables
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sklearn.compose import make_column_transformer
from sklearn.covariance import EmpiricalCovariance
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

plt.switch_backend("Agg")
X, NEW = gaussian(300, 4), gaussian(50, 4, seed=1)
NAMES = ["flow", "level", "heat", "speed"]


def rbf(n_components=0.99):
    return KernelPCA(n_components, kernel="rbf", gamma="median")


def flagged(detector, rows):
    return np.mean(detector.predict(rows) == -1)


def named(detector, rows, feature):
    return np.mean(np.asarray(detector.contributions(rows)).argmax(axis=1) == feature)


def plant(n, d=20, seed=0):
    """Sensors that follow three hidden states, in units from 0.01 to 1,000."""
    readings = gaussian(n, 3, seed) @ gaussian(3, d, 99) + 0.1 * gaussian(n, d, seed + 50)
    return (readings + 10) * np.logspace(-2, 3, d)


def curve(n, seed):
    state = np.random.default_rng(seed).uniform(-1, 1, n)
    return np.column_stack([state, state**2, np.sin(3 * state)]) + 0.02 * gaussian(n, 3, seed + 9)


def polluted(values, seed=0):
    rng, rows = np.random.default_rng(seed), gaussian(600, 6, seed)
    wild = np.sort(rng.choice(600, 12, replace=False))
    rows[wild, rng.integers(6, size=12)] = values
    return rows, wild


# False alarms and limits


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


# What it catches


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
    assert isinstance(detector.estimator_, NystromKernelPCA)
    assert flagged(detector, curve(3000, 1)) < 0.02
    assert flagged(detector, curve(200, 2) + np.array([0, 0.3, 0])) > 0.9


# Folds


def test_the_rate_holds_on_a_slow_time_series():
    draws = (scipy.signal.lfilter([1], [1, -0.9], gaussian(3700, 6, seed), 0) for seed in range(5))
    rates = [flagged(KernelPCADetector().fit(rows[:700]), rows[700:]) for rows in draws]
    assert 0.003 < np.mean(rates) < 0.025


def test_small_sorted_groups_are_not_held_out_whole():
    centres = np.repeat(gaussian(50, 4), 12, axis=0)
    detector = KernelPCADetector().fit(centres + 0.02 * gaussian(600, 4, seed=1))
    assert flagged(detector, centres + 0.02 * gaussian(600, 4, seed=2)) < 0.03
    assert flagged(detector, NEW) > 0.9


class Recording(NystromKernelPCA):
    """Notes the size of each fit, and warns in each."""

    sizes = None

    def fit(self, X, y=None):
        Recording.sizes.append(len(X))
        warnings.warn("poor settings", UserWarning, stacklevel=1)
        return super().fit(X)


def test_folds_are_bounded_and_quiet(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_TRAINING_ROWS", 1000)
    monkeypatch.setattr(Recording, "sizes", [])
    with pytest.warns(UserWarning, match="poor settings") as caught:
        detector = KernelPCADetector(Recording(5, n_landmarks=30)).fit(gaussian(20_000, 4))
    assert len(caught) == 1
    assert Recording.sizes == [20_000] + 5 * [1000]
    assert 0.005 < flagged(detector, gaussian(20_000, 4, seed=1)) < 0.015


@pytest.mark.parametrize(
    "cv",
    [GroupKFold(3), TimeSeriesSplit(3), ShuffleSplit(4, test_size=0.4, random_state=0)],
    ids=repr,
)
def test_a_splitter_gives_the_limits_of_its_splits(cv):
    groups = np.arange(300) // 10 if isinstance(cv, GroupKFold) else None
    direct = KernelPCADetector(rbf(5), cv=cv).fit(X, groups=groups)
    listed = KernelPCADetector(rbf(5), cv=list(cv.split(X, groups=groups))).fit(X)
    assert_array_equal(direct.limits_, listed.limits_)
    assert flagged(direct, gaussian(2000, 4, seed=2)) < 0.03


# Contributions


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


# Pipelines


def test_a_gap_can_be_filled_and_the_row_then_judged():
    detector = KernelPCADetector(make_pipeline(StandardScaler(), rbf(0.999))).fit(curve(600, 0))
    (scaler, model), live = detector.estimator_, curve(200, 1)
    live[:, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        detector.predict(live)
    filled = scaler.inverse_transform(model.impute(scaler.transform(live)))
    assert flagged(detector, filled) < 0.03


def test_a_pipeline_equals_its_steps_by_hand():
    train, normal = plant(300, d=5), plant(300, d=5, seed=1)
    scale = StandardScaler().fit(train).transform
    whole = KernelPCADetector(make_pipeline(StandardScaler(), rbf())).fit(train).calibrate(normal)
    by_hand = KernelPCADetector(rbf()).fit(scale(train)).calibrate(scale(normal))
    assert_allclose(whole.score_samples(1.1 * normal), by_hand.score_samples(scale(1.1 * normal)))


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_pipeline_may_encode_impute_and_drop_columns(library):
    def table(n, seed, *, swap=False):
        is_hot, noise = np.arange(n) % 2 == 0, gaussian(n, 2, seed)
        grade = np.where(is_hot != swap, "hot", "cold").tolist()
        noise[::17, 1] = np.nan
        columns = {"counter": 1e6 * seed + np.arange(n), "grade": grade, "flow": noise[:, 1]}
        heats = {"heat": 8 * is_hot + noise[:, 0], "power": 8 * is_hot + gaussian(n, 1, 7)[:, 0]}
        return columns | heats

    train = table(300, 0)
    train["grade"][5] = "rare"
    encode = make_column_transformer(
        (OneHotEncoder(), ["grade"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["heat", "power", "flow"]),
    )
    detector = KernelPCADetector(make_pipeline(encode, rbf())).fit(library.DataFrame(train))
    assert flagged(detector, library.DataFrame(table(500, 1))) < 0.03
    mislabelled = library.DataFrame(table(40, 2, swap=True))
    shares = detector.contributions(mislabelled)
    assert list(shares.columns) == list(train)
    assert flagged(detector, mislabelled) == named(detector, mislabelled, 1) == 1
    assert_allclose(shares["counter"], 0, atol=1e-9)


def test_a_step_that_clips_cannot_hide_a_far_row():
    pipeline = make_pipeline(QuantileTransformer(n_quantiles=50), rbf(5))
    detector = KernelPCADetector(pipeline).fit(X)
    assert flagged(detector, [[0, 0, 1e6, 0]]) == named(detector, [[0, 0, 1e6, 0]], 2) == 1


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_fill_value_does_not_overflow_in_a_pipeline(library):
    pipeline = make_pipeline(StandardScaler(), PCA(), rbf(5))
    rows = np.vstack([[0, 3e38, 0, 0], 0.1 * X]).astype("f4")
    frame = library.DataFrame(dict(zip(NAMES, rows.T, strict=True)))
    detector = KernelPCADetector(pipeline).fit(frame[1:])
    assert flagged(detector, frame[:1]) == named(detector, frame[:1], 1) == 1


def test_a_pipeline_may_take_text():
    rng, words = np.random.default_rng(0), ["pump", "valve", "open", "shut", "ok", "idle"]
    logs = [" ".join(rng.choice(words, 30)) for _ in range(250)]
    detector = KernelPCADetector(make_pipeline(TfidfVectorizer(), rbf())).fit(logs)
    assert_array_equal(detector.predict([" ".join(words), "pump pump"]), [1, -1])
    assert detector.contributions(["pump pump"]).shape == (1, len(words))


# scikit-learn's protocol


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


# The control chart


def test_the_chart_shows_a_fault_worsen():
    detector = KernelPCADetector().fit(X)
    drift = np.outer(np.geomspace(0.1, 1e4, 50), [1, 0, 0, 0])
    axes = kpca.plot.control_chart(detector, drift).axes
    for ax, values, limit in zip(axes, detector.statistics(drift).T, detector.limits_, strict=True):
        assert ax.get_yscale() == "log"
        assert_allclose(ax.lines[0].get_ydata(), values)
        assert_allclose(ax.lines[1].get_ydata(), limit)
        assert_array_equal(ax.collections[0].get_offsets()[:, 0], np.flatnonzero(values > limit))
    assert np.all(np.diff(axes[1].lines[0].get_ydata()[10:]) > 0)
    plt.close("all")


def test_a_frames_index_labels_the_results():
    times = pd.date_range("2024-03-01", periods=50, freq="h", tz="Asia/Tokyo", name="$5^$ time")
    detector = KernelPCADetector().fit(pd.DataFrame(X, columns=NAMES))
    live = pd.DataFrame(NEW, index=times, columns=NAMES)
    live.iloc[3, 0] = 1e300
    assert detector.contributions(live).index.equals(times)
    figure, axes = plt.subplots(2)
    assert kpca.plot.control_chart(detector, live, axes=axes) is figure
    figure.canvas.draw()
    assert axes[1].get_xlabel() == "$5^$ time"
    assert axes[1].lines[0].get_xdata()[0] == np.datetime64("2024-03-01")
    plt.close("all")
