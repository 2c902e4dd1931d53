"""What the extension's table says of each kernel, and the γ rule that callers use on its own."""

from typing import Any

from . import _input, _kpca
from ._runtime import run_plainly

#: The properties of each kernel, by name. A function goes by "callable".
KERNELS = dict(_kpca.kernels())
#: The names that a user may give.
NAMES = KERNELS.keys() - {"callable"}


def has(kernel: Any, name: str) -> bool:
    """Tell whether a ``kernel`` parameter, which may be anything, has this property."""
    return isinstance(kernel, str) and kernel in KERNELS and KERNELS[kernel][name]


def median_gamma(X: Any) -> float:
    """Return the rbf kernel's γ under the "median" rule."""
    rows = _input.to_extension(_input.check_rows(X))
    return run_plainly(lambda call: _kpca.median_gamma(rows, call))
