"""Moving work off a member, and bringing it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.api.consent import Consent, is_harmless
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, name_of
from fedctl.base.progress import Reporter
from fedctl.base.text import counted, one_line

if TYPE_CHECKING:
    from fedctl.kube.gate import Gate
    from fedctl.workloads.drain.moves import Move
    from fedctl.workloads.forecast.result import Forecast


@dataclass(frozen=True)
class Drainage:
    member: str
    moves: "list[Move]" = field(repr=False)
    forecast: "Forecast"

    @property
    def staying(self) -> list[str]:
        return [one_line(f"- {move.ref}: {move.reason}") for move in self.moves if move.result == "stays"]

    def as_json(self) -> Obj:
        from fedctl.workloads.bindings import ref_json

        objects = [
            {
                "object": ref_json(move.ref),
                "result": move.result,
                "before": move.before,
                "after": move.after,
                "cause": move.reason or None,
                "next": move.next_step or None,
            }
            for move in self.moves
        ]
        return {"member": self.member, "objects": objects, "forecast": self.forecast.as_json()}


@checked
def drain(
    name: str,
    host: Host = CURRENT_CONTEXT,
    *,
    member_kubeconfig: str = "",
    member_context: str = "",
    timeout: float | None = 600,
    approve: Callable[[Drainage], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Drainage:
    """It raises, with the result, if anything stays on the member."""
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.member.cluster.lookup import find_members
    from fedctl.workloads.drain.run import Drain

    reporter, ways_in = reporter or Reporter(), {}
    if member_kubeconfig or member_context:
        ways_in[name] = load_target(member_kubeconfig, member_context)
    with opened_plane(host, reporter) as plane:
        find_members(plane.cluster, [name])
        run = Drain(plane, name, ways_in, deletes_data=delete_volume_data)
        consent = Consent(approve, delete_volume_data, dry_run, reporter)
        forecast = consent.obtain(run.plan, lambda forecast: Drainage(name, run.moves, forecast))
        if not dry_run:
            run.carry_out(reporter, timeout)
        if staying := (result := Drainage(name, run.moves, forecast)).staying:
            left = (
                f"{name} is cordoned. `{advised('drain', name, '--delete-volume-data' * delete_volume_data)}` "
                f"continues the drain, and `{advised(f'uncordon {name}')}` takes back any unfinished move"
            )
            raise FedctlError(
                f"{counted(len(staying), 'object')} {'would stay' if dry_run else 'still'} on {name}:",
                result=result,
                details=staying,
                left=None if dry_run else left,
                next_step=next((move.next_step for move in run.moves if move.next_step), None),
            )
        return result


@dataclass(frozen=True)
class Return:
    """What comes back to one member."""

    member: str
    forecast: "Forecast | None" = None
    changed: bool = False
    moves: "list[Move]" = field(default_factory=list, repr=False)

    def as_json(self) -> Obj:
        from fedctl.workloads.bindings import ref_json

        return {
            "name": self.member,
            "changed": self.changed,
            "objects": [
                {"object": ref_json(move.ref), "before": move.before, "after": move.after}
                for move in self.moves
                if not move.reason
            ],
            "staying": [
                {"object": ref_json(move.ref), "cause": move.reason, "next": move.next_step or None}
                for move in self.moves
                if move.reason
            ],
        } | ({"forecast": self.forecast.as_json()} if self.forecast else {})


@dataclass(frozen=True)
class Uncordoning:
    members: list[Return]

    def as_json(self) -> Obj:
        return {"members": [member.as_json() for member in self.members]}


def _take_back(gate: "Gate", name: str, reporter: Reporter, *, rebalance: bool) -> "list[Move]":
    from fedctl.kube.errors import ApiError
    from fedctl.workloads.drain import returning

    try:
        if not rebalance:
            returning.recall(gate, name)
        return returning.undo(gate, name)
    except ApiError as error:
        # Permission to change Clusters is enough to lift a cordon.
        if error.status not in (403, 404):
            raise
        reporter.note(f"any unfinished drain of {name} was not taken back: {error.message}")
        return []


@checked
def uncordon(
    names: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    *,
    rebalance: bool = False,
    timeout: float | None = 600,
    approve: Callable[[Return], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Uncordoning:
    """Only a `rebalance` has a forecast. It raises, with the result, if new copies do not become ready in time."""
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.member.cluster.lookup import find_members

    reporter, result, late = reporter or Reporter(), Uncordoning([]), []
    consent = Consent(approve, delete_volume_data, dry_run, reporter)
    with opened_plane(host, reporter) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        for cluster in find_members(plane.cluster, several(names)):
            name, run = name_of(cluster), None
            if rebalance:
                # Importing the forecast would take a plain uncordon half as long again.
                from fedctl.workloads.drain.rebalancing import Rebalance

                run = Rebalance(plane, gate, name, deletes_data=delete_volume_data)
            planned = Return(name, consent.obtain(run.plan, partial(Return, name)) if run else None)
            changed = taints.write(gate, cluster, taints.cordon_edit(cluster, cordoned=False))
            moves = _take_back(gate, name, reporter, rebalance=rebalance)
            if run:
                moves += run.carry_out(reporter, timeout)
                late += run.late
            result.members.append(replace(planned, changed=changed, moves=moves))
        if late:
            raise FedctlError(
                f"{counted(len(late), 'object')} did not become ready in time, such as {late[0].ref}",
                result=result,
                left="those run where they did, and their new copies are deleted again",
                next_step=late[0].next_step,
            )
    return result
