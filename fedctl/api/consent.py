"""How a function that can cost a workload something gets its caller's approval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.workloads.forecast.result import Forecast

Result = TypeVar("Result")


def is_harmless(planned: Any) -> bool:
    return not planned.forecast.losses


@dataclass(frozen=True)
class Consent(Generic[Result]):
    approve: Callable[[Result], bool]
    deletes_data: bool
    dry_run: bool
    reporter: Reporter

    def obtain(
        self, foresee: "Callable[[], Forecast]", planned: "Callable[[Forecast], Result]"
    ) -> "Forecast":
        """Returns only if the change may go ahead. A dry run asks too, and goes on whatever the answer."""
        from fedctl.workloads.forecast.approval import approved

        def read() -> "Forecast":
            with self.reporter.reading():
                return foresee()

        if self.dry_run:
            self.approve(planned(forecast := read()))
            return forecast
        return approved(
            read, lambda forecast: self.approve(planned(forecast)), deletes_data=self.deletes_data
        )
