"""The plots, drawn from checked rows and from results. `calipers.plots` is their public face."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from calipers import metrics
from calipers.data.dataset import UNNAMED, Dataset
from calipers.data.predictions.bounds import quantile_levels
from calipers.errors import require
from calipers.inference.designs import design_of
from calipers.inference.ranks import ranks
from calipers.metrics import calibration
from calipers.metrics.rows import Rows
from calipers.metrics.tallies import Units
from calipers.results.campaign import Campaign
from calipers.results.document import printable
from calipers.results.leaderboard import Leaderboard, Ranked
from calipers.results.result import key_among
from calipers.results.rows import Score, shortfall
from calipers.typing import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart. Lines differ in dashes too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ("-", "--", "-.", ":")
GUIDE = "#555555"
_MOST_POINTS = 2000
_LEGEND_ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "ncols": 2,
    "frameon": False,
    "fontsize": "small",
    "borderaxespad": 0.2,
    "columnspacing": 1,
}


def rows_of(data: Dataset) -> dict[str, Rows]:
    alone = {name: data.only([name]) for name in data.models}
    return {n: Rows(x.observations, x.models[n], x.weights, x.maximize) for n, x in alone.items()}


def _axes(ax: "Axes | None") -> "Axes":
    return ax or require("matplotlib.pyplot", "report").subplots(layout="constrained")[1]


def _style(at: int, name: str) -> dict[str, Any]:
    label = "the model" if name == UNNAMED else name
    return {"color": COLOURS[at % len(COLOURS)], "ls": DASHES[at % len(DASHES)], "label": label}


def _finish(ax: "Axes", xlabel: str, ylabel: str, legend: Sequence[Any] = ()) -> "Axes":
    """Label the plot. Users' names are shown as typed: a $ is no formula, and a _ hides nothing."""
    ax.set_xlabel(printable(xlabel), parse_math=False)
    ax.set_ylabel(printable(ylabel), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        box = ax.legend(legend, [" "] * len(legend), **_LEGEND_ABOVE)
        for text, artist in zip(box.get_texts(), legend, strict=True):
            text.set(text=_short(artist.get_label(), 28), parse_math=False)
    return ax


def _short(name: str, most: int) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most - 11]}…{name[-10:]}"


def _cloud(ax: "Axes", x: Floats, y: Floats) -> None:
    """Points, or their density where there are too many to see."""
    if len(x) <= _MOST_POINTS:
        faint = min(0.9, max(0.3, 100 / len(x)))
        ax.scatter(x, y, s=14, color=COLOURS[0], alpha=faint, lw=0, rasterized=len(x) > 300)
        return
    counts, x_edges, y_edges = np.histogram2d(x, y, bins=70)
    seen = np.ma.masked_equal(counts.T, 0)
    mesh = ax.pcolormesh(x_edges, y_edges, seen, norm="log", cmap="viridis_r", rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label="rows", fraction=0.05, pad=0.02, format="{x:,.0f}")
    bar.minorticks_off()


def parity(rows: Rows, ax: "Axes | None") -> "Axes":
    ax = _axes(ax)
    metrics.rmse.check(rows.prediction, "the prediction", weighted=False)
    _cloud(ax, rows.targets, rows.prediction.mean)
    middle = float(np.median(rows.targets))
    line = ax.axline((middle, middle), slope=1, color=GUIDE, ls="--", lw=1, label="perfect")
    return _finish(ax, "measured", "predicted", [line])


def calibration_curve(data: Dataset, ax: "Axes | None") -> "Axes":
    ax, lines, design = _axes(ax), [], design_of(data)
    independent_rows = design.balance.effective_rows
    levels = np.linspace(0, 1, metrics.ece.parameters["n_levels"])
    for at, (name, rows) in enumerate(rows_of(data).items()):
        prediction, style = rows.prediction, _style(at, name)
        if prediction.offers("distribution"):
            units = Units(rows.slices, weights=rows.weights)
            if not design.independent:
                unit = design.resampling(np.random.default_rng(0)).of_unit
                unit = unit if design.unit is None else unit[design.unit]
                own = unit[data.covered.get(name, slice(None))]
                units = Units(rows.slices, int(unit.max()) + 1, own, rows.weights)
            matrix = metrics.ece.sums(metrics.ece.function(rows), units).matrix(units.size)
            curve = calibration.coverage_curve(matrix[:-1].sum(axis=(1, 2))) / matrix[-1].sum()
            lines += ax.plot(levels, curve, **style)
            if not design.independent:
                (independent_rows,) = calibration.independent_rows(
                    matrix[:-1], matrix[-1], independent_rows
                )
            continue
        usual = prediction.usual_level or 0.95
        metrics.coverage.bind(level=usual).check(prediction, name, weighted=False)
        central = [1 - 2 * low for low in quantile_levels(prediction) or () if low < 0.5]
        given = [x for x in central if prediction.offers("interval", x)] or [usual]
        held = [metrics.coverage.value(rows, level=x) for x in given]
        lines += ax.plot(given, held, marker="o", **style)
    rng = np.random.default_rng(0)
    curves = calibration.calibrated_curves(rng, round(independent_rows), len(levels))
    low, high = np.quantile(curves, [0.025, 0.975], axis=1)
    label = "if calibrated (95% range)"
    band = ax.fill_between(levels, low, high, color=GUIDE, alpha=0.25, lw=0.5, label=label)
    ax.set(xlim=(0, 1.01), ylim=(0, 1.01))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    return _finish(ax, "level of the interval", "targets inside it", [*lines, band])


def error_against_spread(rows: Rows, ax: "Axes | None") -> "Axes":
    ax = _axes(ax)
    metrics.ence.check(rows.prediction, "the prediction", weighted=False)
    _cloud(ax, rows.prediction.std, rows.absolute_error)
    spread, error = calibration.spread_bins(rows, min(10, max(1, len(rows) // 10)))
    bins = ax.plot(spread, error, "o-", color=COLOURS[1], mec="white", label="RMSE of similar rows")
    line = ax.axline((0, 0), slope=1, color=GUIDE, ls="--", lw=1, label="if calibrated")
    ax.set(xlim=(0, None), ylim=(0, None))
    return _finish(ax, "predicted standard deviation", "size of the error", [*bins, line])


def selection(models: dict[str, Rows], ax: "Axes | None") -> "Axes":
    ax, first = _axes(ax), next(iter(models.values()))
    sizes = np.unique(np.geomspace(1, len(first), 120).round().astype(np.intp))

    def yields(rows: Rows, of_truth: bool = False) -> Any:
        """`selected_mean_at_k` for every k at once. Within a tie, the sum is linear in k."""
        order = rows.by_target if of_truth else rows.by_mean
        sums = np.append(0, np.cumsum(rows.targets[order.rows]))[order.starts]
        if not rows.maximize:
            return np.interp(sizes, order.starts, sums) / sizes
        return (sums[-1] - np.interp(len(rows) - sizes, order.starts, sums)) / sizes

    lines = ax.plot(
        sizes, yields(first, of_truth=True), color="black", lw=1, label="perfect choice"
    )
    for at, (name, rows) in enumerate(models.items()):
        metrics.selected_mean_at_k.check(rows.prediction, name, weighted=False)
        lines += ax.plot(sizes, yields(rows), **_style(at, name))
    lines.append(ax.axhline(first.targets.mean(), color=GUIDE, ls=":", label="random choice"))
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter("")
    return _finish(ax, "number of rows picked", "mean measured value of the picks", lines)


def ranking(scores: Sequence[Score | Ranked], beaten: set[str] | None, ax: "Axes | None") -> "Axes":
    """Scores from best to worst. Those in `beaten` are surely worse than the best."""
    ax, keys = _axes(ax), {}
    for place, score in enumerate(scores):
        lost = beaten is not None and score.model in beaten
        colour, label = (GUIDE, "surely worse") if lost else (COLOURS[0], "not surely worse")
        if score.low is not None and score.high is not None:
            ax.plot([score.low, score.high], [place, place], color=colour, lw=1.2)
        if math.isfinite(score.value):
            face = "white" if lost else colour
            (keys[lost],) = ax.plot(
                score.value, place, "o", ms=5, color=colour, mfc=face, label=label
            )
    names = [_short(score.model, 34) for score in scores]
    ax.set_yticks(range(len(scores)), names, parse_math=False, fontsize="small")
    ax.set_ylim(len(scores) - 0.4, -0.6)
    ax.grid(axis="x", color="#eeeeee")
    return _finish(ax, scores[0].metric, "", list(keys.values()) if beaten else [])


def task_map(board: Leaderboard, metric: str | None, ax: "Axes | None") -> "Axes":
    """Tasks have scales of their own, so a colour is a model's place among those on that task."""
    ax, ranked = _axes(ax), board._ranking(metric)
    key, models = ranked[0].metric, {row.model: at for at, row in enumerate(ranked)}
    scores = [row for row in board.tasks if row.metric == key and math.isfinite(row.value)]
    tasks = {task: at for at, task in enumerate(dict.fromkeys(row.task for row in scores))}
    losses = np.full((len(models), len(tasks)), np.nan)
    for row in scores:
        losses[models[row.model], tasks[row.task]] = shortfall(
            row.value, board.settings["better"][key]
        )
    places = np.ma.masked_array([ranks(own) for own in losses.T], np.isnan(losses.T)).T
    image = ax.imshow(places, aspect="auto", cmap="viridis_r", interpolation="none", vmin=1)
    bar = ax.figure.colorbar(image, ax=ax, label=f"rank in {printable(key)} on the task")
    bar.ax.yaxis.label.set_parse_math(False)
    bar.ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    bar.ax.invert_yaxis()
    ax.set_yticks(
        range(len(models)), [_short(x, 34) for x in models], parse_math=False, fontsize="small"
    )
    named = list(tasks) if len(tasks) <= 40 else []
    ax.set_xticks(
        range(len(named)),
        [_short(x, 24) for x in named],
        parse_math=False,
        fontsize="x-small",
        rotation=90,
    )
    return _finish(ax, "" if named else f"{len(tasks):,} tasks", "")


def curves(result: Campaign, metric: str | None, ax: "Axes | None") -> "Axes":
    ax, key, lines = _axes(ax), key_among(metric or result.rows[0].metric, result.rows), []
    points = [row for row in result if row.metric == key]
    is_counted, rounds = (
        points[0].n_measured is not None,
        list(dict.fromkeys(x.round for x in points)),
    )
    are_numbers = all(isinstance(x, int) for x in rounds)
    for at, model in enumerate(dict.fromkeys(row.model for row in points)):
        own, style = [row for row in points if row.model == model], _style(at, model)
        x: Any = [
            p.n_measured if is_counted else p.round if are_numbers else rounds.index(p.round) + 1
            for p in own
        ]
        value, low, high = np.array([(row.value, row.low, row.high) for row in own], dtype=float).T
        ax.fill_between(x, low, high, color=style["color"], alpha=0.14, lw=0)
        lines += ax.plot(x, value, marker="o" if len(own) <= 20 else "", ms=3, **style)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return _finish(ax, "measurements" if is_counted else "round", key, lines)
