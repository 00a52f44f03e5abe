"""Does pooling the groups tell another story than the groups themselves?"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.ranges import numbers_of
from calipers.inference.evidence import SIGNIFICANCE
from calipers.inference.trend import trend_of_estimates
from calipers.metrics import accuracy, ranking
from calipers.results.cells import number
from calipers.results.rows import Difference, Finding, Score

# These get credit for telling the groups apart. Higher is better in each.
_RELATIVE = [m.key for m in (accuracy.r2, accuracy.pearson, ranking.spearman, ranking.kendall)]
_OF_ORDER = [m.key for m in (ranking.spearman, ranking.kendall, accuracy.pearson)]
_LEAST_GAP = 0.1
_ADVICE = (
    "If the groups have different units or ranges, go by the mean of groups, or give their column "
    "as --task."
)
# By metric and model: the pooled score, and the mean of groups.
Both = dict[tuple[str, str], tuple[Score, Score]]


def of_groups(
    data: Dataset, scores: Sequence[Score], differences: Sequence[Difference]
) -> Iterator[Finding]:
    if "by" not in data.roles:
        return
    yield from (trends := list(_trends(data, scores)))
    pooled, means = (
        {
            (row.metric, row.model): row
            for row in scores
            if row.scope == scope and math.isfinite(row.value)
        }
        for scope in ("pooled", "mean_of_groups")
    )
    both = {key: (row, means[key]) for key, row in pooled.items() if key in means}
    is_explained = trends or data.origin.ranges  # Ranges of a number have no scales of their own.
    if finding := _reversed(both, differences) or (None if is_explained else _inflated(both)):
        yield finding


def _trends(data: Dataset, scores: Sequence[Score]) -> Iterator[Finding]:
    """A correlation that significantly falls, or rises, from the first group to the last."""
    groups = data.roles["by"]
    numbers = numbers_of(data.roles["by"])
    if "task" in data.roles or len(groups.names) < 3 or (numbers is None and not groups.order):
        return
    names = (
        groups.sorted_names() if numbers is None else [groups.names[at] for at in numbers.argsort()]
    )
    found = {
        (x.model, x.metric, x.group): x for x in scores if x.scope == "group" and x.standard_error
    }
    for model in data.models:
        every = (
            [found[key] for x in names if (key := (model, metric, x)) in found]
            for metric in _OF_ORDER
        )
        if len(longest := max(every, key=len)) < 3:
            continue
        values, errors = np.array([(x.value, x.standard_error) for x in longest]).T
        line = trend_of_estimates(values, errors)
        if (
            line.p_value < SIGNIFICANCE
            and min(
                abs(line.last - line.first),
                (values[-1] - values[0]) * np.sign(line.last - line.first),
            )
            > 2 * _LEAST_GAP
        ):
            first = longest[0]
            last = longest[-1]
            title = data.origin.column_names.get("by", "group")
            message = (
                f"its {first.metric} {'falls' if last.value < first.value else 'rises'} from "
                f'{first.value:.2f} where "{title}" is {first.group} to {last.value:.2f} where it '
                f"is "
                f"{last.group}. The pooled figure hides that, so go by the group that is like the "
                "rows you will use it on."
            )
            yield Finding(
                model,
                "error_varies",
                message,
                {"first": first.value, "last": last.value},
                column=title,
            )


def _reversed(both: Both, differences: Sequence[Difference]) -> Finding | None:
    """A significant winner of the pooled rows, where the groups favour the other model."""
    for metric, winner, loser in _sure_pairs(both, differences):
        if (metric, winner) in both and (metric, loser) in both:
            (a, mean_a), (b, mean_b) = both[metric, winner], both[metric, loser]
            if (a.value - b.value) * (mean_a.value - mean_b.value) < 0:
                message = (
                    f"pooled, {winner} has the better {metric} ({_two(a, b)}). But as a mean of "
                    f"groups {loser} has ({_two(mean_b, mean_a)}). {_ADVICE}"
                )
                values = {
                    "pooled": a.value - b.value,
                    "mean_of_groups": mean_a.value - mean_b.value,
                }
                return Finding("", "pooling_misleads", message, dict(values))
    return None


def _sure_pairs(both: Both, differences: Sequence[Difference]) -> Iterator[tuple[str, str, str]]:
    """The significant pairs, as (metric, winner, loser).

    Without tests, the best model against each other.
    """
    for row in differences:
        if row.scope == "pooled" and row.verdict in ("a_better", "b_better"):
            won = row if row.verdict == "a_better" else row._swapped()
            yield row.metric, won.model_a, won.model_b
    for metric in () if differences else _RELATIVE:
        rows = [row for (model, _), (row, _) in both.items() if model == metric]
        best = max(rows, key=lambda row: row.value, default=None)
        yield from ((metric, best.model, x.model) for x in rows if best and _apart(best, x))


def _inflated(both: Both) -> Finding | None:
    found = [
        (pooled, mean)
        for (metric, _), (pooled, mean) in both.items()
        if metric in _RELATIVE
        and abs(pooled.value - mean.value) > _LEAST_GAP
        and _apart(pooled, mean)
    ]
    if not found:
        return None
    pooled, mean = found[0]
    is_higher = pooled.value > mean.value
    cause = "gets credit for telling the groups apart" if is_higher else "mixes the groups' scales"
    message = (
        f"pooled, {pooled.metric} is {number(pooled.value, 2)}, but its mean over the groups is "
        f"{number(mean.value, 2)}. The pooled figure {cause}. {_ADVICE}"
    )
    values: dict[str, float | None] = {"pooled": pooled.value, "mean_of_groups": mean.value}
    return Finding(pooled.model, "pooling_misleads", message, values)


def _apart(a: Score, b: Score) -> bool:
    """Whether each value lies outside the other's interval."""
    return all(
        x.low is not None and x.high is not None and not x.low <= y.value <= x.high
        for x, y in ((a, b), (b, a))
    )


def _two(a: Score, b: Score) -> str:
    gap = abs(a.value - b.value)
    return " against ".join(number(row.value, 3, gap) for row in (a, b))
