"""One spelling for each moment, and the instant that it stands for.

A label keeps the zone that it was written in, so that messages speak the user's time. Whether two
labels are the same is decided by their instants.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d)[ T](\d\d(?::\d\d){0,2})(?:\.(\d*?)0*)? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?"
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONE = len("+01:00")
SECOND = 10**9


def respelled(text: str) -> str:
    """An ISO moment as 2024-01-31 13:00:00+01:00. Midnight without a zone is just its date."""
    if not (moment := _MOMENT.fullmatch(text)):
        return text
    day, clock, fraction, zone = moment.groups("")
    clock = f"{clock}:00:00"[:8] + (f".{fraction}" if fraction else "")
    if not zone:
        return day if clock == "00:00:00" else f"{day} {clock}"
    digits = "+0000" if zone.isalpha() else zone.replace(":", "").ljust(5, "0")
    return f"{day} {clock}{digits[:3]}:{digits[3:]}"


def is_zoned(name: str) -> bool:
    return len(name) > 24 and name[-_ZONE] in "+-" and bool(_MOMENT.fullmatch(name))


def is_unzoned(name: str) -> bool:
    """Whether this is a date, or a time without a zone."""
    return bool(_MOMENT.fullmatch(name if len(name) > 10 else f"{name} 00")) and not is_zoned(name)


def on_the_wall(name: str) -> str:
    """What the local clock showed."""
    return respelled(name[:-_ZONE]) if is_zoned(name) else name


def is_midnight(name: str) -> bool:
    return name[10:-_ZONE] == " 00:00:00"


def nanoseconds(name: str) -> int:
    """Since 1970, of any ISO date or time. One without a zone is taken as UTC."""
    moment = datetime.fromisoformat(name)
    fraction = re.search(r"[.,](\d{1,9})", name)
    since = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC) - _EPOCH
    return since // timedelta(seconds=1) * SECOND + int(
        fraction[1].ljust(9, "0") if fraction else 0
    )


def is_same_label(one: str, other: str) -> bool:
    """An instant is the same in every zone, and a zone's midnight is also its date."""
    if is_zoned(one) and is_zoned(other):
        return nanoseconds(one) == nanoseconds(other)
    days = (x[:10] if is_zoned(x) and is_midnight(x) else x for x in (one, other))
    return len(set(days)) == 1


def spelled(since_1970: int, zone: str | None) -> str:
    """A moment in ISO form, from nanoseconds since 1970 and a zone such as Europe/Berlin or
    +01:00.
    """
    seconds, fraction = divmod(since_1970, SECOND)
    local = (_EPOCH + timedelta(seconds=seconds)).astimezone(_zone(zone or "UTC")).isoformat(" ")
    return f"{local[:19]}.{fraction:09}{local[19:] if zone else ''}"


def duration(nanoseconds: int) -> str:
    """A duration as pandas writes it: 0 days 00:00:01.5."""
    seconds, fraction = divmod(nanoseconds, SECOND)
    days, seconds = divmod(seconds, 86_400)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{days} days {clock}" + (f".{fraction:09}".rstrip("0") if fraction else "")


def _zone(name: str) -> tzinfo | None:
    if name == "UTC":  # Windows has no database of zones unless one is installed.
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
