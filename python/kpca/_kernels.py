"""What the extension's table says of each kernel, and the γ rule that callers use on its own."""

from numbers import Real
from typing import Any

from . import _input, _kpca
from ._runtime import run_plainly

#: The properties of each kernel, by name. A function goes by "callable".
KERNELS = dict(_kpca.kernels())
#: The kernels that a user may name.
NAMES = {name for name, kernel in KERNELS.items() if not kernel["is_distance"]} - {"callable"}
_DEFAULT_NU = 1.5


def has(kernel: Any, name: str) -> bool:
    """Tell whether a ``kernel`` parameter, which may be anything, has this property."""
    return isinstance(kernel, str) and kernel in KERNELS and KERNELS[kernel][name]


def smoothness(kernel: Any = None, params: dict[str, Any] | None = None) -> Any:
    """Return Matérn's ν from ``kernel_params``, which other built-in kernels ignore."""
    if not (params and has(kernel, "has_nu")):
        return _DEFAULT_NU
    if params.keys() != {"nu"} or not isinstance(params["nu"], Real):
        raise ValueError(f'kernel_params must be {{"nu": 0.5, 1.5 or 2.5}}, but is {params!r}.')
    return params["nu"]


def median_gamma(X: Any, kernel: Any = "rbf") -> float:
    """Return a kernel's γ under the "median" rule."""
    rows = _input.to_extension(_input.check_rows(X))
    return run_plainly(lambda call: _kpca.median_gamma(kernel, rows, call))
