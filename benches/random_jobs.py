"""Race seeded random jobs against the best peer. The first word, if any, is the seed."""

import datasets
import numpy as np
import pandas as pd
import scipy.sparse
from rivals import MATRICES, race_best
from timing import arguments, duration, geometric_mean, header, ratio, row

JOBS = 100
KERNELS = ["rbf"] * 5 + ["linear", "poly", "sigmoid", "cosine", *MATRICES]
KINDS = ["clusters", "clusters", "noise", "manifold", "pixels", "counts", "bits"]


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rows(rng, kind, n, d):
    clusters = datasets.clustered(n, d, seed=int(rng.integers(1000)))
    return {
        "clusters": lambda: clusters,
        "noise": lambda: rng.normal(size=(n, d)),
        "manifold": lambda: np.sin(rng.normal(size=(n, 2)) @ rng.normal(size=(2, d))),
        "pixels": lambda: np.clip(80 + 90 * clusters, 0, 255).round() / 255,
        "counts": lambda: rng.poisson(np.exp(clusters - 1.5)).astype(float),
        "bits": lambda: (clusters > 1).astype(float),
    }[kind]()


def draw(rng):
    kernel, kind, dtype = (str(rng.choice(among)) for among in (KERNELS, KINDS, ["f4", "f8"]))
    k = None if rng.random() < 0.1 else int(between(rng, 1, 100))
    n, d = int(between(rng, 300, 6000 if k else 2000)), int(between(rng, 3, 1000))
    X = rows(rng, kind, n, d)
    if kernel in ("chi2", "minmax", "tanimoto"):
        X = np.abs(X)
        X[:, 0] = np.maximum(X[:, 0], ~X.any(axis=1))
    spread = np.abs(X - X.mean(axis=0)).mean() if kernel in ("laplacian", "chi2") else X.var()
    gamma = between(rng, 0.2, 3) / (
        d * (np.mean(X**2) if kernel in ("poly", "sigmoid") else spread)
    )
    layouts = {"C": np.array, "Fortran": np.asfortranarray}
    if kernel not in MATRICES:
        layouts["frame"] = pd.DataFrame
        layouts |= {"sparse": scipy.sparse.csr_array} if kind in ("counts", "bits") else {}
    layout = str(rng.choice(list(layouts)))
    name = f"{kernel}, {n} x {d} {kind}, {dtype}, {layout}, k = {k}"
    return name, layouts[layout](X.astype(dtype)), k, kernel, gamma


def main():
    words, ratios = arguments(__doc__).only, []
    rng = np.random.default_rng(int(words[0]) if words else 0)
    header("`fit_transform`", "kpca", "the best peer", "ratio", "route")
    while len(ratios) < JOBS:
        name, X, k, kernel, gamma = draw(rng)
        try:
            own, best, solver, report = race_best(
                X, k, kernel=kernel, gamma=gamma, rounds=2, patience=0.3
            )
        except ValueError as error:
            row(name, "", f"fails: {str(error)[:40]}", "", "")
            continue
        ratios.append(best / own)
        row(name, duration(own), f"{duration(best)} ({solver})", ratio(best / own), report)
    print(
        f"\nGeometric mean {ratio(geometric_mean(ratios))}; "
        f"{np.sum(np.array(ratios) >= 2)} of {JOBS} at 2x or more; the worst {ratio(min(ratios))}"
    )


if __name__ == "__main__":
    main()
