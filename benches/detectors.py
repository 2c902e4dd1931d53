"""How well the detector works, beside its peers. Letter, USPS and Tennessee Eastman need --data."""

from pathlib import Path

import numpy as np
from kpca import KernelPCA, KernelPCADetector
from sklearn.covariance import EmpiricalCovariance
from sklearn.datasets import load_digits
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import OneClassSVM
from timing import arguments, header, row

RATE = 0.01
DRAWS = 10
METHODS = {
    "KernelPCADetector": KernelPCADetector,
    'the same, unscaled and with gamma="median"': lambda: KernelPCADetector(
        KernelPCA(0.99, kernel="rbf", gamma="median")
    ),
    "Mahalanobis": EmpiricalCovariance,
    "LocalOutlierFactor": lambda: LocalOutlierFactor(novelty=True),
    "IsolationForest": lambda: IsolationForest(random_state=0),
    "OneClassSVM": lambda: OneClassSVM(nu=RATE),
}


def plant(folder):
    """Tennessee Eastman: its two normal runs, and the other runs before and after their faults."""
    data = np.load(Path(folder, "tennessee_eastman.npz"))
    X, run, faulty = data["X"].astype(np.float64), data["run"], data["faulty"].astype(bool)
    return X[run == -1], X[run == 0], X[(run > 0) & ~faulty], X[faulty]


def standardised(train, *others):
    return tuple(map(StandardScaler().fit(train).transform, (train, *others)))


def shell(rng, d):
    """Rows near the unit sphere, and novelties spread through the cube around it."""
    normal = normalize(rng.normal(size=(2800, d))) + rng.normal(scale=0.03, size=(2800, d))
    cube = rng.uniform(-1.3, 1.3, size=(3000, d))
    return normal[:800], normal[800:], cube[np.abs(np.linalg.norm(cube, axis=1) - 1) > 0.15]


def classes(rng, X, y, n_train):
    """The first half of the classes is normal, and the second novel."""
    is_normal = np.isin(y, np.unique(y)[: len(np.unique(y)) // 2])
    normal, novel = rng.permutation(X[is_normal]), rng.permutation(X[~is_normal])
    return normal[:n_train], normal[n_train : n_train + 2000], novel[:2000]


def tasks(folder):
    """For each task, draws of training rows, other normal rows and novel rows."""
    makers = {
        "ring": lambda rng: shell(rng, 2),
        "sphere": lambda rng: shell(rng, 3),
        "Digits": lambda rng: classes(rng, *load_digits(return_X_y=True), 500),
    }
    if folder:
        letter, usps = (np.load(Path(folder, f"{name}.npz")) for name in ("letter", "usps"))
        makers["Letter"] = lambda rng: classes(rng, letter["X"] * 1.0, letter["y"], 1500)
        makers["USPS"] = lambda rng: classes(rng, usps["X"].astype(np.float64), usps["y"], 1500)
    draws = {
        name: [make(np.random.default_rng(seed)) for seed in range(DRAWS)]
        for name, make in makers.items()
    }
    if folder:
        train, normal, _, faulty = standardised(*plant(folder))
        draws["Tennessee Eastman"] = [(train, normal, faulty)]
    return draws


def flagged(model, normal, X):
    """The share of X that is odder than all but 1% of the normal rows."""
    oddness = getattr(model, "mahalanobis", lambda X: -model.score_samples(X))
    return np.mean(oddness(X) > np.quantile(oddness(normal), 1 - RATE))


def comparison(folder):
    draws = tasks(folder)
    header("novelties caught at 1% false alarms", *draws, "mean")
    for name, make in METHODS.items():
        shares = [
            np.mean([flagged(make().fit(train), normal, novel) for train, normal, novel in task])
            for task in draws.values()
        ]
        row(name, *(f"{share:.1%}" for share in [*shares, np.mean(shares)]))


def false_alarms():
    header("Gaussian training rows, 1% asked", "flagged")
    for n, d in [(200, 10), (1000, 10), (200, 400)]:
        draws = (np.random.default_rng(seed).normal(size=(n + 5000, d)) for seed in range(10))
        rates = [np.mean(KernelPCADetector().fit(X[:n]).predict(X[n:]) == -1) for X in draws]
        row(f"{n:,} x {d}", f"{np.mean(rates):.2%}")


def tennessee_eastman(folder):
    units = {"raw": plant(folder), "standardised": standardised(*plant(folder))}
    header("Tennessee Eastman", "flagged before the fault", "faulty rows flagged")

    def report(name, before, after):
        row(name, f"{before:.2%}", f"{after:.1%}")

    for name, (train, normal, *runs) in units.items():
        detector = KernelPCADetector().fit(train)
        report(f"{name}, not calibrated", *(np.mean(detector.predict(X) == -1) for X in runs))
        detector.calibrate(normal)
        report(f"{name}, calibrated", *(np.mean(detector.predict(X) == -1) for X in runs))
    baseline = EmpiricalCovariance().fit(train)
    report("Mahalanobis alone, calibrated", *(flagged(baseline, normal, X) for X in runs))

    header("a 5σ bias on each sensor in turn", "rows that name it", "for the worst sensor")
    for name, (train, normal, *_) in units.items():
        detector = KernelPCADetector().fit(train).calibrate(normal)
        named = [
            np.mean(detector.contributions(normal + bias).argmax(axis=1) == sensor)
            for sensor, bias in enumerate(np.diag(5 * train.std(axis=0)))
        ]
        row(name, f"{np.mean(named):.1%}", f"{min(named):.1%}")


if __name__ == "__main__":
    args = arguments(__doc__)
    comparison(args.data)
    false_alarms()
    if args.data:
        tennessee_eastman(args.data)
