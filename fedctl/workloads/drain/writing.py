"""Changing a binding that the scheduler and the controllers write to all the time."""

from collections.abc import Callable

from fedctl.base.objects import Obj, Ref
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate

_TRIES = 20


def rewrite(gate: Gate, binding: Obj, revise: Callable[[Obj], Obj | None]) -> None:
    """After a conflict `revise` decides again, on the binding as it then is. None leaves it alone."""
    current: Obj | None = binding
    for tries_left in reversed(range(_TRIES)):
        if current is None or (wanted := revise(current)) is None:
            return
        try:
            gate.replace(current, wanted)
            return
        except ApiError as error:
            if error.status not in (404, 409) or not tries_left:
                raise
        current = gate.cluster.get(Ref.of(binding))
