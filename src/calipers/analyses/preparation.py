"""What the roles of a dataset mean for `score`, `compare`, `recalibrate` and the report."""

from calipers.data.dataset import Dataset
from calipers.data.gathering import check_range
from calipers.errors import InputError
from calipers.inference.design import Settings
from calipers.inference.layout import Layout


def require(data: Dataset, *roles: str) -> None:
    """Refuse a dataset in which the "target" or the "mean" was not found."""
    for role in roles:
        if role in data.origin.absent:
            raise InputError(data.origin.absent[role])


def prepared(data: Dataset, settings: Settings) -> tuple[Dataset, Layout]:
    require(data, "target", "mean")
    if data.origin.mismatch:
        raise InputError(data.origin.mismatch)
    check_range(data)
    return data, Layout.of(data, settings)
