"""The labels of samples. Values are matched by position, so labels that disagree are an error."""

import sys
from typing import Any

from . import _distances


def row_labels(X: Any) -> Any:
    """Return the index of a pandas object or the ids of a ``DistanceMatrix``, or None."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(X, pandas.Series | pandas.DataFrame):
        return X.index
    return _distances.ids(X)


def require_row_order(X: Any, values: Any, name: str) -> None:
    """Raise if the values have the labels of X's rows, but in another order."""
    # Aligning them would be as wrong where the values' index is a mere count of positions.
    if values is not None and _is_reordering(row_labels(values), row_labels(X)):
        raise ValueError(
            f"{name} has the labels of the rows of X in another order, but is matched to them by "
            f"position. Reorder it, as with {name}.loc[X.index], or pass {name}.to_numpy()."
        )


def sample_ids(matrix: Any) -> list[str] | None:
    """Return the labels of a precomputed matrix's columns."""
    return list(map(str, matrix.columns)) if hasattr(matrix, "columns") else _distances.ids(matrix)


def training_ids(matrix: Any) -> list[str] | None:
    """Return the labels of a square matrix, whose rows must not have them in another order."""
    ids = sample_ids(matrix)
    if _is_reordering(row_labels(matrix), ids):
        raise ValueError(
            "The rows and the columns of a precomputed matrix must be in the same order, but its "
            "index is a reordering of its columns. Pass X.loc[X.columns]."
        )
    return ids


def require_ids(matrix: Any, fitted: list[str]) -> None:
    """Raise if a precomputed matrix's columns are labelled as other samples than the fit's."""
    given = sample_ids(matrix)
    if given is None or given == fitted:
        return
    # 0, 1, 2, … is what pandas calls columns that have no labels.
    is_unlabelled = list(map(str, range(len(fitted)))) in (given, fitted)
    if not is_unlabelled or set(given) == set(fitted):
        raise ValueError("The columns' ids must be those of the fit, in the same order.")


def _is_reordering(labels: Any, others: Any) -> bool:
    if labels is None or others is None or len(labels) != len(others):
        return False
    if hasattr(labels, "equals") and labels.equals(others):
        return False
    labels, others = list(map(str, labels)), list(map(str, others))
    return labels != others and set(labels) == set(others)
