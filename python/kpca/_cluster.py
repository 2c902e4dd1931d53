"""An exact fit whose passes over the rows' kernel matrix run on a Dask cluster's workers."""

import uuid
import warnings
from typing import Any

import numpy as np

from . import _kpca
from ._input import Array
from ._runtime import run_plainly, wanted_jobs

#: As in one process, the share of a worker's memory that its tiles may take by default.
CACHE_SHARE = 0.25


def current_client() -> Any:
    """Return the client that Dask would compute with, once its workers have been checked."""
    from dask.base import get_scheduler

    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "nthreads"):
        return None
    # A lambda travels as code, so it runs under a version that lacks this module.
    found = client.run(lambda: __import__("kpca").__version__)
    for address, version in found.items():
        _require_version(address, version, _version())
    return client


def _version() -> str:
    import kpca

    return kpca.__version__


def _require_version(address: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise ValueError(
            f"The worker {address} runs kpca {theirs}, but the client runs {ours}. "
            "Install the same version everywhere."
        )


class Workers:
    """What the planner must know of a cluster."""

    def __init__(self, client: Any, cache_size: float | None) -> None:
        client.wait_for_workers(1)
        self.client, self.cache_size = client, cache_size
        self.threads: dict[str, int] = dict(sorted(client.nthreads().items()))
        self.n_workers, self.n_threads = len(self.threads), sum(self.threads.values())
        if cache_size is None:
            limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
            # With no limit, each worker measures its own machine.
            if all(limits.values()):
                self.cache_size = CACHE_SHARE * min(limits.values()) / 2**20
        self.cache_bytes = (
            2**20 * self.n_workers * (np.inf if self.cache_size is None else self.cache_size)
        )


class SharedTiles(Workers):
    """Each worker takes an even share of the tiles. Only vectors travel for each pass."""

    def __init__(
        self, client: Any, cache_size: float | None, n_jobs: int | None, function: Any
    ) -> None:
        super().__init__(client, cache_size)
        self.n_jobs, self.function = n_jobs, function
        self.shares: list[Any] = []
        self.running: list[Any] = []

    def begin(self, source: bytes) -> None:
        """Send the rows and the kernel."""
        # As tasks, not scattered data, so that Dask can remake what a lost worker held.
        rows = self._submit(None, bytes, source)
        for index, address in enumerate(self.threads):
            place = index, self.n_workers
            self.shares.append(
                self._submit(address, _Share, rows, place, self.cache_size, self.function)
            )

    def multiply(self, vectors: Array, is_single: bool, keeps_tiles: bool) -> Array:
        """Return K·vectors, added up in a fixed order."""
        shared = self._submit(
            None, np.asarray, vectors.astype(np.float32) if is_single else vectors
        )
        options = is_single, keeps_tiles, self.n_jobs, _version()
        self.running = [
            self._submit(address, _Share.multiply, share, shared, *options)
            for address, share in zip(self.threads, self.shares, strict=True)
        ]
        total: Any = sum(self.client.gather(self.running))
        return np.asarray(total)

    def close(self) -> None:
        """Stop the workers' tasks, and free all that they hold."""
        self.client.cancel(self.running + self.shares)
        self.running, self.shares = [], []

    def _submit(self, address: str | None, task: Any, *arguments: Any) -> Any:
        where = {"workers": [address], "allow_other_workers": True} if address else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(task, *arguments, key=f"kpca-{uuid.uuid4().hex}", **where)


class _Share:
    """It travels without its tiles."""

    def __init__(
        self, source: bytes, place: tuple[int, int], cache_size: Any, function: Any
    ) -> None:
        self.arguments, self.function = (source, place, cache_size), function
        self.tiles: _kpca.Share | None = None

    def __reduce__(self) -> Any:
        return _Share, (*self.arguments, self.function)

    def multiply(
        self, vectors: Any, is_single: bool, keeps: bool, n_jobs: int | None, version: str
    ) -> Array:
        from distributed import get_worker

        worker = get_worker()
        _require_version(worker.address, _version(), version)
        task = worker.state.tasks[worker.get_current_task()]

        def stop_if_cancelled(*_: Any) -> None:
            if task.state == "cancelled":
                raise InterruptedError("The fit was cancelled.")

        tiles = self.tiles = self.tiles or _kpca.Share(*self.arguments)
        threads, wanted = worker.state.nthreads, wanted_jobs(n_jobs, self.function)
        if wanted is not None and wanted > 0:
            threads = min(threads, wanted)
        vectors = np.require(vectors, np.float64, "A")
        return run_plainly(
            lambda call: tiles.multiply(vectors, is_single, keeps, call),
            threads,
            self.function,
            stop_if_cancelled,
        )
