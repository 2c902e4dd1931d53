"""Whatever a random search fits with scikit-learn's class, it fits with ours, to the same end."""

import warnings

import numpy as np
import pytest
from kpca import ComputationError, KernelPCA
from numpy.testing import assert_allclose
from oracle import EPS, KERNELS
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.decomposition import KernelPCA as Peer
from sklearn.preprocessing import scale

TABLES = [load_wine().data, load_breast_cancer().data]


def draw(seed):
    """Return training rows, new rows and parameters."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    rows = rng.permutation(TABLES[seed % 2])
    rows = scale(rows) if rng.random() < 0.75 else rows
    n_rows = one_of(40, 140, min(260, len(rows) - 20))
    params = {
        "n_components": one_of(None, 1, 2, 5, 9, 20, 60, 150, 1000),
        "kernel": one_of(*KERNELS),
        "gamma": one_of(None, 0, *10 ** rng.uniform(-5, 1, size=6)),
        "degree": one_of(0, 1, 2, 3, 4, 5, 2.5),
        "coef0": one_of(0, 1, rng.uniform(-2, 5)),
        "alpha": 10 ** rng.uniform(-3, 1),
        "fit_inverse_transform": rng.random() < 0.25,
        "eigen_solver": one_of("auto", "auto", "dense", "arpack", "randomized"),
        "tol": one_of(0, 1e-10),
        "max_iter": one_of(None, 1000),
        "iterated_power": one_of("auto", 7),
        "remove_zero_eig": rng.random() < 0.3,
        "random_state": seed,
    }
    return rows[:n_rows], rows[-20:], params


def fitted_or_none(peer, X):
    try:
        return peer.fit(X)
    except (ValueError, TypeError, RuntimeError, np.linalg.LinAlgError):
        return None


def compare(seed):
    """Assert that the two agree, and return whether scikit-learn could fit at all."""
    X, new, params = draw(seed)
    peer = fitted_or_none(Peer(**params), X)
    if peer is None:
        return False
    try:
        ours = KernelPCA(**params).fit(X)
    except ComputationError:
        # A listed difference: ours refuses a learned inverse whose system is singular to rounding.
        K = peer._get_kernel(peer.X_transformed_fit_)
        assert np.linalg.cond(K + params["alpha"] * np.eye(len(K))) > 0.1 / EPS
        ours = KernelPCA(**params | {"fit_inverse_transform": False}).fit(X)
    scores = ours.transform(new)
    assert np.isfinite(scores).all()
    if params["n_components"] and not params["remove_zero_eig"]:
        assert scores.shape == peer.transform(new).shape
    if params["eigen_solver"] == "randomized":
        # A listed difference: ours is exact under this name too.
        peer = clone(peer).set_params(eigen_solver="dense").fit(X)

    # A listed difference: the two draw the line between noise and a component in other places.
    noise = 10 * EPS * np.linalg.norm(peer._get_kernel(X))
    if params["kernel"] == "rbf":
        noise *= max(1, peer.gamma_ * np.sum(X**2, axis=1).max())
    count = max(len(ours.eigenvalues_), len(peer.eigenvalues_))
    found, expected = (
        np.pad(model.eigenvalues_.clip(0), (0, count - len(model.eigenvalues_)))
        for model in (ours, peer)
    )
    largest = expected.max(initial=0)
    assert_allclose(found, expected, rtol=1e-8, atol=2e-12 * largest + 2 * noise)

    # Only an eigenvalue that stands apart, from those left out too, has one eigenvector.
    spectrum = np.linalg.eigvalsh(peer._centerer.transform(peer._get_kernel(X)))
    peer_scores = peer.transform(new)
    for j, value in enumerate(expected):
        if np.sort(np.abs(spectrum - value))[1] > max(1e-6 * largest, 1e7 * noise):
            bound = 1e-6 * max(np.sqrt(value), np.abs(peer_scores[:, j]).max())
            # A listed difference: where the largest entries tie, ours goes by the first.
            first, second = np.sort(np.abs(peer.eigenvectors_[:, j]))[:-3:-1]
            is_tied = second >= (1 - 1e-6) * first
            sign = np.sign(ours.eigenvectors_[:, j] @ peer.eigenvectors_[:, j]) if is_tied else 1
            assert_allclose(sign * scores[:, j], peer_scores[:, j], rtol=0, atol=bound)
    return True


@pytest.mark.parametrize("first", range(0, 200, 25))
def test_each_set_that_the_peer_fits_gives_its_result(first):
    with warnings.catch_warnings():
        # Many of these sets are poor, and both libraries say so.
        warnings.simplefilter("ignore")
        assert sum(compare(seed) for seed in range(first, first + 25)) >= 15
