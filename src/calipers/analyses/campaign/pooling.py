"""Several landscapes in one campaign must not be pooled."""

import numpy as np

from calipers.analyses.campaign.strategies import strategy_of_rows
from calipers.data import gaps
from calipers.data.column_names import names_task
from calipers.data.dataset import Dataset
from calipers.data.labels import numbered
from calipers.data.ranges import numbers_of
from calipers.errors import InputError
from calipers.inference.likeness import likeness
from calipers.runtime.shell import shell_word
from calipers.typing import Ints

# Labels that explain this much of the targets' variance have scales of their own.
_LEAST_SHARE = 0.5


def refuse_pooled_tasks(data: Dataset) -> None:
    """A column of which every run measures each label in nearly every round."""
    if "task" in data.roles or data.kind == "scores":
        return
    columns = {
        title: labels
        for title, labels in data.labels_without_role().items()
        if 1 < len(labels.names) <= 200 and labels.codes.min() >= 0
    }
    if not columns:
        return
    cells = numbered(strategy_of_rows(data), gaps.codes_of(data, "run", "round"))[0]
    for title, labels in columns.items():
        codes = labels.codes
        is_crossed = len(numbered(cells, codes)[1]) >= 0.8 * (cells.max() + 1) * len(labels.names)
        if is_crossed and (
            names_task(title) or (numbers_of(labels) is None and _have_own_scales(data, codes))
        ):
            raise InputError(
                f'every run measures each of the {len(labels.names):,} values of "{title}", so '
                "they look like separate landscapes. Pooled, the curves would show only the "
                f"landscape with the highest targets.\nAdd --task {shell_word(title)}. If they "
                f"are parts of one landscape, add --ignore {shell_word(title)}."
            )


def _have_own_scales(data: Dataset, codes: Ints) -> bool:
    """Whether the labels are measured alike often, and explain most of the targets."""
    counts = np.bincount(codes)
    is_even = np.ptp(counts) <= 0.2 * counts.mean()
    return bool(is_even and likeness(data.targets[None], codes).correlation > _LEAST_SHARE)
