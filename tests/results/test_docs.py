"""Runs the Python blocks of the README and the docs, page by page, and follows their links."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import partita
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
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


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text("utf-8")))
    members = [*partita.__all__, *dir(partita.Fit), *dir(partita.Fit(None).plot)]
    assert not {name for name in members if not name.startswith("_")} - listed
