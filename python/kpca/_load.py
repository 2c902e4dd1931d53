"""Opening a model file as the estimator that it holds."""

import json
import os

import numpy as np

from . import _input, _kpca
from ._errors import ModelFileError
from ._exact import KernelPCA
from ._nystrom import NystromKernelPCA


def load(path: str | os.PathLike[str]) -> KernelPCA | NystromKernelPCA:
    """Load a model that `save`, or the Rust crate, wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    KernelPCA or NystromKernelPCA

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a kpca model, or comes from a newer version.
    OSError
        If the file cannot be read.
    """
    model = _kpca.load(path)
    params = {name: _input.from_extension(value) for name, value in model.params().items()}
    estimator = (NystromKernelPCA if "n_landmarks" in params else KernelPCA)(**params)
    names, text = model.annotations()
    if model.is_fitted():
        estimator._adopt(model, None if names is None else np.array(names, dtype=object))
    if text is not None:
        try:
            record = json.loads(text)
            for name in record["params"].keys() & estimator._parameter_constraints.keys():
                setattr(estimator, name, record["params"][name])
            if model.gamma is None:
                estimator.gamma_ = float(record["gamma"])
            estimator.set_output(transform=record["output"])
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise ModelFileError("cannot load the model: its parameters are damaged") from error
    return estimator
