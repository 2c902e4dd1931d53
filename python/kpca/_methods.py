"""The model's row-wise methods, with what a caller must know of each."""

from collections.abc import Callable
from typing import Any, NamedTuple

from . import _input
from ._input import Array
from ._kpca import Model


class Method(NamedTuple):
    """A method that takes each row on its own."""

    compute: Callable[..., Array]
    #: Checks the input against a fitted estimator.
    check: Callable[[Any, Any], Any]
    #: The shape of the result for one row.
    row_shape: Callable[[Model], tuple[int, ...]]


def _scores(model: Model) -> tuple[int, ...]:
    return (model.n_components,)


def _row(model: Model) -> tuple[int, ...]:
    return (model.n_features,)


def _figure(model: Model) -> tuple[int, ...]:
    return ()


TRANSFORM = Method(Model.transform, _input.check_queries, _scores)
INVERSE_TRANSFORM = Method(Model.inverse_transform, _input.check_scores, _row)
DENOISE = Method(Model.denoise, _input.check_queries, _row)
IMPUTE = Method(Model.impute, _input.check_queries, _row)
RECONSTRUCTION_ERROR = Method(Model.reconstruction_error, _input.check_queries, _figure)
HOTELLING_T2 = Method(Model.hotelling_t2, _input.check_queries, _figure)
