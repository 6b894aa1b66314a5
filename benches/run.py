"""Prints the table of speeds.

Times are CPU time on one thread unless a row says otherwise. An iteration is a whole call of
`fit`, or of the peer's function, divided by its iterations. k is the mean number of clusters, ESS/s
the effective draws of k per CPU second, and MB the peak memory that the call added.
"""

import argparse

import calls
import curves
import peers
import reading
import samplers
import search
from measure import HEADER, RULE, line

PEERS = [peers.bnpmix, peers.ppmsuite, peers.authors]
USUAL = [
    *PEERS,
    *[curves.rbeast, search.salso, curves.jumps],
    *[samplers.reference, samplers.scaling, samplers.shapes, samplers.cores, samplers.arrival],
    *[calls.results, calls.tables, reading.csv_files, calls.imports],
]
SECTIONS = {section.__name__: [section] for section in [*USUAL, samplers.million]} | {
    "peers": PEERS
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    chosen = [section for name in arguments.sections for section in SECTIONS[name]] or USUAL

    print(line(HEADER), line(RULE), sep="\n")
    absent = set()
    for section in chosen:
        for row in section():
            print(line(row.cells()), flush=True)
            if row.against and row.theirs is None:
                absent.add(row.against)
    if absent:
        print(
            f"\nNot installed (or no Rscript on PATH), so not timed: {', '.join(sorted(absent))}."
        )


if __name__ == "__main__":
    main()
