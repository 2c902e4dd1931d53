"""Code that was written against scikit-learn's class: subclasses, private names and attributes."""

import inspect
import pickle
import tracemalloc

import kpca
import numpy as np
import pytest
import scipy.sparse
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FURTHER_KERNELS, KERNELS, gaussian, kernel_matrix
from sklearn.decomposition import KernelPCA as Peer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler

X, NEW = np.abs(gaussian(90, 4) * [3, 2, 1, 0.5]), np.abs(gaussian(20, 4, seed=1))


def with_own_fit(parent):
    class Rooted(parent):
        def fit(self, X, y=None, power=0.5):
            super().fit(np.abs(X) ** power)
            self.n_components_ = "its own"
            return self

    return Rooted


class Squared:
    def _get_kernel(self, X, Y=None):
        return super()._get_kernel(X, Y) ** 2 + self.gamma_ * X @ (X if Y is None else Y).T


class OurSquared(Squared, KernelPCA):
    pass


class TheirSquared(Squared, Peer):
    pass


class NystromSquared(Squared, NystromKernelPCA):
    pass


def test_a_pipeline_goes_through_an_overridden_fit():
    ours, theirs = (
        make_pipeline(with_own_fit(parent)(3, kernel="rbf"), StandardScaler())
        for parent in (KernelPCA, Peer)
    )
    for params in ({}, {"rooted__power": 0.3}):
        assert_allclose(
            ours.fit_transform(X, **params), theirs.fit_transform(X, **params), atol=1e-8
        )
    assert ours[0].n_components_ == "its own"


@pytest.mark.parametrize("parent", [KernelPCA, NystromKernelPCA, PCoA])
@pytest.mark.parametrize("weights", [None, np.arange(90) % 3, 1 + np.arange(90) % 3])
def test_fit_transform_calls_an_overridden_fit_once(parent, weights):
    calls = []

    class Logged(parent):
        def fit(self, X, y=None, sample_weight=None):
            calls.append(sample_weight)
            return super().fit(X, y, sample_weight)

    scores = Logged(2).set_output(transform="pandas").fit_transform(X, sample_weight=weights)
    assert [call is weights for call in calls] == [True]
    assert list(scores.columns) == ["logged0", "logged1"]
    assert_allclose(scores, parent(2).fit_transform(X, sample_weight=weights), atol=1e-8)


def test_a_plain_fit_transform_refuses_other_arguments():
    with pytest.raises(TypeError, match="power"):
        KernelPCA(2).fit_transform(X, power=2)


@pytest.mark.parametrize("gamma", [None, 0.3])
def test_an_overridden_get_kernel_is_used(gamma):
    params = {"n_components": 3, "kernel": "rbf", "gamma": gamma}
    ours, theirs = OurSquared(**params), TheirSquared(**params)
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-8)
    assert_allclose(ours._centerer.K_fit_rows_, theirs._centerer.K_fit_rows_)
    expected = theirs.transform(NEW)
    assert_allclose(NystromSquared(**params).fit(X).transform(NEW), expected, atol=1e-6)
    ours.set_params(kernel="poly", gamma=5)
    assert_allclose(pickle.loads(pickle.dumps(ours)).transform(NEW), expected, atol=1e-8)


@pytest.mark.parametrize("gamma", ["scale", "median"])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_an_overridden_get_kernel_sees_the_gamma_of_a_rule(kernel, gamma):
    weights = np.arange(90) % 3
    plain = KernelPCA(2, kernel=kernel, gamma=gamma).fit(X, sample_weight=weights)
    ruled, given = (
        OurSquared(2, kernel=kernel, gamma=value).fit(X, sample_weight=weights)
        for value in (gamma, plain.gamma_)
    )
    assert ruled.gamma_ == pytest.approx(plain.gamma_)
    assert_allclose(ruled.eigenvalues_, given.eigenvalues_)


def test_an_overridden_get_kernel_is_never_silently_dropped(tmp_path):
    with pytest.raises(ValueError, match="_get_kernel; use pickle"):
        OurSquared(2).fit(X).save(tmp_path / "model")
    with pytest.raises(ValueError, match="blocks of rows"):
        OurSquared(2, kernel="precomputed").fit(X @ X.T)


@pytest.mark.parametrize("parent", [KernelPCA, NystromKernelPCA])
def test_a_subclass_with_other_parameters_saves_as_its_parent(parent, tmp_path):
    class Narrow(parent):
        def __init__(self, width=2.0, log=print):
            super().__init__(
                3, kernel="rbf", gamma=1 / width, random_state=np.random.RandomState(0)
            )
            self.width, self.log = width, log

    model = Narrow().fit(X)
    model.save(tmp_path / "model")
    loaded = kpca.load(tmp_path / "model")
    assert (type(loaded), loaded.gamma, loaded.n_components) == (parent, 0.5, 3)
    assert_array_equal(loaded.transform(NEW), model.transform(NEW))


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS + FURTHER_KERNELS)
def test_the_private_names_give_the_kernel_and_its_means(kernel, layout):
    model = KernelPCA(2, kernel=kernel, gamma=0.05).fit(layout(X))
    K, new = (kernel_matrix(rows, X, kernel, gamma=0.05) + (kernel == "rbf") for rows in (X, NEW))
    assert_allclose(model._get_kernel(layout(X)), K, atol=1e-12)
    assert_allclose(model._get_kernel(layout(NEW), model.X_fit_), new, atol=1e-12)
    assert_allclose(
        model._centerer.transform(new), KernelCenterer().fit(K).transform(new), atol=1e-10
    )
    assert len(model.fit(NEW)._centerer.K_fit_rows_) == len(NEW)


def test_the_centerer_needs_no_whole_matrix():
    n = 3000
    model = KernelPCA(1).fit(gaussian(n, 2))
    tracemalloc.start()
    means, (_, peak) = model._centerer.K_fit_rows_, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert means.shape == (n,)
    assert peak < 8 * n * n / 3


def test_an_assigned_attribute_survives_pickling_but_not_a_refit():
    model = KernelPCA(2, kernel="rbf").fit(X)
    values = model.eigenvalues_
    model.eigenvalues_, model.note_ = values / len(X), "scaled"
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.eigenvalues_, values / len(X))
    assert loaded.note_ == "scaled"
    assert_array_equal(loaded.fit(X).eigenvalues_, values)


def test_reading_attributes_adds_nothing_to_a_pickle():
    model = KernelPCA(2, kernel="rbf", fit_inverse_transform=True).fit(X)
    before = pickle.dumps(model)
    for name in ("X_fit_", "eigenvectors_", "dual_coef_", "_centerer"):
        assert getattr(model, name) is getattr(model, name)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("cls", "module"),
    [
        (KernelPCA, "kpca._exact"),
        (NystromKernelPCA, "kpca._nystrom"),
        (PCoA, "kpca._pcoa"),
        (KernelPCADetector, "kpca._detector"),
    ],
)
def test_a_class_shows_its_source_in_the_module_that_stored_models_name(cls, module):
    assert inspect.getsource(cls).startswith(f"class {cls.__name__}(")
    assert cls.__module__ == module
