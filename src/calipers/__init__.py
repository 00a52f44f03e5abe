"""Evaluate regression models and their uncertainty, with honest intervals.

Names load on first use, so that importing calipers costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calipers.version import __version__

if TYPE_CHECKING:
    from calipers import evaluation, metrics, plots, regression
    from calipers.errors import InputError
    from calipers.inference.accumulator import Accumulator
    from calipers.inference.compare import compare
    from calipers.inference.results import Comparison, Scores
    from calipers.inference.score import score
    from calipers.loading import load
    from calipers.predictions import Ensemble, Interval, Normal, Quantiles
    from calipers.recalibration.fit import recalibrate
    from calipers.recalibration.fix import Recalibration
    from calipers.reporting.page import report

__all__ = [
    "Accumulator",
    "Comparison",
    "Ensemble",
    "InputError",
    "Interval",
    "Normal",
    "Quantiles",
    "Recalibration",
    "Scores",
    "__version__",
    "compare",
    "evaluation",
    "load",
    "metrics",
    "plots",
    "recalibrate",
    "regression",
    "report",
    "score",
]

_HOMES = {
    "Accumulator": "inference.accumulator",
    "Comparison": "inference.results",
    "Ensemble": "predictions",
    "InputError": "errors",
    "Interval": "predictions",
    "Normal": "predictions",
    "Quantiles": "predictions",
    "Recalibration": "recalibration.fix",
    "Scores": "inference.results",
    "compare": "inference.compare",
    "load": "loading",
    "recalibrate": "recalibration.fit",
    "report": "reporting.page",
    "score": "inference.score",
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
