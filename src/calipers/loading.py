"""Opening any stored result."""

from typing import Any

from calipers.analyses.recalibration.fix import Recalibration
from calipers.errors import InputError
from calipers.results import storage
from calipers.results.rows import Comparison, Scores
from calipers.suites.results import Results
from calipers.typing import PathLike

_KINDS: dict[str, Any] = {
    kind.schema: kind for kind in (Scores, Comparison, Recalibration, Results)
}


def load(path: PathLike) -> Any:
    """Open saved `Scores`, a `Comparison`, a `Recalibration`, or the `Results` of a run."""
    stored = storage.read_json(path)
    schema = str(stored.get("schema")) if isinstance(stored, dict) else "None"
    if not schema.startswith("calipers."):
        raise InputError(f"{path} is not a result that calipers saved: it names no such schema.")
    if schema not in _KINDS:
        raise InputError(f"{path} has the format {schema}, which needs a newer calipers.")
    try:
        return _KINDS[schema]._from_dict(stored)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a whole {schema} file: {cause}.") from None
