"""Letting Karmada have a member's copy, once its Work is seen to leave that copy as it is.

Karmada overwrites only what has its label. Until fedctl sets that, a wrong or half-made Work can do no harm.
"""

import contextlib
import time
from collections.abc import Iterator, Mapping

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, condition, dig, holds
from fedctl.base.parallel import map_at_once
from fedctl.base.text import counted, some_of
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.waiting import Wait
from fedctl.kube.watch import snapshots
from fedctl.manifests.member import execution_space
from fedctl.member.cluster import works
from fedctl.member.cluster.proxy import ProxiedMember
from fedctl.workloads import advice
from fedctl.workloads.promotion.result import Left
from fedctl.workloads.templates import as_written, unlike

_SETTLING_SECONDS = 15
"""A Work may be made before its override is known, and is then rewritten."""
_TRIES = 10


class Handover:
    def __init__(self, plane: Gate, member: Gate, name: str, copies: Mapping[Ref, Obj]) -> None:
        self._plane, self._member, self._name = plane, member, name
        self._waiting = dict(copies)
        self._given: set[Ref] = set()
        self._objections: dict[Ref, tuple[int, float, str]] = {}
        """Each with the generation of the Work that it is about, and when it was made."""

    def _changes(self, manifest: Obj, live: Obj) -> list[str]:
        """The member's defaults may not be the control plane's. Karmada's proxy passes on no dry run to ask it."""
        written, member = as_written(manifest, live), self._member.cluster
        if any(unlike(live, written)) and not isinstance(member, ProxiedMember):
            written = member.if_replaced(written)
        return list(unlike(live, written))

    def _label(self, ref: Ref, manifest: Obj) -> str:
        """Returns the objection, if there is one. The label lands only on the version that was compared."""
        live: Obj | None = self._waiting[ref]
        for _ in range(_TRIES):
            if live is None or works.is_managed(live):
                return ""
            try:
                if paths := self._changes(manifest, live):
                    return f"Karmada would change its {some_of(paths)}"
                version = {"resourceVersion": live["metadata"]["resourceVersion"]}
                self._member.patch(ref, {"metadata": {"labels": {works.MANAGED: "true"}} | version})
            except ApiError as error:
                if error.status in (400, 403, 422):
                    return f"the member would refuse Karmada's version ({error.reason})"
                if error.status not in (404, 409):
                    raise
                live = self._member.cluster.get(ref)
            else:
                return ""
        return "something else keeps writing to it"

    def _offer(self, ref: Ref, work: Obj, manifest: Obj) -> None:
        spec = work["spec"]
        if spec.get("suspendDispatching"):
            objection = "its policy suspends dispatching"
        elif not spec.get("preserveResourcesOnDeletion"):
            objection = (
                "its policy lacks preserveResourcesOnDeletion, so it would be deleted when the member leaves"
            )
        elif not (objection := self._label(ref, manifest)):
            # Karmada has backed off from this Work. Any change of the spec makes it try again at once.
            self._plane.cluster.patch(
                Ref.of(work),
                {"spec": {"suspendDispatching": None if "suspendDispatching" in spec else False}},
            )
            self._given.add(ref)
            return
        self._objections[ref] = work["metadata"]["generation"], time.monotonic(), objection

    def _advance(self, found: Mapping[Ref, tuple[Obj, Obj]]) -> Iterator[Left]:
        offers = []
        for ref in [ref for ref in self._waiting if ref.key in found]:
            work, manifest = found[ref.key]
            generation, since, objection = self._objections.get(ref, (None, 0, ""))
            if holds(work, "Applied") and (ref in self._given or self._is_taken(ref)):
                del self._waiting[ref]
            elif ref not in self._given and generation != work["metadata"]["generation"]:
                offers.append((ref, work, manifest))
            elif ref not in self._given and time.monotonic() - since > _SETTLING_SECONDS:
                del self._waiting[ref]
                again = (
                    f"take its template away, and promote it again: {advised('demote', advice.naming(ref))}"
                )
                yield Left(ref, f"it stays as it is on {self._name}, since {objection}", again, "failed")
        map_at_once(lambda offer: self._offer(*offer), offers, 4)

    def _is_taken(self, ref: Ref) -> bool:
        return works.is_managed(self._member.cluster.get(ref) or {})

    def run(self, timeout: float | None) -> list[Left]:
        """Returns those that failed."""
        wait, failed, found = Wait(timeout), list[Left](), dict[Ref, tuple[Obj, Obj]]()
        own = works.WORKS._replace(namespace=execution_space(self._name))
        with (
            contextlib.closing(snapshots(self._plane.cluster, own, only_latest=True)) as states,
            wait.bounding_calls(),
        ):
            while self._waiting and not wait.is_over:
                found = {
                    Ref.of(manifest).key: (work, manifest)
                    for work in next(states)
                    for manifest in works.manifests_of(work)
                    if not works.is_ending(work)
                }
                failed += self._advance(found)
                wait.show(
                    f"waiting for Karmada to take {counted(len(self._waiting), 'object')} on {self._name}"
                )
        for ref in self._waiting:
            said = (
                dig(condition(found[ref.key][0], "Applied"), "message")
                if ref.key in found
                else "it has no Work yet"
            )
            reason = f"Karmada has not taken it on {self._name} in time" + (f": {said}" if said else "")
            failed.append(Left(ref, reason, advice.why(ref, self._name), "failed"))
        return failed
