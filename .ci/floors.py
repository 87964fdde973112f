"""Prints the lowest version that pyproject.toml allows of each package that users install, as constraints."""

import re
import tomllib
from pathlib import Path

FOR_DEVELOPERS = {"bench", "lint", "test"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
wanted = project["dependencies"] + [one for name in extras.keys() - FOR_DEVELOPERS for one in extras[name]]
for requirement in sorted(wanted):
    if not (floor := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement)):
        raise SystemExit(f"{requirement} in pyproject.toml needs a lowest version, as in NAME>=1.2.")
    print(f"{floor[1]}=={floor[2]}")
