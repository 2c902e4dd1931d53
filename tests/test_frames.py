"""A frame's columns count by name, wherever it is passed."""

import pandas as pd
import polars as pl
import pytest
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_array_equal
from oracle import gaussian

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


def test_scores_out_of_order_are_refused():
    model = KernelPCA(2).set_output(transform="pandas")
    scores = model.fit_transform(X)
    expected = model.inverse_transform(scores.to_numpy())
    for named in (scores, scores.set_axis(["x", "y"], axis=1)):
        assert_array_equal(model.inverse_transform(named), expected)
    with pytest.raises(ValueError, match="same order"):
        model.inverse_transform(scores.iloc[:, ::-1])
