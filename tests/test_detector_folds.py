"""The folds whose held-out rows set the detector's limits."""

import warnings

import numpy as np
import pytest
import scipy.signal
import scipy.sparse
from kpca import KernelPCADetector, NystromKernelPCA
from kpca._monitoring import folds
from numpy.testing import assert_array_equal
from oracle import gaussian
from sensors import NEW, X, flagged, rbf
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit


def test_the_rate_holds_on_a_slow_time_series():
    draws = (scipy.signal.lfilter([1], [1, -0.9], gaussian(3700, 6, seed), 0) for seed in range(5))
    rates = [flagged(KernelPCADetector().fit(rows[:700]), rows[700:]) for rows in draws]
    assert 0.003 < np.mean(rates) < 0.025


def test_small_sorted_groups_are_not_held_out_whole():
    centres = np.repeat(gaussian(50, 4), 12, axis=0)
    detector = KernelPCADetector().fit(centres + 0.02 * gaussian(600, 4, seed=1))
    assert flagged(detector, centres + 0.02 * gaussian(600, 4, seed=2)) < 0.03
    assert flagged(detector, NEW) > 0.9


class Recording(NystromKernelPCA):
    """Notes the size of each fit, and warns in each."""

    sizes = None

    def fit(self, X, y=None):
        Recording.sizes.append(len(X))
        warnings.warn("poor settings", UserWarning, stacklevel=1)
        return super().fit(X)


def test_folds_are_bounded_and_quiet(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_TRAINING_ROWS", 1000)
    monkeypatch.setattr(Recording, "sizes", [])
    with pytest.warns(UserWarning, match="poor settings") as caught:
        detector = KernelPCADetector(Recording(5, n_landmarks=30)).fit(gaussian(20_000, 4))
    assert len(caught) == 1
    assert Recording.sizes == [20_000] + 5 * [1000]
    assert 0.005 < flagged(detector, gaussian(20_000, 4, seed=1)) < 0.015


@pytest.mark.parametrize(
    "cv",
    [GroupKFold(3), TimeSeriesSplit(3), ShuffleSplit(4, test_size=0.4, random_state=0)],
    ids=repr,
)
def test_a_splitter_gives_the_limits_of_its_splits(cv):
    groups = np.arange(300) // 10 if isinstance(cv, GroupKFold) else None
    direct = KernelPCADetector(rbf(5), cv=cv).fit(X, groups=groups)
    listed = KernelPCADetector(rbf(5), cv=list(cv.split(X, groups=groups))).fit(X)
    assert_array_equal(direct.limits_, listed.limits_)
    assert flagged(direct, gaussian(2000, 4, seed=2)) < 0.03
