"""The exceptions and warnings that partita raises."""

from typing import Any


class DataError(ValueError):
    """The data cannot be used; the message names the column and row."""


class ModelError(ValueError):
    """The specification or a request is not valid; the message names the argument."""


class MissingMethod(ModelError, AttributeError):
    """A fit was asked for a method that only other models have."""


class ConvergenceWarning(UserWarning):
    """The chains disagree, so the results are not yet reliable."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `fit` holds the draws so far, or None if there are none yet."""

    def __init__(self, fit: Any = None) -> None:
        kept = "no draws yet" if fit is None else "the draws so far are in this exception's .fit"
        super().__init__(f"sampling stopped; {kept}")
        self.fit = fit
