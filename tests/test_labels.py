"""The labels of samples are checked, and kept in results."""

import pickle

import kpca
import numpy as np
import pandas as pd
import pytest
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

X = gaussian(60, 3)
D, IDS, NAMES = cdist(X, X), range(101, 161), [f"S{i}" for i in range(60)]
FRAME, WEIGHTS = pd.DataFrame(X, NAMES, list("abc")), pd.Series(np.arange(1, 61), NAMES)
each_matrix = pytest.mark.parametrize(
    ("model", "matrix"),
    [(PCoA(metric="precomputed"), D), (KernelPCA(2, kernel="precomputed"), X @ X.T)],
    ids=["PCoA", "KernelPCA"],
)


class DistanceMatrix:
    """What PCoA reads of scikit-bio's."""

    data, ids = D, tuple(NAMES)


@pytest.mark.parametrize(
    ("fit", "rows"),
    [
        (KernelPCA(2).fit, FRAME),
        (KernelPCA(2).fit_transform, FRAME),
        (NystromKernelPCA().fit, FRAME),
        (NystromKernelPCA(n_landmarks=60).partial_fit, FRAME),
        (PCoA(metric="precomputed").fit, DistanceMatrix()),
    ],
)
def test_weights_with_the_rows_labels_in_another_order_are_refused(fit, rows):
    with pytest.raises(ValueError, match=r"sample_weight has the labels .* another order"):
        fit(rows, sample_weight=WEIGHTS[::-1])
    for weights in (WEIGHTS, WEIGHTS.reset_index(drop=True), WEIGHTS[::-1].to_numpy()):
        fit(rows, sample_weight=weights)


def test_groups_in_another_order_are_refused():
    with pytest.raises(ValueError, match="groups has the labels"):
        KernelPCADetector(cv=GroupKFold(3)).fit(FRAME, groups=WEIGHTS[::-1] % 3)


@each_matrix
@pytest.mark.parametrize("ids", [IDS, range(60), pd.date_range("2024", periods=60), NAMES])
def test_reordered_ids_of_any_type_are_refused(model, matrix, ids, tmp_path):
    table = pd.DataFrame(matrix, ids, ids)
    scores = model.fit_transform(table)
    model.save(tmp_path / "model")
    for fitted in (model, kpca.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(fitted.transform(table[::-1]), scores[::-1], atol=1e-9)
        with pytest.raises(ValueError, match="same order"):
            fitted.transform(table.iloc[:, ::-1])
    with pytest.raises(ValueError, match="index is a reordering of its columns"):
        model.fit(pd.DataFrame(matrix, ids[::-1], ids))


@each_matrix
def test_other_ids_are_refused_but_unlabelled_columns_go_by_position(model, matrix):
    scores = model.fit_transform(pd.DataFrame(matrix, IDS, IDS))
    with pytest.raises(ValueError, match="ids must be those of the fit"):
        model.transform(pd.DataFrame(matrix, columns=range(102, 162)))
    for unlabelled in (matrix, pd.DataFrame(matrix)):
        assert_allclose(model.transform(unlabelled), scores, atol=1e-9)
        refitted = pickle.loads(pickle.dumps(model)).fit(unlabelled)
        assert_allclose(refitted.transform(pd.DataFrame(matrix, IDS, IDS)), scores, atol=1e-9)


def test_the_ids_of_a_distance_matrix_index_the_coordinates():
    model = PCoA(metric="precomputed").set_output(transform="pandas")
    for scores in (model.fit_transform(DistanceMatrix()), model.transform(DistanceMatrix())):
        assert (list(scores.index), list(scores.columns)) == (NAMES, ["pcoa0", "pcoa1"])
        assert_allclose(scores, model.embedding_, atol=1e-9)


class OwnFit(NystromKernelPCA):
    def fit(self, X, y=None):
        return super().fit(X)


# scikit-learn's regression does not read a Dask frame's names.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names, but LinearRegression")
@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA, OwnFit])
def test_a_dask_frame_keeps_its_index_and_stays_lazy_under_set_output(estimator):
    pytest.importorskip("pyarrow")
    dd = pytest.importorskip("dask.dataframe")
    frame, reads = FRAME.set_axis(IDS), []
    lazy = dd.from_pandas(frame, npartitions=4)
    lazy = lazy.map_partitions(lambda part: reads.append(1) or part, meta=frame[:0])
    # One partition is left empty, and none has a known length.
    lazy, frame = lazy.map_partitions(lambda part: part[part.index > 120]), frame.loc[121:]
    model = estimator(2, kernel="rbf").set_output(transform="pandas")
    scores = model.fit_transform(lazy)
    scores = scores if estimator is KernelPCA else scores.compute()
    pd.testing.assert_frame_equal(scores, model.transform(frame), atol=1e-6)
    for method in (model.transform, model.denoise, model.impute):
        reads.clear()
        result = method(lazy)
        assert not reads
        pd.testing.assert_frame_equal(result.compute(), method(frame))
    pipeline = make_pipeline(model, LinearRegression()).fit(frame, frame["a"])
    assert_array_equal(pipeline.predict(lazy).round(9), pipeline.predict(frame).round(9))


def test_scores_keep_their_rows_labels_through_files_and_a_shuffle(tmp_path):
    pytest.importorskip("pyarrow")
    dd = pytest.importorskip("dask.dataframe")
    frame = FRAME.set_axis(IDS).assign(unused=0.0)
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    model = KernelPCA(2).set_output(transform="pandas").fit(frame[list("abc")])
    for lazy in (dd.read_parquet(tmp_path), dd.read_parquet(tmp_path).shuffle("a")):
        scores = model.transform(lazy[list("abc")])
        expected = model.transform(frame[list("abc")])
        pd.testing.assert_frame_equal(scores.compute().sort_index(), expected)
        assert_allclose(scores["kernelpca1"].compute().sort_index(), expected["kernelpca1"])
