"""Judging a model without labels, by how well it fills in entries that are hidden from it."""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from . import _positions
from ._input import Array, to_dense

_HIDDEN_SHARE = 0.1
#: Entries that are dense at one time, which bounds the memory that sparse rows take.
_BATCH_ENTRIES = 1 << 22


def hidden_entry_error(impute: Callable[[Array], Array], rows: Any) -> float:
    """Return the mean squared error of `impute` on a seeded tenth of the known entries."""
    rng, total, count = np.random.default_rng(0), 0.0, 0
    for batch in gen_batches(rows.shape[0], max(1, _BATCH_ENTRIES // rows.shape[1])):
        truth = to_dense(rows[batch])
        # An infinity stays in view, for `impute` to refuse.
        known = np.flatnonzero(np.isfinite(truth))
        hidden = rng.choice(known, int(np.ceil(_HIDDEN_SHARE * len(known))), replace=False)
        gaps = truth.astype(np.float64, order="C")
        gaps.flat[hidden] = np.nan
        with _positions.rows_as(partial(add, batch.start)):
            filled = impute(gaps)
        total += float(np.sum((filled.flat[hidden] - truth.flat[hidden]) ** 2))
        count += len(hidden)
    if not count:
        raise ValueError("Every entry of X is NaN, so there is nothing to score against.")
    return total / count
