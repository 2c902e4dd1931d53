"""Watch three sensors that follow one hidden state, and catch one going off its curve."""

import numpy as np
from kpca import KernelPCA, KernelPCADetector
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(0)


def readings(n):
    state = rng.uniform(-1, 1, n)
    sensors = np.column_stack([state, state**2, np.sin(3 * state)])
    return sensors + rng.normal(scale=0.02, size=sensors.shape)


history, live = readings(1000), readings(1000)
live[500:, 1] += 0.3  # From here on, one sensor reads high, mostly within its normal range.

scaler = StandardScaler().fit(history)
for name, estimator in [
    ("linear PCA", KernelPCA(2)),
    ("rbf", KernelPCA(0.99, kernel="rbf", gamma="median")),
]:
    detector = KernelPCADetector(estimator, false_alarm_rate=0.01).fit(scaler.transform(history))
    alarms = detector.predict(scaler.transform(live)) == -1
    before, after = alarms[:500].mean(), alarms[500:].mean()
    print(f"{name}: alarms on {before:.1%} of readings before, {after:.1%} after the fault")
