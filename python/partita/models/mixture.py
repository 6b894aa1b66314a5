"""Clustering with no response."""

from collections.abc import Sequence
from dataclasses import dataclass

from partita.checks import column_names, part
from partita.engine.moves import Moves
from partita.errors import ModelError
from partita.joint.fit import MixtureFit
from partita.joint.posterior import MixturePosterior
from partita.models.sampled_model import SampledModel
from partita.parts.cohesions import Cohesion
from partita.running.length import Request
from partita.running.workers import Workers


@dataclass(frozen=True)
class Mixture(SampledModel[MixtureFit]):
    """Clusters the rows of a table, and learns how many clusters there are.

    Parameters
    ----------
    columns : Numbers, dates, Booleans and categories, in any mix and with any values missing.
    cohesion : The prior on partitions. By default it is a `FiniteMixture` of few components.
    """

    columns: Sequence[str]
    cohesion: Cohesion | None = None

    def __post_init__(self) -> None:
        self._set(columns=column_names("columns", self.columns))
        if not self.columns:
            raise ModelError("columns must name at least one column")
        part("cohesion", self.cohesion, *Cohesion.__subclasses__())

    def _fitted(
        self, data: object, request: Request, workers: Workers, moves: Moves | None
    ) -> MixtureFit:
        return MixtureFit.of(lambda: MixturePosterior.sample(self, data, request, workers, moves))
