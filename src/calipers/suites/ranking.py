"""What `calipers bench` shows: the verdict, each model's own scores, and those by structure."""

from dataclasses import replace

from calipers.analyses.assessment import by_model
from calipers.errors import counted
from calipers.results.document import Block, Heading
from calipers.results.score_tables import Footnotes, grid, opening
from calipers.results.scores import Comparison, Scores
from calipers.suites.results import Results


def ranking(run: Results, scores: Scores, comparison: Comparison | None) -> list[Block]:
    notes = Footnotes()
    standing = None if comparison is None else comparison._standing()
    ranked = [row.model for row in (standing.ranking if standing else scores)]
    rows = by_model(scores, dict.fromkeys(ranked))
    pooled = [row for row in rows if row.scope == "pooled"]
    title = " ".join(filter(None, [run.suite, run.suite_version]))
    (caption,) = opening(pooled, scores.settings)
    if "dir_acc" in scores._metrics:
        caption += f" dir_acc scores the sign of the {run.dir_target}."
    blocks: list[Block] = [standing.sentence("episodes")] if standing else []
    blocks += [f"{title}: {counted(run.n_episodes, 'episode')}, {run.view} view. {caption}"]
    blocks += scores.notes
    blocks.append(grid(pooled, "model", lambda row: row.model, notes, 0))
    for metric in dict.fromkeys([standing.metric if standing else rows[0].metric, "dir_acc"]):
        # The grid's columns are its rows' metrics; here they are to be the models.
        if by_structure := [
            replace(x, metric=x.model) for x in rows if (x.metric, x.scope) == (metric, "group")
        ]:
            blocks += [
                Heading(f"{metric} by structure"),
                grid(by_structure, "structure", lambda row: str(row.group), notes, 0),
            ]
    return blocks + notes.blocks()
