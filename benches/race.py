"""Race scikit-learn's KernelPCA on fits and transforms, checking that both agree."""

from functools import partial

import datasets
import numpy as np
from kpca import KernelPCA
from sklearn.decomposition import KernelPCA as Peer
from timing import (
    arguments,
    duration,
    geometric_mean,
    header,
    is_chosen,
    race,
    ratio,
    row,
    with_peak,
)

#: Name, data set, rows, dtype, components, and parameters other than the rbf default.
CASES = [
    ("Wine 178 x 13, k = 2", "wine", None, "f8", 2, {}),
    ("Digits 1,797 x 64, k = 10", "digits", None, "f8", 10, {}),
    ("Digits, all components", "digits", None, "f8", None, {}),
    ("rings 10,000 x 2, γ = 5, k = 2", "rings", 10_000, "f8", 2, {"gamma": 5}),
    ("Letter 20,000 x 16, k = 5", "letter", 20_000, "f8", 5, {}),
    ("Letter 8,000, k = 50", "letter", 8000, "f8", 50, {}),
    ("Letter 10,000, linear, k = 5", "letter", 10_000, "f8", 5, {"kernel": "linear"}),
    ("Letter 5,000, sigmoid, k = 10", "letter", 5000, "f8", 10, {"kernel": "sigmoid"}),
    ("USPS 7,291 x 256, k = 32", "usps", 7291, "f8", 32, {}),
    ("USPS 3,000, poly, k = 256", "usps", 3000, "f8", 256, {"kernel": "poly"}),
    ("Fashion-MNIST 8,000 x 784, k = 20", "fashion", 8000, "f8", 20, {}),
    ("Fashion-MNIST 8,000, float32", "fashion", 8000, "f4", 20, {}),
    ("news20 6,000 sparse, cosine, k = 20", "news20", None, "f8", 20, {"kernel": "cosine"}),
]
ONE_ROW = ("Wine", "USPS 7,291")


def peer_solvers(n, k, kernel):
    """scikit-learn's default solver, then the others that stand a chance."""
    if k is None:
        return ["dense"]
    # "randomized" picks by magnitude, and so fails on an indefinite kernel.
    iterative = ["arpack"] if kernel == "sigmoid" else ["arpack", "randomized"]
    if n > 200 and k < 10:
        return iterative + (["dense"] if n <= 3000 else [])
    return ["dense", *iterative]


def disagreement(ours, peer, scores, expected):
    """Assert that two fits agree, and return the largest gap between eigenvalues, over λ₁."""
    is_single = scores.dtype == np.float32
    values = peer.eigenvalues_
    gap = np.abs(ours.eigenvalues_ - values).max() / values[0]
    assert gap < (1e-4 if is_single else 1e-9), gap
    steps = np.abs(np.diff(values, prepend=np.inf, append=0))
    apart = np.minimum(steps[1:], steps[:-1]) > 0.01 * values
    errors = np.abs(np.abs(scores) - np.abs(expected)).max(axis=0) / np.abs(expected).max(axis=0)
    assert errors[apart].max(initial=0) < (1e-2 if is_single else 1e-6), errors
    return gap


def main():
    args = arguments(__doc__)
    ratios, transforms = [], []
    header(
        "`fit_transform`",
        "kpca",
        "scikit-learn's best",
        "ratio",
        "ratio to its default",
        "MB, kpca / scikit-learn",
        "eigenvalue gap / λ₁",
    )
    for name, source, n, dtype, k, params in CASES:
        if not is_chosen(name, args):
            continue
        X, params = datasets.load(source, n, args.data).astype(dtype), {"kernel": "rbf", **params}
        solvers = peer_solvers(X.shape[0], k, params["kernel"])
        ours, peers = KernelPCA(k, **params), [Peer(k, eigen_solver=s, **params) for s in solvers]
        own, *theirs = race(*(partial(model.fit_transform, X) for model in [ours, *peers]))
        exact = min((t, i) for i, t in enumerate(theirs) if solvers[i] != "randomized")[1]
        scores, own_peak = with_peak(partial(ours.fit_transform, X))
        expected, their_peak = with_peak(partial(peers[exact].fit_transform, X))
        gap, best = disagreement(ours, peers[exact], scores, expected), min(theirs)
        row(
            name,
            duration(own),
            f"{duration(best)} ({solvers[theirs.index(best)]})",
            ratio(best / own),
            ratio(theirs[0] / own),
            f"{own_peak:,.0f} / {their_peak:,.0f}",
            f"{gap:.0e}",
        )
        # The linear kernel's true rival is `PCA`, which slow_cases.py races.
        if params["kernel"] != "linear":
            ratios.append(best / own)

        for label, rows in [(name, X)] + [(f"one row, {name}", X[:1])] * name.startswith(ONE_ROW):
            jobs = [partial(model.transform, rows) for model in (ours, peers[exact])]
            (scores, own_peak), (expected, their_peak) = map(with_peak, jobs)
            if rows is X:
                disagreement(ours, peers[exact], scores, expected)
            own, their = race(*jobs)
            peaks = f"{own_peak:,.0f} / {their_peak:,.0f}"
            transforms.append((label, duration(own), duration(their), ratio(their / own), peaks))
    if ratios:
        print(
            f"\nNon-linear fits: mean {ratio(geometric_mean(ratios))}, worst {ratio(min(ratios))}"
        )
    header("`transform`", "kpca", "scikit-learn", "ratio", "MB, kpca / scikit-learn")
    for cells in transforms:
        row(*cells)


if __name__ == "__main__":
    main()
