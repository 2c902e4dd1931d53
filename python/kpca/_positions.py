"""Where a bad value is, in the caller's terms.

The extension counts within the array that it was given, which may be only a part of the caller's.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

#: How the extension says where a value is.
_ENTRY = re.compile(r"row (\d+), column (\d+)")
#: Its first half, which also matches once the column has its name.
_ROW = re.compile(r"row (\d+)(?=, column )")


def columns_as(names: Any) -> AbstractContextManager[None]:
    """Let an error in this block say the column's name, if it has one, for its position."""

    def describe(row: int, column: int) -> str:
        name = list(names)[column] if column < len(names) else None
        return f"row {row}, column {str(name) if isinstance(name, str) else column!r}"

    return nullcontext() if names is None else entries_as(describe)


@contextmanager
def entries_as(describe: Callable[[int, int], str]) -> Iterator[None]:
    """Let an error in this block say ``describe(row, column)`` for the place of its value."""
    try:
        yield
    except ValueError as error:
        _reword(error, _ENTRY, describe)
        raise


@contextmanager
def rows_as(own_row: Callable[[int], Any]) -> Iterator[None]:
    """Let an error in this block say ``own_row(row)`` for the number of its row."""
    try:
        yield
    except ValueError as error:
        _reword(error, _ROW, lambda row: f"row {own_row(row)}")
        raise


def _reword(error: ValueError, pattern: re.Pattern[str], describe: Callable[..., str]) -> None:
    message, count = pattern.subn(lambda found: describe(*map(int, found.groups())), str(error), 1)
    if count:
        error.args = (message,)
