"""The base of every model and part: a frozen dataclass with a plain form for saved fits."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from partita.checks import choice


class Spec:
    """A frozen dataclass whose arguments are checked when it is made."""

    _classes: ClassVar[dict[str, type[Spec]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Spec._classes.setdefault(cls.__name__, cls)

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


def to_plain(value: Any) -> Any:
    """A spec as JSON values: `{"class": name, argument: value, ...}`."""
    if isinstance(value, Spec) and dataclasses.is_dataclass(value):
        fields = {f.name: to_plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {"class": type(value).__name__, **fields}
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    return value


def from_plain(value: Any) -> Any:
    """The inverse of `to_plain`. It makes only subclasses of `Spec`."""
    if not isinstance(value, Mapping):
        return value
    arguments = {name: from_plain(item) for name, item in value.items() if name != "class"}
    return Spec._classes[choice("class", value["class"], Spec._classes)](**arguments)
