"""Principal coordinates: the forms that distances come in, and standing in for ClassicalMDS."""

import importlib
import inspect
import pickle
import tracemalloc

import kpca
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
from kpca import PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import METRICS, Oracle, distances, gaussian
from scipy.spatial.distance import cdist, pdist, squareform

COUNTS = np.random.default_rng(0).poisson(np.abs(gaussian(470, 3) @ gaussian(3, 30, seed=1)) ** 2)
X, NEW = COUNTS[:450], COUNTS[450:]
D = distances(X, X, "braycurtis")
FILLED = X[X.any(axis=1)]


class DistanceMatrix:
    """What PCoA reads of scikit-bio's."""

    def __init__(self, data):
        self.data, self.ids = data, tuple(map(str, range(len(X))))


def memory_map(folder):
    np.save(folder / "D.npy", D.astype("f4"))
    return np.load(folder / "D.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "form",
    [
        lambda _: D,
        lambda _: np.asfortranarray(D),
        lambda _: pd.DataFrame(D),
        lambda _: squareform(D),
        lambda _: squareform(D).astype("f4"),
        lambda _: DistanceMatrix(D),
        lambda _: DistanceMatrix(squareform(D)),
        memory_map,
    ],
    ids=["array", "Fortran", "frame", "condensed", "float32", "skbio", "skbio condensed", "map"],
)
def test_each_form_of_distances_gives_the_metrics_result_without_a_copy(form, tmp_path):
    given, expected = form(tmp_path), PCoA(4, metric="braycurtis").fit(X)
    model = PCoA(4, metric="precomputed").fit(given)
    tracemalloc.start()
    model.fit(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bound = 1e-5 if model.embedding_.dtype == "f4" else 1e-8
    assert peak < D.nbytes / 5
    assert_allclose(model.embedding_, expected.embedding_, atol=bound)
    assert_allclose(model.transform(given), expected.embedding_, atol=bound)
    assert_allclose(model.explained_variance_ratio_, expected.explained_variance_ratio_, atol=bound)
    assert_allclose(
        model.transform(distances(NEW, X, "braycurtis")), expected.transform(NEW), atol=bound
    )
    assert_allclose(model.dissimilarity_matrix_, D, atol=1e-7)
    assert len(pickle.dumps(model)) < D.nbytes / 20


def test_the_proportions_follow_both_conventions():
    values = Oracle(X, "braycurtis distance").values
    few, every = (PCoA(k, metric="braycurtis").fit(X) for k in (2, None))
    positive = values[values > 1e-12 * values[0]]
    assert values[-1] < -0.1
    assert_allclose(few.explained_variance_ratio_, values[:2] / values.sum())
    assert_allclose(every.explained_variance_ratio_, positive / positive.sum(), atol=1e-12)


def test_an_axis_that_is_not_positive_is_zeros_with_a_warning():
    with pytest.warns(UserWarning, match="no positive eigenvalue"):
        model = PCoA(12, metric="braycurtis").fit(X[:12])
    assert_array_equal(model.embedding_.any(axis=0), model.eigenvalues_ > 0)
    assert model.eigenvalues_[-1] <= 0


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("chebyshev", {}),
        ("minkowski", {"p": 3}),
        ("seuclidean", {}),
        ("mahalanobis", {}),
        ("minkowski", {"w": list(range(30))}),
    ],
)
def test_other_metrics_come_from_python_and_are_saved(metric, params, tmp_path):
    model = PCoA(9, metric=metric, metric_params=params, cache_size=0.5)
    model.fit(X).save(tmp_path / "model.bin")
    expected = squareform(pdist(X, metric, **params))
    assert_allclose(model.dissimilarity_matrix_, expected, atol=1e-10)
    assert_allclose(model.eigenvalues_, PCoA(9, metric="precomputed").fit(expected).eigenvalues_)
    assert_allclose(
        kpca.load(tmp_path / "model.bin").transform(X[:5]), model.embedding_[:5], atol=1e-7
    )


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_jensen_shannon_puts_proportional_rows_at_no_distance(container, tmp_path):
    rows = np.vstack([factor * FILLED[:70] for factor in (1, 3, 7)])
    shares = rows / rows.sum(axis=1, keepdims=True)
    halves = scipy.special.rel_entr(shares[:, None], (shares[:, None] + shares) / 2).sum(axis=2)
    model = PCoA(metric="jensenshannon").fit(container(rows))
    assert_allclose(model.dissimilarity_matrix_**2, (halves + halves.T) / 2, atol=1e-14)
    model.save(tmp_path / "model.bin")
    assert_allclose(kpca.load(tmp_path / "model.bin").transform(rows), model.embedding_, atol=1e-9)


@pytest.mark.parametrize("row", [np.zeros(30), np.arange(30) - 1], ids=["empty", "negative"])
def test_jensen_shannon_refuses_a_row_that_is_no_distribution(row):
    with pytest.raises(ValueError, match="finite number"):
        PCoA(metric="jensenshannon").fit(np.vstack([FILLED[:20], row]))


@pytest.mark.parametrize("metric", ["dice", "rogerstanimoto", "sokalsneath", "yule"])
def test_a_metric_of_presence_takes_counts_without_a_warning(metric):
    model = PCoA(metric=metric).fit(FILLED)
    assert_allclose(model.dissimilarity_matrix_, squareform(pdist(FILLED != 0, metric)), atol=1e-12)


SHARES = FILLED / FILLED.sum(axis=1, keepdims=True)
WITH_CONSTANT = np.insert(X, 3, 5, axis=1)


@pytest.mark.parametrize(
    ("metric", "rows", "message"),
    [
        ("mahalanobis", SHARES, "singular"),
        ("mahalanobis", SHARES.astype("f4"), "singular"),
        ("mahalanobis", gaussian(8, 12), "singular"),
        ("mahalanobis", WITH_CONSTANT, "column 3 is constant"),
        ("seuclidean", WITH_CONSTANT, "column 3 is constant"),
        ("seuclidean", X[:1], "at least 2"),
    ],
    ids=["shares", "float32 shares", "wide", "constant", "no variance", "one row"],
)
def test_a_metric_that_the_rows_cannot_estimate_is_refused(metric, rows, message):
    with pytest.raises(ValueError, match=message):
        PCoA(metric=metric).fit(rows)


def test_mahalanobis_takes_columns_in_any_units():
    model = PCoA(metric="mahalanobis").fit(X * np.logspace(-6, 6, 30))
    assert_allclose(model.dissimilarity_matrix_, squareform(pdist(X, "mahalanobis")), atol=1e-8)


def test_euclidean_distances_keep_their_digits_far_from_the_origin():
    rows = gaussian(100, 4) + 1e7
    assert_allclose(PCoA().fit(rows).dissimilarity_matrix_, cdist(rows, rows), atol=1e-12)


def test_a_callable_metric_is_pickled_but_not_saved(tmp_path):
    model = PCoA(metric=manhattan).fit(X[:50])
    expected = PCoA(metric="cityblock").fit(X[:50]).transform(NEW)
    assert_allclose(pickle.loads(pickle.dumps(model)).transform(NEW), expected, atol=1e-9)
    with pytest.raises(ValueError, match="pickle"):
        model.save(tmp_path / "model.bin")


def manhattan(a, b):
    return np.abs(a - b).sum()


@pytest.mark.parametrize("metric", METRICS)
def test_a_built_in_metric_is_saved_and_makes_its_matrix_only_when_read(metric, tmp_path):
    model = PCoA(3, metric=metric).fit(X)
    model.save(tmp_path / "model.bin")
    loaded = kpca.load(tmp_path / "model.bin")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.transform(NEW), model.transform(NEW))
    assert_array_equal(loaded.embedding_, model.embedding_)
    assert "450, 450" not in loaded._repr_html_()
    assert "dissimilarity_matrix_" not in vars(loaded) | vars(loaded).get("_copies", {})
    assert_allclose(loaded.dissimilarity_matrix_, distances(X, X, metric), atol=1e-10)


def changed(matrix, value):
    matrix = matrix.copy()
    matrix[301, 202] = matrix[202, 301] = value
    return matrix


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (1 - D, "similarity matrix"),
        (np.ones(7), "condensed vector.*7 is not"),
        (np.triu(D), "not symmetric"),
        (cdist(X, NEW), "square"),
        (changed(D, -0.5), "Negative.*row 202, column 301"),
        (changed(D, np.nan), "NaN.*row 202, column 301"),
    ],
)
def test_bad_distances_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        PCoA(metric="precomputed").fit(given)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
@pytest.mark.parametrize("form", [np.array, list, DistanceMatrix])
def test_a_bad_entry_of_a_condensed_vector_is_named_by_its_pair(form, value):
    for index, (row, column) in enumerate(zip(*np.triu_indices(7, 1), strict=True)):
        condensed = pdist(X[:7])
        condensed[index] = value
        with pytest.raises(ValueError, match=rf"row {row}, column {column} \(entry {index} of"):
            PCoA(metric="precomputed").fit(form(condensed))


def test_the_peers_own_tests_pass(monkeypatch):
    pytest.importorskip("sklearn", minversion="1.8")
    peer_tests = importlib.import_module("sklearn.manifold.tests.test_classical_mds")
    monkeypatch.setattr(peer_tests, "ClassicalMDS", PCoA)
    tests = [test for name, test in inspect.getmembers(peer_tests) if name.startswith("test_")]
    assert len(tests) >= 4
    for test in tests:
        test()


def test_reordered_ids_are_refused_also_after_loading(tmp_path):
    model, turned = PCoA(3, metric="precomputed").fit(DistanceMatrix(D)), DistanceMatrix(D)
    turned.ids = turned.ids[::-1]
    model.save(tmp_path / "model.bin")
    for fitted in (model, kpca.load(tmp_path / "model.bin")):
        assert_allclose(fitted.transform(DistanceMatrix(D)), model.embedding_, atol=1e-9)
        for given in (turned, pd.DataFrame(D, columns=turned.ids)):
            with pytest.raises(ValueError, match="same order"):
                fitted.transform(given)


def test_a_file_keeps_the_coordinates_of_samples_without_weight(tmp_path):
    model = PCoA(3, metric="braycurtis").fit(X, sample_weight=np.arange(len(X)) % 3)
    model.save(tmp_path / "model.bin")
    assert_array_equal(kpca.load(tmp_path / "model.bin").embedding_, model.embedding_)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("far", [slice(None), slice(30)], ids=["all rows", "half of them"])
def test_euclidean_distances_keep_their_digits_in_any_rows_far_from_the_origin(far, container):
    rows = np.random.default_rng(0).normal(size=(60, 4)).clip(0)
    rows[far, 0] += 1e7
    found = PCoA(1).fit(container(rows)).dissimilarity_matrix_
    assert_allclose(found, squareform(pdist(rows)), rtol=1e-9)
