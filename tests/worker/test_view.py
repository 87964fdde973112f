"""A reply made ready for a page, and as a report."""

import html
import re

from tests.worker.web import shop
from worker.output.report import plotly_script, report
from worker.output.view import view_of

RESULT = {"items": [shop.SCRIPT, "tea"], "count": 1200, "support": 0.3}
REPLY = {"type": "itemsets", "exact": True, "truncated": False, "transactions": 4000, "results": [RESULT]}


def cells(reply):
    (line,) = view_of(reply).lines
    return [(cell.text, cell.bounds) for cell in line.cells]


def test_an_estimate_is_marked_and_has_its_bounds_unless_they_agree():
    def estimate(low, high):
        return REPLY | {"exact": False, "results": [RESULT | {"count_low": low, "count_high": high}]}

    assert cells(estimate(1100, 1300)) == [("≈ 1,200", "1,100 to 1,300"), ("≈ 30.0%", "")]
    assert cells(estimate(1200, 1200)) == cells(REPLY) == [("1,200", ""), ("30.0%", "")]


def test_a_view_says_which_records_are_not_in_it():
    facts = view_of(REPLY | {"lost_offsets": 5, "rejected": 6, "lag": 7}).facts
    assert facts[2:] == ["5 records lost", "6 records rejected", "7 records not yet read"]
    assert view_of(REPLY | {"lag": 0}).facts == facts[:2] == ["1 result", "4,000 transactions"]


def test_a_reports_command_notes_and_figure_stay_text():
    whole = report(REPLY | {"notes": [shop.IMAGE]}, shop.LINK)
    page = whole.replace(plotly_script().read_text("utf-8"), "")
    for text in (shop.IMAGE, shop.LINK, shop.SCRIPT):
        assert html.escape(text) in page and text not in page
    assert "<" not in re.search(r'id="figure">(.*)</script>\n<script>', page)[1]
