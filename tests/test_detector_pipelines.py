"""A detector around a pipeline takes raw rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from kpca import KernelPCADetector
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sensors import NAMES, X, curve, flagged, named, plant, rbf
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler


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


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "select",
    [
        make_column_transformer((StandardScaler(), NAMES)),
        make_column_transformer(("drop", ["email", "account"]), remainder=StandardScaler()),
        make_pipeline(make_column_transformer(("passthrough", [2, 3, 4, 5])), StandardScaler()),
    ],
    ids=["remainder", "by name", "nested"],
)
def test_a_pickle_holds_no_value_of_a_dropped_column(select, library):
    emails, accounts = [f"{i}@example.org" for i in range(300)], 7.1e9 + np.arange(300)
    columns = {"email": emails, "account": accounts} | dict(zip(NAMES, X.T, strict=True))
    frame = library.DataFrame(columns)
    detector = KernelPCADetector(make_pipeline(select, rbf(5))).fit(frame)
    stored = pickle.dumps(detector)
    assert b"@example.org" not in stored
    assert not any(account.tobytes() in stored for account in accounts)
    changed = {"account": -accounts, "heat": 30 + X[:, 2]}
    faulty = library.DataFrame(columns | changed)[:20]
    assert named(pickle.loads(stored), faulty, 4) == 1
    assert not detector.contributions(faulty).to_numpy()[:, :2].any()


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
