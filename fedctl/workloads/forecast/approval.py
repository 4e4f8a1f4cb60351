"""The rule for going ahead after a forecast."""

import time
from collections.abc import Callable

from fedctl.base.errors import RefusedError
from fedctl.base.text import some_of
from fedctl.workloads.forecast.result import NEED_THEIR_OWN_FLAG, WITH_DATA, Forecast

_STALE_SECONDS = 1


def refuse_to_lose_data(forecast: Forecast) -> None:
    """No yes is enough for that."""
    if refs := list(dict.fromkeys(ref for ref, loss in forecast.losses if loss.kind in NEED_THEIR_OWN_FLAG)):
        raise RefusedError(
            f"this could lose the data in the volumes of {some_of(map(str, refs))}",
            next_step=f"copy the data if you need it, then run this again with {WITH_DATA}",
        )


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
            refuse_to_lose_data(forecast)
        if not is_approved:
            raise RefusedError("not confirmed")
        if time.monotonic() - asked < _STALE_SECONDS:
            return forecast
        accepted, forecast = forecast, foresee()
        if not _is_worse(forecast, accepted):
            return forecast
