"""Prints the table of speeds and draws the README's figure.

Times are CPU time on one thread unless a row says otherwise. An iteration is a whole call of
`fit`, or of the peer's function, divided by its iterations. k is the mean number of clusters, ESS/s
the effective draws of k per CPU second, and MB the peak memory that the call added.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import calibration
import calls
import curves
import peers
import samplers
import search
from measure import HEADER, RULE, Row, line

PEERS = [peers.bnpmix, peers.ppmsuite, peers.authors]
USUAL = [
    *PEERS,
    *[curves.rbeast, search.salso, curves.jumps],
    *[samplers.reference, samplers.scaling, samplers.shapes, samplers.cores, samplers.arrival],
    *[calls.results, calls.tables, calls.imports, calibration.donors],
]
SECTIONS = {section.__name__: [section] for section in [*USUAL, samplers.million]} | {
    "peers": PEERS
}
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "speed.png"


def draw(rows: list[Row], path: Path) -> None:
    """Time per iteration, ours beside each peer's."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    ours, theirs = (
        [1e3 * getattr(row, side).seconds for row in rows] for side in ("ours", "theirs")
    )
    places = range(len(rows))
    axes.hlines(places, ours, theirs, color="0.8", zorder=0)
    axes.scatter(ours, places, color="#0072b2", label="partita")
    axes.scatter(theirs, places, color="0.4", marker="s", label="peer")
    for place, row in enumerate(rows):
        ratio = f"{row.result:,.0f}" if row.result >= 10 else f"{row.result:.1f}"
        end = max(ours[place], theirs[place]), place
        axes.annotate(
            f"{row.against}, {ratio}×", end, (8, 0), textcoords="offset points", va="center"
        )
    labels = [f"{row.work.removesuffix('iteration').strip(', ')}, n = {row.n:,}" for row in rows]
    axes.set_yticks(places, labels)
    axes.set(xscale="log", xlabel="milliseconds per iteration, one thread")
    axes.set(xlim=(min(ours) / 2, max(theirs) * 1000), ylim=(len(rows) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--figure", type=Path, default=FIGURE, help="drawn if every peer ran")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    chosen = [section for name in arguments.sections for section in SECTIONS[name]] or USUAL

    print(line(HEADER), line(RULE), sep="\n")
    compared, absent = [], set()
    for section in chosen:
        for row in section():
            print(line(row.cells()), flush=True)
            if section in PEERS and row.work.endswith("iteration"):
                compared.append(row)
            if row.against and row.theirs is None:
                absent.add(row.against)
    if absent:
        print(
            f"\nNot installed (or no Rscript on PATH), so not timed: {', '.join(sorted(absent))}."
        )
    elif set(PEERS) <= set(chosen):
        draw(compared, arguments.figure)
        print(f"\nDrew {arguments.figure}.")


if __name__ == "__main__":
    main()
