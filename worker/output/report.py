"""A reply as one HTML file, which holds Plotly's script and may load nothing."""

import base64
import hashlib
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from worker.output.view import Cell, Line, View, view_of
from worker.text import printable

_TITLES = {
    "itemsets": "What goes together",
    "rules": "Rules",
    "compare": "What changed",
    "support": "Trends",
    "sequences": "Paths",
    "funnel": "Funnel",
    "recommend": "Recommendations",
    "status": "Stored history",
}
_DRAW = """
const {data, layout} = JSON.parse(document.getElementById("figure").textContent);
Plotly.newPlot("picture", data, layout, {displayModeBar: false, responsive: true});
"""
_STYLE = """
body { font: 15px/1.5 Inter, system-ui, sans-serif; color: #1b1f33; background: #fff; }
main { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin: 0; font-size: 1.6rem; }
code { overflow-wrap: anywhere; }
small, figcaption, dd, code { color: #5d657c; font-size: .85rem; }
mark { padding: .15rem .6rem; border-radius: 1rem; font-weight: 600; }
.exact { color: #0a6b5d; background: #dcf5f0; }
.estimate { color: #855100; background: #fdf0d5; }
figure { margin: 1.5rem 0; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .6rem; border-bottom: 1px solid #e4e7f0; text-align: right; white-space: nowrap; }
tr > :first-child { text-align: left; white-space: normal; overflow-wrap: anywhere; }
small { display: block; }
bdi { padding: .1rem .4rem; border-radius: .3rem; background: #eef0f8; }
dl { display: grid; grid-template-columns: auto 1fr; gap: .2rem 1rem; align-items: baseline; }
dd { margin: 0; }
"""


def plotly_script() -> Path:
    """Found without importing Plotly, which is slow."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def report(reply: dict[str, Any], command: str = "") -> str:
    """`command` tells the reader what was asked."""
    view, title = view_of(reply), _TITLES[reply["type"]]
    scripts = [plotly_script().read_text(encoding="utf-8"), _DRAW]
    allowed = " ".join(f"'sha256-{_digest(script)}'" for script in scripts)
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {allowed}"
    verdict = "exact" if view.exact else "estimate"
    figure = msgspec.json.encode(view.figure).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{_STYLE}</style>
<main>
<h1>{title}</h1>
<code>{_text(command)}</code>
<p><mark class="{verdict}">{verdict.title()}</mark> {_text(" · ".join(view.facts))}
{"· The limit cut more." * view.truncated}</p>
{"".join(f"<p>{_text(note)}</p>" for note in view.notes)}
<figure><div id="picture"></div>
<figcaption>{_text(view.figure["layout"]["meta"]["caption"])}</figcaption></figure>
{_table(view)}
<dl>{"".join(f"<dt>{_text(one.title)}<dd>{_text(one.meaning)}" for one in view.headings)}</dl>
</main>
<script type="application/json" id="figure">{figure}</script>
{"".join(f"<script>{script}</script>" for script in scripts)}
</html>
"""


def _table(view: View) -> str:
    headings = "".join(f"<th>{_text(heading.title)}" for heading in view.headings)
    return f"<table><thead><tr>{headings}<tbody>\n{''.join(map(_row, view.lines))}</table>"


def _row(line: Line) -> str:
    groups = (" ".join(f"<bdi>{_text(item)}</bdi>" for item in group) for group in line.pattern)
    return f"<tr><td>{' → '.join(groups)}{''.join(map(_cell, line.cells))}\n"


def _cell(cell: Cell) -> str:
    return f"<td>{_text(cell.text)}" + f"<small>{_text(cell.bounds)}</small>" * bool(cell.bounds)


def _text(text: str) -> str:
    return escape(printable(text))


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
