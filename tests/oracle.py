"""Kernel PCA written the slow, plain way, on an explicit matrix with LAPACK."""

import warnings

import numpy as np
import scipy.linalg
import scipy.sparse
from kpca import KernelPCA
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

KERNELS = ["linear", "poly", "rbf", "sigmoid", "cosine"]
FURTHER_KERNELS = ["laplacian", "matern", "chi2", "tanimoto", "minmax"]
METRICS = ["euclidean", "manhattan", "cosine", "braycurtis", "jaccard"]
SOLVERS = ["auto", "dense", "lanczos", "power"]
EPS = np.finfo(np.float64).eps


def gaussian(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def scattered(n, d, density):
    """A CSR array with uniform values at random places."""
    rng = np.random.default_rng(0)
    places = rng.choice(n * d, round(density * n * d), replace=False)
    return scipy.sparse.csr_array((rng.random(len(places)), np.divmod(places, d)), shape=(n, d))


def plain(X):
    return np.asarray(X.toarray() if scipy.sparse.issparse(X) else X, dtype=np.float64)


def distances(X, Y, metric):
    """SciPy's, where two empty rows are at 0, and one is as far from any other as can be."""
    X, Y = plain(X), plain(Y)
    if metric == "jaccard":
        return cdist(X != 0, Y != 0, metric)
    D = cdist(X, Y, {"manhattan": "cityblock"}.get(metric, metric))
    return np.where(np.isnan(D), X.any(axis=1)[:, None] | Y.any(axis=1), D)


def ratio(above, below):
    return np.divide(above, below, out=np.ones_like(above), where=below != 0)


def kernel_matrix(X, Y, kernel, gamma=None, degree=3, coef0=1, kernel_params=None):
    """k(X, Y); for rbf it is k - 1, which centres to the same matrix."""
    X, Y = plain(X), plain(Y)
    gamma = 1 / X.shape[1] if gamma is None else gamma
    if kernel == "rbf":
        return np.expm1(-gamma * cdist(X, Y, "sqeuclidean"))
    if kernel.endswith(" distance"):
        return -0.5 * distances(X, Y, kernel.split()[0]) ** 2
    if kernel == "laplacian":
        return laplacian_kernel(X, Y, gamma=gamma)
    if kernel == "matern":
        return Matern(gamma**-0.5, nu=(kernel_params or {"nu": 1.5})["nu"])(X, Y)
    if kernel == "chi2":
        return chi2_kernel(X.copy(), Y.copy(), gamma=gamma)
    if kernel == "minmax":
        return np.array([ratio(np.minimum(x, Y).sum(1), np.maximum(x, Y).sum(1)) for x in X])
    if kernel == "tanimoto":
        return ratio(X @ Y.T, cdist(X, Y, "sqeuclidean") + X @ Y.T)
    if kernel == "cosine":
        X, Y = (A / np.maximum(np.linalg.norm(A, axis=1), 1e-300)[:, None] for A in (X, Y))
    dots = X @ Y.T
    if kernel == "poly":
        return (gamma * dots + coef0) ** degree
    return np.tanh(gamma * dots + coef0) if kernel == "sigmoid" else dots


def signs(columns):
    sizes = np.abs(columns)
    leaders = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    return np.sign(columns[leaders, np.arange(columns.shape[1])])


class Oracle:
    def __init__(self, X, kernel, **params):
        self.X, self.kernel = plain(X), lambda A, B: kernel_matrix(A, B, kernel, **params)
        K = self.K = self.kernel(X, X)
        self.centred = self.centre(K)
        values, vectors = scipy.linalg.eigh(self.centred, driver="evd")
        self.values, self.vectors = values[::-1], vectors[:, ::-1] * signs(vectors[:, ::-1])
        self.radius = np.abs(values).max() or 1.0
        self.noise = 10 * EPS * scipy.linalg.norm((K + (kernel == "rbf")).ravel())

    def centre(self, K):
        return K - K.mean(axis=1, keepdims=True) - self.K.mean(axis=0) + self.K.mean()

    def transform(self, Y, k):
        values = self.values[:k]
        scale = np.where(values > 0, np.abs(values), np.inf) ** -0.5
        return self.centre(self.kernel(Y, self.X)) @ self.vectors[:, :k] * scale

    def separated(self, k, share=1e-6):
        """The components that are large enough, and 1% apart from their neighbours."""
        values = self.values
        gaps = np.concatenate([[np.inf], -np.diff(values), [np.inf]])
        apart = np.minimum(gaps[:-1], gaps[1:]) > 0.01 * np.abs(values)
        return np.flatnonzero((apart & (values > max(share * values[0], 1e8 * self.noise)))[:k])

    def check_count(self, model):
        """Assert the number of components, give or take those on the edge of the rule."""
        wanted, found, values = model.n_components, len(model.eigenvalues_), self.values
        null = max(1e-12 * values[0], self.noise)
        if wanted is None:
            assert np.sum(values > 2 * null) <= found <= np.sum(values > 1e-13 * values[0])
        elif isinstance(wanted, float):
            shares = np.cumsum(values[values > null]) / max(
                values.sum(), values[values > null].sum()
            )
            least, most = np.searchsorted(shares, [wanted - 1e-6, wanted + 1e-6]) + 1
            assert least <= found <= most
        else:
            assert found == wanted

    def check_residuals(self, model):
        """Assert ‖Kc·v − λv‖ for every column, which holds however close the eigenvalues lie."""
        values, vectors = model.eigenvalues_.astype("f8"), model.eigenvectors_.astype("f8")
        residuals = scipy.linalg.norm(
            self.centred @ vectors / self.radius - vectors * (values / self.radius), axis=0
        )
        relative = 1e-7 if model.eigen_solver == "power" else 2e-9
        floor = 1e-4 if model.eigenvalues_.dtype == np.float32 else 2e-12
        bounds = (relative * np.abs(values) + 2 * self.noise) / self.radius + floor
        assert np.all(residuals <= bounds), (residuals / bounds).max()
        if model.eigenvalues_.dtype == np.float64:
            reported = model.fit_report_["residual"] * values + 2 * self.noise
            assert np.all((residuals <= reported / self.radius + 1e-14)[values > 0])

    def check(self, model, scores):
        """Assert the documented accuracy of a fit and of its training scores."""
        self.check_count(model)
        self.check_residuals(model)
        k, first = len(model.eigenvalues_), abs(self.values[0])
        assert scores.shape == (len(self.X), k)
        expected, is_single = self.values[:k], scores.dtype == np.float32
        relative, score_bound = (1e-6, 1e-3) if model.eigen_solver == "power" else (1e-9, 1e-6)
        bound = relative * np.abs(expected) + 1e-12 * first + self.noise
        if is_single:
            bound, score_bound = 1e-4 * first + self.noise, 2e-3
        errors = np.abs(model.eigenvalues_ - expected)
        assert np.all(errors <= bound), (errors / bound).max()
        assert np.isfinite(scores).all()
        assert not scores[:, model.eigenvalues_ <= 0].any()
        for j in self.separated(k, 1e-3 if is_single else 1e-6):
            column = self.vectors[:, j] * np.sqrt(self.values[j])
            found = scores[:, j]
            if is_single or model.eigen_solver == "power":
                # At this accuracy a near tie may fall either way.
                found = found * np.sign(found @ column)
            assert np.abs(found - column).max() <= score_bound * np.abs(column).max(), j


def fit_and_check(X, k, kernel, solver="auto", oracle=None, cache_size=None, route=None, **params):
    """Fit, and assert every promise about accuracy. Returns the model."""
    model = KernelPCA(k, kernel=kernel, eigen_solver=solver, cache_size=cache_size, **params)
    model._route = route
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the kernel is not positive|gamma=.* is too large")
        scores = model.fit_transform(X)
    (oracle or Oracle(X, kernel, **params)).check(model, scores)

    is_single = scores.dtype == np.float32
    vectors = model.eigenvectors_.astype(np.float64)
    overlap = vectors.T @ vectors - np.eye(vectors.shape[1])
    assert np.abs(overlap).max(initial=0) <= (1e-5 if is_single else 1e-10)
    large = model.eigenvalues_ > 1e-6 * model.eigenvalues_.max(initial=0)
    largest = np.abs(scores).max(initial=0)
    gap = np.abs(model.transform(X) - scores)[:, large].max(initial=0)
    assert gap <= (1e-3 if is_single else 1e-10) * largest
    means = np.abs(scores.mean(axis=0, dtype=np.float64))
    assert means[large].max(initial=0) <= (1e-6 if is_single else 1e-9) * largest
    return model
