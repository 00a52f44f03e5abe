"""What a model says about each row. Metrics ask for a capability, never for a class."""

from calipers.predictions.base import Need, Point, Prediction, as_prediction, z_of
from calipers.predictions.bounds import Interval, Quantiles
from calipers.predictions.distributions import Ensemble, Normal

__all__ = [
    "Ensemble",
    "Interval",
    "Need",
    "Normal",
    "Point",
    "Prediction",
    "Quantiles",
    "as_prediction",
    "z_of",
]
