"""What someone at the explorer waits for, on the demo's data while it streams."""

import re
import subprocess
from statistics import median

from tests import browser
from tests.benchmarks.measuring import ms, table
from tests.broker.deployment import PBV

# Each promises the page's clock at the frame after the picture is drawn.
_DRAWN = """() => new Promise(done => {
    const answer = document.getElementById("answer");
    const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    const look = () => answer.ariaBusy === "false" && answer.querySelector(".main-svg") && painted();
    look();
    new MutationObserver(look).observe(answer, {attributeFilter: ["aria-busy"]});
})"""
_MOVED = f"""async (step) => {{
    const slider = document.querySelector("input[type=range]"), started = performance.now();
    slider.valueAsNumber += step;
    slider.dispatchEvent(new Event("input"));
    const answer = document.getElementById("answer");
    await new Promise(asked => new MutationObserver(asked).observe(answer, {{attributes: true}}));
    return await ({_DRAWN})() - started;
}}"""


def explorer(_folder):
    row = table("The explorer, on the demo", "What", "Median ms", "Worst ms")
    with subprocess.Popen([*PBV, "demo", "--stay"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(found[0] for line in demo.stdout if (found := re.search(r"http\S+#token=\S+", line)))
            with browser.chromium() as chromium:
                for name, waits_ms in _waits(chromium, link):
                    row(name, ms(median(waits_ms) / 1000), ms(max(waits_ms) / 1000))
        finally:
            demo.terminate()


def _waits(chromium, link):
    firsts = []
    for _ in range(5):
        with chromium.new_context(viewport={"width": 1400, "height": 900}) as fresh:
            page = fresh.new_page()
            page.goto(link, wait_until="domcontentloaded")
            firsts.append(page.evaluate(_DRAWN))
    yield "The first picture, with an empty cache", firsts
    page = chromium.new_page(viewport={"width": 1400, "height": 900})
    for view, support in (("together", 0.03), ("rules", 0.03)):
        page.goto(f"{link}&view={view}&support={support}")
        page.evaluate(_DRAWN)
        yield f"A moved slider, in {view}", [page.evaluate(_MOVED, step) for step in [-1] * 8 + [1] * 8]
