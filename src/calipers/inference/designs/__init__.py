"""The designs, from the plainest to the most particular. Importing one enters it."""

from calipers.data.dataset import Dataset
from calipers.inference.design import Design
from calipers.inference.designs.clusters import Clusters
from calipers.inference.designs.crossed import Crossed
from calipers.inference.designs.time import Time

__all__ = ["Clusters", "Crossed", "Time", "design_of"]


def design_of(data: Dataset) -> Design:
    return next((kind for kind in reversed(Design.kinds) if kind.applies(data)), Design)(data)
