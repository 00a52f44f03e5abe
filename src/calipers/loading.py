"""Opening any stored result."""

from typing import Any

import msgspec

from calipers.analyses.recalibration.fix import Recalibration
from calipers.errors import InputError
from calipers.results import storage
from calipers.results.campaign import Campaign
from calipers.results.leaderboard import Leaderboard
from calipers.results.scores import Comparison, Scores
from calipers.results.selection import Selection
from calipers.results.upgrade import upgraded
from calipers.suites.results import Results
from calipers.typing import PathLike

_KINDS: dict[str, Any] = {
    kind.schema: kind
    for kind in (Scores, Comparison, Recalibration, Results, Leaderboard, Campaign, Selection)
}


def load(path: PathLike) -> Any:
    """Open any result that calipers saved, in this release or an earlier one.

    Args:
        path: The JSON file that `save` or `-o` wrote.

    Returns:
        The result, of the class that saved it.

    Examples:
        >>> cp.score([1, 2, 3], [2, 2, 5]).save("scores.json")
        >>> cp.load("scores.json")["mae"].value
        1.0
    """
    stored = storage.read_json(path)
    schema = str(stored.get("schema")) if isinstance(stored, dict) else "None"
    if not schema.startswith("calipers."):
        raise InputError(f"{path} is not a result that calipers saved: it names no such schema.")
    if schema not in _KINDS:
        raise InputError(f"{path} has the format {schema}, which needs a newer calipers.")
    try:
        result = _KINDS[schema]._from_dict(stored := upgraded(stored))
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "its fields do not fit"
        raise InputError(f"{path} is not a whole {schema} file: {cause}.") from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a whole {schema} file: {error}.") from None
    methods = stored.get("methods")
    vars(result)["_made_by"] = (
        str(stored.get("calipers_version")),
        methods if isinstance(methods, str) else None,
    )
    try:  # Each field may have its type, and yet they may not fit together.
        str(result)
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise InputError(f"{path} is not a whole {schema} file: its fields do not fit.") from error
    return result
