"""Fitted attributes that are made from the Rust model when they are first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")
#: The entry of an estimator's ``__dict__`` that holds its copies.
COPIES = "_copies"


class copied_out(Generic[_Value]):
    """Like ``cached_property``, but the value is kept apart from any that the user assigns.

    A pickle can then leave out the copies, which its model holds already, and keep the user's.
    """

    def __init__(self, make: Callable[[Any], _Value]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    def __get__(self, estimator: Any, owner: type | None = None) -> _Value:
        if estimator is None:
            return self  # type: ignore[return-value]
        # A refit swaps the whole dict, so a copy that is made meanwhile goes with the old one.
        state, name = vars(estimator), self._make.__name__
        if name not in state.get(COPIES, ()):
            made = self._make(estimator)
            state.setdefault(COPIES, {})[name] = made
        value: _Value = state[COPIES][name]
        return value


def is_copied_out(cls: type, name: str) -> bool:
    """Tell whether this entry of an estimator's ``__dict__`` is a copy, or stands in for one."""
    is_fitted_name = name.endswith("_") or name.startswith("_")
    return name == COPIES or (is_fitted_name and isinstance(getattr(cls, name, None), copied_out))
