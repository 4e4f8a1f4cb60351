"""Carrying out a promotion's plan. Killed at any write, it leaves the members as they were, and can run again."""

import time
from collections.abc import Mapping, Sequence

from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.kinds import await_kind
from fedctl.workloads.promotion.handover import Handover
from fedctl.workloads.promotion.plan import Entry, Plan
from fedctl.workloads.promotion.result import Left
from fedctl.workloads.promotion.survey import DEFINITIONS, Survey

_HEAD_START_SECONDS = 1
"""For Karmada to learn of a policy, where another one would claim the template first."""


def _write_policies(gate: Gate, entry: Entry) -> None:
    for ref in entry.stale:
        gate.delete(ref)
    for policy in entry.to_create[:-1]:
        # One that is there is an earlier run's, and selects nothing yet.
        earlier = None if gate.create_unless_there(policy) else gate.cluster.get(Ref.of(policy))
        if earlier and earlier["spec"] != earlier["spec"] | policy["spec"]:
            gate.replace(earlier, earlier | {"spec": policy["spec"]})


def _write_template(gate: Gate, entry: Entry) -> Left | None:
    template = entry.to_create[-1]
    try:
        gate.create_unless_there(template)
    except ApiError as error:
        if error.status not in (400, 403, 413, 422):
            raise
        for policy in entry.to_create[:-1]:
            gate.delete(Ref.of(policy))
        return Left(
            Ref.of(template), f"the control plane refuses its template: {error.message}", level="failed"
        )
    return None


def _create(gate: Gate, entries: Sequence[Entry]) -> list[Left]:
    for kind in {Ref(*entry.moved.ref[:2]) for entry in entries}:
        await_kind(gate.cluster, kind)
    map_at_once(lambda entry: _write_policies(gate, entry), entries)
    if any(entry.has_rivals for entry in entries):
        time.sleep(_HEAD_START_SECONDS)
    return list(filter(None, map_at_once(lambda entry: _write_template(gate, entry), entries)))


def carry_out(
    gate: Gate, plan: Plan, surveys: Mapping[str, Survey], timeout: float | None, reporter: Reporter
) -> list[Left]:
    """Returns the objects that failed."""
    new = [entry for entry in plan.entries if entry.to_create]
    definitions = [entry for entry in new if entry.moved.ref[:2] == DEFINITIONS[:2]]
    with reporter.task("templates"):
        map_at_once(gate.create_unless_there, plan.namespaces)
        failed = _create(gate, definitions)
        failed += _create(gate, [entry for entry in new if entry.moved.ref[:2] != DEFINITIONS[:2]])
    refused = {entry.ref for entry in failed}

    def hand_over(name: str) -> list[Left]:
        copies: dict[Ref, Obj] = {
            entry.moved.ref: entry.copies[name]
            for entry in plan.entries
            if name in entry.copies and entry.moved.ref not in refused
        }
        return Handover(gate, gate.to(surveys[name].view), name, copies).run(timeout) if copies else []

    with reporter.task("members"):
        return failed + [entry for found in map_at_once(hand_over, surveys, len(surveys)) for entry in found]
