"""What a model says about each row. Metrics ask for a capability, never for a class."""

from calipers.data.predictions.base import Need, Point, Prediction, unchecked, z_of
from calipers.data.predictions.bounds import Interval, Quantiles
from calipers.data.predictions.conversion import as_prediction
from calipers.data.predictions.distributions import Ensemble, Normal

__all__ = [
    "Ensemble",
    "Interval",
    "Need",
    "Normal",
    "Point",
    "Prediction",
    "Quantiles",
    "as_prediction",
    "unchecked",
    "z_of",
]
