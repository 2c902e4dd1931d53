"""Watch four sensors: raise the alarm, name the sensor, draw the chart, and fill in a gap."""

import kpca.plot
import numpy as np
from kpca import KernelPCA, KernelPCADetector
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SENSORS = np.array(["flow", "pressure", "temperature", "level"])
rng = np.random.default_rng(0)


def readings(n):
    """Raw readings, each in its own units, that follow one hidden load."""
    load = rng.uniform(-1, 1, n)
    signals = np.column_stack([load, load**2, np.sin(3 * load), np.tanh(2 * load)])
    signals += rng.normal(scale=0.02, size=signals.shape)
    return signals * [40, 900, 15, 0.2] + [120, 2500, 80, 0.5]


history, live = readings(1000), readings(600)
# From row 300 on, the pressure reads ever higher, at first within its normal range.
live[300:, 1] += np.geomspace(100, 10_000, 300)

pipeline = make_pipeline(StandardScaler(), KernelPCA(0.999, kernel="rbf", gamma="median"))
detector = KernelPCADetector(pipeline, false_alarm_rate=0.01).fit(history)

alarms = detector.predict(live) == -1
before, after = alarms[:300].mean(), alarms[300:].mean()
print(f"Alarms on {before:.1%} of readings before, and {after:.1%} after the fault.")

suspects = SENSORS[detector.contributions(live[alarms]).argmax(axis=1)]
for sensor in SENSORS:
    print(f"  {sensor} is named in {np.mean(suspects == sensor):.0%} of the alarms.")

kpca.plot.control_chart(detector, live).savefig("control_chart.png", dpi=100)
print("The chart is in control_chart.png.")

gappy = live[:1].copy()
gappy[0, 2] = np.nan
scaler, model = detector.estimator_
filled = scaler.inverse_transform(model.impute(scaler.transform(gappy)))
verdict = "normal" if detector.predict(filled)[0] == 1 else "an alarm"
print(f"A lost temperature of {live[0, 2]:.1f} is filled in as {filled[0, 2]:.1f}: {verdict}.")
