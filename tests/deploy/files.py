"""The files in deploy/, parsed, and the tables of the monitoring page."""

import json
import re

import yaml

from tests.broker.deployment import ROOT

DEPLOY = ROOT / "deploy"


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def rules():
    return [rule for group in load("prometheus/rules.yml")["groups"] for rule in group["rules"]]


def alerts():
    return [rule for rule in rules() if "alert" in rule]


def panels():
    return json.loads((DEPLOY / "grafana/dashboards/pbv.json").read_text())["panels"]


def documented(prefix):
    """The rows of docs/monitoring.md whose first cell is a name with this prefix, as lists of cells."""
    rows = re.findall(rf"^\| (`{prefix}.*) \|$", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    return [row.replace("`", "").split(" | ") for row in rows]
