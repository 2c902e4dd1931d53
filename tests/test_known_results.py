"""Textbook results, each reproduced with scikit-learn."""

import numpy as np
import pytest
from kpca import KernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import SOLVERS, gaussian
from sklearn.datasets import load_wine, make_circles
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler


def kernel_values(X, **params):
    """The centred kernel matrix that a fit saw, from its scores."""
    scores = KernelPCA(**params).fit_transform(X)
    return scores @ scores.T


def centred(K):
    H = np.eye(len(K)) - 1 / len(K)
    return H @ K @ H


def test_kernel_values():
    expected = np.exp(-np.array([[0, 1, 9], [1, 0, 4], [9, 4, 0]]))
    assert_allclose(kernel_values([[0], [1], [3]], kernel="rbf", gamma=1), centred(expected))
    found = kernel_values([[1, 2], [3, 4]], kernel="poly", gamma=1, degree=2)
    assert_allclose(found, centred([[36, 144], [144, 676]]))


def test_the_linear_kernel_is_pca():
    X = gaussian(80, 6)
    assert_allclose(np.abs(KernelPCA(4).fit_transform(X)), np.abs(PCA(4).fit_transform(X)))


def classify_wine(**params):
    split = train_test_split(*load_wine(return_X_y=True), test_size=0.2, random_state=0)
    X_train, X_test, y_train, y_test = split
    scaler, model = StandardScaler().fit(X_train), KernelPCA(n_components=2, **params)
    classifier = LogisticRegression(random_state=0)
    classifier.fit(model.fit_transform(scaler.transform(X_train)), y_train)
    matrix = confusion_matrix(y_test, classifier.predict(model.transform(scaler.transform(X_test))))
    return model.eigenvalues_, matrix, round(np.trace(matrix) / matrix.sum(), 3)


def test_wine_at_the_default_gamma():
    values, matrix, _ = classify_wine(kernel="rbf")
    assert_allclose(values, [19.1261, 12.6157], atol=5e-5)
    assert_array_equal(matrix, np.diag([14, 16, 6]))


def test_wine_by_kernel():
    expected = {"linear": 0.972, "rbf": 1, "poly": 1, "sigmoid": 0.972, "cosine": 1}
    assert {kernel: classify_wine(kernel=kernel)[2] for kernel in expected} == expected


@pytest.mark.parametrize(
    ("gamma", "accuracy", "eigenvalues"),
    [
        (0.001, 0.944, [1.3237, 0.6953]),
        (0.01, 0.972, [10.3576, 5.5976]),
        (0.077, 1, [19.1195, 12.6134]),
        (0.5, 0.833, [2.8692, 2.2803]),
        (2, 0.444, [1.0686, 1.0648]),
    ],
)
def test_wine_by_gamma(gamma, accuracy, eigenvalues):
    values, _, found = classify_wine(kernel="rbf", gamma=gamma)
    assert found == accuracy
    assert_allclose(values, eigenvalues, atol=5e-5)


def test_rings_separate_at_a_middling_gamma():
    X, y = make_circles(300, factor=0.3, noise=0.05, random_state=0)
    scores = {
        gamma: KernelPCA(2, kernel="rbf", gamma=gamma).fit_transform(X)
        for gamma in (0.1, 0.5, 1, 2, 5, 10, 20)
    }
    found = [
        LogisticRegression(random_state=0).fit(Z, y).score(Z, y) for Z in [X, *scores.values()]
    ]
    assert_allclose(found[1:4], 0.51, atol=0.011)
    assert_allclose(found[:1] + found[4:], [0.51, 1, 1, 1, 0.74])
    outer, inner = scores[5][y == 0, 0], scores[5][y == 1, 0]
    spans = [outer.min(), outer.max(), inner.min(), inner.max()]
    assert_allclose(spans, [-0.39, -0.34, 0.17, 0.54], atol=0.005)


@pytest.mark.parametrize("solver", SOLVERS)
def test_two_exact_rings(solver):
    angles = np.arange(12) * np.pi / 6
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    model = KernelPCA(5, kernel="rbf", gamma=0.5, eigen_solver=solver)
    first = model.fit_transform(np.vstack([0.5 * ring, 3 * ring]))[:, 0]
    expected = [5.36307085, 1.56426035, 1.56426035, 1.2894028, 1.2894028]
    assert_allclose(model.eigenvalues_, expected, atol=5e-8)
    assert_allclose([first[:12].mean(), first[12:].mean()], [0.47271692, -0.47271692], atol=5e-9)
