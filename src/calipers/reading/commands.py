"""The command line that reads one model again, for the commands that findings suggest."""

import os

from calipers.data.dataset import Arguments
from calipers.reading.paths import File
from calipers.reading.request import PREDICTION, Request, flag
from calipers.reading.sources.base import STDIN
from calipers.reading.table import Table


def arguments_of(
    table: Table, models: list[str], files: list[File], label: str | None, request: Request
) -> dict[str, Arguments]:
    paths = [files[0].source, *(x for x in (request.truth, request.task_info) if x is not None)]
    if not all(isinstance(path, str | os.PathLike) and path != STDIN for path in paths):
        return {}
    flags = [
        (role, x)
        for role, own in request.named.items()
        for x in own
        if role not in (*PREDICTION, "by")
    ]
    flags += [("where", x) for condition in request.where for x in condition.words()]
    for key in table.keys("model_column") if label else ():
        flags.append(("where", f"{table.column_name(key)}={table.labels[key].names[0]}"))
    flags += [("transform", x) for x in request.transform]
    for name in ("truth", "task_info", "text_encoding", "censored"):
        flags += [] if (value := getattr(request, name)) is None else [(name, os.fspath(value))]
    flags += [("columns", ",".join(request.columns))] if request.columns else []
    switches = [flag(name) for name in ("drop_missing", "sort_quantiles") if getattr(request, name)]
    by = _words([("by", name) for name in request.named.get("by", ())])
    is_long = bool(request.named.keys() & {"quantile_level", "member_id"})
    is_one_table = len(table.sheets) == 1 and not is_long and not request.transform
    argument = files[0].argument if files[0].argument[0] != "-" else f"./{files[0].argument}"
    arguments = {}
    for name, model in zip(models, table.chosen.models, strict=True):
        own = [*model.columns.items(), *([("level", f"{model.level:g}")] if model.level else [])]
        arguments[name] = Arguments([argument, *_words(own + flags), *switches], by, is_one_table)
    return arguments


def _words(flags: list[tuple[str, str]]) -> list[str]:
    return [word for role, value in flags for word in (flag(role), value)]
