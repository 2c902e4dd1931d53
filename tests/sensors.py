"""Rows and measures that the detector's tests share."""

import numpy as np
from kpca import KernelPCA
from oracle import gaussian

X, NEW = gaussian(300, 4), gaussian(50, 4, seed=1)
NAMES = ["flow", "level", "heat", "speed"]


def rbf(n_components=0.99):
    return KernelPCA(n_components, kernel="rbf", gamma="median")


def flagged(detector, rows):
    return np.mean(detector.predict(rows) == -1)


def named(detector, rows, feature):
    return np.mean(np.asarray(detector.contributions(rows)).argmax(axis=1) == feature)


def plant(n, d=20, seed=0):
    """Sensors that follow three hidden states, in units from 0.01 to 1,000."""
    readings = gaussian(n, 3, seed) @ gaussian(3, d, 99) + 0.1 * gaussian(n, d, seed + 50)
    return (readings + 10) * np.logspace(-2, 3, d)


def curve(n, seed):
    state = np.random.default_rng(seed).uniform(-1, 1, n)
    return np.column_stack([state, state**2, np.sin(3 * state)]) + 0.02 * gaussian(n, 3, seed + 9)
