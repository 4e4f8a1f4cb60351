"""One command's cost at two sizes, and the bounds on the step between them."""

from typing import NamedTuple

from benchmarks.scale.cost import Cost

FACTOR = 10
# For memory that must not grow. The allocator moves a peak by a few percent from run to run.
FLAT = 1.1
LONGEST_OUTAGE = 2


class Growth(NamedTuple):
    command: str
    sizes: tuple[str, str]
    small: Cost
    large: Cost
    memory_bound: float = FACTOR

    def _ratios(self):
        yield "time", self.large.seconds / self.small.seconds, FACTOR
        yield "memory", self.large.megabytes / self.small.megabytes, self.memory_bound

    def breaches(self):
        return [
            f"{self.command} takes {ratio:.2f} times the {what}, and the bound is {bound}"
            for what, ratio, bound in self._ratios()
            if ratio > bound
        ]

    def __str__(self):
        ratios = ", ".join(f"{what} x{ratio:.2f} (at most {bound})" for what, ratio, bound in self._ratios())
        return f"{self.command}: {self.small} at {self.sizes[0]}; {self.large} at {self.sizes[1]}; {ratios}"


class Outage(NamedTuple):
    """The time without writes, against that of a first `init` on the same cluster."""

    work: str
    seconds: float
    first_init: float

    def breaches(self):
        return [str(self)] if self.seconds > LONGEST_OUTAGE * self.first_init else []

    def __str__(self):
        ratio = f"x{self.seconds / self.first_init:.2f} (at most {LONGEST_OUTAGE})"
        return f"{self.work}: {self.seconds:.1f} s, and a first init {self.first_init:.1f} s; {ratio}"
