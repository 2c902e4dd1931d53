"""Write tests/fixtures/v1/detector.pickle. It must be run under kpca 0.1.0.

The file holds a fitted detector, some rows, and the predictions that it made for them.
"""

import pickle
from pathlib import Path

import numpy as np
from kpca import KernelPCADetector

rng = np.random.default_rng(0)
detector = KernelPCADetector(false_alarm_rate=0.05).fit(rng.normal(size=(120, 3)))
if hasattr(detector, "limits_"):
    raise SystemExit("This kpca is newer than 0.1.0. Install 0.1.0, and run the script again.")
rows = 1.5 * rng.normal(size=(100, 3))
record = {
    "detector": detector,
    "rows": rows.tolist(),
    "predictions": detector.predict(rows).tolist(),
    "scores": detector.score_samples(rows).tolist(),
}
path = Path(__file__).parent.parent / "tests" / "fixtures" / "v1" / "detector.pickle"
path.write_bytes(pickle.dumps(record, protocol=4))
