"""What follows a fit: variance, errors, gradients and pre-images."""

import numpy as np
import pytest
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KERNELS, SOLVERS, Oracle, gaussian
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel

X, NEW = gaussian(250, 5) * [3, 2, 1.5, 1, 0.5] + 1, gaussian(30, 5, seed=1)
each_estimator = pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])


def circle(n, seed):
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)])


@each_estimator
@pytest.mark.parametrize("k", [3, 0.9])
def test_the_linear_kernel_gives_pcas_figures(estimator, k):
    model, pca = estimator(k, kernel="linear").fit(X), PCA(k).fit(X)
    restored = pca.inverse_transform(pca.transform(NEW))
    assert_allclose(model.explained_variance_, pca.explained_variance_)
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_)
    assert_allclose(model.inverse_transform(model.transform(NEW)), restored)
    assert_allclose(model.denoise(NEW), restored)
    assert_allclose(model.reconstruction_error(NEW), ((NEW - restored) ** 2).sum(axis=1))


@pytest.mark.parametrize("gamma", [0.002, 0.2])
@pytest.mark.parametrize("kernel", KERNELS)
def test_each_figure_equals_its_formula(kernel, gamma):
    model, oracle = KernelPCA(4, kernel=kernel, gamma=gamma).fit(X), Oracle(X, kernel, gamma=gamma)
    scores, variances = oracle.transform(NEW, 4), oracle.values[:4] / (len(X) - 1)
    from_mean = (
        np.diag(oracle.kernel(NEW, NEW)) - 2 * oracle.kernel(NEW, X).mean(axis=1) + oracle.K.mean()
    )
    assert_allclose(model.explained_variance_, variances)
    whole = max(np.trace(oracle.centred), oracle.values[:4].clip(0).sum())
    assert_allclose(model.explained_variance_ratio_, oracle.values[:4] / whole)
    assert_allclose(model.reconstruction_error(NEW), from_mean - (scores**2).sum(axis=1), atol=1e-7)
    assert_allclose(model.hotelling_t2(NEW), (scores**2 / variances).sum(axis=1), rtol=1e-6)


def test_a_callable_kernel_has_a_reconstruction_error():
    errors = [
        KernelPCA(2, kernel=kernel).fit(X[:40]).reconstruction_error(NEW)
        for kernel in (np.dot, "linear")
    ]
    assert_allclose(*errors)
    with pytest.raises(ValueError, match=r"needs k\(x, x\)"):
        KernelPCA(2, kernel="precomputed").fit(X @ X.T).reconstruction_error(NEW @ X.T)


def test_t2_skips_null_components():
    assert_allclose(KernelPCA(9).fit(X).hotelling_t2(NEW), KernelPCA(5).fit(X).hotelling_t2(NEW))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("d", "share"), [(2, 0.5), (2, 0.999), (6, 0.8), (40, 0.3)])
def test_a_share_keeps_the_fewest_components_that_reach_it(d, share, solver):
    rows = gaussian(700, d)
    values = Oracle(rows, "rbf").values
    count = np.searchsorted(np.cumsum(values), share * values.sum()) + 1
    model = KernelPCA(share, kernel="rbf", eigen_solver=solver).fit(rows)
    assert_allclose(model.eigenvalues_, values[:count], rtol=1e-8)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
def test_gradients_match_finite_differences(kernel, container):
    model = KernelPCA(3, kernel=kernel, gamma=0.05).fit(container(X * (np.abs(X) > 1.8)))
    slopes = [
        (model.transform(NEW + step) - model.transform(NEW - step)) / 2e-5
        for step in 1e-5 * np.eye(5)
    ]
    expected = np.mean(np.square(slopes), axis=1).T * NEW.var(axis=0)
    assert_allclose(model.feature_sensitivity(container(NEW)), expected, rtol=1e-6)


@pytest.mark.parametrize("noise_in_fit", [0, 0.15])
def test_denoising_a_circle(noise_in_fit):
    errors = []
    for seed in range(5):
        train = circle(300, seed) + noise_in_fit * gaussian(300, 2, seed + 10)
        clean, model = circle(200, seed + 20), KernelPCA(0.9, kernel="rbf", gamma="median")
        denoised = model.fit(train).denoise(clean + 0.15 * gaussian(200, 2, seed + 30))
        errors.append(np.mean((denoised - clean) ** 2))
    assert np.mean(errors) <= 0.0145


@each_estimator
def test_pre_images_follow_a_shift(estimator):
    near, far = (estimator(0.9, kernel="rbf", gamma="median").fit(X + shift) for shift in (0, 1000))
    scores = near.transform(NEW)
    assert_allclose(far.denoise(NEW + 1000) - 1000, near.denoise(NEW), atol=1e-6)
    assert_allclose(far.inverse_transform(scores) - 1000, near.inverse_transform(scores), atol=1e-6)


@pytest.mark.parametrize("gamma", [0.01, 0.1])
def test_a_pre_image_is_a_fixed_point(gamma):
    model = KernelPCA(6, kernel="rbf", gamma=gamma).fit(X)
    scores = model.transform(NEW)
    points = model.inverse_transform(scores)
    weights = scores / np.sqrt(model.eigenvalues_) @ model.eigenvectors_.T + 1 / len(X)
    weights *= rbf_kernel(points, X, gamma=gamma)
    assert_allclose(weights @ X / weights.sum(axis=1, keepdims=True), points, atol=1e-4)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_all_components_give_the_training_rows_back(container):
    rows = X[:60] * (np.abs(X[:60]) > 1.8)
    model = KernelPCA(kernel="rbf").fit(container(rows))
    assert_allclose(model.inverse_transform(model.transform(rows)), rows, atol=1e-5)
    assert_allclose(model.denoise(container(rows)), rows, atol=1e-5)


@each_estimator
def test_far_rows_come_back_near_the_data(estimator):
    model = estimator(5, kernel="rbf").fit(X)
    for distance in (10, 50, 1e3, 1e100):
        assert np.abs(model.denoise(distance * NEW)).max() < 2 * np.abs(X).max()
        assert np.isfinite(model.inverse_transform(distance * NEW)).all()


@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", 1e-6), ("rbf", 0.1), ("poly", 1e-3)])
def test_float32_reconstruction_errors_keep_their_digits(kernel, gamma):
    rows, model = X.astype("f4"), KernelPCA(5, kernel=kernel, gamma=gamma)
    errors = [model.fit(rows.astype(dtype)).reconstruction_error(NEW) for dtype in ("f4", "f8")]
    assert_allclose(*errors, rtol=5e-3)


def test_a_model_without_components_still_answers():
    rows = np.ones((50, 3))
    model = KernelPCA(kernel="rbf").fit(rows)
    assert model.feature_sensitivity(NEW[:, :3]).shape == (0, 3)
    assert_array_equal(model.denoise(rows), rows)


def test_a_pre_image_among_many_maxima_is_not_a_saddle():
    gamma, rows = 0.7, gaussian(250, 12)
    model = KernelPCA(30, kernel="rbf", gamma=gamma).fit(rows)
    points, kernel = model.denoise(rows), rbf_kernel(rows, gamma=gamma)
    span = np.column_stack([model.eigenvectors_, np.ones(len(rows))])
    targets = kernel @ span @ np.linalg.solve(span.T @ kernel @ span, span.T)
    # A saddle is a fixed point too, but plain iteration leaves it after a nudge.
    moved = points + 1e-3 * gaussian(*points.shape, seed=2)
    for _ in range(300):
        weights = targets * rbf_kernel(moved, rows, gamma=gamma)
        moved = weights @ rows / weights.sum(axis=1, keepdims=True)
    assert_allclose(moved, points, atol=1e-3)


@pytest.mark.parametrize("gamma", [1e-8, 1e-14, 1e-20])
def test_denoising_at_a_tiny_gamma_is_that_of_linear_pca(gamma):
    pca = PCA(3).fit(X)
    denoised = KernelPCA(3, kernel="rbf", gamma=gamma).fit(X).denoise(NEW)
    assert_allclose(denoised, pca.inverse_transform(pca.transform(NEW)), atol=1e-4)
