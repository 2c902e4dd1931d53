"""Threads, progress bars and warnings for one call into the extension."""

import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from ._threads import refresh_limit

_Result = TypeVar("_Result")
#: ``n_jobs``; a function of the stage and of the share of the call that is done; and the kernel,
#: if that is a Python function.
Call = tuple[int | None, Callable[[str, float], None] | None, Callable[..., Any] | None]
#: Frames that are no user's: our own, and the wrapper that ``set_output`` puts around a method.
_INNER_MODULES = ("kpca.", "sklearn.utils._set_output")


def wanted_jobs(n_jobs: int | None, function: Any) -> int | None:
    """As in scikit-learn, a user's function is called from several threads only on request."""
    is_serial = n_jobs is None and function is not None and not function.is_thread_safe
    return 1 if is_serial else n_jobs


def run_plainly(
    job: Callable[[Call], _Result],
    n_jobs: int | None = None,
    function: Any = None,
    report: Any = None,
) -> _Result:
    """Run a job on up to ``n_jobs`` threads."""
    refresh_limit()
    return job((wanted_jobs(n_jobs, function), report, function))


def run(estimator: Any, job: Callable[[Call], _Result], function: Any) -> _Result:
    """Run a job with the estimator's ``n_jobs`` and ``verbose``, and with a callable kernel."""
    if not estimator.verbose:
        return run_plainly(job, estimator.n_jobs, function)
    bar = _ProgressBar(type(estimator).__name__)
    try:
        result = run_plainly(job, estimator.n_jobs, function, bar.report)
        bar.complete()
    finally:
        bar.close()
    return result


def warn(message: str) -> None:
    """Warn in the name of the line that called kpca, however many frames lie between."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INNER_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


class _ProgressBar:
    """One tqdm bar for the whole call, which appears at the first report."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: Any = None

    def report(self, stage: str, share: float) -> None:
        description = f"{self._title}: {stage}"
        if self._bar is None:
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}"
            self._bar = tqdm(desc=description, total=1.0, bar_format=layout, miniters=0)
        self._bar.set_description(description, refresh=False)
        # The share is an estimate, so only the end itself shows 100%.
        self._bar.update(min(share, 0.99) - self._bar.n)

    def complete(self) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.total - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
