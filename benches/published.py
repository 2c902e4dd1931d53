"""Reproduce two published Kernel PCA results. It needs --data, with usps.npz and letter.npz."""

import time
from pathlib import Path

import numpy as np
from kpca import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC
from timing import arguments, duration, header, row


def report(name, published, path, n_train, n_fit, model, classifier):
    data = np.load(path)
    X, y = data["X"].astype(np.float64), data["y"]
    start = time.perf_counter()
    scores = model.fit(X[:n_fit]).transform(X)
    taken = time.perf_counter() - start
    scores /= scores[:n_train, 0].std()
    classifier.fit(scores[:n_train], y[:n_train])
    error = 1 - classifier.score(scores[n_train:], y[n_train:])
    row(name, published, f"{error:.2%}", duration(taken))


if __name__ == "__main__":
    folder = arguments(__doc__).data
    if folder is None:
        raise SystemExit(__doc__)
    header("test error", "published", "kpca", "fit and transform")
    for degree, k, published in [(1, 128, "8.6%"), (4, 512, "4.4%")]:
        model = KernelPCA(k, kernel="poly", gamma=1 / 256, coef0=0, degree=degree)
        name = f"USPS, degree {degree}, {k} components"
        report(name, published, Path(folder, "usps.npz"), 7291, 3000, model, LinearSVC(C=1))
    model, classifier = KernelPCA(200, kernel="rbf", gamma=0.01), LinearDiscriminantAnalysis()
    name = "Letter, 200 components"
    report(name, "15.96%", Path(folder, "letter.npz"), 16_000, 16_000, model, classifier)
