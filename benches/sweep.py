"""Check `auto` against kpca's own solvers and scikit-learn's, over many shapes; then threads."""

from functools import partial

import datasets
import numpy as np
from kpca import KernelPCA
from sklearn.decomposition import KernelPCA as Peer
from timing import arguments, duration, geometric_mean, header, is_chosen, race, ratio, row

#: Rows, columns and components.
SHAPES = [
    (50, 2, 1),
    (50, 2000, 25),
    (120, 20, 5),
    (200, 200, 20),
    (300, 2, 2),
    (300, 20, 150),
    (500, 2000, 1),
    (500, 20, 30),
    (700, 50, 90),
    (1000, 2, 10),
    (1000, 200, 3),
    (1000, 20, 200),
    (2000, 2, 100),
    (2000, 2000, 10),
    (2000, 20, 300),
    (2000, 50, 1000),
    (3000, 20, 1500),
    (4000, 3, 5),
    (4000, 100, 1),
    (6000, 10, 500),
    (8000, 6, 15),
    (8000, 500, 2),
    (20_000, 40, 1),
]
#: The same, for Gaussian noise. Its flat spectrum is the hardest for iteration.
NOISE_SHAPES = [
    (200, 50, 10),
    (500, 30, 60),
    (1000, 100, 10),
    (1000, 300, 150),
    (2000, 50, 300),
    (5000, 200, 5),
]


def solvers(args):
    header("n x d, k", "`auto`", "over kpca's best other solver", "ratio to scikit-learn's best")
    ratios = []
    for n, d, k in SHAPES + NOISE_SHAPES:
        is_noise = (n, d, k) in NOISE_SHAPES
        noise = np.random.default_rng(1).normal
        X = noise(size=(n, d)) if is_noise else datasets.clustered(n, d, seed=1)
        direct = ["dense"] if n <= 2000 or (n <= 6000 and k > n / 20) else []
        ours = [KernelPCA(k, kernel="rbf", eigen_solver=s) for s in ["auto", "lanczos", *direct]]
        iterative = ["randomized"] + ["arpack"] * (k <= max(100, n / 20))
        peers = [Peer(k, kernel="rbf", eigen_solver=s) for s in iterative + direct]
        auto, *times = race(*(partial(m.fit_transform, X) for m in ours + peers), patience=3)
        own, peer = min(times[: len(ours) - 1]), min(times[len(ours) - 1 :])
        name = f"{n:,} x {d:,}, {k:,}" + ", noise" * is_noise
        row(name, duration(auto), f"{auto / own:.2f}", ratio(peer / auto))
        ratios.append(peer / auto)
    print(f"\nGeometric mean: {ratio(geometric_mean(ratios))}")


def threads(args):
    header("two threads over one", "`fit_transform`", "`transform`")
    for n, d, k in [
        (50, 5, 2),
        (200, 13, 2),
        (500, 20, 5),
        (2000, 64, 10),
        (8000, 200, 20),
        (15_000, 16, 5),
    ]:
        X = datasets.clustered(n, d, seed=1)
        models = [KernelPCA(k, kernel="rbf", n_jobs=n_jobs) for n_jobs in (1, 2)]
        times = [
            race(*(partial(getattr(m, method), X) for m in models))
            for method in ("fit_transform", "transform")
        ]
        row(f"{n:,} x {d}, {k}", *(f"{one / two:.2f}x" for one, two in times))


if __name__ == "__main__":
    args = arguments(__doc__)
    for part in (solvers, threads):
        if is_chosen(part.__name__, args):
            part(args)
