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
#: What the extension calls any rows that it is given.
_INPUT = re.compile("^the input")


def columns_as(names: Any) -> AbstractContextManager[None]:
    """Let an error in this block say the column's name, if it has one, for its position."""

    def describe(row: int, column: int) -> str:
        name = list(names)[column] if column < len(names) else None
        return f"row {row}, column {str(name) if isinstance(name, str) else column!r}"

    return nullcontext() if names is None else entries_as(describe)


def entries_as(describe: Callable[[int, int], str]) -> AbstractContextManager[None]:
    """Let an error in this block say ``describe(row, column)`` for the place of its value."""
    return _reworded(_ENTRY, describe)


def rows_as(own_row: Callable[[int], Any]) -> AbstractContextManager[None]:
    """Let an error in this block say ``own_row(row)`` for the number of its row."""
    return _reworded(_ROW, lambda row: f"row {own_row(row)}")


def input_as(name: str) -> AbstractContextManager[None]:
    """Let an error in this block say which parameter holds its value."""
    return _reworded(_INPUT, lambda: name)


@contextmanager
def _reworded(pattern: re.Pattern[str], describe: Callable[..., str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        text, count = pattern.subn(lambda found: describe(*map(int, found.groups())), str(error), 1)
        if count:
            error.args = (text,)
        raise
