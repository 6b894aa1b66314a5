"""Runs the Python blocks of the README and the docs, page by page, and follows their links."""

import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import partita
import pytest
from partita.curves.plots import CurvePlots
from partita.joint.plots import MixturePlots
from partita.plot import GapPlots, RegressionPlots

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```py(?:thon)?\n(.*?)^```", re.DOTALL | re.MULTILINE)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=page_name
)
@pytest.mark.filterwarnings("error::partita.ConvergenceWarning")
def test_the_code_runs_without_a_convergence_warning(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # Errors then name the page's line.
        exec(compile(padding + block[1], page, "exec"), names)
    plt.close("all")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert not [link for link in links if not leads_somewhere(page, link)]


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert not [page for page in others if f"]({page_name(page)})" not in prose(readme)]


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text("utf-8")))
    kinds = [*partita.Fit.__subclasses__(), CurvePlots, GapPlots, MixturePlots, RegressionPlots]
    exported = [getattr(partita, name) for name in partita.__all__]
    names = {
        *partita.__all__,
        *(name for kind in kinds for name in dir(kind)),
        *(field.name for each in exported if is_dataclass(each) for field in fields(each)),
    }
    internal = {"models", "of"}
    assert not {name for name in names if not name.startswith("_")} - internal - listed
