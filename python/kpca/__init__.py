"""Fast, exact Kernel PCA at any size: a drop-in for scikit-learn's ``KernelPCA``."""

from importlib.metadata import version as _version

from ._detector import KernelPCADetector
from ._errors import ComputationError, ModelFileError
from ._exact import KernelPCA
from ._load import load
from ._nystrom import NystromKernelPCA

__version__ = _version("kpca")
__all__ = [
    "ComputationError",
    "KernelPCA",
    "KernelPCADetector",
    "ModelFileError",
    "NystromKernelPCA",
    "load",
]

# Pickles name a class by its module, and only this one is a promise.
for _name in __all__:
    globals()[_name].__module__ = __name__
