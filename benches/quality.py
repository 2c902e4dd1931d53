"""How well denoising works. USPS needs --data."""

import datasets
import numpy as np
from kpca import KernelPCA
from timing import arguments, header, row


def circle(rng, n):
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def denoising(folder):
    sets = {
        "Wine, 120 / 58": (
            0.5,
            lambda rng: np.split(rng.permutation(datasets.load("wine")), [120]),
        ),
        "unit circle, 300 / 200": (0.15, lambda rng: (circle(rng, 300), circle(rng, 200))),
    }
    if folder:
        usps = datasets.load("usps", None, folder)
        sets["USPS, 1,000 / 200"] = (0.5, lambda rng: (usps[:1000], usps[7291:7491]))
    header(
        "rows to fit / to test",
        "noise σ",
        "noisy input",
        "fitted on clean rows",
        "fitted on noisy rows",
    )
    for name, (sigma, split) in sets.items():
        errors = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            train, test = split(rng)
            noisy_train, noisy = (X + sigma * rng.normal(size=X.shape) for X in (train, test))
            model = KernelPCA(0.9, kernel="rbf", gamma="median")
            outputs = [noisy] + [model.fit(X).denoise(noisy) for X in (train, noisy_train)]
            errors.append([np.mean((output - test) ** 2) for output in outputs])
        row(name, sigma, *(f"{error:.4f}" for error in np.mean(errors, axis=0)))


if __name__ == "__main__":
    args = arguments(__doc__)
    denoising(args.data)
