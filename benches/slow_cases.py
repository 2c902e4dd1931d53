"""Race the shapes on which kpca gains least against scikit-learn's best solver."""

import datasets
import numpy as np
import pandas as pd
from rivals import race_best
from sklearn.metrics.pairwise import rbf_kernel
from timing import arguments, duration, header, is_chosen, ratio, row


def sentinels():
    X = datasets.clustered(3000, 784)
    X[np.random.default_rng(0).random(3000) < 0.3, 0] = -9999
    return X


def cases(folder):
    """Name, rows, components and kernel."""
    clustered, noise = datasets.clustered, np.random.default_rng(0).standard_normal

    def letter(n):
        return datasets.load("letter", n, folder)

    return [
        ("3,000 x 784 with sentinels", sentinels, 10, "rbf"),
        ("3,000 x 784 with sentinels, float32", lambda: sentinels().astype("f4"), 10, "rbf"),
        ("1,000 x 5,000 noise, float32", lambda: noise((1000, 5000), "f4"), 10, "linear"),
        ("1,000 x 5,000, float32", lambda: clustered(1000, 5000).astype("f4"), 10, "linear"),
        ("1,000,000 x 20", lambda: clustered(1_000_000, 20), 2, "linear"),
        ("6,000 x 20, float32", lambda: clustered(6000, 20).astype("f4"), None, "linear"),
        ("300 x 20,000, Fortran", lambda: np.asfortranarray(clustered(300, 20_000)), 10, "linear"),
        ("100 x 50,000, a frame", lambda: pd.DataFrame(clustered(100, 50_000)), 10, "linear"),
        (
            "news20 2,000, float32",
            lambda: datasets.load("news20", 2000, folder).astype("f4"),
            10,
            "rbf",
        ),
        ("Letter 4,000", lambda: letter(4000), None, "rbf"),
        ("Letter 4,000, float32", lambda: letter(4000).astype("f4"), None, "rbf"),
        ("rings 4,000", lambda: datasets.rings(4000), None, "rbf"),
        ("Letter 1,000, float32", lambda: letter(1000).astype("f4"), None, "poly"),
        ("500 x 20,000", lambda: clustered(500, 20_000), None, "rbf"),
        ("700 x 765", lambda: clustered(700, 765), 30, "rbf"),
        ("500 x 500", lambda: rbf_kernel(clustered(500, 30)), 10, "precomputed"),
    ]


def main():
    args = arguments(__doc__)
    header("`fit_transform`", "kpca", "scikit-learn's best", "ratio", "route")
    for name, make, k, kernel in cases(args.data):
        name = f"{kernel}, {name}, " + (f"k = {k}" if k else "all components")
        if is_chosen(name, args):
            own, best, solver, report = race_best(make(), k, kernel=kernel)
            row(name, duration(own), f"{duration(best)} ({solver})", ratio(best / own), report)


if __name__ == "__main__":
    main()
