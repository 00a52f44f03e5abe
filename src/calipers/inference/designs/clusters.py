"""Rows that share a label vary together."""

from calipers.data.dataset import Dataset
from calipers.inference.design import Design
from calipers.typing import Ints


class Ids(Design):
    """The same thing was measured, or predicted, in several rows."""

    noun = "id"

    @classmethod
    def applies(cls, data: Dataset) -> bool:
        return "id" in data.roles and len(data.roles["id"].names) < len(data)

    def units_of(self, data: Dataset) -> Ints:
        return data.roles["id"].codes


class Clusters(Design):
    noun = "cluster"
    enough = 20

    @classmethod
    def applies(cls, data: Dataset) -> bool:
        return "cluster" in data.roles

    def units_of(self, data: Dataset) -> Ints:
        return data.roles["cluster"].codes
