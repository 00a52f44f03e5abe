"""Along which of the columns without a role does the error change most?

Each number is tested by its ranks, and each label against the others. The tests are score tests of
a slope, under the design, and are corrected for their number by Bonferroni's rule. What the groups,
the target and the prediction explain of a column is taken out first.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calipers.analyses.findings.case import LEAST_FACTOR
from calipers.analyses.findings.misses import Misses, times
from calipers.data.dataset import Dataset
from calipers.data.labels import MISSING, Labels, numbered
from calipers.data.ranges import USUAL_COUNT, Ranges
from calipers.inference.evidence import Evidence
from calipers.inference.likeness import functional_dependence, means_by
from calipers.metrics.rows import Rows
from calipers.results.cells import percent
from calipers.results.rows import Finding
from calipers.runtime.caching import cached
from calipers.runtime.shell import shell_word
from calipers.typing import Floats, Ints

_FEWEST_ROWS, _FEWEST_AT_AN_END = 50, 10
# A number with so few values is its own groups. A column with more labels than that is passed over.
_FEW_VALUES, _MOST_LABELS = 8, 30
# The ratio of the errors at the two ends that matters. Ours: see the study's "where".
_LEAST_RATIO = 1.4
# The part of the significance that goes to the error, where the coverage is tested too.
_ERROR_SHARE = 0.8
# From this dependence on, a column of many values, or of few, only restates another.
_RESTATES, _RESTATES_IN_CLASSES = 0.55, 0.9


class Test(NamedTuple):
    column: str
    # Centred ranks, or the centred mark of one label; 0 where the cell is empty.
    contrast: Floats
    label: int | None = None


class Ends(NamedTuple):
    """The rows in which a model does worst and best, and how each are called."""

    rows: tuple[Ints, Ints]
    names: tuple[str, str]


def groups_of(title: str, column: Floats | Labels) -> tuple[Labels, str]:
    """A column's labels, values or ranges; and what `--by` takes to give them."""
    if isinstance(column, Labels):
        return column, title
    values, codes = np.unique(column[is_known := np.isfinite(column)], return_inverse=True)
    if len(values) > _FEW_VALUES:
        column = np.where(is_known, column, np.nan)
        return Ranges.of(title, column, USUAL_COUNT).labels(column), f"{title}:{USUAL_COUNT}"
    every = np.full(len(column), MISSING)
    names = [f"{x:.12g}" for x in values]
    every[is_known] = codes
    return Labels(every, names, tuple(names)), title


def error_varies(data: Dataset, evidence: Evidence, models: list[str]) -> Iterator[Finding]:
    rows, columns = data.covariates()
    if len(rows) < _FEWEST_ROWS or not models:
        return
    tests = [test for title, column in columns.items() for test in _tests(title, column)]
    sample = data.with_models(models).take(rows)
    for model in sample.models if tests else ():
        at = sample.covered.get(model, np.arange(len(rows)))
        if len(at) >= _FEWEST_ROWS and (among := evidence.among(rows[at])).design.shows_spread:
            yield from Search(
                sample.only([model]), among, columns, tests, at, len(rows) < len(data)
            ).findings()


def _tests(title: str, column: Floats | Labels) -> Iterator[Test]:
    if not isinstance(column, Labels):
        if np.count_nonzero(is_known := np.isfinite(column)) < _FEWEST_ROWS:
            return
        contrast = np.zeros(len(column))
        contrast[is_known] = _ranks(column[is_known])
        yield from [Test(title, contrast)] * bool(contrast.any())
        if not 2 < len(np.unique(contrast)) <= _FEW_VALUES:
            return
    labels = groups_of(title, column)[0]
    is_known = labels.codes != MISSING
    count = len(labels.names)
    for code in range(count - (count == 2) if 1 < count <= _MOST_LABELS else 0):
        if (size := np.count_nonzero(is_own := labels.codes == code)) >= _FEWEST_AT_AN_END:
            yield Test(title, is_known * (is_own - size / is_known.sum()), code)


def _ranks(values: Floats) -> Floats:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[codes] / len(values) - 0.5)


class Search:
    """Looks for a column along which one model's error varies, in the sampled rows `at`."""

    def __init__(
        self,
        data: Dataset,
        evidence: Evidence,
        columns: dict[str, Floats | Labels],
        tests: list[Test],
        at: Ints,
        is_sample: bool,
    ) -> None:
        self.data = data
        self.evidence = evidence
        self.is_sample = is_sample
        self.columns = columns
        self.tests = tests
        self.at = at
        ((self.model, self.prediction),) = data.models.items()
        self.rows = Rows(data.observations, self.prediction, data.weights)
        self.sizes = self.rows.absolute_error
        if tasks := data.roles.get("task"):  # Each has a scale of its own.
            usual = np.sqrt(means_by(self.rows.squared_error[None], tasks.codes)[0])[tasks.codes]
            self.sizes = self.sizes / np.where(usual > 0, usual, 1)
        level = self.prediction.usual_level if data.observations.censored is None else None
        self.misses = Misses.of(self.rows, level, 0.0, evidence) if level else None

    def findings(self) -> Iterator[Finding]:
        """The one column that is significant, matters most, and restates nothing."""
        found = []
        searches = [(self.sizes, _ERROR_SHARE if self.misses else 1.0)]
        searches += [(self.misses.ratio, 1 - _ERROR_SHARE)] if self.misses else []
        for is_of_bars, (sizes, share) in enumerate(searches):
            for test, side in self._sure(sizes, share):
                ends = self._ends(test, side)
                if min(map(len, ends.rows)) < _FEWEST_AT_AN_END:
                    continue
                worst, best = (
                    self.evidence.among(at).average(_clipped(sizes)[at]) for at in ends.rows
                )
                if worst > _LEAST_RATIO * best and (not is_of_bars or self._fail(ends.rows[0])):
                    found.append((worst / best if best else np.inf, test.column, ends))
        for ratio, column, ends in sorted(found, key=lambda entry: -entry[0]):
            if ratio == np.inf or not self._restates(column):  # To be exact somewhere is news.
                yield self._finding(column, ends)
                return

    def _in_groups(self, series: Floats) -> Floats:
        codes = (
            self.data.roles["by"].codes
            if "by" in self.data.roles
            else np.zeros(len(self.data), np.intp)
        )
        weights = np.ones(len(codes)) if self.data.weights is None else self.data.weights
        means = means_by(series * weights, codes) / means_by(weights[None], codes)
        return np.asarray(series - means[:, codes])

    @cached
    def _contrasts(self) -> Floats:
        contrasts = self._in_groups(np.array([test.contrast[self.at] for test in self.tests]))
        known = self._in_groups(np.array([_ranks(self.rows.targets), _ranks(self.prediction.mean)]))
        return np.asarray(
            contrasts - np.linalg.lstsq(known.T, contrasts.T, rcond=1e-9)[0].T @ known
        )

    def _sure(self, sizes: Floats, share: float) -> Iterator[tuple[Test, float]]:
        terms = self._contrasts * self._in_groups(_clipped(sizes)[None])
        slopes, spread = self.evidence.sums(terms)
        p_values = np.maximum(
            spread._replace(skew=0.0).p_value(slopes), self.evidence.design.least_p_value
        )
        for at in np.flatnonzero(p_values * len(self.tests) < share * self.evidence.significance):
            yield self.tests[at], np.sign(slopes[at])

    def _ends(self, test: Test, side: float) -> Ends:
        groups = groups_of(test.column, self.columns[test.column])[0]
        codes = groups.codes[self.at]
        label = test.label
        if label is None or len(groups.names) == 2:
            high, low = (len(groups.names) - 1, 0) if label is None else (label, 1 - label)
            rows = (codes == high, codes == low)
            names = (groups.names[high], groups.names[low])
        else:
            rows = (codes == label, (codes != label) & (codes != MISSING))
            names = (groups.names[label], "")
        if isinstance(self.columns[test.column], Labels):
            names = f'"{names[0]}"', names[1] and f'"{names[1]}"'
        worst, best = (0, 1) if side > 0 else (1, 0)
        return Ends(
            (np.flatnonzero(rows[worst]), np.flatnonzero(rows[best])),
            (names[worst] or "anything else", names[best] or "anything else"),
        )

    def _fail(self, rows: Ints) -> bool:
        return self.misses is not None and self.misses.among(rows).too_narrow(LEAST_FACTOR)

    def _restates(self, title: str) -> bool:
        """Whether the column is all but a function of the target, the prediction or the error."""
        column = self.columns[title][self.at]
        rows = self.rows
        values = (
            column.per_row(range(len(column.names)), np.nan)
            if isinstance(column, Labels)
            else column
        )
        known = np.flatnonzero(np.isfinite(values))
        mean = self.prediction.mean
        keys = [rows.targets, mean, rows.error, rows.error / rows.targets, rows.error / mean]
        keys += (
            [self.prediction.std, rows.error / self.prediction.std]
            if self.prediction.offers("std")
            else []
        )
        keys += [self.misses.ratio] if self.misses else []
        is_few = len(np.unique(values[known])) <= _MOST_LABELS
        if "id" in self.data.roles:  # Rows that repeat would be each other's neighbours.
            known = known[numbered(self.data.roles["id"].codes[known])[1]]
        strongest = max(
            functional_dependence(sort_key[known], values[known])
            for key in keys
            for sort_key in (key, np.abs(key))
        )
        return strongest > (_RESTATES_IN_CLASSES if is_few else _RESTATES)

    def _finding(self, column: str, ends: Ends) -> Finding:
        worst, best = (
            self.evidence.among(at).average(self.sizes[at] ** 2) ** 0.5 for at in ends.rows
        )
        by = groups_of(column, self.columns[column])[1]
        values = {"rmse_worst": worst, "rmse_best": best}
        figures = f"{worst:.3g}", f"{best:.3g}"
        if "task" in self.data.roles:
            figures = f"{times(worst)} times its task's", f"{times(best)} times"
        message = (
            f'its RMSE is {figures[0]} where "{column}" is {ends.names[0]}, and {figures[1]} where '
            f"it is {ends.names[1]}."
        )
        if misses := self.misses:
            there, elsewhere = (misses.among(at).share for at in ends.rows)
            message += (
                f" Its {percent(misses.level)} error bars hold {there:.0%} and {elsewhere:.0%} "
                f"there."
            )
            values |= {"coverage_worst": there, "coverage_best": elsewhere}
        if self.is_sample:
            message += f" That is in a sample of {len(self.data):,} rows."
        flag = f"--by {shell_word(by)}" if self.data.origin.arguments else f"by={by!r}"
        message += f" To see more, add: {flag}"
        return Finding(self.model, "error_varies", message, dict(values), column=column)


def _clipped(sizes: Floats) -> Floats:
    """The values with their extremes clipped, so that a few outliers neither make a trend nor hide
    one.
    """
    return np.minimum(
        sizes,
        min(
            np.quantile(sizes, 0.99, method="lower"),
            np.nanmax(sizes[np.isfinite(sizes)], initial=0),
        ),
    )
