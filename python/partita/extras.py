"""Imports the libraries that the base install leaves out."""

import importlib
from types import ModuleType


def import_extra(module: str, *, package: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an ImportError that says what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {package}: run `pip install {package}`, "
            f'or `pip install ".[{extra}]"` in a clone of partita',
            name=error.name,
        ) from error
