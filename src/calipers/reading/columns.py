"""Which column plays which part: from the user's flags, or else from its usual name."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase

from calipers.data.labels import natural_order
from calipers.errors import InputError, listed, suggestion

USUAL_NAMES = {
    "target": ("y", "y_true", "target", "targets"),
    "mean": ("y_pred", "mean", "prediction", "predictions", "pred", "y_mean"),
    "std": ("y_std", "std", "sigma"),
    "var": ("y_var", "variance", "var"),
}
PATTERNS = ("members", "member_std", "quantiles")
LABELS = ("model_column", "id", "by", "cluster")
PREDICTION = ("mean", "std", "var", *PATTERNS, "lower", "upper")
_SUMMARIES = {"mean", "avg", "average", "median", "std", "sd", "sigma", "var", "variance"}
# Columns that are never guessed, but that the user probably wants to be told about.
_UNUSED = {
    r"calibrated_std": ((), "It holds the repaired error bars. Name it with --std."),
    r"calibrated_lower": (
        (),
        "To score the repaired intervals, give --lower, --upper and --level.",
    ),
    r".*(uncertainty|_unc|_sd|_std|_stdev|_var|_variance)|unc|sd|stdev": (
        ("std", "var", "members", "quantiles", "lower"),
        "If it is the predictions' spread, name it with --std or --var.",
    ),
    r"(y_)?lower(_bound)?": (("lower",), "For an interval, give --lower, --upper and --level."),
    r"(model|method)(_name)?": (
        ("model_column",),
        "If the file holds several models, name it with --model-column.",
    ),
}


def plain(name: str) -> str:
    """A name without its case and spacing: " Y Pred" and "y_pred" are the same column."""
    return re.sub(r"[\s_]+|(?<=[a-z])-(?=[a-z](?![^\[]*\]))", "_", name.strip().casefold())


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. Each field is a flag."""

    target: str | None = None
    mean: str | None = None
    std: str | None = None
    var: str | None = None
    members: str | None = None
    member_std: str | None = None
    quantiles: str | None = None
    lower: str | None = None
    upper: str | None = None
    model_column: str | None = None
    id: Sequence[str] | None = None
    by: str | None = None
    cluster: str | None = None
    weight: str | None = None
    level: float | None = None

    def __post_init__(self) -> None:
        kinds = ("std", "var", "members", "quantiles", "lower")
        given = [flag(kind) for kind in kinds if getattr(self, kind)]
        if len(given) > 1 or (self.mean and (self.members or self.quantiles)):
            given = given if len(given) > 1 else ["--mean", *given]
            raise InputError(
                f"{' and '.join(given)} describe different kinds of prediction. Give one."
            )
        if len({self.lower is None, self.upper is None, self.level is None}) > 1:
            raise InputError("an interval needs all three of --lower, --upper and --level.")
        if self.member_std and not self.members:
            raise InputError("--member-std needs --members.")

    def named(self) -> dict[str, list[str]]:
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "level"}
        return {part: list(x) if part == "id" else [x] for part, x in values.items() if x}

    def recognises(self, name: str) -> bool:
        """Whether a cell could be in the header."""
        usual = any(plain(name) in names for names in USUAL_NAMES.values())
        return usual or any(
            _matches(name, wanted, part) for part, names in self.named().items() for wanted in names
        )


def flag(part: str) -> str:
    return "--" + part.replace("_", "-")


def _matches(name: str, wanted: str, part: str) -> bool:
    return (
        fnmatchcase(plain(name), plain(wanted))
        if part in PATTERNS
        else plain(name) == plain(wanted)
    )


@dataclass
class Chosen:
    """For each part that a file plays, the positions of its columns."""

    file: str
    header: list[str]
    parts: dict[str, list[int]] = field(default_factory=dict)

    def names(self, part: str) -> list[str]:
        return [self.header[at].strip() for at in self.parts[part]]

    def title(self, rivals: Sequence["Chosen"]) -> str:
        """A name for the model in these columns: the first of them that no rival shares."""
        own = [(part, self.parts[part]) for part in PREDICTION if part in self.parts]
        for part, columns in own:
            if sum(rival.parts[part] == columns for rival in rivals) == 1:
                return self.names(part)[0]
        return " ".join(self.names(part)[0] for part, _ in own)

    def describe(self) -> str:
        def shown(names: list[str]) -> str:
            return (
                listed(names) if len(names) < 4 else f'"{names[0]}" to "{names[-1]}" ({len(names)})'
            )

        used = ", ".join(f"{flag(part)[2:]} {shown(self.names(part))}" for part in self.parts)
        return f"{self.file}: {used}"

    def hints(self) -> list[str]:
        taken = {at for positions in self.parts.values() for at in positions}
        free = [name for at, name in enumerate(self.header) if at not in taken]
        return [
            f'{self.file}: the column "{names[0]}" is not used. {advice}'
            for pattern, (settled_by, advice) in _UNUSED.items()
            if not self.parts.keys() & set(settled_by)
            and (names := [name for name in free if re.fullmatch(pattern, plain(name))])
        ]

    def take(self, part: str, wanted: Sequence[str]) -> None:
        self.parts[part] = [at for name in wanted for at in self._find(part, name)]

    def _find(self, part: str, wanted: str) -> list[int]:
        found = [at for at, name in enumerate(self.header) if _matches(name, wanted, part)]
        if not found:
            hint = suggestion(wanted, filter(None, self.header))
            raise InputError(f'{self.file} has no column "{wanted}" for {flag(part)}. {hint}')
        if part not in PATTERNS:
            found = [at for at in found if self.header[at].strip() == wanted] or found
        names = [self.header[at] for at in found]
        if len(set(map(plain, names))) < len(names):
            raise InputError(
                f'{self.file} has several columns for "{wanted}": {listed(names)}. Rename one.'
            )
        return sorted(found, key=lambda at: natural_order(plain(self.header[at])))

    def guess(self, *parts: str, required: bool = False) -> None:
        """Take the one free column that has a usual name for one of these parts."""
        taken = {at for part, own in self.parts.items() if part not in LABELS for at in own}
        free = [(at, plain(name)) for at, name in enumerate(self.header) if at not in taken]
        found = [(part, at) for part in parts for at, name in free if name in USUAL_NAMES[part]]
        flags = " or ".join(map(flag, parts))
        if len(found) > 1:
            names = listed(self.header[at] for _, at in found)
            raise InputError(
                f"{self.file}: the columns {names} could each be meant. Name one with {flags}."
            )
        if found:
            self.parts[found[0][0]] = [found[0][1]]
        elif required:
            others = " (or give --members or --quantiles)" * (parts == ("mean",))
            raise InputError(
                f"{self.file} has no column with a usual name for the {parts[0]}, such as "
                f"{listed(USUAL_NAMES[parts[0]][:3])}. Name it with {flags}{others}. "
                f"Its columns are {listed(self.header, 20)}."
            )


def choose(
    file: str, header: list[str], columns: Columns, parts: Sequence[str], guess_spread: bool = True
) -> Chosen:
    """Find the columns for those parts that this file is to supply."""
    chosen = Chosen(file, header)
    for part, wanted in columns.named().items():
        if part in parts:
            if part == "id" and not any(plain(name) == plain(wanted[0]) for name in header):
                wanted = [name for several in wanted for name in several.split(",")]
            chosen.take(part, wanted)
    if "target" in parts and not columns.target:
        chosen.guess("target", required=True)
    if "mean" in parts and not (columns.members or columns.quantiles):
        if not columns.mean:
            chosen.guess("mean", required=not columns.lower)
        if guess_spread and not (columns.std or columns.var or columns.lower):
            chosen.guess("std", "var")
    numbers = [(at, part) for part in ("target", *PREDICTION) for at in chosen.parts.get(part, [])]
    for at, part in numbers:
        if (other := dict(numbers)[at]) != part:
            raise InputError(
                f'{file}: the column "{header[at]}" is both {flag(part)} and {flag(other)}.'
            )
    for part in chosen.parts.keys() & {"members", "member_std"}:
        _check_alike(chosen, part)
    if columns.member_std and "members" in parts:
        _check_paired(chosen)
    chosen.parts = {f.name: chosen.parts[f.name] for f in fields(Columns) if f.name in chosen.parts}
    return chosen


def _check_alike(chosen: Chosen, part: str) -> None:
    """A pattern such as pred_* also matches pred_mean and pred_std."""
    kinds = {
        frozenset(re.findall(r"[a-z]+", plain(name))) & _SUMMARIES: name
        for name in chosen.names(part)
    }
    if len(kinds) > 1:
        raise InputError(
            f"{chosen.file}: {flag(part)} matches columns of different kinds: "
            f"{listed(kinds.values())}. Narrow it, as in 'pred_[0-9]*'."
        )


def _check_paired(chosen: Chosen) -> None:
    members, stds = chosen.names("members"), chosen.names("member_std")
    numbers = [[re.findall(r"\d+", name)[-1:] for name in names] for names in (members, stds)]
    if len(members) != len(stds) or numbers[0] != numbers[1]:
        raise InputError(
            f"{chosen.file}: --members matches {len(members)} columns ({listed(members, 3)}) and "
            f"--member-std {len(stds)} ({listed(stds, 3)}). They must be numbered alike."
        )


def quantile_levels(chosen: Chosen) -> list[float]:
    """Levels from names such as q0.05, q_0.95, p10 or 2.5%. A bare q10 is not clear."""
    levels = []
    for name in chosen.names("quantiles"):
        parts = re.fullmatch(r"(\D*?)(\d*[.,]?\d+)(\D*)", plain(name))
        before, digits, after = parts.groups() if parts else ("", "nan", "")
        size = float(digits.replace(",", "."))
        percent = "%" in after or re.search(r"(^|_)(p|pct|percentile)_?$", before)
        fraction = size < 1 and not digits.isdigit()
        if "%" in after or (percent and not fraction):
            size /= 100
        elif not fraction or (percent and _has_percents(chosen)):
            size = math.nan
        levels.append(size)
        if not 0 < size < 1:
            raise InputError(
                f'{chosen.file}: the quantile level of the column "{name}" is not clear. '
                "Write it as a fraction (q0.05) or as a percentile (p5, 0.5%)."
            )
    return levels


def _has_percents(chosen: Chosen) -> bool:
    """Whether some level is written as 1 or more, so that p0.5 could be 0.5% as well as 50%."""
    return any(re.search(r"(?<![\d.,])0*[1-9]", name) for name in chosen.names("quantiles"))
