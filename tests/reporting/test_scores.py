import base64
import html
import re
import xml.etree.ElementTree as xml
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import calipers as cp
from calipers.analyses.judging import Rules
from calipers.analyses.overview import overview_of
from calipers.data.gathering import gather
from calipers.inference.evaluate import Evaluator
from calipers.inference.settings import Settings
from calipers.reporting.page import page_of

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
    assert sum(set(NAMES) <= set(image.itertext()) for image in images) == 4
    assert not any(name in page.read_text() for name in NAMES if "<" in name)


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
    assert len(re.findall(r"</h2>\s*<p[^>]*>.", text.partition("<nav>")[0])) == 4


@pytest.mark.slow
def test_a_million_rows_make_a_small_page(rng, tmp_path):
    mean, std = rng.normal(size=10**6), rng.uniform(0.1, 1, 10**6)
    path = cp.report(
        rng.normal(mean, std), cp.Normal(mean, std=std), n_resamples=100, path=tmp_path / "r.html"
    )
    assert path.stat().st_size < 3e6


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


def opening(*arguments, **options):
    text = cp.report(*arguments, **options, path="r.html").read_text().partition("<nav>")[0]
    return html.unescape(text.partition('class="answers"')[2])


@pytest.mark.parametrize(
    ("rows", "shift", "factor", "resamples", "answer"),
    [
        (500, 0, 1, 100, "Yes, on the whole."),
        (500, 2, 1, 100, "Its bias is why."),
        (5, 4, 1, 100, "No. Its 95% error bars hold 0%"),
        (500, 0, 0.5, 100, "too narrow"),
        (500, 0, 3, 100, "they are too wide"),
        (12, 0, 1, 100, "These rows cannot tell. Its 95%"),
        (500, 0, 1, 0, "Not tested."),
    ],
)
def test_only_a_test_that_passes_reassures(cli, rng, rows, shift, factor, resamples, answer):
    mean = 3 * rng.normal(size=rows)
    prediction = cp.Normal(mean, std=np.full(rows, 0.5 * factor))
    text = opening(rng.normal(mean + shift, 0.5), prediction, n_resamples=resamples)
    assert answer in text
    assert ("Yes" in text) == answer.startswith("Yes")


def test_no_model_is_recommended_while_its_rows_are_in_doubt(cli, rng):
    y, seeds = np.tile(rng.normal(size=100), 3), np.arange(300) // 100
    models = {"a": rng.normal(y, 0.1), "b": rng.normal(y, 0.5)}
    assert "Use a. It has the best rmse" in opening(y, models, run=seeds)
    assert ("Use a" in (text := opening(y, models, independent=True)), "targets recur" in text) == (
        False,
        True,
    )


def test_the_worst_misses_have_the_files_own_names(shared, cli):
    cli("report", shared / "data/roost_ensemble/predictions.csv", "--members", "pred_*")
    misses = Path("report.html").read_text().partition("<h2>The worst misses")[2]
    names = re.findall(r'<th scope="\w+">([^<]*)', misses)
    assert [x for x in names if x != "95% error bar"][:4] == ["composition", "PrO", "MnO2", "AgSO4"]


def test_plots_side_by_side_have_the_same_axes(model):
    y, p = model
    data = gather(y, {"a": p, "b": cp.Normal(p.mean / 2 + 1, std=3 * p.std)})
    page = page_of(overview_of(data, None, Settings.of(0.95, 0, 0), Rules()))
    rows = [x for section in page.sections for x in section.parts if isinstance(x, list)]
    limits = [[plot.limits for plot in plots if plot.limits] for plots in rows]
    assert [own[0] == own[1] for own in limits if own[1:]] == [True, True]


@pytest.mark.parametrize("roles", ["run", "time", "task", "by run", "task run", "censored"])
def test_the_page_takes_every_design(cli, model, roles):
    (y, p), columns = model, {"by": np.arange(300) % 3, "run": np.arange(300) // 100}
    frame = pd.DataFrame(columns | {"y": y, "a": p.mean, "b": p.mean / 2, "s": p.std})
    frame = frame.assign(time=np.arange(300), task=frame.by, sign=np.where(y < -1, "<", "="))
    options = {role: role for role in roles.split()}
    if roles == "censored":
        options = {"censored": "bound", "qualifier": "sign"}
    data = cp.read(frame, mean=["a", "b"], std=["s", "s"], **options)
    assert "significantly better than b" in opening(data, n_resamples=50)
    text = Path("r.html").read_text()
    assert ("Over runs and time" in text) == (roles in ("run", "time", "by run"))
    assert ("these tasks only" in text) == ("task" in roles)


def test_random_and_perfect_picks(cli, rng):
    y = np.arange(100.0)
    assert "would give 49.5, and perfect ones 9.5." in opening(y, y, maximize=False)
    fold = np.repeat(np.arange(10), [1000, *[50] * 9])
    y = rng.normal(2.0 * (fold > 0))
    text = opening(y, rng.normal(2.0 * (fold > 0)), run=fold, n_resamples=100)
    assert f"Random picks would give {pd.Series(y).groupby(fold).mean().mean():.2f}" in text
    assert "not significantly better than random" in text
    small = pd.DataFrame({"y": y[:200], "y_pred": y[200:400], "t": np.arange(200) // 4})
    assert "Random picks would hold 25%" in opening(cp.read(small, task="t"), n_resamples=50)


def test_one_failing_task_is_no_pass(cli, rng):
    frame = pd.DataFrame({"y_pred": 3 * rng.normal(size=3000), "t": np.arange(3000) % 10})
    frame = frame.assign(y=rng.normal(frame.y_pred), y_std=np.where(frame.t, 1.08, 0.6))
    assert "Not fully." in opening(cp.read(frame, task="t"), n_resamples=50)


@pytest.mark.parametrize(("std", "answer"), [(1, "cannot confirm"), (0.4, "change them by hand")])
def test_the_exact_rows_of_censored_data_accuse_nobody(cli, rng, std, answer):
    y = rng.normal(mean := rng.normal(0, 0.6, 1000))
    frame = pd.DataFrame({"y": y.clip(0.5), "y_pred": mean, "q": np.where(y < 0.5, "<", "=")})
    text = opening(cp.read(frame.assign(y_std=std), censored="bound", qualifier="q"))
    assert answer in text
    assert "would do as well" not in text


def test_scores_on_another_scale_are_ranked_only_by_order(cli, model):
    y, p = model
    models = {"a": 20 * p.mean, "b": 10 * (p.mean + y[::-1])}
    assert "rmse cannot rank" in opening(y, models, n_resamples=50)
    assert "a has the best recall_at_50" in opening(y, models, metrics="recall_at_50").replace(
        "Use a. It", "a"
    )


def test_the_report_computes_nothing_twice(model, tmp_path, monkeypatch):
    calls, estimates = [], Evaluator.estimates

    def counted(self, metric, models, batch):
        calls.extend((metric.key, name, subset) for name in models for subset in batch.subsets)
        return estimates(self, metric, models, batch)

    monkeypatch.setattr(Evaluator, "estimates", counted)
    models = {"normal": model[1], "point": model[1].mean + 0.1}
    cp.report(model[0], models, by=np.arange(300) % 2, path=tmp_path / "r.html")
    assert len(calls) == len(set(calls)) > 40
