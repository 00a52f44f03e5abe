import base64
import os
import re
import shutil
import xml.etree.ElementTree as xml
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import calipers as cp

NAMES = ["<b>x</b>", r"$\nosuch$", "_hidden"]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def page(model, tmp_path):
    targets, p = model
    models = {
        name: cp.Normal(p.mean + at / 5, std=p.std / (at + 1)) for at, name in enumerate(NAMES)
    }
    return cp.report(targets, models, by=np.arange(300) % 2, path=tmp_path / "report.html")


@pytest.mark.parametrize("maximize", [True, False])
def test_the_selection_plot_draws_the_metric(model, ax, maximize):
    targets, means = model[0], model[1].mean.round(1)
    assert cp.plots.selection(targets, means, maximize=maximize, ax=ax) is ax
    for line, scores in zip(ax.lines, (targets, means), strict=False):
        expected = [
            cp.metrics.selected_mean_at_k(targets, scores, k=int(k), maximize=maximize)
            for k in line.get_xdata()
        ]
        assert line.get_ydata() == pytest.approx(expected)


def test_the_calibration_plot_draws_coverage(model, ax):
    levels, held = cp.plots.calibration(*model, ax=ax).lines[0].get_data()
    assert len(levels) == 100
    assert held[1:-1] == pytest.approx(
        [cp.metrics.coverage(*model, level=level) for level in levels[1:-1]]
    )


@pytest.mark.parametrize("plot", [cp.plots.parity, cp.plots.error_against_spread])
@pytest.mark.parametrize(("copies", "drawn"), [(1, "PathCollection"), (10, "QuadMesh")])
def test_large_input_is_drawn_as_a_density(model, ax, plot, copies, drawn):
    rows = np.arange(300).repeat(copies)
    assert type(plot(model[0][rows], model[1][rows], ax=ax).collections[0]).__name__ == drawn


@pytest.mark.parametrize("run", [cp.score, cp.compare])
def test_models_are_drawn_best_first(model, ax, run):
    result = run(model[0], {"poor": model[1].mean + 1, "good": model[1].mean})
    assert [
        label.get_text() for label in cp.plots.ranking(result, "r2", ax=ax).get_yticklabels()
    ] == ["good", "poor"]


def test_names_appear_as_typed_in_the_plots(page):
    images = [
        xml.fromstring(base64.b64decode(data))
        for data in re.findall(r"base64,([^\"]+)", page.read_text())
    ]
    assert sum(set(NAMES) <= set(image.itertext()) for image in images) == 3
    assert "<b>" not in page.read_text()


@pytest.mark.parametrize(
    "kind", ["point", "interval", "quantiles", "members", "constant", "one row"]
)
def test_every_kind_of_prediction_gets_all_four_answers(model, tmp_path, kind):
    y, p = model
    given = {
        "point": (y, p.mean),
        "interval": (y, {"a": cp.Interval(*p.interval(0.9), level=0.9), "b": p.mean}),
        "quantiles": (
            y,
            cp.Quantiles(
                np.column_stack([p.quantile(x) for x in (0.1, 0.5, 0.9)]), [0.1, 0.5, 0.9]
            ),
        ),
        "members": (y, cp.Ensemble(np.column_stack(p.interval(0.5)))),
        "constant": (0 * y, cp.Normal(0 * y, std=0 * y)),
        "one row": (y[:1], {"a": p[:1], "b": p[:1]}),
    }[kind]
    text = cp.report(*given, path=tmp_path / "r.html").read_text()
    assert len(re.findall(r"</h2>\s*<p>\w", text.partition("What the metrics")[0])) == 4


@pytest.mark.slow
def test_a_million_rows_make_a_small_page(rng, tmp_path):
    mean, std = rng.normal(size=10**6), rng.uniform(0.1, 1, 10**6)
    path = cp.report(
        rng.normal(mean, std), cp.Normal(mean, std=std), n_resamples=100, path=tmp_path / "r.html"
    )
    assert path.stat().st_size < 3e6


@pytest.mark.peer
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_in_a_browser(page, peer, width):
    browser_path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with peer("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=quiet)
        tab, complaints, requests = (
            browser.new_page(viewport={"width": width, "height": 800}),
            [],
            [],
        )
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(page.as_uri())
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert all(name in tab.inner_text("body") for name in NAMES)


def test_threads_and_the_users_settings_do_not_change_the_page(model, tmp_path, monkeypatch):
    def page(at):
        return cp.report(*model, path=tmp_path / f"{at}.html", n_resamples=50).read_text()

    expected = page(0)
    monkeypatch.chdir(tmp_path)
    with matplotlib.rc_context({"svg.image_inline": False, "font.size": 30}):
        before = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(page, range(4))) == {expected}
        assert dict.items(matplotlib.rcParams) == dict.items(before)
