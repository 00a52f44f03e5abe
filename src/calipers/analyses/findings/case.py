"""One model under examination, and what has been explained so far."""

import math
import shlex
from collections.abc import Iterable

import numpy as np

from calipers.analyses.findings.evidence import Evidence, Misses
from calipers.data.dataset import Dataset
from calipers.data.predictions import Normal, Quantiles
from calipers.metrics.rows import Rows
from calipers.results.rows import Finding
from calipers.runtime.caching import cached
from calipers.typing import Ints

# A bias that matters, in standard deviations of the error.
LEAST_BIAS = 0.2
# With fewer rows, only a bias and the coverage are tested.
FEWEST_ROWS = 10


class Case:
    def __init__(self, model: str, data: Dataset, evidence: Evidence) -> None:
        self.model, self.data, self.evidence = model, data, evidence
        self.prediction = data.models[model]
        self.rows = Rows(data.observations, self.prediction, data.weights, data.maximize)
        self.has_enough_rows = len(data) >= FEWEST_ROWS
        # A check sets these when nothing more is to be said.
        self.values_are_explained = self.bars_are_explained = False
        self.codes: list[str] = []

    @cached
    def offset(self) -> float:
        """The mean error, if it is both sure and large. Otherwise 0.

        Quantiles predict a median, which under skew is rightly not the mean. They get the median
        error, and a sign test.
        """
        if not self.prediction.offers("mean"):
            return 0.0
        errors, evidence = self.rows.error, self.evidence
        lean = evidence.mean(errors)
        offset, scatter = lean.value, math.sqrt(evidence.average((errors - lean.value) ** 2))
        if isinstance(self.prediction, Quantiles):
            lean, offset = evidence.mean(np.sign(errors)), evidence.quantile(errors, 0.5)
        rounding = 1e-12 * float(np.abs(self.rows.targets).max())
        is_sure = abs(lean.value) > lean.margin()
        return offset if is_sure and abs(offset) > max(LEAST_BIAS * scatter, rounding) else 0.0

    @cached
    def actual(self) -> Misses:
        """The misses as they are."""
        return Misses.of(self.rows, self.prediction.usual_level or 0.95, 0.0, self.evidence)

    @cached
    def misses(self) -> Misses:
        """Those that are left without the bias. A check takes out the rows that it explains."""
        if not self.offset:
            return self.actual
        return Misses.of(self.rows, self.actual.level, self.offset, self.evidence)

    @cached
    def groups(self) -> dict[str, Ints]:
        return self.data.roles["by"].rows_by_name() if "by" in self.data.roles else {}

    def finding(
        self, code: str, message: str, rows: Iterable[int] = (), **values: float
    ) -> Finding:
        self.codes.append(code)
        numbers = {name: float(x) if math.isfinite(x) else None for name, x in values.items()}
        return Finding(self.model, code, message, numbers, tuple(map(self.data.name_of, rows)))

    def recalibration(self, method: str | None = None, by: bool = False) -> str:
        """The commands, or the call, that repair this model's error bars."""
        method = method or ("scale" if isinstance(self.prediction, Normal) else "conformal")
        if (arguments := self.data.origin.arguments.get(self.model)) is None:
            options = "" if method == "scale" else f', method="{method}"'
            return f"`calipers.recalibrate(...{options}{', by=...' if by else ''})`"
        words = [*arguments.words, *(arguments.by if by else ())]
        options = "" if method == "scale" else f" --method {method}"
        fit = f"`calipers recalibrate fit {shlex.join(words)}{options} -o fix.json`"
        if not arguments.is_one_table:
            return fit
        return (
            f"{fit} then `calipers recalibrate apply fix.json {shlex.join(words)} -o repaired.csv`"
        )
