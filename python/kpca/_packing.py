"""Private objects as plain data, so that a stored estimator names only its public classes.

skops and MLflow make the user list every class in a file as trusted.
"""

from typing import Any

_CLASS = "kpca class"


def pack(value: Any, classes: tuple[type, ...]) -> Any:
    """Turn an instance of one of these classes, and those that it holds, into dicts."""
    if type(value) in (list, tuple):
        return type(value)(pack(item, classes) for item in value)
    if type(value) not in classes:
        return value
    fields = {name: pack(field, classes) for name, field in vars(value).items()}
    return fields | {_CLASS: type(value).__name__}


def unpack(value: Any, classes: tuple[type, ...]) -> Any:
    """Undo `pack`. It can make none but these classes."""
    if type(value) in (list, tuple):
        return type(value)(unpack(item, classes) for item in value)
    if not (isinstance(value, dict) and _CLASS in value):
        return value
    instance: Any = object.__new__({cls.__name__: cls for cls in classes}[value[_CLASS]])
    vars(instance).update(
        {name: unpack(field, classes) for name, field in value.items() if name != _CLASS}
    )
    return instance
