"""Every private name of scikit-learn's that kpca uses, so that a change there is mended here."""

import copy
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils._param_validation import HasMethods, Interval, RealNotInt, StrOptions
from sklearn.utils._set_output import _get_container_adapter
from sklearn.utils.validation import _num_samples as count_rows

__all__ = [
    "PAIRWISE_BOOLEAN_FUNCTIONS",
    "Estimator",
    "HasMethods",
    "Interval",
    "RealNotInt",
    "StrOptions",
    "count_rows",
    "gives_pandas",
    "output_adapter",
    "take_rows",
    "transformed_columns",
]

_SCALARS = frozenset({type(None), bool, int, float, str})
#: Sets of parameters that passed scikit-learn's checks, which take longer than a small fit.
_checked: set[tuple[Any, ...]] = set()
#: More than a grid search's candidates are likely to repeat.
_MOST_CHECKED = 1000


def output_adapter(estimator: Any) -> Any:
    """Return the maker of the frames that ``set_output`` or ``set_config`` asks for, or None."""
    return _get_container_adapter("transform", estimator)


def gives_pandas(estimator: Any) -> bool:
    """Tell whether those frames are pandas'."""
    return getattr(output_adapter(estimator), "container_lib", None) == "pandas"


def transformed_columns(transformer: Any) -> set[int]:
    """Return the columns that a fitted ``ColumnTransformer`` transforms or passes through."""
    names = [name for name, step, _ in transformer.transformers_ if step != "drop"]
    return {index for name in names for index in transformer._transformer_to_input_indices[name]}


class Estimator(BaseEstimator):
    """scikit-learn's base, with the private parts of its protocol under names of our own."""

    #: What each parameter may be. scikit-learn reads it under this name.
    _parameter_constraints: ClassVar[dict[str, list[Any]]]
    #: Fitted attributes that are too dear to make for a notebook's repr.
    _hidden_from_repr: tuple[str, ...] = ()

    def _valid_params(self) -> dict[str, Any]:
        """Return the parameters, or raise for the first that is not what it may be."""
        params = {name: getattr(self, name) for name in self._parameter_constraints}
        types = tuple(map(type, params.values()))
        key = (type(self), types, *params.values()) if _SCALARS.issuperset(types) else ()
        if not key or key not in _checked:
            self._validate_params()
            if len(_checked) > _MOST_CHECKED:
                _checked.clear()
            _checked.add(key)
        return params

    def _output_container(self) -> str | None:
        """Return what ``set_output`` asked of this estimator."""
        container: str | None = getattr(self, "_sklearn_output_config", {}).get("transform")
        return container

    def _get_fitted_attr_html(self, *args: Any, **kwargs: Any) -> Any:
        # scikit-learn's repr reads every fitted array, so a passing twin takes the copies.
        twin = copy.copy(self)
        for name in self._hidden_from_repr:
            setattr(twin, name, "made when read")
        return super(Estimator, twin)._get_fitted_attr_html(*args, **kwargs)
