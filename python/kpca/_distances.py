"""The forms that precomputed distances come in: SciPy's condensed vector, and scikit-bio's class.

A condensed vector holds the n·(n − 1)/2 entries above the diagonal, row after row.
"""

import math
from typing import Any


def has_ids(distances: Any) -> bool:
    """Tell a ``DistanceMatrix``, without importing scikit-bio."""
    # A frame has an attribute for each of its columns, and one may be called "ids".
    return hasattr(distances, "ids") and not hasattr(distances, "columns")


def values(distances: Any) -> Any:
    """Return the array inside a ``DistanceMatrix``, which can be condensed."""
    return distances.data if has_ids(distances) else distances


def ids(distances: Any) -> list[str] | None:
    """Return the samples' names in a ``DistanceMatrix``."""
    return [str(name) for name in distances.ids] if has_ids(distances) else None


def count_samples(length: int) -> int:
    """Return the n of a condensed vector of this length."""
    return (1 + math.isqrt(1 + 8 * length)) // 2


def describe_entry(index: int, length: int) -> str:
    """Say where an entry of a condensed vector lies in the square matrix."""
    n = count_samples(length)
    # The rows below this entry's make a smaller triangle.
    later = length - 1 - index
    width = count_samples(later)
    row, column = n - 1 - width, n - 1 - (later - width * (width - 1) // 2)
    return f"row {row}, column {column} (entry {index} of the condensed vector)"
