"""A mean over tasks, under either claim: about new tasks, or about these."""

from dataclasses import dataclass, replace

import numpy as np

from calipers.analyses.leaderboard.tasks import Suite
from calipers.data.labels import numbered
from calipers.inference.balance import Balance
from calipers.inference.design import Design, Settings
from calipers.inference.designs.crossed import summed
from calipers.inference.designs.runs import Retraining
from calipers.inference.designs.samples import Tasks
from calipers.inference.estimates import Estimates, Subset, side_by_side
from calipers.inference.means import MeanOfGroups
from calipers.metrics.record import Metric
from calipers.typing import Bools, Floats, Ints


@dataclass
class Averager:
    """Averages one metric. A geometric mean is the mean of logs of ratios to the baseline."""

    suite: Suite
    metric: Metric
    values: Floats
    settings: Settings
    is_fixed: bool
    # The position of the baseline, if the mean is geometric.
    ratios_to: int | None

    def estimates(self, models: Ints, used: Bools) -> Estimates:
        """Of some models, over some tasks that all of them have."""
        find = self._over_rows if self.is_fixed else self._over_tasks
        if self.ratios_to is None:
            return find(models, used)
        found = find(np.union1d(models, self.ratios_to), used)
        names = list(self.suite.data.models)
        own = [found.models.index(names[at]) for at in models]
        return _relative(found, own, found.models.index(names[self.ratios_to]))

    @property
    def _averaged(self) -> Metric:
        plain = replace(self.metric, method="t", transformed=False, power=0, no_interval="")
        return plain if self.ratios_to is None else replace(plain, bounds=(-np.inf, np.inf))

    def _over_tasks(self, models: Ints, used: Bools) -> Estimates:
        """The units are the families. Kinds are strata once each has enough of them."""
        values = self.values[np.ix_(models, used)]
        values = values if self.ratios_to is None else np.log(values)
        weights = self.suite.weights(used)[used]
        family, kind = (numbered(x[used])[0] for x in (self.suite.family, self.suite.kind))
        mean = values @ weights
        families = np.bincount(kind[numbered(kind, family)[1]])
        residuals = values - mean[:, None]
        if len(families) > 1 and families.min() >= Tasks.enough:
            residuals = values - (len(families) * summed(values * weights, kind))[:, kind]
            residuals *= np.sqrt(families / (families - 1))[kind]
        shares, names = summed(weights, family), list(self.suite.data.models)
        design = Tasks.of_units(len(shares), Balance.of_units(shares, len(shares)))
        return Estimates(
            self._averaged,
            [names[at] for at in models],
            [Subset("mean_of_groups")],
            mean[:, None],
            np.full((len(models), 1), len(weights)),
            Design.together([design]),
            summed(residuals * weights, family)[:, None] if self.settings.n_resamples else None,
        )

    def _over_rows(self, models: Ints, used: Bools) -> Estimates:
        weights = dict(zip(self.suite.names, self.suite.weights(used), strict=True))
        every, parts = list(self.suite.data.models), []
        for names, whole in self.suite.layouts(self.settings, [every[at] for at in models]):
            mean, layout = None, whole.for_metric(self.metric)
            for batch, _, part in layout.of_groups(self.metric, names, self._on_scale):
                mean = mean or MeanOfGroups(layout.evaluator, part)
                own = [weights[str(subset.group)] for subset in part.subsets]
                mean.add(part, batch.pooled_units, np.tile(own, (len(names), 1)))
            assert mean
            parts.append(mean.estimates())
        found = side_by_side(parts)
        found.rows[:] = used.sum()
        return found

    @np.errstate(all="ignore")
    def _on_scale(self, part: Estimates) -> Estimates:
        if self.ratios_to is None:
            return part
        slope, found = 1 / part.values, replace(part, values=np.log(part.values), reference=None)
        found.bias, found.unseen = part.bias * slope, part.unseen * slope
        found.metric = replace(self._averaged, no_interval=self.metric.no_interval)
        if part.deviations is not None:
            found.deviations = part.deviations * slope[..., None]
        if runs := part.retraining:
            found.retraining = Retraining(
                runs.effects * slope[..., None], runs.noise * slope[..., None, None], runs.runs
            )
        return found


def _relative(found: Estimates, own: list[int], baseline: int) -> Estimates:
    """Some of the models, less the baseline."""
    result = replace(found, models=[found.models[at] for at in own], rows=found.rows[own])
    for name in ("values", "deviations", "bias"):
        if np.ndim(values := getattr(found, name)):
            setattr(result, name, values[own] - values[baseline])
    result.unseen, result.counted = 0.0, 1.0
    if runs := found.retraining:
        result.retraining = runs.combined(own, [baseline] * len(own), (np.ones(1), -np.ones(1)))
    return result
