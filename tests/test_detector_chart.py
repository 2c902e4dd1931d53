"""The detector's control chart."""

import kpca.plot
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from kpca import KernelPCADetector
from numpy.testing import assert_allclose, assert_array_equal
from sensors import NAMES, NEW, X

plt.switch_backend("Agg")


def test_the_chart_shows_a_fault_worsen():
    detector = KernelPCADetector().fit(X)
    drift = np.outer(np.geomspace(0.1, 1e4, 50), [1, 0, 0, 0])
    axes = kpca.plot.control_chart(detector, drift).axes
    for ax, values, limit in zip(axes, detector.statistics(drift).T, detector.limits_, strict=True):
        assert ax.get_yscale() == "log"
        assert_allclose(ax.lines[0].get_ydata(), values)
        assert_allclose(ax.lines[1].get_ydata(), limit)
        assert_array_equal(ax.collections[0].get_offsets()[:, 0], np.flatnonzero(values > limit))
    assert np.all(np.diff(axes[1].lines[0].get_ydata()[10:]) > 0)
    plt.close("all")


def test_a_frames_index_labels_the_results():
    times = pd.date_range("2024-03-01", periods=50, freq="h", tz="Asia/Tokyo", name="$5^$ time")
    detector = KernelPCADetector().fit(pd.DataFrame(X, columns=NAMES))
    live = pd.DataFrame(NEW.copy(), index=times, columns=NAMES)
    live.iloc[3, 0] = 1e300
    assert detector.contributions(live).index.equals(times)
    figure, axes = plt.subplots(2)
    assert kpca.plot.control_chart(detector, live, axes=axes) is figure
    figure.canvas.draw()
    assert axes[1].get_xlabel() == "$5^$ time"
    assert axes[1].lines[0].get_xdata()[0] == np.datetime64("2024-03-01")
    plt.close("all")
