"""PyOD's KPCA detector, built on kpca's class, against the same code built on scikit-learn's."""

import importlib.util

import kpca
import numpy as np
import pyod.models.kpca
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose
from oracle import gaussian
from sklearn.base import clone

X = np.vstack([gaussian(170, 3), 4 * gaussian(20, 3, seed=1)])
NEW = np.vstack([gaussian(50, 3, seed=2), 4 * gaussian(10, 3, seed=3)])


@pytest.fixture(scope="module")
def swapped():
    """A second copy of PyOD's module, imported while scikit-learn's name means our class."""
    spec = importlib.util.find_spec("pyod.models.kpca")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sklearn.decomposition, "KernelPCA", kpca.KernelPCA)
        spec.loader.exec_module(module)
    return module


def fit_both(swapped, **params):
    ours, theirs = (
        clone(module.KPCA(random_state=0, **params)).fit(X)
        for module in (swapped, pyod.models.kpca)
    )
    assert isinstance(ours.kpca, kpca.KernelPCA)
    assert not isinstance(theirs.kpca, kpca.KernelPCA)
    return ours, theirs


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_components": 500},
        {"n_components": 12, "n_selected_components": 4},
        {"sampling": True, "subset_size": 40},
        {"sampling": True, "subset_size": 0.2, "n_components": 6},
        *({"kernel": kernel, "n_components": 2} for kernel in ("linear", "poly", "cosine")),
        {"kernel": "sigmoid", "gamma": 0.01, "n_components": 2},
    ],
    ids=str,
)
def test_the_scores_are_the_same(swapped, params):
    ours, theirs = fit_both(swapped, **params)
    assert_allclose(ours.decision_scores_, theirs.decision_scores_, atol=1e-8)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-8)


def test_labels_probabilities_and_confidence_are_the_same(swapped):
    ours, theirs = fit_both(swapped, n_components=8)
    for answer in (
        lambda model: (model.labels_, model.threshold_),
        lambda model: model.predict(NEW, return_confidence=True),
        lambda model: [model.predict_proba(NEW, method=how) for how in ("linear", "unify")],
        lambda model: [model.predict_with_rejection(NEW, c_r=0.05)],
    ):
        for found, expected in zip(answer(ours), answer(theirs), strict=True):
            assert_allclose(found, expected, atol=1e-8)
