"""Filling gaps, tuning without labels, and denoising beside a learned inverse."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

DIGITS = np.random.default_rng(0).permutation(load_digits().data / 16)
MIXED = gaussian(340, 12) * 0.7 ** np.arange(12) @ gaussian(12, 12, seed=1) + 5
each_estimator = pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])


def with_gaps(rows, share=0.2):
    return np.where(np.random.default_rng(2).random(rows.shape) < share, np.nan, rows)


def error(found, truth):
    return np.mean((found - truth) ** 2)


@each_estimator
@pytest.mark.parametrize("k", [1, 3, 11, None])
def test_a_linear_model_gives_probabilistic_pcas_conditional_mean(estimator, k):
    train, gappy = MIXED[:300], with_gaps(MIXED[300:], 0.3)
    pca, expected = PCA(k).fit(train), gappy.copy()
    covariance = pca.get_covariance()
    for row in expected:
        gaps = np.isnan(row)
        weights = np.linalg.solve(covariance[~gaps][:, ~gaps], (row - pca.mean_)[~gaps])
        row[gaps] = pca.mean_[gaps] + covariance[gaps][:, ~gaps] @ weights
    assert_allclose(estimator(k, kernel="linear").fit(train).impute(gappy), expected, atol=1e-7)


def test_rows_of_low_rank_are_restored():
    rows = gaussian(200, 3) @ gaussian(3, 30, seed=1) + 1e6
    assert_allclose(KernelPCA().fit(rows[:150]).impute(with_gaps(rows)), rows, rtol=0, atol=1e-6)


def test_an_rbf_fill_is_where_the_row_lies_nearest_to_the_span():
    train, gappy, gamma = MIXED[:300], with_gaps(MIXED[300:]), 0.02
    model = KernelPCA(20, kernel="rbf", gamma=gamma).fit(train)
    span = np.column_stack([model.eigenvectors_, np.ones(300)])
    overlaps = span.T @ rbf_kernel(train, gamma=gamma) @ span

    def within(rows):
        products = rbf_kernel(rows, train, gamma=gamma) @ span
        return np.sum(products * np.linalg.solve(overlaps, products.T).T, axis=1)

    filled = model.impute(gappy)
    for seed in range(5):
        nudge = 0.01 * gaussian(*gappy.shape, seed) * np.isnan(gappy)
        assert np.all(within(filled + nudge) <= within(filled) + 1e-12)


def test_a_gap_on_a_circle_is_filled_on_the_circle_not_between_its_sides():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    gappy = np.column_stack([np.linspace(-0.8, 0.8, 30), np.full(30, np.nan)])
    filled = KernelPCA(0.99, kernel="rbf", gamma=2).fit(circle).impute(gappy)
    assert_allclose(np.linalg.norm(filled, axis=1), 1, atol=0.02)


@pytest.mark.parametrize(
    ("model", "share"),
    [
        (KernelPCA(0.9, kernel="rbf", gamma="median"), 0.45),
        (KernelPCA(20, kernel="rbf", gamma=1e-12), 0.7),
        (NystromKernelPCA(100, gamma="median", n_landmarks=300), 0.45),
        (KernelPCA(30, kernel="poly", gamma=0.1, fit_inverse_transform=True), 0.6),
    ],
    ids=repr,
)
def test_digits_are_filled_far_better_than_by_column_means(model, share):
    train, truth = DIGITS[:800], DIGITS[800:900]
    gappy = with_gaps(truth)
    filled, gaps = model.fit(train).impute(gappy), np.isnan(gappy)
    assert_array_equal(filled[~gaps], truth[~gaps])
    assert error(filled, truth) < share * error(np.where(gaps, train.mean(axis=0), truth), truth)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "container", [np.float32, np.asfortranarray, pd.DataFrame, scipy.sparse.csr_array]
)
def test_other_dtypes_and_layouts_agree(container, kernel):
    train, gappy = DIGITS[:300], with_gaps(DIGITS[300:330])
    model = KernelPCA(10, kernel=kernel, gamma=0.1)
    expected = model.fit(train).impute(gappy)
    assert_allclose(model.fit(container(train)).impute(container(gappy)), expected, atol=1e-4)
    assert_allclose(model.fit(train + 1e6).impute(gappy + 1e6) - 1e6, expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_empty_far_and_whole_rows_come_back_finite(kernel):
    model, rows = KernelPCA(5, kernel=kernel).fit(MIXED), MIXED[:3].copy()
    rows[0], rows[1, :2] = np.nan, [np.nan, 1e9]
    filled = model.impute(rows)
    assert np.isfinite(filled).all()
    assert_array_equal(filled[2], rows[2])
    rows[2, 4] = np.inf
    with pytest.raises(ValueError, match="row 2, column 4"):
        model.impute(rows)


def test_impute_and_score_exist_where_the_model_can_denoise():
    for model in (KernelPCA(2, kernel="poly"), KernelPCA(2, kernel="poly").fit(MIXED)):
        assert not hasattr(model, "impute")
        assert not hasattr(model, "score")
    assert hasattr(KernelPCA(2).fit(MIXED).set_params(kernel="poly"), "impute")


def test_the_score_is_repeatable_and_skips_gaps():
    model, rows = KernelPCA(5).fit(MIXED[:300]), MIXED[300:]
    assert model.score(rows) == model.score(scipy.sparse.csr_array(rows))
    assert -rows.var(axis=0).mean() < model.score(with_gaps(rows)) < 0


def test_a_grid_search_without_labels_finds_a_good_denoiser():
    clean = DIGITS[:500]
    noisy = clean + 0.25 * gaussian(*clean.shape)
    grid = {"gamma": [0.01, 0.1, 1], "n_components": [3, 25, 250]}
    search = GridSearchCV(KernelPCA(kernel="rbf"), grid, cv=3).fit(noisy)
    errors = [
        error(KernelPCA(kernel="rbf", **params).fit(noisy).denoise(noisy), clean)
        for params in search.cv_results_["params"]
    ]
    assert errors[search.best_index_] <= 1.25 * min(errors)


@each_estimator
def test_a_learned_inverse_does_not_change_rbf_denoising(estimator):
    plain, learned = (
        estimator(20, kernel="rbf", fit_inverse_transform=flag).fit(DIGITS[:300])
        for flag in (False, True)
    )
    assert_array_equal(learned.denoise(DIGITS[300:330]), plain.denoise(DIGITS[300:330]))


def test_a_gaussian_process_kernel_has_its_reconstruction_error():
    kernel, train, new = Matern(3.0), MIXED[:80], MIXED[80:100]
    model = KernelPCA(4, kernel=kernel).fit(train)
    from_mean = 1 - 2 * kernel(new, train).mean(axis=1) + kernel(train).mean()
    expected = from_mean - np.sum(model.transform(new) ** 2, axis=1)
    assert_allclose(model.reconstruction_error(new), expected)


@pytest.mark.parametrize("rows", [MIXED[:1], np.full((7, 12), 0.1)])
def test_the_sensitivity_of_rows_with_no_variance_is_an_error(rows):
    with pytest.raises(ValueError, match="variance"):
        KernelPCA(2, kernel="rbf").fit(MIXED).feature_sensitivity(rows)
