"""Giving objects back to their members, as they run there."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from fedctl.base.objects import Obj, Ref, annotation, dig, labels_of, uid_of
from fedctl.base.parallel import map_at_once
from fedctl.base.text import counted
from fedctl.config.models.member import EXECUTION_PREFIX
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY, contents_of, is_container
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.kinds import Kinds
from fedctl.kube.watch import poll
from fedctl.member.cluster import works
from fedctl.workloads import bindings
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.proposal import Order, Proposal
from fedctl.workloads.inventory import owners_of, replicas_of
from fedctl.workloads.promotion.choosing import Choice, companions_of, listed
from fedctl.workloads.promotion.policies import members_named_in, promoted_policies
from fedctl.workloads.promotion.result import Left, Moved
from fedctl.workloads.templates import SECTIONS, is_karmadas

DEMOTING = "fedctl.io/demoting"
"""On a Work. The label's value is the format, and the annotation names the object, whose template may be gone."""
_PROTECTED = "resourcetemplate.karmada.io/deletion-protected"
_HISTORIES = (Ref("apps/v1", "ReplicaSet"), Ref("apps/v1", "ControllerRevision"))
"""Their controllers copy a workload's annotations to them, and a rollback would copy those back."""


def _member_of(work: Obj) -> str:
    return Ref.of(work).namespace.removeprefix(EXECUTION_PREFIX)


@dataclass
class Demotion:
    federation: Federation
    choice: Choice
    templates: dict[Ref, Obj | None] = field(default_factory=dict)
    """None for one that an earlier run has deleted, or that it never made."""
    copies: dict[Ref, dict[str, Obj]] = field(default_factory=dict)
    left: list[Left] = field(default_factory=list)

    def __post_init__(self) -> None:
        plane, bound = self.federation.cluster, self.federation.bindings
        self._kinds, self._policies = Kinds.learnt_by(plane), promoted_policies(self.federation)
        self._held: dict[Ref, list[Obj]] = {}
        for work in plane.list(works.WORKS, labels=DEMOTING):
            ref = Ref(*json.loads(annotation(work, DEMOTING)))
            if works.is_ending(work) and ref.namespace in ("", self.choice.namespace):
                self._held.setdefault(ref, []).append(work)
        found, unknown_kind = self.choice.among(plane, self._kinds)
        if unknown_kind:
            raise unknown_kind
        # A binding knows its object in one version of the API.
        versions = {ref.key: ref for ref in (*self._policies, *bound)}
        chosen = {versions[ref.key] for ref in found if ref.key in versions}
        chosen |= self._held.keys() | set(filter(self._is_unfinished, self._policies))
        self.left += [
            Left(ref, "Karmada does not manage it", level="refused")
            for ref in found
            if ref.key not in versions and self.is_named(ref)
        ]
        present = self.federation.templates(
            [ref for ref in versions.values() if ref.namespace == self.choice.namespace or ref in chosen]
        )
        self.templates = {
            ref: present.get(ref) for ref in sorted(chosen | self._taken_along(chosen, present))
        }

    def is_named(self, ref: Ref) -> bool:
        return self.choice.is_named(ref, self._kinds)

    def _is_unfinished(self, ref: Ref) -> bool:
        """A promotion that stopped before the template leaves a policy that selects nothing."""
        is_everything = (
            not (self.choice.named or self.choice.labels) and ref.namespace == self.choice.namespace
        )
        return is_everything or (ref.namespace in ("", self.choice.namespace) and self.is_named(ref))

    def _taken_along(self, chosen: set[Ref], present: Mapping[Ref, Obj]) -> set[Ref]:
        """What came with them and serves nothing else. Karmada would delete a dependency without a user."""
        going, staying = (
            [obj for ref, obj in present.items() if (ref in chosen) == goes] for goes in (True, False)
        )
        own = {ref: obj for ref, obj in present.items() if ref in self._policies}
        users = {bindings.binding_ref(ref) for ref in chosen}
        attached = {
            ref
            for ref, binding in self.federation.bindings.items()
            if (needs := bindings.needed_by(binding))
            and needs.keys() <= users
            and not bindings.claim_on(binding)
        }
        return attached | (companions_of(going, own) - companions_of(staying, own))

    def members_of(self, ref: Ref) -> set[str]:
        binding = self.federation.bindings.get(ref)
        named = [name for policy in self._policies.get(ref, []) for name in members_named_in(policy)]
        found = {
            *(bindings.copies_of(binding) if binding else ()),
            *named,
            *map(_member_of, self._held.get(ref, [])),
        }
        return found & self.federation.members.keys()

    @property
    def members(self) -> list[str]:
        return sorted({name for ref in self.templates for name in self.members_of(ref)})

    def _obstacle(self, ref: Ref, template: Obj) -> str:
        if labels_of(template).get(_PROTECTED) == "Always":
            return f"it has the label {_PROTECTED}"
        if not self.copies[ref] and ref not in self._held:
            return "no member has it, so its template is the only copy"
        inside = contents_of(self.federation.cluster, [ref])[ref] if is_container(ref) else []
        going = {other.key for other in self.templates}
        staying = [obj for obj in inside if Ref.of(obj).key not in going]
        return (
            f"deleting its template would delete {counted(len(staying), 'other object')}" if staying else ""
        )

    def look(self, views: Mapping[str, Cluster]) -> None:
        pairs = [(ref, name) for ref in self.templates for name in sorted(self.members_of(ref))]
        self.copies = {ref: {} for ref in self.templates}
        for (ref, name), live in zip(
            pairs, map_at_once(lambda pair: views[pair[1]].get(pair[0]), pairs), strict=True
        ):
            self.copies[ref] |= {name: live} if live else {}
        for ref, template in list(self.templates.items()):
            if template and (reason := self._obstacle(ref, template)):
                self.left.append(Left(ref, reason, level="refused" if self.is_named(ref) else "left"))
                del self.templates[ref], self.copies[ref]

    @property
    def moved(self) -> list[Moved]:
        return [
            Moved(ref, {name: replicas_of(live) or 0 for name, live in copies.items()}, "demoted")
            for ref, copies in self.copies.items()
        ]

    @property
    def proposal(self) -> Proposal:
        orders = {
            ref: {name: Order("release", live) for name, live in copies.items()}
            for ref, copies in self.copies.items()
        }
        return Proposal(objects=dict.fromkeys(self.templates), works=orders)

    def _hold_works(self, gate: Gate) -> None:
        """Karmada neither applies nor remakes a Work that is being deleted, and an empty one deletes nothing."""
        refs = {
            bindings.id_selector(binding): ref
            for ref in self.templates
            if (binding := self.federation.bindings.get(ref))
        }

        def mark(work: Obj) -> Obj:
            ref = refs[bindings.id_selector(work)]
            marks = {"labels": {DEMOTING: "1"}, "annotations": {DEMOTING: json.dumps(ref)}}
            return gate.cluster.patch(Ref.of(work), {"metadata": marks})

        # From every member, since the scheduler may have chosen another one meanwhile.
        every = gate.cluster.list_with_version(works.WORKS, accept=METADATA_ONLY)[0] if refs else []
        found = map_at_once(
            mark, [work for work in every if bindings.id_selector(work) in refs.keys() - {""}]
        )
        works.end(Gate(gate.cluster), found, lambda _: "ignore")

    def _delete_templates(self, gate: Gate, timeout: float | None) -> None:
        def delete(ref: Ref) -> None:
            if template := self.templates[ref]:
                gate.delete(ref, uid=uid_of(template))
            # The garbage collector would take 20 a second.
            gate.cluster.delete(bindings.binding_ref(ref))

        for are_containers in (False, True):
            map_at_once(delete, [ref for ref in self.templates if is_container(ref) == are_containers])
        _await_gone(gate.cluster, map(bindings.binding_ref, self.templates), "bindings", timeout)

    def carry_out(self, gate: Gate, views: Mapping[str, Cluster], timeout: float | None) -> None:
        """The held Works go last, so that a run which is killed can tell from them what is left to do."""
        self._hold_works(gate)
        self._delete_templates(gate, timeout)
        for name, view in views.items():
            _unmark(gate.to(view), [ref for ref in self.templates if name in self.members_of(ref)])
        policies = [Ref.of(policy) for ref in self.templates for policy in self._policies.get(ref, [])]
        map_at_once(gate.delete, policies)
        held = gate.cluster.list(works.WORKS, labels=DEMOTING)
        own = [work for work in held if Ref(*json.loads(annotation(work, DEMOTING))) in self.templates]
        works.drop_finalizers(Gate(gate.cluster), own, only=(works.HOLD,))
        # A promotion that followed at once would take one that is on its way out for its own.
        _await_gone(gate.cluster, policies, "policies", timeout)


def _await_gone(plane: Cluster, refs: Iterable[Ref], what: str, timeout: float | None) -> None:
    waiting = set(refs)

    def are_gone() -> bool | None:
        waiting.intersection_update(listed(plane, {ref._replace(name="") for ref in waiting}))
        return not waiting or None

    poll(plane, are_gone, timeout=timeout, what=f"Karmada to delete the {what}", interval=0.3)


def _histories(member: Cluster, owners: Collection[Obj]) -> Iterator[Obj]:
    uids = set(map(uid_of, owners))
    for namespace in {Ref.of(obj).namespace for obj in owners if Ref.of(obj).group == "apps"}:
        for kind in _HISTORIES:
            found, _ = member.list_with_version(kind._replace(namespace=namespace), accept=METADATA_ONLY)
            yield from (obj for obj in found if any(owner["uid"] in uids for owner in owners_of(obj)))


def _unmark(member: Gate, refs: Collection[Ref]) -> None:
    def unmark(obj: Obj) -> None:
        marks: Obj = {
            name: dict.fromkeys(filter(is_karmadas, dig(obj, "metadata", name, default={})))
            for name in SECTIONS
        }
        writers = dig(obj, "metadata", "managedFields", default=[])
        others = [entry for entry in writers if not entry.get("manager", "").startswith("karmada-")]
        if others != writers:
            # A server-side apply would conflict with Karmada's entries. The server ignores an empty list.
            marks["managedFields"] = others or [{}]
        if any(marks.values()):
            try:
                member.patch(Ref.of(obj), {"metadata": {name: keys for name, keys in marks.items() if keys}})
            except ApiError as error:
                if error.status != 404:
                    raise

    copies = list(filter(None, map_at_once(member.cluster.get, refs)))
    map_at_once(unmark, copies)
    map_at_once(unmark, list(_histories(member.cluster, copies)))
