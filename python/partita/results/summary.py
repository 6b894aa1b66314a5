"""What `Fit.summary` says."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from partita.arrays import Integers
from partita.errors import ModelError
from partita.results import clusters
from partita.results.convergence import Diagnosis
from partita.results.layout import Section, cell, rows_of
from partita.results.posterior import Posterior

_QUICK_LABELS = 5 * 10**8
"""Subjects × draws up to which a summary searches for the partition unasked."""
_MOST_CLUSTERS = 6
_MOST_ROWS = 12


class Summary(str):
    """Text that shows as itself at a prompt, and as tables in a notebook."""

    _html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def headline(posterior: Posterior) -> str:
    """The model and the size of its data, in a few words."""
    size = _counted(posterior.data.height, "row")
    if posterior.roles.subject is not None:
        size = f"{_counted(posterior.n_subjects, 'subject')} with {size}"
    response = f" for {posterior.roles.response}" if posterior.roles.response else ""
    return f"{type(posterior.model).__name__}{response}: {size}"


def summarise(posterior: Posterior, answer: list[str], findings: list[Section]) -> Summary:
    """The answer in words, what was fitted, the findings, and how far they can be trusted."""
    sections = [
        Section(headline(posterior), sentences=answer or list(_setting(posterior))),
        Section("Model", sentences=list(_setting(posterior)) if answer else []),
        *findings,
        _convergence(posterior),
        Section("Notes", sentences=posterior.notes()),
    ]
    shown = [section for section in sections if section.rows or section.sentences]
    summary = Summary("\n\n".join(section.text() for section in shown))
    body = "".join(section.html() for section in shown)
    summary._html = f'<div class="partita tex2jax_ignore mathjax_ignore">{body}</div>'
    return summary


def _setting(posterior: Posterior) -> Iterator[str]:
    yield _call(posterior.model)
    schedule, levels = posterior.schedule, posterior.roles.levels
    if posterior.log_evidence is not None:
        yield f"Solved exactly; log evidence {posterior.log_evidence:,.2f}."
    if posterior.is_sampled:
        chains, draws = posterior.traces()["k"].shape
        thinning = f", thinned by {schedule.thin:,}" if schedule.thin > 1 else ""
        yield (
            f"{_counted(chains, 'chain')} of {_counted(draws, 'draw')} after a burn-in of "
            f"{schedule.burn_in:,}{thinning}; seed {schedule.seed}."
        )
    if levels and len(levels) == 2:
        event = f"{posterior.roles.response} = {levels[1]}"
        yield f"The event is {event}; predictions are its probability."
    elif levels:
        yield "The levels are " + " < ".join(map(str, levels)) + "."


def _call(value: Any) -> str:
    """A spec as the call that makes it, less its defaults and the ends of long lists."""
    if isinstance(value, tuple):
        return "[" + ", ".join([*map(_call, value[:8]), *["..."] * (len(value) > 8)]) + "]"
    if not dataclasses.is_dataclass(value):
        return f"{value:g}" if isinstance(value, float) else repr(value)
    fields = [(field, getattr(value, field.name)) for field in dataclasses.fields(value)]
    given = [f"{field.name}={_call(item)}" for field, item in fields if item != field.default]
    return f"{type(value).__name__}({', '.join(given)})"


def law_of_k(posterior: Posterior) -> Section:
    """The likeliest numbers of clusters."""
    law = posterior.n_clusters()
    mean = float((law["k"] * law["probability"]).sum())
    likely = law.top_k(10, by="probability")
    likely = likely.filter(pl.col("probability") >= pl.col("probability").max() / 100).sort("k")
    rows = [
        ["k", *map(cell, likely["k"])],
        ["probability", *(f"{p:.3f}" for p in likely["probability"])],
    ]
    return Section(f"Number of clusters (mean {mean:,.1f})", rows)


def is_quick_to_search(posterior: Posterior) -> bool:
    """Whether a summary may look for the point estimate unasked."""
    schedule = posterior.schedule
    return (
        posterior.n_subjects * schedule.chains * schedule.draws / posterior.label_step
        <= _QUICK_LABELS
    )


def cluster_sections(posterior: Posterior, partition: Integers | None) -> list[Section]:
    """The law of k, the clusters of `partition` if it is known, and the model's other tables."""
    shared = "Shared coefficients (90% intervals)"
    return [
        law_of_k(posterior),
        _estimate(posterior, partition),
        top_of(shared, lambda: posterior.coefficients(0.9), "coefficients"),
        top_of("Covariates", posterior.relevance, "relevance"),
    ]


def _estimate(posterior: Posterior, partition: Integers | None) -> Section:
    if partition is None:
        advice = "Left out to keep this quick: fit.clusters() finds and describes them."
        return Section("Estimated clusters", sentences=[advice])
    profiles = clusters.profiles(posterior, partition)
    coefficients = posterior.cluster_coefficients(partition, 0.9).head(_MOST_CLUSTERS)
    header, size, *profile = zip(*rows_of(profiles.head(_MOST_CLUSTERS)), strict=True)
    parameters = list(zip(*rows_of(without_intervals(coefficients)), strict=True))
    rows: list[Sequence[str]] = [header, size, *profile[:_MOST_ROWS], *parameters[:_MOST_ROWS]]
    cut = profiles.height > _MOST_CLUSTERS or max(len(profile), len(parameters)) > _MOST_ROWS
    rest = "the whole table, with intervals" if cut else "intervals"
    heading = f"Estimated partition ({_counted(profiles.height, 'cluster')})"
    return Section(heading, rows, [f"fit.clusters() gives {rest}."])


def without_intervals(table: pl.DataFrame) -> pl.DataFrame:
    ends = {f"{name}_{end}" for name in table.columns for end in ("lower", "upper")}
    return table[:, [name for name in table.columns if name not in ends]]


def top_of(heading: str, table: Callable[[], pl.DataFrame], member: str) -> Section:
    """The top of a table, or nothing if this model has none."""
    try:
        frame = table()
    except ModelError:
        return Section(heading)
    left = frame.height - _MOST_ROWS
    rows = rows_of(frame.head(_MOST_ROWS)) if frame.height else []
    return Section(heading, rows, [f"fit.{member}() has {left:,} more."] * (left > 0))


def _convergence(posterior: Posterior) -> Section:
    if not posterior.is_sampled:
        return Section("Convergence")
    diagnosis = Diagnosis.of(posterior)
    known = [pair for pair in diagnosis.values.values() if not math.isnan(pair[0])]
    if not known:
        return Section("Convergence", sentences=["There are too few draws to judge."])
    r_hats, sizes = zip(*known, strict=True)
    figures = f"Largest R-hat {max(r_hats):.3f}; least effective sample size {min(sizes):,.0f}."
    return Section("Convergence", sentences=[figures, *filter(None, [diagnosis.complaint()])])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
