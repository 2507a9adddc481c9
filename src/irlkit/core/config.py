"""Settings: frozen dataclasses whose unset fields take defaults chosen from the spaces."""

import math
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Literal, get_args, get_origin


def fill(config: Any, kind: type[Any], defaults: dict[str, Any]) -> Any:
    """Return ``config``, or a new ``kind``, with ``defaults`` in the fields that are None.

    The result is typed ``Any``, because no annotation can say that those fields are now set.
    """
    if config is None:
        config = kind()
    if not isinstance(config, kind):
        raise TypeError(f"Expected a {kind.__name__} as the config, got {config!r}.")
    unset = {name: value for name, value in defaults.items() if getattr(config, name) is None}
    return replace(config, **unset)


def check(config: Any, positive: str = "", fractions: str = "") -> None:
    """Raise ``ValueError`` for a field outside its range.

    Numbers must be finite and not negative, those named in ``positive`` above 0, and those in
    ``fractions`` at most 1. Integer and ``Literal`` fields must match their annotation.
    """
    for f in fields(config):
        value = getattr(config, f.name)
        if value is None:
            continue
        kinds = (f.type, *get_args(f.type))
        choices = [c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]
        need = None
        if choices:
            need = None if value in choices else f"one of {choices}"
        elif int in kinds and get_origin(f.type) is not tuple and not isinstance(value, Integral):
            need = "a whole number"
        elif isinstance(value, int | float):
            if not (math.isfinite(value) and value >= 0):
                need = "finite and not negative"
            elif f.name in positive.split() and value == 0:
                need = "above 0"
            elif f.name in fractions.split() and value > 1:
                need = "between 0 and 1"
        elif float in kinds and get_origin(f.type) is not tuple:
            need = "a number"
        if need:
            raise ValueError(f"{type(config).__name__}.{f.name} must be {need}, got {value!r}.")


def count(name: str, value: Any) -> int:
    """Return ``value`` as an int of at least 1, or raise ``ValueError``. ``1e6`` is accepted."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}.")
    return int(value)
