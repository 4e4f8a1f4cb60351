"""The rule for going ahead after a forecast."""

import time
from collections.abc import Callable

from fedctl.base.errors import RefusedError
from fedctl.workloads.forecast.result import Forecast

_STALE_SECONDS = 1


def _is_worse(forecast: Forecast, accepted: Forecast) -> bool:
    named = {(ref, loss.kind, loss.member) for ref, loss in accepted.losses}
    return any((ref, loss.kind, loss.member) not in named for ref, loss in forecast.losses)


def approved(
    foresee: Callable[[], Forecast], approve: Callable[[Forecast], bool], *, deletes_data: bool
) -> Forecast:
    """Returns only if the change may go ahead. A loss that appears while `approve` ponders is put to it anew."""
    forecast = foresee()
    while True:
        asked = time.monotonic()
        is_approved = approve(forecast)
        if not deletes_data:
            forecast.refuse_to_lose_data()
        if not is_approved:
            raise RefusedError("not confirmed", details=forecast.lines() if forecast.losses else ())
        if time.monotonic() - asked < _STALE_SECONDS:
            return forecast
        accepted, forecast = forecast, foresee()
        if not _is_worse(forecast, accepted):
            return forecast
