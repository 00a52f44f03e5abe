"""Evaluate regression models and their uncertainty, with honest intervals.

Names load on first use, so that importing calipers costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calipers.version import __version__

if TYPE_CHECKING:
    from calipers import evaluation, metrics, plots, regression
    from calipers.analyses.campaign import campaign
    from calipers.analyses.compare import compare
    from calipers.analyses.leaderboard import leaderboard
    from calipers.analyses.recalibration.fit import recalibrate
    from calipers.analyses.recalibration.fix import Recalibration
    from calipers.analyses.score import score
    from calipers.analyses.selection import select
    from calipers.analyses.streams.accumulator import Accumulator
    from calipers.data.dataset import Dataset
    from calipers.data.predictions import Ensemble, Interval, Normal, Prediction, Quantiles
    from calipers.errors import InputError
    from calipers.loading import load
    from calipers.reading.read import read
    from calipers.reporting.page import report
    from calipers.results.campaign import Campaign
    from calipers.results.leaderboard import Leaderboard
    from calipers.results.scores import Comparison, Scores
    from calipers.results.selection import Selection

__all__ = [
    "Accumulator",
    "Campaign",
    "Comparison",
    "Dataset",
    "Ensemble",
    "InputError",
    "Interval",
    "Leaderboard",
    "Normal",
    "Prediction",
    "Quantiles",
    "Recalibration",
    "Scores",
    "Selection",
    "__version__",
    "campaign",
    "compare",
    "evaluation",
    "leaderboard",
    "load",
    "metrics",
    "plots",
    "read",
    "recalibrate",
    "regression",
    "report",
    "score",
    "select",
]

_HOMES = {
    "Accumulator": "analyses.streams.accumulator",
    "Comparison": "results.scores",
    "Dataset": "data.dataset",
    "Prediction": "data.predictions",
    "read": "reading.read",
    "Ensemble": "data.predictions",
    "InputError": "errors",
    "Interval": "data.predictions",
    "Normal": "data.predictions",
    "Quantiles": "data.predictions",
    "Recalibration": "analyses.recalibration.fix",
    "Scores": "results.scores",
    "compare": "analyses.compare",
    "Leaderboard": "results.leaderboard",
    "leaderboard": "analyses.leaderboard",
    "Campaign": "results.campaign",
    "campaign": "analyses.campaign",
    "Selection": "results.selection",
    "select": "analyses.selection",
    "load": "loading",
    "recalibrate": "analyses.recalibration.fit",
    "report": "reporting.page",
    "score": "analyses.score",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'calipers' has no attribute {name!r}")
        module = import_module(f"calipers.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
