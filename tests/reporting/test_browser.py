"""The pages as Chromium shows and prints them."""

import io
import os
import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

pytestmark = pytest.mark.peer
ROOT = Path(__file__).parents[2]
COMMANDS = {
    "two": "report examples/gp.csv examples/forest.csv --by fold",
    "sampl7": "report $D/sampl7/submissions.csv --target 'logP (exp)' --mean 'logP (calc)' "
    "--std 'logP model uncertainty' --model-column method_name --id 'Molecule ID'",
    "leaderboard": "leaderboard $D/proteingym/spearman_by_assay.csv --value '*' --better higher "
    "--ignore 'Number of Mutants' --drop-missing",
    "campaign": "campaign $D'/campaign/{model}/seed={run}/acq_round_{round}.csv'",
    "selection": "select examples/batch/pool.csv -k 24 --validation examples/batch/validation.csv",
}
# The elements that are not wholly on the screen from side to side, or that their box cuts off.
HIDDEN = """selector => [...document.querySelectorAll(selector)].filter(element => {
    const box = element.getBoundingClientRect();
    return element.textContent && !(box.width && box.left >= 0 && box.right <= innerWidth);
}).map(element => element.textContent)"""


@pytest.fixture(scope="module", params=COMMANDS)
def page(request, shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "page.html"
    command = f"{sys.executable} -m calipers {COMMANDS[request.param]} -o {path}"
    environment = os.environ | {"D": str(shared / "data")}
    subprocess.run(command, shell=True, cwd=ROOT, env=environment, check=True)
    return path


@pytest.fixture(scope="module")
def browser(peer):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with peer("playwright.sync_api").sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.mark.parametrize("width", [390, 1280])
def test_the_verdict_comes_first_and_none_is_hidden(browser, page, width):
    tab, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(page.as_uri())
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
    verdict = tab.locator(".answers p").first
    assert re.search("best|Expect", verdict.inner_text())
    assert verdict.bounding_box()["y"] + verdict.bounding_box()["height"] < 500
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    hidden = tab.evaluate(HIDDEN, "td, p")
    assert [x for x in hidden if re.search("best|better|worse|undecided|fail", x)] == []
    assert width == 390 or hidden == []


def test_a_scrolled_table_keeps_its_names_and_its_header(browser, page):
    tab = browser.new_page(viewport={"width": 390, "height": 800})
    tab.goto(page.as_uri())
    drifts = tab.evaluate("""[...document.querySelectorAll(".scrolls")].map(box => {
        box.scrollTo(9999, 9999);
        const [own, name, head] = [box, box.querySelector("tbody th"), box.querySelector("th")]
            .map(element => element.getBoundingClientRect());
        return Math.max(own.left - name.left, own.top - head.top);
    })""")
    assert max(drifts, default=0) < 1


def test_print_holds_every_table_and_finding_whole(browser, page, peer):
    def squeezed(text):
        return "".join(unicodedata.normalize("NFKC", text).split())

    tab = browser.new_page()
    tab.goto(page.as_uri())
    expected = tab.locator("tr, .finding").all_text_contents()
    sheets = peer("pypdf").PdfReader(io.BytesIO(tab.pdf(format="A4"))).pages
    printed = squeezed("".join(sheet.extract_text() for sheet in sheets))
    assert [text for text in expected if squeezed(text) not in printed] == []
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 700, "height": 1000})
    assert tab.evaluate(HIDDEN, "td, th, p") == []


def test_dark_mode(browser, page):
    def brightness(scheme):
        tab = browser.new_page(color_scheme=scheme)
        tab.goto(page.as_uri())
        return int(
            tab.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    assert brightness("dark") < 50 < 200 < brightness("light")
