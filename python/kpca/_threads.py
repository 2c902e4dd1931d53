"""What other libraries say about kpca's threads, and what they only seem to say."""

import ctypes
import functools
import os
import sys

import threadpoolctl

from . import _kpca

_LIMIT = "OMP_NUM_THREADS"
#: The variables with which GNU's, LLVM's and Intel's OpenMP pin threads.
_PINNING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


def refresh_limit() -> None:
    """Tell the extension whether ``OMP_NUM_THREADS`` is meant for this process."""
    _kpca.obey_omp_num_threads(not _is_left_by_dask())


def _is_left_by_dask() -> bool:
    """Dask passes its workers their variables by adding them to its own environment, for good."""
    if "distributed.nanny" not in sys.modules or _LIMIT not in os.environ or _started_with_limit():
        return False
    import dask.config
    from distributed import Worker

    if any(worker.nanny for worker in Worker._instances):
        return False
    written = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    names = [name for name, value in written.items() if value is not None]
    if os.environ[_LIMIT] != str(written.get(_LIMIT)) or not all(n in os.environ for n in names):
        return False
    # The environment keeps its order, so a limit that the program set itself precedes Dask's names.
    order = list(os.environ)
    return all(order.index(name) < order.index(_LIMIT) for name in names[: names.index(_LIMIT)])


@functools.cache
def _started_with_limit() -> bool:
    if sys.platform == "win32":
        return _LIMIT in sys.modules["nt"].environ
    # Dask's cluster depends on psutil.
    import psutil

    try:
        return _LIMIT in psutil.Process().environ()
    except psutil.Error:
        return True


def _openmp_places() -> list[list[int]]:
    """Return the CPUs of each place. A runtime that loads after the pinning sees only the first."""
    runtimes = threadpoolctl.ThreadpoolController().select(user_api="openmp").lib_controllers
    found = [_places_of(runtime.dynlib) for runtime in runtimes]
    return max(found, key=len, default=[])


def _places_of(runtime: ctypes.CDLL) -> list[list[int]]:
    places = []
    # Places came with OpenMP 4.5.
    for place in range(getattr(runtime, "omp_get_num_places", int)()):
        cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
        runtime.omp_get_place_proc_ids(place, cpus)
        places.append(list(cpus))
    return places


class _Controller(threadpoolctl.LibController):
    """Lets ``threadpool_limits`` and ``threadpool_info`` reach kpca's threads."""

    user_api = internal_api = "kpca"
    filename_prefixes = ("_kpca",)
    check_symbols = ("kpca_get_num_threads", "kpca_set_num_threads")

    def get_num_threads(self) -> int:
        refresh_limit()
        return int(self.dynlib.kpca_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        refresh_limit()
        self.dynlib.kpca_set_num_threads(num_threads)

    def get_version(self) -> str:
        from . import __version__

        return __version__


# Importing scikit-learn, which comes first, has loaded OpenMP.
if sys.platform == "linux" and any(name in os.environ for name in _PINNING):
    _kpca.set_openmp_places(_openmp_places())
threadpoolctl.register(_Controller)
