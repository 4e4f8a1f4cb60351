"""From a proposal to the orders that Karmada would give each member."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from fedctl.base import progress
from fedctl.base.objects import Obj, Ref, annotation, dig
from fedctl.base.text import counted
from fedctl.workloads import bindings, overriding
from fedctl.workloads.bindings import Shares
from fedctl.workloads.forecast import claiming
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.proposal import NOW, Order, Proposal, Scenarios, Shift
from fedctl.workloads.forecast.scheduling import Placement, Rescheduling
from fedctl.workloads.inventory import replicas_of, with_replicas
from fedctl.workloads.pods import needs_of
from fedctl.workloads.selectors import Index

CONFLICT_RESOLUTION = "work.karmada.io/conflict-resolution"


def with_share(template: Obj, binding: Obj, share: int) -> Obj:
    manifest = {key: value for key, value in template.items() if key != "status"}
    if bindings.has_replicas(binding) and replicas_of(template) is not None:
        manifest = with_replicas(manifest, share)
    if binding["spec"].get("conflictResolution") == "Overwrite" and not annotation(
        template, CONFLICT_RESOLUTION
    ):
        notes = dig(template, "metadata", "annotations", default={}) | {CONFLICT_RESOLUTION: "overwrite"}
        manifest["metadata"] = template["metadata"] | {"annotations": notes}
    return manifest


def bare(ref: Ref) -> Obj:
    """In place of an object of which only the name is known."""
    metadata = {"name": ref.name, "namespace": ref.namespace}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}


class _Dispatch:
    """Karmada's way from a binding to its Works."""

    def __init__(self, federation: Federation, proposal: Proposal, members: Mapping[str, Obj]) -> None:
        self._federation, self._proposal, self._members = federation, proposal, members
        self._edited = claiming.templates_in(proposal.objects)
        self._templates: dict[Ref, Obj] = {}
        self._overrides: list[Index] = []
        objects = {Ref.of(binding): ref for ref, binding in federation.bindings.items()}
        self._dependencies: dict[Ref, set[Ref]] = defaultdict(set)
        self._users: dict[Ref, set[Ref]] = defaultdict(set)
        for ref, binding in federation.bindings.items():
            for user in filter(None, map(objects.get, bindings.needed_by(binding))):
                self._dependencies[user].add(ref)
                self._users[ref].add(user)

    def read(self, refs: Collection[Ref]) -> None:
        if refs:
            self._templates |= self._federation.templates(refs)
        if refs and not self._overrides:
            old, changes = self._federation.overrides, claiming.overrides_in(self._proposal.objects)
            self._overrides = [Index(old.values()), Index(claiming.with_changes(old, changes).values())]

    def _template(self, ref: Ref) -> Obj | None:
        return self._edited[ref] if ref in self._edited else self._templates.get(ref)

    def follow_awaited(self) -> set[Ref]:
        """Returns the new templates that a workload has been waiting to take along."""
        bound = self._federation.bindings
        new = {ref for ref, obj in self._edited.items() if obj and ref not in bound}
        scopes = {ref.namespace for ref in new}
        users = [
            ref
            for ref, found in bound.items()
            if ref.namespace in scopes and found["spec"].get("propagateDeps")
        ]
        self.read(users)
        for user in users:
            for ref in new.intersection(needs_of(self._template(user), or_may_use=True)):
                self._users[ref].add(user)
                self._dependencies[user].add(ref)
        return {ref for ref in new if self._users.get(ref)}

    def follow_new_dependencies(self, revisions: Mapping[Ref, claiming.Revision]) -> set[Ref]:
        """Returns those that are gained or lost."""
        changed: set[Ref] = set()
        self.read(revisions)
        for user, (binding, _) in revisions.items():
            takes_along = dig(binding, "spec", "propagateDeps")
            wanted = set(needs_of(self._template(user), or_may_use=True) if takes_along else ())
            if takes_along and bindings.is_custom(user):
                wanted |= self._dependencies[user]  # Only its interpreter knows them.
            for ref in wanted ^ self._dependencies[user]:
                self._users[ref] ^= {user}
                changed.add(ref)
            self._dependencies[user] = wanted
        return changed

    def overridden_anew(self) -> set[Ref]:
        if not (changes := claiming.overrides_in(self._proposal.objects)):
            return set()
        versions = [
            Index(filter(None, found))
            for found in (changes.values(), map(self._federation.overrides.get, changes))
        ]
        scopes = {ref.namespace for ref in changes}
        bound = [ref for ref in self._federation.bindings if scopes & {"", ref.namespace}]
        self.read(bound)
        return {
            ref
            for ref in bound
            if (obj := self._template(ref)) and any(overriding.selecting(v.near(obj), obj) for v in versions)
        }

    def with_dependencies(self, refs: Collection[Ref]) -> set[Ref]:
        return set(refs).union(*(self._dependencies.get(ref, ()) for ref in refs))

    def _shares(self, ref: Ref, placements: Mapping[Ref, Placement]) -> Shares:
        if ref in placements:
            return placements[ref].shares
        return bindings.shares_of(binding) if (binding := self._federation.bindings.get(ref)) else {}

    def _manifest(self, template: Obj, binding: Obj, member: str, share: int, *, is_new: bool) -> Obj:
        cluster = (self._members if is_new else self._federation.members).get(member)
        policies = overriding.selecting(self._overrides[is_new].near(template), template)
        manifest = with_share(template, binding, share)
        return overriding.overridden(manifest, policies, cluster) if policies and cluster else manifest

    def _last_sent(self, ref: Ref, member: str, share: int) -> Obj:
        template, binding = self._templates.get(ref) or bare(ref), self._federation.bindings[ref]
        try:
            return self._manifest(template, binding, member, share, is_new=False)
        except overriding.OverrideError:
            return template

    def _wanted(self, ref: Ref, placement: Placement, placements: Mapping[Ref, Placement]) -> Shares:
        if self._template(ref) is None and (ref in self._edited or placement.binding is None):
            return {}
        taken_along = {
            member: 0 for user in self._users.get(ref, ()) for member in self._shares(user, placements)
        }
        return {
            name: count for name, count in (taken_along | placement.shares).items() if name in self._members
        }

    def _placement(self, ref: Ref, placements: Mapping[Ref, Placement]) -> Placement:
        """A dependency is as sure, and as careful, as the users that it follows."""
        if ref in placements:
            return placements[ref]
        own = Placement(self._federation.bindings.get(ref), self._shares(ref, placements), "works")
        users = [placements[user] for user in sorted(self._users.get(ref, ())) if user in placements]
        doubt = next((user.doubt for user in users if user.doubt), "")
        return (
            replace(users[0], binding=own.binding, shares=own.shares, cause="", doubt=doubt) if users else own
        )

    def shift(self, ref: Ref, placements: Mapping[Ref, Placement]) -> Shift:
        placement, old = self._placement(ref, placements), self._federation.bindings.get(ref)
        present, wanted = bindings.copies_of(old) if old else {}, self._wanted(ref, placement, placements)
        binding, template = placement.binding or old or {"spec": {}}, self._template(ref)
        orders, cause = dict[str, Order](), placement.cause
        is_held = old and placement.decider != "fedctl" and template is not None
        held = present.keys() - bindings.targets_of(old) if old and is_held else set()
        for member in present.keys() - wanted.keys() - (held & self._members.keys()):
            is_released = binding["spec"].get("preserveResourcesOnDeletion") or member not in self._members
            orders[member] = Order(
                "release" if is_released else "delete", self._last_sent(ref, member, present[member])
            )
        for member, share in wanted.items() if template else ():
            follows = self._last_sent(ref, member, present[member]) if member in present else None
            try:
                manifest = self._manifest(template or {}, binding, member, share, is_new=True)
            except overriding.OverrideError as error:
                cause = str(error)
                continue
            if manifest != follows and bindings.is_held_back(binding, member):
                cause = f"its policy suspends dispatching to {member}"
            elif manifest != follows:
                orders[member] = Order("send", manifest, follows)
        return Shift(
            ref,
            present,
            orders,
            placement.decider,
            binding,
            placement.is_graceful,
            cause,
            placement.doubt,
            earlier=self._proposal.moves.get(ref, (None,))[0],
        )


def _with_works(shifts: dict[Ref, Shift], federation: Federation, proposal: Proposal) -> Iterator[Shift]:
    for ref, orders in proposal.works.items():
        binding = federation.bindings.get(ref)
        ending = {member: 0 for member, order in orders.items() if order.action != "send"}
        elsewhere = {member: 0 for order in orders.values() for member in order.also_on}
        present = ending | (bindings.copies_of(binding) if binding else elsewhere)
        shift = shifts.pop(ref, None) or Shift(ref, present, {}, "works", binding)
        if federation.hidden:
            shift = replace(shift, doubt=federation.hidden, may_go_anywhere=True)
        yield replace(shift, present=present, orders={**shift.orders, **orders})
    for ref, orders in proposal.unplaced.items():
        yield Shift(ref, {}, orders, "scheduler", doubt="it was not placed yet, and may go to any of these")
    yield from shifts.values()


def scenarios_of(federation: Federation, proposal: Proposal) -> Scenarios:
    progress.tell(f"working out where {counted(len(federation.bindings), 'object')} would go")
    revisions, rescheduling = (
        claiming.revisions(federation, proposal.objects),
        Rescheduling(federation, proposal),
    )
    placements, dispatch = (
        rescheduling.placements(revisions),
        _Dispatch(federation, proposal, rescheduling.members),
    )
    rewritten = (
        dispatch.follow_awaited() | dispatch.follow_new_dependencies(revisions) | dispatch.overridden_anew()
    )
    touched = {when: dispatch.with_dependencies(placed) for when, placed in placements.items()}
    touched[NOW] |= rewritten
    dispatch.read(set().union(*touched.values()))
    shifts = {
        when: {ref: dispatch.shift(ref, placements[when]) for ref in refs} for when, refs in touched.items()
    }
    found = {when: list(of_then.values()) for when, of_then in shifts.items()}
    found[NOW] = list(_with_works(shifts[NOW], federation, proposal))
    return {
        when: [shift for shift in of_then if shift.orders or shift.cause] for when, of_then in found.items()
    }
