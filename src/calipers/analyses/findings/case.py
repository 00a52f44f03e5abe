"""One model under examination, and what has been explained so far."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np

from calipers.analyses.findings.misses import Misses
from calipers.analyses.findings.remedies import recalibration
from calipers.data.dataset import Dataset
from calipers.data.predictions import Prediction, z_of
from calipers.inference.evidence import Evidence, Mean
from calipers.kernels.ranks import Order
from calipers.metrics.rows import Rows
from calipers.results.rows import Finding
from calipers.runtime.caching import cached
from calipers.typing import Ints

# A bias that matters, in standard deviations of the error.
LEAST_BIAS = 0.2
# A factor on the error bars that matters, and a large one.
LEAST_FACTOR = 1.15
LARGE_FACTOR = LEAST_FACTOR**2
# With fewer rows, only a bias and the coverage are tested.
FEWEST_ROWS = 10


@dataclass
class Case:
    model: str
    data: Dataset
    evidence: Evidence
    # Whether these are bare scores, and the user asked only for metrics of their order.
    only_order_counts: bool = False
    # Censored targets are drawn from the prediction, which says nothing of its best rows.
    has_guessed_targets: bool = False
    lacks_wild_rows: bool = False

    def __post_init__(self) -> None:
        data = self.data
        self.prediction = self.data.models[self.model]
        self.rows = Rows(data.observations, self.prediction, data.weights, data.maximize)
        self.has_enough_rows = len(data) >= FEWEST_ROWS
        # A check sets these when nothing more is to be said.
        self.values_are_explained = self.bars_are_explained = False
        self.codes: list[str] = []

    @cached
    def offset(self) -> float:
        """The mean error, if it is both significant and large. Otherwise 0.

        Quantiles predict a median, which under skew is rightly not the mean. They get the median
        error, and a sign test.
        """
        if not self.prediction.offers("mean"):
            return 0.0
        errors = self.rows.error
        evidence = self.evidence
        lean = evidence.mean(errors)
        offset = lean.value
        scatter = math.sqrt(evidence.average((errors - lean.value) ** 2))
        if self.predicts_median:
            lean = evidence.mean(np.sign(errors))
            offset = evidence.quantile(errors, 0.5)
        rounding = 1e-12 * float(np.abs(self.rows.targets).max())
        is_significant = (
            not lean.spread.error or lean.spread.p_value(lean.value) < lean.significance
        )
        if not (is_significant and abs(offset) > max(LEAST_BIAS * scatter, rounding)):
            return 0.0
        return offset if self.shape_agrees(evidence, slice(None), np.sign(offset)) else 0.0

    @cached
    def actual(self) -> Misses:
        """The misses as they are."""
        return Misses.of(self.rows, self.prediction.usual_level or 0.95, 0.0, self.evidence)

    @cached
    def misses(self) -> Misses:
        """How the targets miss their intervals once the bias is removed.

        A check that explains some rows takes them out.
        """
        if not self.offset:
            return self.actual
        return Misses.of(self.rows, self.actual.level, self.offset, self.evidence)

    @cached
    def has_long_tails(self) -> bool:
        """Whether the prediction's own tails may be longer than a normal's. Bounds do not show
        them.
        """
        if not self.prediction.offers("distribution"):
            return True
        some = self._some
        median = self._some.quantile(0.5)
        far, near = (np.abs(some.interval(x) - median).max(axis=0) / z_of(x) for x in (0.999, 0.5))
        return bool(np.mean(far > LEAST_FACTOR * near) > 0.5)

    def shape_agrees(self, evidence: Evidence, rows: Ints | slice, side: float) -> bool:
        """Whether the targets lie to the side that the errors' mean says, by their probabilities.

        Under skew most errors are on one side by right, which misleads a test of their mean.
        """
        if self.is_normal or not self.prediction.offers("density"):
            return True
        prediction = self.prediction[rows]
        targets = self.rows.targets[rows]
        above, below = (
            np.exp(prediction._log_tail(targets, np.full(len(prediction), x))) for x in (1, -1)
        )
        return evidence.mean(side * (above - below)).low() > 0

    @cached
    def _some(self) -> Prediction:
        """Enough rows to show the prediction's shape."""
        return self.prediction[:: 1 + len(self.prediction) // 100]

    @cached
    def is_normal(self) -> bool:
        """Whether it is given as a mean and a spread, and has a normal's shape."""
        if "mean" not in self.prediction.columns or not (
            self.prediction.offers("std") and self.prediction.offers("density")
        ):
            return False
        some = self._some
        z = z_of(0.8)
        ends = some.mean - z * some.std, some.mean + z * some.std
        return bool(np.all(np.abs(np.subtract(some.interval(0.8), ends)) <= 1e-6 * some.std))

    @cached
    def predicts_median(self) -> bool:
        """Whether its point value is a median, and it claims no variance."""
        if self.prediction.offers("std") or not self.prediction.offers("quantiles", 0.5):
            return False
        return bool(np.array_equal(self._some.mean, self._some.quantile(0.5)))

    @property
    def bias_explains_misses(self) -> bool:
        if not (self.offset and self.prediction.usual_level):
            return False
        return self.actual.surely_under() and not self.misses.too_narrow(LEAST_FACTOR)

    def rank_correlation(self, orders: Callable[[Rows], list[Order]]) -> Mean:
        """Spearman's correlation, on a sample of the rows if sorting all would outlast the other
        checks.
        """
        at = np.arange(0, len(self.rows), 1 + len(self.rows) // 100_000)
        evidence = self.evidence.among(at)
        a, b = (order.mid_ranks() for order in orders(self.rows.take(at)))
        a, b = a - evidence.average(a), b - evidence.average(b)
        return evidence.mean(a * b / np.sqrt(evidence.average(a * a) * evidence.average(b * b)))

    @property
    def group_title(self) -> str:
        return self.data.origin.column_names.get("by", "group")

    @cached
    def groups(self) -> dict[str, Ints]:
        return self.data.roles["by"].rows_by_name() if "by" in self.data.roles else {}

    # The repair that the finding which is being made has quoted.
    _repair = cast(str | None, None)

    def finding(
        self, code: str, message: str, rows: Iterable[int] = (), **values: float
    ) -> Finding:
        self.codes.append(code)
        numbers = {name: float(x) if math.isfinite(x) else None for name, x in values.items()}
        names = tuple(map(self.data.name_of, rows))
        repair = self._repair
        self._repair = None
        return Finding(self.model, code, message, numbers, names, repair=repair)

    def recalibration(self, method: str | None = None, by: bool = False) -> str:
        """The repair that suits what has been found so far. The next finding records it."""
        if self.has_guessed_targets:
            return "change them by hand, as no fix can be fitted to censored values."
        if self.lacks_wild_rows or "heavy_tails" in self.codes:
            method = "conformal"  # Far rows would set the size of any normal.
        elif "uncertainty_uninformative" in self.codes:
            method = method or "affine"
        elif method is None and self.is_normal and self._one_factor_serves():
            method = "scale"
        self._repair = recalibration(self.data, self.model, method or "conformal", by)
        return self._repair

    def _one_factor_serves(self) -> bool:
        """Whether the likeliest factor on the std is also about the one that mends the coverage."""
        fitted = math.sqrt(self.evidence.average(self.rows.squared_error / self.prediction.var))
        return self.actual.factor / 1.5 < fitted < 1.5 * self.actual.factor
