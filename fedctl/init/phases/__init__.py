"""A file to a phase, named after the last part of the phase's name. `fedctl.config.phases` lists them."""

from collections.abc import Callable
from typing import NamedTuple

from fedctl.plane.apply.run import Run


class Phase(NamedTuple):
    name: str
    body: Callable[[Run], object]
    needs: tuple[str, ...] = ()
    """It starts the moment these are met: a component that starts earlier crashes, which costs ten seconds."""
    condition: Callable[[Run], bool] = lambda _: True
    """Asked before any phase starts."""
