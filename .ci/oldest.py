"""Prints pip constraints that hold each dependency at the least version that partita declares."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in group:
        name, version = requirement.split(">=")
        print(f"{name.partition('[')[0]}=={version}")
