"""Fitted attributes that are made from the Rust model when they are first read."""

from collections.abc import Callable
from functools import lru_cache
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


@lru_cache
def copied_names(cls: type) -> frozenset[str]:
    """Return the entries of an estimator's ``__dict__`` that are copies, or stand in for one."""
    names = (name for name in dir(cls) if isinstance(getattr(cls, name, None), copied_out))
    return frozenset((COPIES, *names))
