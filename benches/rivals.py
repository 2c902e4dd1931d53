"""The quickest way that scikit-learn and SciPy have to the same components."""

from functools import partial

import numpy as np
import scipy.sparse
from kpca import KernelPCA
from scipy.spatial.distance import cdist
from sklearn import decomposition
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel
from timing import race


def tanimoto(X, _):
    X = X.astype(np.result_type(X.dtype, np.float32))
    dots = X @ X.T
    return dots / (dots.diagonal()[:, None] + dots.diagonal() - dots)


def minmax(X, _):
    sums, distances = X.sum(axis=1)[:, None] + X.sum(axis=1), cdist(X, X, "cityblock")
    return (sums - distances) / (sums + distances)


#: The kernels that scikit-learn's class lacks, whose matrix a user makes first.
MATRICES = {
    "laplacian": lambda X, gamma: laplacian_kernel(X, gamma=gamma),
    "chi2": lambda X, gamma: chi2_kernel(X, gamma=gamma),
    "matern": lambda X, gamma: Matern(gamma**-0.5)(X),
    "tanimoto": tanimoto,
    "minmax": minmax,
}


def solvers(n, k, kernel):
    """Those that stand a chance. "randomized" picks by magnitude, so not for sigmoid."""
    if k is None:
        return ["dense"]
    iterative = ["arpack"] if kernel == "sigmoid" else ["arpack", "randomized"]
    return iterative + ["dense"] * (n <= 1500 or k > n / 20)


def rivals(X, k, kernel, gamma):
    def fit(solver):
        if kernel not in MATRICES:
            model = decomposition.KernelPCA(k, kernel=kernel, gamma=gamma, eigen_solver=solver)
            return model.fit_transform(X)
        model = decomposition.KernelPCA(k, kernel="precomputed", eigen_solver=solver)
        return model.fit_transform(MATRICES[kernel](X, gamma or 1 / X.shape[1]))

    is_tall_pca = kernel == "linear" and X.shape[0] > 5000
    found = {} if is_tall_pca else {s: partial(fit, s) for s in solvers(X.shape[0], k, kernel)}
    if kernel == "linear" and (k or not scipy.sparse.issparse(X)):
        found["PCA"] = partial(decomposition.PCA(k and min(k, min(X.shape) - 1)).fit_transform, X)
    return found


def race_best(X, k, *, kernel, gamma=None, **options):
    """kpca's time, the best rival's time and name, and what kpca ran."""
    model, others = KernelPCA(k, kernel=kernel, gamma=gamma), rivals(X, k, kernel, gamma)
    own, *theirs = race(partial(model.fit_transform, X), *others.values(), **options)
    report = "{route}, {precision}, {passes} passes".format(**model.fit_report_)
    return own, min(theirs), list(others)[np.argmin(theirs)], report
