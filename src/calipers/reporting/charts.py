"""The five plots, drawn from checked rows. `calipers.plots` is their public face."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from calipers import metrics
from calipers.data.dataset import UNNAMED, Dataset
from calipers.errors import require
from calipers.metrics import calibration
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import Sums
from calipers.metrics.tallies import Units
from calipers.results.document import printable
from calipers.results.rows import Score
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


def _axes(ax: "Axes | None") -> "Axes":
    return ax or require("matplotlib.pyplot", "report").subplots(layout="constrained")[1]


def _style(at: int, name: str) -> dict[str, Any]:
    label = "the model" if name == UNNAMED else name
    return {"color": COLOURS[at % len(COLOURS)], "ls": DASHES[at % len(DASHES)], "label": label}


def _finish(ax: "Axes", xlabel: str, ylabel: str, legend: Sequence[Any] = ()) -> "Axes":
    """Label the plot. Users' names are shown as typed: a $ is no formula, and a _ hides nothing."""
    ax.set_xlabel(printable(xlabel), parse_math=False)
    ax.set_ylabel(ylabel)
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


def calibration_curve(data: Dataset, models: dict[str, Rows], ax: "Axes | None") -> "Axes":
    ax, lines, independent_rows = _axes(ax), [], len(data)
    units = Units(weight=data.weights)
    if data.clusters is not None or data.weights is not None:
        unit = np.arange(len(data)) if data.clusters is None else data.clusters.codes
        units = Units(unit % 4096, min(4096, int(unit.max()) + 1), data.weights)
    levels = np.linspace(0, 1, metrics.ece.parameters["n_levels"])
    for at, (name, rows) in enumerate(models.items()):
        prediction, style = rows.prediction, _style(at, name)
        if prediction._offers("distribution"):
            sums = Sums(
                metrics.ece.tallies(metrics.ece.function(rows), units), units.totals(len(rows))
            )
            curve = calibration.coverage_curve(sums.tallies[0].sums.sum(axis=1)) / sums.weight.sum()
            lines += ax.plot(levels, curve, **style)
            if units.of_row is not None:
                independent_rows = min(
                    independent_rows, calibration.effective_rows(sums, len(rows))
                )
            continue
        metrics.coverage.bind(level=prediction._usual_level or 0.95).check(
            prediction, name, weighted=False
        )
        central = [1 - 2 * low for low in getattr(prediction, "levels", ()) if low < 0.5]
        own = [x for x in central if prediction._offers("interval", x)] or [prediction._usual_level]
        lines += ax.plot(
            own, [metrics.coverage.value(rows, level=x) for x in own], marker="o", **style
        )
    curves = calibration.calibrated_curves(np.random.default_rng(0), independent_rows, len(levels))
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


def ranking(scores: Sequence[Score], beaten: set[str] | None, ax: "Axes | None") -> "Axes":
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
