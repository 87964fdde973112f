"""The explorer in headless Chromium, through `pbv serve` and Kafka to a real worker."""

import json
import re
import signal
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

import pytest
from playwright.sync_api import expect

from tests import browser
from tests.broker.deployment import Deployment
from tests.broker.forking import Forked
from tests.waiting import wait_until
from tests.worker.web import shop

pytestmark = pytest.mark.skipif(not browser.executable(), reason="needs Chromium on the PATH")

ORDERS = list(shop.orders(12_000))
TOO_LITTLE_FOR_THEM = "80KiB"
NEWEST = {"from": "2026-03-20T00:00:00Z"}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    with Deployment(broker, folder, partitions=1) as deployment, browser.chromium() as chromium:
        log = folder / "serve.log"
        server = Forked(["worker", "serve", "--address", "127.0.0.1:0", *deployment.flags], log, log)
        try:
            deployment.send(ORDERS)
            worker = deployment.start("--field", "store", "--memory", TOO_LITTLE_FOR_THEM)
            deployment.client.query("status")
            link = wait_until(lambda: re.search(r"http://\S+", log.read_text()), "the link")[0]
            page, faults = chromium.new_page(viewport={"width": 1400, "height": 1000}), []
            url = link.partition("#")[0]
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
            page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
            page.goto(link)
            page.wait_for_selector(f"{browser.SETTLED} table", timeout=60_000)
            opened_at = page.url
            yield SimpleNamespace(**locals())
            server.send_signal(signal.SIGTERM)
            assert server.wait() == 0
            assert log.read_text() == f"The explorer is at {link}\n"
        finally:
            server.kill()


@pytest.fixture
def page(stack):
    """After each test, no name has become an element, and nothing has failed or gone to another address."""
    yield stack.page
    stack.page.unroute_all(behavior="ignoreErrors")
    assert stack.page.locator("main img, dialog img, .picture a, .item *").count() == 0
    faults, stack.faults[:] = stack.faults[:], []
    assert faults == []


def show(page, **state):
    fields = {name: value if isinstance(value, str) else json.dumps(value) for name, value in state.items()}
    page.evaluate("hash => location.hash = hash", urlencode(fields) or "view=together")
    settle(page)


def settle(page):
    page.wait_for_selector(browser.SETTLED, timeout=60_000)


def address(page):
    return dict(parse_qsl(page.evaluate("location.hash.slice(1)")))


def patterns(page):
    settle(page)
    script = "rows => rows.map(row => [...row.querySelectorAll('.item')].map(item => item.textContent))"
    return page.locator("#answer tbody tr").evaluate_all(script)


def cells(page, column):
    settle(page)
    return page.locator(f"#answer tbody td:nth-child({column})").all_text_contents()


def drawn(page, within="#answer"):
    return page.locator(f"{within} .picture text").all_text_contents()


def count(*items, **equal):
    newest = [order for order in ORDERS if order["timestamp"] >= NEWEST["from"][:10]]
    return sum(set(items) <= set(order["items"]) and equal.items() <= order.items() for order in newest)


def choose(page, label, text):
    page.get_by_role("combobox", name=label, exact=True).fill(text)
    expect(page.get_by_role("option").filter(has=page.locator("small")).first).not_to_contain_text("as typed")
    page.keyboard.press("Enter")


def drag(page, start, stop):
    box = page.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + stop * box["width"], box["y"] + 30)
    page.mouse.up()


def test_opening_the_link_takes_the_token_out_of_the_address(stack):
    assert "#token=" in stack.link and "token" not in stack.opened_at


def test_what_goes_together_is_drawn_with_names_as_text_and_a_dot_opens_its_trend(page):
    show(page, **NEWEST)
    pair = sorted([shop.IMAGE, shop.SCRIPT])
    assert cells(page, 2)[patterns(page).index(pair)] == f"{count(*pair):,}"
    assert {shop.SCRIPT, shop.TEMPLATE, shop.FORMULA} <= set(drawn(page))
    expect(page.locator(".badge")).to_have_text("Exact")
    dot = page.locator("#answer .trace").last.locator(".point").first
    dot.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(" + ".join(patterns(page)[0]))
    dot.click(force=True)
    expect(page.locator("dialog .picture .point").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("open="))


def test_estimates_show_as_such_and_a_refusal_offers_its_remedy(page):
    show(page)
    expect(page.locator(".badge")).to_have_text("Estimate")
    assert re.fullmatch(r"≈ [\d,]+ to [\d,]+", cells(page, 2)[0])
    assert 0 < page.locator(".bars .estimated").count() < page.locator(".bars i").count()
    show(page, support="0.0002", longest="2")
    page.get_by_role("button", name="Read history again, exactly").click()
    expect(page.locator(".badge")).to_have_text("Exact")


def test_a_support_that_is_too_low_can_be_left_to_the_worker(page):
    show(page, support="0.0002")
    page.get_by_role("button", name="Choose the support for me").click()
    expect(page.locator(".badge")).to_have_text("Estimate")


def test_estimated_rules_offer_the_unsure_ones_until_they_are_included(page):
    offer = page.get_by_role("button", name="Include unsure ones")
    show(page, view="rules", **NEWEST)
    expect(offer).to_have_count(0)
    show(page, view="rules")
    offer.click()
    expect(page.get_by_text("Rough results included")).to_be_visible()
    expect(offer).to_have_count(0)


def test_the_slider_moves_the_answer_by_keyboard_and_back_undoes_it(page):
    show(page, support="0.3", **NEWEST)
    before = patterns(page)
    page.get_by_role("slider").press("End")
    expect(page.get_by_text("Nothing was found")).to_be_visible()
    assert address(page)["support"] == "0.9"
    page.go_back()
    expect(page.locator("#answer tbody tr")).to_have_count(len(before))
    assert patterns(page) == before


def test_a_newer_question_cancels_the_older_one(page):
    show(page, **NEWEST)
    held = []
    page.route("**/view", lambda route: held.append(route), times=1)
    with page.expect_request("**/view"):
        page.get_by_role("link", name="Rules").click()
    with page.expect_event("requestfailed") as failed:
        page.get_by_role("link", name="Trends").click()
    assert failed.value.post_data_json["type"] == "rules"
    assert [len(pattern) for pattern in patterns(page)] == [1] * 5


def test_a_filter_offers_its_values_and_the_search_box_finds_items(page):
    show(page, **NEWEST)
    page.get_by_role("button", name="Add a filter").click()
    page.locator("dialog").get_by_role("button", name=shop.STORES[1]).click()
    page.get_by_role("button", name="Apply").click()
    choose(page, "With these items", "onerror")
    assert all(shop.IMAGE in pattern for pattern in patterns(page))
    assert cells(page, 2)[0] == f"{count(shop.IMAGE, store=shop.STORES[1]):,}"
    choose(page, "Leaving out", "script")
    assert not any(shop.SCRIPT in pattern for pattern in patterns(page))
    page.get_by_role("button", name="Choose what to look at").click()
    page.get_by_role("checkbox", name="store").check()
    page.get_by_role("button", name="Apply").click()
    assert f"store={shop.STORES[1]}" in patterns(page)[0]


def test_rules_sort_by_a_column_whose_term_is_explained(page):
    show(page, view="rules", **NEWEST)
    assert {shop.IMAGE, shop.SCRIPT} in map(set, patterns(page))
    assert any(shop.TEMPLATE in text for text in drawn(page))
    page.get_by_role("button", name="Count", exact=True).press("Enter")
    page.keyboard.press("Enter")
    counts = [int(text) for text in cells(page, 4)]
    assert counts == sorted(counts) and len(set(counts)) > 1
    page.get_by_role("button", name="Lift").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("likelier")


def test_dragging_twice_compares_two_periods(page):
    show(page)
    drag(page, 0.8, 0.999)
    page.get_by_role("button", name="Baseline", exact=True).click()
    drag(page, 0.7, 0.4)
    state = address(page)
    assert state["view"] == "changes"
    assert "2026-03-08" < state["baseline_from"] < state["baseline_to"] < "2026-03-16" < state["from"]
    assert set(patterns(page)[0]) <= {shop.FORMULA, shop.TEMPLATE}
    assert any(shop.FORMULA in text for text in drawn(page))


def test_a_trend_has_its_bounds_as_a_band(page):
    show(page, view="trends", items=[shop.IMAGE, shop.LINK])
    assert {shop.IMAGE, shop.LINK} <= set(drawn(page))
    assert page.locator("#answer .js-fill").count() == 2


def test_paths_are_a_flow_diagram_and_a_row_opens_one_over_time(page):
    show(page, view="paths", items=[shop.LINK, "tea"])
    assert patterns(page)[0] == [shop.LINK, "tea"]
    assert page.locator(".sankey-link").count() > 0
    assert any(text.startswith("<a href") for text in drawn(page))
    page.locator("#answer tbody button").first.press("Enter")
    expect(page.locator("dialog .picture .point").first).to_be_visible()


def test_a_funnel_is_built_step_by_step(page):
    show(page, view="funnel", accuracy="exact")
    choose(page, "Steps, in order", "href")
    choose(page, "Steps, in order", "tea")
    reached = [len({o["sequence"] for o in ORDERS if item in o["items"]}) for item in (shop.LINK, "tea")]
    assert cells(page, 2) == [f"{number:,}" for number in reached]
    assert any(shop.LINK in text for text in drawn(page))


def test_a_basket_gets_recommendations(page):
    show(page, view="recommend")
    page.locator(".offers").get_by_role("button", name=shop.IMAGE).click()
    assert patterns(page)[0] == [shop.IMAGE, shop.SCRIPT]
    assert any(text.startswith(shop.SCRIPT) for text in drawn(page))


def test_a_view_is_saved_and_shared_without_the_token(page, stack):
    show(page, **NEWEST)
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as CSV").click()
    assert len(saved.value.path().read_text().splitlines()) == len(patterns(page)) + 1
    page.get_by_role("button", name="Share").click()
    link, command, request = page.locator("dialog code").all_text_contents()
    assert "token" not in link + command
    assert command.startswith("pbv query itemsets ") and stack.deployment.topics.name in command
    results = stack.deployment.client.query(**json.loads(request))["results"]
    assert [result["items"] for result in results] == patterns(page)
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save a report").click()
    page.keyboard.press("Escape")
    saved.value.save_as(path := stack.folder / "report.html")
    report, requested = stack.chromium.new_page(), []
    report.on("request", lambda sent: requested.append(sent.url))
    report.goto(path.as_uri())
    expect(report.locator("#picture text").filter(has_text=shop.SCRIPT)).to_have_text(shop.SCRIPT)
    assert shop.IMAGE in report.locator("bdi").all_text_contents()
    assert requested == [path.as_uri()]
    report.close()


def test_a_view_becomes_a_watch_which_can_be_removed(page, stack):
    show(page, view="rules", where={"store": ["north"]})
    page.get_by_role("button", name="Watch").click()
    page.get_by_label("Name").fill("north-rules")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("Watching north-rules.")
    (watch,) = stack.deployment.client.query("watches")["results"]
    assert (watch["request"]["where"], watch["request"]["interval"]) == ({"store": ["north"]}, {"last": "1h"})
    page.get_by_role("link", name="Watches").click()
    page.get_by_role("button", name="Remove north-rules").click()
    page.locator("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Nothing is being watched")).to_be_visible()


def test_it_fits_a_narrow_window_and_its_figures_follow_the_theme(page):
    show(page, view="rules", **NEWEST)
    label = page.locator("#answer .picture text").first
    page.get_by_role("button", name="Dark").click()
    expect(label).to_have_css("fill", "rgb(232, 234, 244)")
    page.get_by_role("button", name="Light").click()
    expect(label).to_have_css("fill", "rgb(27, 31, 51)")
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.set_viewport_size({"width": 1400, "height": 1000})


def test_it_carries_on_after_a_lost_connection_and_a_wrong_token(page, stack):
    show(page, **NEWEST)
    page.route("**/{view,query}", lambda route: route.abort())
    show(page, view="rules")
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#answer table")).to_be_visible()
    page.evaluate("location.hash = 'token=wrong'")
    page.get_by_label("Token").fill(stack.link.partition("=")[2])
    page.keyboard.press("Enter")
    expect(page.locator("#answer table")).to_be_visible()


def test_it_says_when_no_worker_answers(page, stack, real_broker):
    stack.worker.stop()
    show(page, view="rules", support="0.1")
    expect(page.locator("#answer")).to_contain_text("Start one with `pbv run`")
    expect(page.get_by_role("alert")).to_contain_text("No worker is answering")
