"""An exact fit on a precomputed Dask array. Its chunks are multiplied where they lie."""

from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np
import psutil
from dask.base import compute, persist
from dask.delayed import delayed

from . import _input, _kpca, _positions
from ._cluster import CACHE_SHARE, Workers
from ._input import Array
from ._runtime import run_plainly

#: The rows whose block of the matrix shows what kind of matrix it is.
_SAMPLE_ROWS = 96


class ChunkedMatrix:
    """Each pass reads every chunk once. The first also finds the diagonal, and checks a sample."""

    def __init__(self, X: Any, params: dict[str, Any], client: Any) -> None:
        self.params, self.order = params, X.shape[0]
        self.n_workers = self.n_threads = 1
        size = params["cache_size"]
        self.cache_bytes = (
            CACHE_SHARE * psutil.virtual_memory().available if size is None else size * 2**20
        )
        if client is not None:
            workers = Workers(client, size)
            self.n_workers, self.n_threads = workers.n_workers, workers.n_threads
            if np.isfinite(workers.cache_bytes):
                self.cache_bytes = workers.cache_bytes
        spans = (
            [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))] for sizes in X.chunks
        )
        placed = zip(X.to_delayed().ravel(), product(*spans), strict=True)
        self.chunks = [(chunk, *at) for chunk, at in placed if all(s.stop > s.start for s in at)]
        self.itemsize = X.dtype.itemsize
        self.diagonal: list[float] = []
        self.client = client
        self.held: tuple[Any, ...] = ()

    def begin(self, source: bytes) -> None:
        """Keep the chunks that the cache has room for."""
        sizes = [self.itemsize * (r.stop - r.start) * (c.stop - c.start) for _, r, c in self.chunks]
        kept = int(np.searchsorted(np.cumsum(sizes), self.cache_bytes, side="right"))
        self.held = persist(*(chunk for chunk, _, _ in self.chunks[:kept]))
        for index, chunk in enumerate(self.held):
            self.chunks[index] = chunk, *self.chunks[index][1:]

    def multiply(self, vectors: Array, is_single: bool, keeps_tiles: bool) -> Array:
        """Return (K + Kᵀ)/2·vectors."""
        is_first = not self.diagonal
        sample = np.unique(np.arange(_SAMPLE_ROWS) * self.order // _SAMPLE_ROWS)
        shared, params = delayed(vectors, traverse=False), delayed(self.params, traverse=False)
        parts = [
            delayed(_read)(*chunk, shared, params, sample if is_first else None)
            for chunk in self.chunks
        ]
        # Summing where the chunks lie leaves two n x block results to travel.
        by_rows = self._strips([part[0] for part in parts], axis=0)
        by_columns = self._strips([part[1] for part in parts], axis=1)
        row_sums, column_sums, seen = compute(
            list(map(delayed(sum), by_rows)),
            list(map(delayed(sum), by_columns)),
            [part[2] for part in parts if is_first],
        )
        direct, mirrored = np.concatenate(row_sums), np.concatenate(column_sums)
        if is_first and not self._look(seen):
            # The last column gives the means that new rows are centred by, which are the columns'.
            direct[:, -1] = mirrored[:, -1]
        products: Array = (direct + mirrored) / 2
        return products

    def close(self) -> None:
        """Let go of the chunks that were kept, even while a traceback refers to them."""
        if self.client is not None:
            for future in self.client.futures_of(self.held):
                future.release()
        self.chunks, self.held = [], ()

    def _strips(self, parts: list[Any], axis: int) -> list[list[Any]]:
        """Group one part for each chunk by the chunks' rows (axis 0) or columns, in order."""
        strips: dict[int, list[Any]] = {}
        for part, (_, *spans) in zip(parts, self.chunks, strict=True):
            strips.setdefault(spans[axis].start, []).append(part)
        return list(strips.values())

    def _look(self, seen: list[tuple[Any, Any]]) -> bool:
        """Take in the diagonal and the sample. Tell whether rows and columns have equal means."""
        sample = np.block(self._strips([block for _, block in seen], axis=0))
        diagonal = np.concatenate([entries for entries, _ in seen]).astype(np.float64)
        is_kernel = self.params["kernel"] == "precomputed"
        self.diagonal = (diagonal if is_kernel else -0.5 * diagonal**2).tolist()
        return run_plainly(lambda call: _kpca.check_sample(self.params, sample, call))


def _read(chunk: Any, rows: slice, columns: slice, vectors: Array, params: Any, sample: Any) -> Any:
    """Return the chunk's two products, and its parts of the diagonal and of the sample."""
    chunk = _input.to_extension(_input.check_rows(chunk))
    vectors = np.require(vectors, requirements="A")
    with _positions.entries_as(lambda i, j: f"row {rows.start + i}, column {columns.start + j}"):
        products = run_plainly(
            lambda call: _kpca.chunk_products(params, chunk, vectors[columns], vectors[rows], call),
            params["n_jobs"],
        )
    if sample is None:
        return products
    inside = (
        sample[(sample >= span.start) & (sample < span.stop)] - span.start
        for span in (rows, columns)
    )
    return *products, (chunk.diagonal(rows.start - columns.start).copy(), chunk[np.ix_(*inside)])
