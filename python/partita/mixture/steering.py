"""Which covariates steer the clusters, and how hard, from trial runs."""

from partita.mixture.trial import Trial

CLEAR_ERRORS = 3
"""The standard errors by which covariates must improve the log score, to earn any power."""
_LEAST_SPLIT = 0.02
"""With a smaller share of the subjects outside the largest cluster, there is nothing to predict."""
_PRICE = 4.0
"""Of a unit of power, in log score. It is about the Monte Carlo error of a trial."""
_ALONE = 2
_STRONG, _SHARP = 0.5, 4.0


def with_learnt_powers(first: Trial) -> Trial:
    """Covariates that steer to no clear gain find subgroups in the noise, and slow the chains."""
    if not first.problem.learns_powers:
        return first
    steered = _steered(first)
    blind = first.under(dict.fromkeys(first.problem.powers, 0.0))
    blind = blind if first.problem.surface else with_fan(blind)
    if not any(steered.problem.powers.values()):
        return blind
    gain, error = steered.gain_over(blind)
    return steered if gain > CLEAR_ERRORS * error else blind


def with_fan(trial: Trial) -> Trial:
    """Hidden groups with different slopes fan out too, but predict better as they are."""
    if (problem := trial.problem.with_fan()) is None:
        return trial
    fanned = Trial(problem, trial.threads)
    return fanned if fanned.gain_over(trial)[0] > 0 else trial


def _steered(first: Trial) -> Trial:
    problem = first.problem
    if first.split_share() < _LEAST_SPLIT:
        if problem.surface:
            return first
        return first.under(problem.screened(problem.covariates(), keeps_others=False))
    learnt = first.under(powers := first.learnt_powers())
    if problem.surface:
        return learnt
    if problem.spec.likelihood.has_noise:
        # Powers that suffice to tell the clusters apart may be too low to hold them apart.
        gain, error = first.gain_over(learnt)
        return first if gain > 4 * error else learnt
    # Levels say so little of their clusters that these may dissolve under lower powers, or be
    # merely the patches of high and of low responses.
    alone = [first.under(_alone(powers, name, 1.0)) for name in _ranked(powers)[:_ALONE]]
    return max([first, learnt, *alone], key=_priced_score)


def sharpest(trial: Trial) -> Trial | None:
    """The best with a high power on a covariate or two, whose thresholds normal patches blur."""
    powers = trial.problem.powers
    strong = [name for name, power in powers.items() if power >= _STRONG]
    if not (trial.problem.learns_powers and 0 < len(strong) <= _ALONE):
        return None
    ways = [powers | dict.fromkeys(strong, _SHARP)]
    if trial.problem.spec.likelihood.has_noise:
        ways += [powers | {name: _SHARP} for name in strong]
    else:
        # Either covariate can tell lines that cross apart, until the boundary is sharp.
        ways += [_alone(powers, name, _SHARP) for name in _ranked(powers)[: _ALONE + 1]]
    return max(map(trial.under, ways), key=lambda each: each.scores.sum())


def sharpened(trial: Trial) -> Trial:
    """A threshold in one covariate wins a near tie, unless the clusters lie so far apart that it
    could only cost time. Sharpening two multiplies the patches, so it must show a gain."""
    if (sharp := sharpest(trial)) is None:
        return trial
    gain, error = sharp.gain_over(trial)
    is_threshold = [*sharp.problem.powers.values()].count(_SHARP) == 1
    wins_tie = is_threshold and trial.doubt() > _LEAST_SPLIT
    return sharp if gain > (-0.5 if wins_tie else 1) * error else trial


def _ranked(powers: dict[str, float]) -> list[str]:
    return sorted(powers, key=lambda name: -powers[name])


def _alone(powers: dict[str, float], name: str, power: float) -> dict[str, float]:
    return dict.fromkeys(powers, 0.0) | {name: power}


def _priced_score(trial: Trial) -> float:
    return float(trial.scores.sum() - _PRICE * sum(trial.problem.powers.values()))
