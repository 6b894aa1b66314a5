from partita.arrays import Floats, Integers

# `kernel` is the five parts' widths and the last three parts' variances. `noise` is each row's
# variance, each row's subject (uint32, adjacent) and the variance between subjects.
def trend_evidence(
    kernel: tuple[list[int], list[float]],
    points: Floats,
    targets: Floats,
    noise: tuple[Floats, Integers, float],
) -> tuple[float, Floats, list[float], Floats, Floats]: ...

class Surface:
    def __init__(
        self,
        kernel: tuple[list[int], list[float]],
        points: Floats,
        targets: Floats,
        noise: tuple[Floats, Integers, float],
        edges: list[int],
        inducing: list[int],
        threads: int | None,
    ) -> None: ...
    def left_out(self, by_subject: bool, threads: int | None) -> Floats: ...
    def sums(
        self, points: Floats, blocks: Integers, weights: list[float], threads: int | None
    ) -> Floats: ...
