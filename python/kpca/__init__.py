"""Fast, exact Kernel PCA at any size: a drop-in for scikit-learn's ``KernelPCA``."""

from importlib import import_module as _import_module
from importlib.metadata import version as _version
from types import ModuleType as _ModuleType

from ._detector import KernelPCADetector
from ._errors import ComputationError, ModelFileError
from ._exact import KernelPCA
from ._load import load
from ._nystrom import NystromKernelPCA
from ._pcoa import PCoA

__version__ = _version("kpca")
__all__ = [
    "ComputationError",
    "KernelPCA",
    "KernelPCADetector",
    "ModelFileError",
    "NystromKernelPCA",
    "PCoA",
    "load",
]

# Tracebacks show this name. The estimators keep their own modules, where `inspect` looks for their
# source; stored models name those modules, so they must not move.
ComputationError.__module__ = ModelFileError.__module__ = load.__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    # matplotlib is optional and slow to import, so `kpca.plot` waits until it is used.
    if name == "plot":
        return _import_module("kpca.plot")
    raise AttributeError(f"module 'kpca' has no attribute {name!r}")
