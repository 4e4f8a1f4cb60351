"""A member that has passed the filters, and the ways in which scheduling can still fail."""

from typing import NamedTuple

from fedctl.base.objects import Obj


class Candidate(NamedTuple):
    name: str
    member: Obj
    tier: int
    placed: int | None
    """The replicas that it has now; None if the object is not on it."""
    room: int
    capacity: int
    """Its room, and the replicas that it has."""

    @property
    def score(self) -> int:
        """The scheduler prefers to leave an object where it is."""
        return 0 if self.placed is None else 100

    @property
    def rank(self) -> tuple[int, int, int, str]:
        return self.tier, -self.score, -self.capacity, self.name


class NoPlacementError(Exception):
    def __init__(self, reason: str, problem: str) -> None:
        """`reason` is the one that the scheduler would put into the binding's condition."""
        super().__init__(problem)
        self.reason, self.problem = reason, problem
