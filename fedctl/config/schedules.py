"""The schedules of CronJobs, which fedctl runs in UTC."""

import functools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

_MACROS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
# The library also takes seconds, L, W, # and 7 for Sunday, which Kubernetes does not.
_FIELD = re.compile(r"(?:[-,/*?0-9]|[A-Za-z]{3})+")
_LONGEST_TEXT = 1000
# Spread over a year, at every time of the day and of the week.
_PROBES = [datetime(2028, 1, 1, tzinfo=UTC) + n * timedelta(days=3, hours=17, minutes=13) for n in range(100)]


def _runs(schedule: str, start: datetime, *, reverse: bool = False) -> Iterator[datetime]:
    from cronsim import CronSim  # Only a control plane with a schedule pays for the import.

    return CronSim(_MACROS.get(schedule, schedule).replace("?", "*"), start, reverse=reverse)


def next_run(schedule: str, after: datetime) -> datetime:
    return next(_runs(schedule, after))


def schedule(text: str) -> str:
    """The clean schedule. Raises ValueError."""
    from cronsim import CronSimError

    clean = " ".join(text.split())
    problem = f"{text!r} is not a schedule such as '0 2 * * *' (minute, hour, day, month, weekday) or @daily"
    fields = _MACROS.get(clean, clean).split()
    if len(clean) > _LONGEST_TEXT or len(fields) != 5 or not all(map(_FIELD.fullmatch, fields)):
        raise ValueError(problem)
    if re.search(r"(?<![/\d])7", fields[-1]):
        raise ValueError(f"{text!r} has 7 for Sunday, and Kubernetes takes only 0")
    try:
        next_run(clean, _PROBES[0])
    except (CronSimError, StopIteration):
        raise ValueError(problem) from None
    return clean


@functools.cache
def longest_gap(schedule: str) -> timedelta:
    """Between two runs."""
    probes = (probe + timedelta(seconds=30) for probe in _PROBES)
    return max(next_run(schedule, probe) - next(_runs(schedule, probe, reverse=True)) for probe in probes)
