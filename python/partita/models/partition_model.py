"""What the models that cluster subjects have in common."""

from abc import abstractmethod
from typing import ClassVar

from partita.checks import column_name, column_names
from partita.engine.moves import Moves
from partita.mixture.fit import RegressionFit
from partita.mixture.regression import RegressionPosterior
from partita.mixture.specification import Specification
from partita.models.sampled_model import SampledModel
from partita.results.fit import Fit
from partita.running.length import Request
from partita.running.workers import Workers


class PartitionModel(SampledModel[Fit]):
    """The base of `PPMx`, `DPM`, `JointDPM` and `GapTimes`."""

    posterior_type: ClassVar[type[RegressionPosterior]] = RegressionPosterior
    fit_type: ClassVar[type[Fit]] = RegressionFit

    @abstractmethod
    def specification(self) -> Specification:
        """The model as the sampler takes it, with default parts filled in."""

    def _fitted(self, data: object, request: Request, workers: Workers, moves: Moves | None) -> Fit:
        return self.fit_type.of(
            lambda: self.posterior_type.sample(self, data, request, workers, moves or Moves())
        )

    def _check_columns(self, *, single: tuple[str, ...], lists: tuple[str, ...]) -> None:
        """Checks the arguments that name columns. The first of `single` must be given."""
        for argument in single:
            if argument == single[0] or getattr(self, argument) is not None:
                column_name(argument, getattr(self, argument))
        for argument in lists:
            if (names := getattr(self, argument)) is not None:
                self._set(**{argument: column_names(argument, names)})
