"""Pictures of a fit. They need matplotlib, which the ``plot`` extra installs."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("kpca.plot needs matplotlib: pip install matplotlib") from error

from ._chart import control_chart
from ._scatter import gamma_grid, projection
from ._spectrum import spectrum

__all__ = ["control_chart", "gamma_grid", "projection", "spectrum"]
