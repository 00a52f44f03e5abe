"""A file with a line for each task, which says what kind of task it is."""

from calipers.data.dataset import Role
from calipers.data.labels import Labels, as_labels
from calipers.errors import InputError, counted, listed
from calipers.reading.columns import Chooser
from calipers.reading.paths import files_of
from calipers.reading.reader import Reader
from calipers.reading.sources.base import Wanted


def task_info(reader: Reader, roles: dict[Role, Labels]) -> dict[Role, Labels]:
    """Each row's family and kind, as far as the rows do not have them."""
    request = reader.request
    tasks = roles.get("task")
    wanted: list[Role] = [role for role in ("family", "balance") if role in request.named]
    if tasks is None or not wanted:
        raise InputError("--task-info needs tasks, and --family or --balance to name its columns.")
    source = reader.opener.open(files_of(request.task_info)[0].source)
    chooser = Chooser(source.name, source.header, request, source.kinds())
    columns = {x: chooser.find(x, request.named[x][0])[0] for x in wanted if x not in roles}
    chunks = list(source.chunks(Wanted([], sorted({0, *columns.values()}), [])))

    def texts(at: int) -> list[str | None]:
        return [x for chunk in chunks for x in as_labels(chunk.labels[at], "labels").texts()]

    found = {}
    for role, at in columns.items():
        known: dict[str | None, str | None] = {}
        for task, label in zip(texts(0), texts(at), strict=True):
            if known.setdefault(task, label) != label and task in tasks.names:
                raise InputError(
                    f'{source.name} gives "{task}" two values of "{source.header[at]}".'
                )
        if lacking := [task for task in tasks.names if known.get(task) is None]:
            raise InputError(
                f'{source.name} has no "{source.header[at]}" for {counted(len(lacking), "task")}: '
                f'{listed(lacking, 3)}. Its first column, "{source.header[0]}", must name the task.'
            )
        found[role] = tasks.renamed(known[task] for task in tasks.names)
    return found
