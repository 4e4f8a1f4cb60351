"""Suspending a restored control plane's Works, so that no member gets them before someone has agreed."""

from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.kube.gate import Gate

_WORKS = Ref("work.karmada.io/v1alpha1", "Work")
_HELD = "fedctl.io/held-by-restore"


def suspend(gate: Gate) -> None:
    """An agent runs without the controllers, so each of its Works must be suspended."""
    patch = {"metadata": {"annotations": {_HELD: "true"}}, "spec": {"suspendDispatching": True}}
    active = [work for work in gate.cluster.list(_WORKS) if not dig(work, "spec", "suspendDispatching")]
    map_at_once(lambda work: gate.patch(Ref.of(work), patch), active)


def resume(gate: Gate) -> None:
    """Only those that fedctl suspended; one that its owner had suspended stays so."""
    patch = {"metadata": {"annotations": {_HELD: None}}, "spec": {"suspendDispatching": None}}
    held = [work for work in gate.cluster.list(_WORKS) if dig(work, "metadata", "annotations", _HELD)]
    map_at_once(lambda work: gate.patch(Ref.of(work), patch), held)


def stays_suspended(work: Obj) -> bool:
    return bool(dig(work, "spec", "suspendDispatching") and not dig(work, "metadata", "annotations", _HELD))
