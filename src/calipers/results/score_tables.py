"""Scores, laid out for reading."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from calipers.data.dataset import UNNAMED
from calipers.errors import counted
from calipers.results.document import Block, Heading, Table, alike, number
from calipers.results.rows import Finding, Score, Scores

_MOST_NOTES = 12
_MOST_FINDINGS = 10


class Footnotes:
    """Numbers the notes of a table. The same note keeps its number."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def mark(self, note: str | None) -> str:
        return f"({self.numbers.setdefault(note, len(self.numbers) + 1)})" if note else ""

    def blocks(self) -> list[Block]:
        numbered = self.numbers.items()
        shown: list[Block] = [f"({at}) {note}" for note, at in numbered if at <= _MOST_NOTES]
        if more := len(self.numbers) - len(shown):
            shown.append(f"The JSON and CSV formats hold {counted(more, 'more note')}.")
        return shown


def score_blocks(scores: Scores) -> list[Block]:
    blocks = [caption(scores), *scores.notes, *score_tables(scores.rows, scores.settings)]
    return blocks + finding_blocks(scores.findings, "Findings")


def caption(scores: Scores) -> str:
    settings, first = scores.settings, scores.rows[0]
    models = dict.fromkeys(row.model for row in scores.rows)
    sizes = {row.n for row in scores if row.scope == "pooled" and row.metric == first.metric}
    text = counted(first.n, "row") if len(sizes) == 1 else f"{min(sizes):,} to {max(sizes):,} rows"
    if settings.get("n_clusters") and len(sizes) == 1:
        text += f" in {counted(settings['n_clusters'], 'cluster')}"
    if settings.get("weighted"):
        text += ", weighted"
    if len(models) > 1:
        text = f"{len(models):,} models on {text}"
    elif first.model != UNNAMED:
        text = f"{first.model}: {text}"
    if settings.get("n_resamples"):
        text += f". In brackets: {percent(settings)} confidence intervals"
    return f"{text}."


def percent(settings: Mapping[str, Any]) -> str:
    return f"{100 * settings['confidence_level']:g}%"


def score_tables(
    rows: Sequence[Score], settings: Mapping[str, Any], roomy: bool = False
) -> list[Block]:
    """The pooled scores, then each model's groups, then the notes.

    Only a `roomy` medium shows the groups' intervals for many metrics.
    """
    notes, models = Footnotes(), dict.fromkeys(row.model for row in rows)
    pooled = [row for row in rows if row.scope == "pooled"]
    blocks: list[Block] = []
    if len(models) == 1:
        blocks.append(_single(pooled, notes))
    else:
        blocks.append(grid(pooled, "model", lambda row: row.model, notes))
        blocks += _shared_references(pooled)
    grouped: dict[str, list[Score]] = {}
    brief = not roomy and len({row.metric for row in rows}) > 3
    for row in rows:
        if row.scope != "pooled":
            grouped.setdefault(row.model, []).append(row)
    for model, own in grouped.items():
        blocks.append(Heading("By group" if len(models) == 1 else f"{model}, by group"))
        blocks.append(grid(own, "group (rows)", _group_name, notes, turn_up_to=0, brief=brief))
    if grouped and brief and settings.get("n_resamples"):
        blocks.append("For the groups' intervals, ask for 3 metrics or fewer, or for JSON or CSV.")
    return blocks + notes.blocks()


def _shared_references(rows: list[Score]) -> list[Block]:
    """One sentence for each metric whose range under calibration is the same for all models."""
    ranges: dict[str, set[str]] = {}
    for row in rows:
        if row.reference_low is not None:
            ranges.setdefault(row.metric, set()).add(_reference(row))
    same = {metric: spans.pop() for metric, spans in ranges.items() if len(spans) == 1}
    return [f"A calibrated model's {metric} would be {span}." for metric, span in same.items()]


def _group_name(row: Score) -> str:
    return "mean" if row.group is None else f"{row.group} ({row.n:,})"


def _reference(row: Score) -> str:
    if row.reference_low is None:
        return ""
    return f"{number(row.reference_low, 2)} to {number(row.reference_high, 2)}"


def _single(rows: list[Score], notes: Footnotes) -> Table:
    table = [["metric", "value", "interval", "if calibrated", ""]]
    for row in rows:
        width = None if row.low is None or row.high is None else row.high - row.low
        span = alike(row.value, row.low, row.high)[1]
        table.append(
            [row.metric, number(row.value, 5, width), span, _reference(row), notes.mark(row.note)]
        )
    used = [at for at in range(5) if any(line[at] for line in table[1:])]
    header, *body = ([line[at] for at in used] for line in table)
    return Table(header, body, "<>")


def _cell(row: Score, notes: Footnotes, brief: bool) -> str:
    if brief:
        return number(row.value, 3) if math.isfinite(row.value) else _cell(row, notes, False)
    return " ".join(filter(None, [*alike(row.value, row.low, row.high), notes.mark(row.note)]))


def grid(
    rows: Iterable[Score],
    corner: str,
    name: Callable[[Score], str],
    notes: Footnotes,
    turn_up_to: int = 3,
    brief: bool = False,
) -> Table:
    """Names down the side and metrics along the top; the other way round for a few names."""
    cells = {(name(row), row.metric): _cell(row, notes, brief) for row in rows}
    names, metrics = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    if len(names) <= min(7 if brief else turn_up_to, len(metrics)):
        return Table(
            ["metric", *names], [[m, *(cells.get((n, m), "") for n in names)] for m in metrics]
        )
    return Table(
        [corner, *metrics], [[n, *(cells.get((n, m), "") for m in metrics)] for n in names]
    )


def finding_blocks(findings: Sequence[Finding], title: str | None = None) -> list[Block]:
    blocks: list[Block] = [Heading(title)] if findings and title else []
    for finding in findings[:_MOST_FINDINGS]:
        message = finding.message
        named = f"{finding.model}: {message}"
        blocks.append(
            "- " + (message[0].upper() + message[1:] if finding.model == UNNAMED else named)
        )
    if len(findings) > _MOST_FINDINGS:
        blocks.append(
            f"The JSON format holds {counted(len(findings) - _MOST_FINDINGS, 'more finding')}."
        )
    return blocks
