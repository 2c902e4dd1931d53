"""Tests against other people's libraries, which are slow to import. `make ecosystem` runs them."""

import os
from importlib.metadata import version

from packaging.version import Version

# Set before the libraries are imported, since both would otherwise report their use.
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1"}


def _release(name):
    return Version(version(name)).release[:2]


def pytest_report_header():
    return [f"left out, as skl2onnx cannot be imported: {name}" for name in collect_ignore]


# skl2onnx 1.20 imports a class that scikit-learn 1.10 no longer has.
_has_onnx = _release("scikit-learn") < (1, 10) or _release("skl2onnx") > (1, 20)
collect_ignore = [] if _has_onnx else ["test_onnx.py", "test_guide.py"]
