"""The further kernels, the metrics and weights, against SciPy or scikit-learn and LAPACK."""

import pickle
import warnings

import kpca
import numpy as np
import pytest
import scipy.sparse
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FURTHER_KERNELS, KERNELS, METRICS, Oracle, fit_and_check, gaussian
from scipy.spatial.distance import pdist

COUNTS = np.random.default_rng(0).poisson(np.abs(gaussian(200, 3) @ gaussian(3, 40, seed=1)) ** 2)
each_estimator = pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
each_kernel = pytest.mark.parametrize("kernel", FURTHER_KERNELS)


def random_rows(rng):
    """Non-negative rows of some kind, in some layout and dtype, with empty and equal ones."""
    n, d = int(8 * 60 ** rng.random()), int(3 * 100 ** rng.random())
    X = np.abs(rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) + 0.3 * rng.normal(size=(n, d)))
    X *= rng.random((n, d)) < rng.choice([1, 1, 0.3]) * rng.random(d) ** rng.choice([0, 3])
    X[rng.integers(n, size=2)], X[-1] = 0, X[1]
    kind = rng.choice(["floats", "bits", "bytes", "pixels", "counts"])
    X, dtypes = {
        "floats": (X, ["f4", "f8"]),
        "bits": (X > 0.7, ["?", "u1", "f4", "f8"]),
        "bytes": (np.minimum(X * 3, 255).round(), ["u1", "i4", "f4"]),
        "pixels": (np.minimum(X * 60, 255).round() / 255, ["f4", "f8"]),
        "counts": ((X**4).round(), ["i8", "f8"]),
    }[kind]
    layout = [np.array, np.asfortranarray, scipy.sparse.csr_array][rng.integers(3)]
    return layout(X.astype(rng.choice(dtypes)))


def typical_gamma(X, kernel, rng):
    median = KernelPCA(1, kernel=kernel, gamma="median").fit(X).gamma_
    return median * 10 ** rng.uniform(-2, 0.5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(120))
def test_random_kernel_jobs_match_the_oracle(seed):
    rng = np.random.default_rng(seed)
    X, kernel = random_rows(rng), [*FURTHER_KERNELS, "rbf", "poly", "linear"][seed % 8]
    params = {"gamma": typical_gamma(X, kernel, rng)}
    params["kernel_params"] = {"nu": rng.choice([0.5, 1.5, 2.5])} if kernel == "matern" else None
    oracle, solver = Oracle(X, kernel, **params), str(rng.choice(["auto", "dense", "lanczos"]))
    model = fit_and_check(X, 4, kernel, solver, oracle, rng.choice([None, 0]), **params)
    # Rows off the grid, if there is one.
    new = oracle.X[:5] * 1.0123 + 0.01
    clear = oracle.separated(4, 1e-3)
    expected = np.abs(oracle.transform(new, 4)[:, clear])
    bound = (1e-3 if X.dtype == "f4" else 1e-6) * np.sqrt(oracle.values[0])
    assert_allclose(np.abs(model.transform(new)[:, clear]), expected, atol=bound)


@pytest.mark.filterwarnings("ignore:.*no positive eigenvalue")
@pytest.mark.parametrize("seed", range(75))
def test_random_ordinations_match_the_oracle(seed):
    rng = np.random.default_rng(seed)
    X, metric = random_rows(rng), METRICS[seed % 5]
    oracle = Oracle(X, f"{metric} distance")
    model = PCoA(3, metric=metric, cache_size=rng.choice([None, 0]))
    scores, is_single = model.fit_transform(X), X.dtype == "f4"
    bound = (1e-4 if is_single else 1e-9) * oracle.values[0]
    assert_allclose(model.eigenvalues_, oracle.values[:3], rtol=0, atol=bound)
    clear = oracle.separated(3, 1e-3)
    expected = (oracle.vectors[:, :3] * np.sqrt(oracle.values[:3].clip(0)))[:, clear]
    bound = (2e-3 if is_single else 1e-6) * np.abs(expected).max(initial=0)
    for found in (scores, model.embedding_, model.transform(X)):
        assert_allclose(found[:, clear], expected, rtol=0, atol=bound)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(90))
def test_whole_weights_stand_for_copies(seed):
    rng = np.random.default_rng(seed)
    X, kernel = random_rows(rng), (KERNELS + FURTHER_KERNELS)[seed % 10]
    X = X.astype("f8") if X.dtype == "f4" else X
    weights = rng.integers(0, 4, X.shape[0])
    weights[:5] = 1
    params = {"kernel": kernel, "gamma": str(rng.choice(["scale", "median"]))}
    model = [
        KernelPCA(3, eigen_solver=str(rng.choice(["auto", "dense", "lanczos"])), **params),
        PCoA(3, metric=METRICS[seed // 3 % 5]),
        NystromKernelPCA(3, n_landmarks=5, **params | {"kernel": kernel.replace("sigmoid", "rbf")}),
    ][seed % 3]
    repeated = pickle.loads(pickle.dumps(model)).fit(X[np.repeat(np.arange(len(weights)), weights)])
    scores, values = model.fit_transform(X, sample_weight=weights), repeated.eigenvalues_
    for name in ("eigenvalues_", "explained_variance_", "explained_variance_ratio_"):
        expected = getattr(repeated, name)
        assert_allclose(getattr(model, name), expected, rtol=0, atol=1e-8 * abs(expected[0]))
    clear = np.flatnonzero((values[:2] > 1.01 * values[1:]).cumprod() & (values[:2] > 0))
    expected = repeated.transform(X)[:, clear]
    for found in (scores, model.transform(X)):
        assert_allclose(found[:, clear], expected, atol=1e-6 * np.abs(expected).max(initial=0))


@pytest.mark.parametrize(
    ("route", "kernel"),
    [
        ("low-rank factor", "poly"),
        ("davidson", "rbf"),
        ("lanczos on rows", "linear"),
        ("power", "rbf"),
    ],
)
def test_each_route_takes_weights(route, kernel):
    X, weights = (
        gaussian(450, 6) * 0.7 ** np.arange(6),
        np.random.default_rng(0).uniform(0.1, 5, 450),
    )
    model, dense = (KernelPCA(3, kernel=kernel, eigen_solver="dense") for _ in range(2))
    model._route = route, "float64"
    scores = model.fit_transform(X, sample_weight=weights)
    assert model.fit_report_["route"] == route
    assert_allclose(scores, dense.fit_transform(X, sample_weight=weights), atol=1e-6)
    assert_allclose(scores, model.transform(X), atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_weights_reach_every_method(kernel):
    X, new, weights = gaussian(60, 4), gaussian(9, 4, seed=1), np.arange(60) % 4
    model, repeated = (KernelPCA(3, kernel=kernel, fit_inverse_transform=True) for _ in range(2))
    model.fit(X, sample_weight=weights)
    repeated.fit(np.repeat(X, weights, axis=0))
    for method in ("denoise", "reconstruction_error", "hotelling_t2", "feature_sensitivity"):
        assert_allclose(getattr(model, method)(new), getattr(repeated, method)(new), atol=1e-5)


@pytest.mark.parametrize("gamma", ["scale", "median"])
def test_small_equal_weights_change_only_the_eigenvalues(gamma):
    X = gaussian(50, 3)
    plain, light = (KernelPCA(3, kernel="rbf", gamma=gamma) for _ in range(2))
    assert_allclose(light.fit_transform(X, sample_weight=np.full(50, 0.02)), plain.fit_transform(X))
    assert_allclose(light.eigenvalues_, 0.02 * plain.eigenvalues_)
    assert_allclose(light.explained_variance_, plain.explained_variance_)


def test_rows_of_no_or_tiny_weight_still_get_their_scores():
    X, weights = gaussian(300, 3), np.r_[0, 1e-200, np.ones(298)]
    expected = KernelPCA(2).fit(X[2:]).transform(X)
    assert_allclose(KernelPCA(2).fit_transform(X, sample_weight=weights), expected, atol=1e-8)
    for model, given in [
        (KernelPCA(2, kernel="precomputed"), X @ X.T),
        (PCoA(metric="precomputed"), pdist(X)),
    ]:
        assert_allclose(model.fit_transform(given, sample_weight=weights), expected, atol=1e-7)


def test_weighted_batches_add_up_to_one_fit(tmp_path):
    X, weights = gaussian(300, 4), np.random.default_rng(0).uniform(0, 2, 300)
    whole, model = (NystromKernelPCA(3, landmarks=X[:40]) for _ in range(2))
    model.partial_fit(X[:100], sample_weight=weights[:100]).save(tmp_path / "model.bin")
    model = kpca.load(tmp_path / "model.bin").partial_fit(X[100:], sample_weight=weights[100:])
    assert_allclose(model.hotelling_t2(X), whole.fit(X, sample_weight=weights).hotelling_t2(X))


@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA, PCoA])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(7), "7 weights, but there are 200 rows"),
        (np.r_[1, -1, np.ones(198)], "row 1 has -1"),
        (np.r_[np.nan, np.ones(199)], "row 0 has NaN"),
        (np.zeros(200), "above zero"),
        (np.ones((200, 2)), "one-dimensional"),
    ],
)
def test_bad_weights_are_named(estimator, weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        estimator().fit(COUNTS, sample_weight=weights)


@each_kernel
@each_estimator
def test_each_further_kernel_has_its_figures_and_its_file(kernel, estimator, tmp_path):
    train, new = COUNTS[:150].astype("u1"), COUNTS[150:]
    model = estimator(3, kernel=kernel, gamma="median", kernel_params={"nu": 2.5})
    model.fit(train, sample_weight=np.full(150, 2)).save(tmp_path / "model.bin")
    oracle = Oracle(train, kernel, gamma=model.gamma_, kernel_params={"nu": 2.5})
    scores = oracle.transform(new, 3)
    from_mean = 1 - 2 * oracle.kernel(new, train).mean(axis=1) + oracle.K.mean()
    loaded = kpca.load(tmp_path / "model.bin")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.transform(new), model.transform(new))
    assert_allclose(loaded.reconstruction_error(new), from_mean - (scores**2).sum(1), atol=1e-6)
    assert_allclose(loaded.hotelling_t2(new), (scores**2 / oracle.values[:3]).sum(1) * 149.5, 1e-5)


@each_kernel
def test_the_detector_takes_each_further_kernel(kernel):
    detector = KernelPCADetector(KernelPCA(10, kernel=kernel, gamma="median")).fit(COUNTS)
    faulty = COUNTS[:3] + 500 * (np.arange(40) == 7)
    assert_array_equal(detector.predict(faulty), -1)
    assert_array_equal(detector.contributions(faulty).argmax(axis=1), 7)


@pytest.mark.parametrize(
    ("kernel", "metric"), [("laplacian", "cityblock"), ("matern", "sqeuclidean")]
)
def test_the_median_rule_uses_the_kernels_own_distance(kernel, metric):
    gamma = KernelPCA(2, kernel=kernel, gamma="median").fit(COUNTS).gamma_
    assert gamma == pytest.approx(1 / np.median(pdist(COUNTS, metric)), rel=1e-12)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_matern_keeps_its_digits_on_nearly_equal_rows_and_has_a_gradient(nu):
    X, new = np.repeat(gaussian(60, 5), 4, axis=0), gaussian(20, 5, seed=2)
    X += gaussian(240, 5, seed=1) * np.tile([0, 0, 1e-9, 1e-6], 60)[:, None]
    model = fit_and_check(X, 6, "matern", kernel_params={"nu": nu})
    slopes = [
        (model.transform(new + h) - model.transform(new - h)) / 2e-5 for h in 1e-5 * np.eye(5)
    ]
    expected = np.mean(np.square(slopes), axis=1).T * new.var(axis=0)
    assert_allclose(model.feature_sensitivity(new), expected, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_rare_huge_sparse_values_do_not_cancel(kernel):
    X = np.abs(gaussian(200, 30)) * (gaussian(200, 30, seed=1) > 0.8)
    X[::9, 0] += 1.7e12
    fit_and_check(scipy.sparse.csr_array(X), 6, kernel)


@pytest.mark.parametrize(
    "model",
    [
        KernelPCA(2, kernel="chi2"),
        NystromKernelPCA(kernel="minmax"),
        PCoA(metric="braycurtis"),
        PCoA(metric="jaccard"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_negative_count_is_located(model, container):
    bad = COUNTS.copy()
    bad[7, 2] = -3
    for method in (model.fit(COUNTS / 50).transform, model.fit):
        with pytest.raises(ValueError, match=r"Negative.*row 7, column 2 is -3"):
            method(container(bad))


def test_what_has_no_meaning_for_a_kernel_says_so():
    with pytest.raises(ValueError, match="gradient, which the laplacian"):
        KernelPCA(2, kernel="laplacian", gamma=0.01).fit(COUNTS).feature_sensitivity(COUNTS)
    with pytest.raises(ValueError, match="no meaning on scores"):
        KernelPCA(2, kernel="chi2", fit_inverse_transform=True).fit(COUNTS)
    for params in ({"nu": 2}, {"smoothness": 0.5}):
        with pytest.raises(ValueError, match=r"0\.5, 1\.5 or 2\.5"):
            KernelPCA(2, kernel="matern", kernel_params=params).fit(COUNTS)


@each_estimator
def test_a_callable_gets_the_callers_dtype(estimator):
    bits = COUNTS[:70] > 1
    bits[:, 0] = True
    model = estimator(3, kernel=lambda a, b: (a & b).sum() / (a | b).sum())
    expected = KernelPCA(3, kernel="tanimoto").fit(bits[:60])
    assert_allclose(model.fit(bits[:60]).transform(bits), expected.transform(bits), atol=1e-8)
    assert_allclose(
        model.reconstruction_error(bits), expected.reconstruction_error(bits), atol=1e-8
    )


def test_a_callables_own_error_and_its_nan_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        KernelPCA(2, kernel=lambda a, b: 1 / 0).fit(COUNTS[:9])
    with pytest.raises(ValueError, match="NaN"):
        KernelPCA(2, kernel=lambda a, b: np.nan).fit(COUNTS[:9])


@pytest.mark.parametrize("k", [5, 0.9, None])
def test_an_indefinite_kernels_ratios_add_up_to_at_most_one(k):
    X = gaussian(200, 4)
    values = Oracle(X, "sigmoid", gamma=1).values
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the kernel is not positive")
        ratios = KernelPCA(k, kernel="sigmoid", gamma=1).fit(X).explained_variance_ratio_
    whole = max(values.sum(), values[:5].sum()) if k == 5 else values[values > 0].sum()
    assert_allclose(ratios, values[: len(ratios)] / whole, atol=1e-10)
    assert k != 0.9 or ratios[:-1].sum() < 0.9 <= ratios.sum()
