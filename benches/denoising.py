"""How well denoising, filling gaps and tuning without labels work. USPS needs --data."""

import datasets
import numpy as np
from kpca import KernelPCA
from sklearn.model_selection import GridSearchCV
from timing import arguments, header, row


def circle(rng, n):
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def starting_point():
    return KernelPCA(0.9, kernel="rbf", gamma="median")


def error(found, truth):
    return np.mean((found - truth) ** 2)


def denoising(sets):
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
            outputs = [starting_point().fit(X).denoise(noisy) for X in (train, noisy_train)]
            errors.append([error(output, test) for output in [noisy, *outputs]])
        row(name, sigma, *(f"{mean:.4f}" for mean in np.mean(errors, axis=0)))


def tuning(train, test):
    rng = np.random.default_rng(0)
    noisy_train, noisy = (X + 0.5 * rng.normal(size=X.shape) for X in (train, test))

    def errors(model):
        model.fit(noisy_train)
        return error(model.denoise(noisy_train), train), error(model.denoise(noisy), test)

    gammas = starting_point().fit(noisy_train).gamma_ * np.array([0.1, 0.3, 1, 3])
    grid = {"gamma": gammas, "n_components": [16, 32, 64, 128, 256, 512]}
    search = GridSearchCV(KernelPCA(kernel="rbf"), grid).fit(noisy_train)
    each = [errors(KernelPCA(kernel="rbf", **params)) for params in search.cv_results_["params"]]
    header("USPS, noise σ 0.5", "the fitted rows", "new rows")
    for name, found in [
        ("90% of the variance, median γ", errors(starting_point())),
        ("chosen by `GridSearchCV`", each[search.best_index_]),
        ("the grid's best, knowing the clean rows", np.min(each, axis=0)),
    ]:
        row(name, *(f"{value:.3f}" for value in found))


def gaps(train, test):
    hidden = np.random.default_rng(0).random(test.shape) < 0.2
    gappy = np.where(hidden, np.nan, test)
    header("USPS, a fifth of the pixels missing", "root mean squared error")
    for name, filled in [
        ("column means", np.where(hidden, train.mean(axis=0), test)),
        ("rbf, 90% of the variance, median γ", starting_point().fit(train).impute(gappy)),
        ("linear, all components", KernelPCA().fit(train).impute(gappy)),
    ]:
        row(name, f"{error(filled[hidden], test[hidden]) ** 0.5:.3f}")


def main():
    folder, wine = arguments(__doc__).data, datasets.load("wine")
    sets = {
        "Wine, 120 / 58": (0.5, lambda rng: np.split(rng.permutation(wine), [120])),
        "unit circle, 300 / 200": (0.15, lambda rng: (circle(rng, 300), circle(rng, 200))),
    }
    if not folder:
        return denoising(sets)
    usps = datasets.load("usps", None, folder)
    split = usps[:1000], usps[7291:7491]
    denoising(sets | {"USPS, 1,000 / 200": (0.5, lambda _: split)})
    tuning(*split)
    return gaps(*split)


if __name__ == "__main__":
    main()
