"""A frame's columns count by name, wherever it is passed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_array_equal
from oracle import gaussian
from sklearn.pipeline import make_pipeline

X = gaussian(200, 3) * [10, 1, 0.1]
COLUMNS = dict(zip("abc", X.T, strict=True))


@pytest.mark.parametrize("frame", [pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)], ids=["pd", "pl"])
@pytest.mark.parametrize("method", ["fit", "fit_transform", "partial_fit"])
@pytest.mark.parametrize("columns", ["cab", "ab"])
def test_landmarks_with_other_columns_give_the_error_of_transform(frame, method, columns):
    landmarks = frame[list(columns)][:20]
    with pytest.raises(ValueError, match="feature names") as expected:
        NystromKernelPCA().fit(frame).transform(landmarks)
    with pytest.raises(ValueError, match="feature names") as found:
        getattr(NystromKernelPCA(landmarks=landmarks), method)(frame)
    assert str(found.value) == str(expected.value)


def test_landmarks_need_no_names_and_nor_do_the_rows():
    frame, expected = pd.DataFrame(COLUMNS), NystromKernelPCA(landmarks=X[:20]).fit(X)
    for landmarks, rows in [(frame[:20], frame), (X[:20], frame), (frame[:20], X)]:
        found = NystromKernelPCA(landmarks=landmarks).fit(rows)
        assert_array_equal(found.eigenvalues_, expected.eigenvalues_)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(("first", "expected"), [("f4", "f4"), ("f8", "f8"), ("i8", "f8")])
def test_a_frame_of_float32_columns_stays_float32(library, first, expected):
    singles = {name: column.astype("f4") for name, column in COLUMNS.items()}
    frame, model = library.DataFrame(singles | {"a": X[:, 0].astype(first)}), KernelPCA(2)
    assert model.fit_transform(frame).dtype == model.transform(frame).dtype == expected


def test_scores_out_of_order_are_refused():
    model = KernelPCA(2).set_output(transform="pandas")
    scores = model.fit_transform(X)
    expected = model.inverse_transform(scores.to_numpy())
    for named in (scores, scores.set_axis(["x", "y"], axis=1)):
        assert_array_equal(model.inverse_transform(named), expected)
    with pytest.raises(ValueError, match="same order"):
        model.inverse_transform(scores.iloc[:, ::-1])


@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
@pytest.mark.parametrize(("output", "library"), [("pandas", pd), ("polars", pl)])
def test_set_output_gives_frames_back_in_input_space(estimator, output, library):
    frame = library.DataFrame(COLUMNS)
    plain = estimator(2, kernel="linear").fit(frame)
    model = estimator(2, kernel="linear").set_output(transform=output).fit(frame)
    scores = model.transform(frame)
    for method, given in [("denoise", frame), ("impute", frame), ("inverse_transform", scores)]:
        found, expected = getattr(model, method)(given), getattr(plain, method)(given)
        assert (type(found), type(expected)) == (library.DataFrame, np.ndarray)
        assert list(found.columns) == list("abc")
        assert_array_equal(found.to_numpy(), expected)
    assert type(model.inverse_transform(scores.to_numpy())) is np.ndarray


def test_a_frame_keeps_its_index_and_its_numbered_columns():
    frame = pd.DataFrame(X, index=np.arange(200) + 7, columns=[5, 3, 1])
    with sklearn.config_context(transform_output="pandas"):
        model = KernelPCA(3).fit(frame)
        pd.testing.assert_frame_equal(model.denoise(frame), frame)
        back = model.inverse_transform(model.transform(frame))
    pd.testing.assert_frame_equal(back, frame.set_axis(["x0", "x1", "x2"], axis=1))


def test_a_pipeline_inverts_to_the_frame_that_it_was_given():
    frame = pd.DataFrame(COLUMNS)
    pipeline = make_pipeline(KernelPCA(3), KernelPCA(3)).set_output(transform="pandas")
    pd.testing.assert_frame_equal(pipeline.inverse_transform(pipeline.fit_transform(frame)), frame)


@pytest.mark.parametrize("library", [pd, pl])
def test_an_error_names_the_column(library):
    good = library.DataFrame(COLUMNS)
    bad = library.DataFrame(COLUMNS | {"b": np.where(np.arange(200) == 4, np.inf, X[:, 1])})
    model = KernelPCA(3).fit(good)
    for method in [
        KernelPCA().fit,
        PCoA().fit_transform,
        NystromKernelPCA().partial_fit,
        KernelPCADetector().fit,
        KernelPCADetector().fit(good).predict,
        model.transform,
        model.inverse_transform,
        model.impute,
        model.score,
        model.feature_sensitivity,
    ]:
        with pytest.raises(ValueError, match="row 4, column 'b'"):
            method(bad)
    with pytest.raises(ValueError, match=r"Negative values.*column 'c' is -"):
        KernelPCA(kernel="chi2").fit(library.DataFrame({"a": X[:, 0] ** 2, "c": X[:, 2]}))
    with pytest.raises(ValueError, match="row 4, column 1;"):
        KernelPCA().fit(bad.to_numpy())
