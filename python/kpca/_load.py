"""Opening a model file as the estimator that it holds."""

import json
import os

import numpy as np

from . import _input, _kernels, _kpca, _metrics
from ._errors import ModelFileError
from ._exact import KernelPCA
from ._nystrom import NystromKernelPCA
from ._pcoa import PCoA


def load(path: str | os.PathLike[str]) -> KernelPCA | NystromKernelPCA | PCoA:
    """Load a model that `save`, or the Rust crate, wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    KernelPCA, NystromKernelPCA or PCoA

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a kpca model, or comes from a newer version.
    OSError
        If the file cannot be read.
    """
    model = _kpca.load(path)
    estimator = _with_settings(model)
    names, text = model.annotations()
    if model.is_fitted():
        estimator._adopt(model, None if names is None else np.array(names, dtype=object))
    if text is not None:
        try:
            estimator._restore(json.loads(text))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise ModelFileError("cannot load the model: its parameters are damaged") from error
    return estimator


def _with_settings(model: _kpca.Model) -> KernelPCA | NystromKernelPCA | PCoA:
    params = {name: _input.from_extension(value) for name, value in model.params().items()}
    if model.estimator == "PCoA":
        metric = _metrics.metric_name(params["kernel"])
        return PCoA(params["n_components"], metric=metric, cache_size=params["cache_size"])
    nu = params.pop("nu")
    params["kernel_params"] = {"nu": nu} if _kernels.has(params["kernel"], "has_nu") else None
    return (KernelPCA if model.estimator == "KernelPCA" else NystromKernelPCA)(**params)
