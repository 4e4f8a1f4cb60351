"""The forecast for letting a restored control plane's Works go, and the same by member."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from fedctl.base.objects import Obj, Ref, dig
from fedctl.config.models.member import EXECUTION_PREFIX
from fedctl.lifecycle.restore.suspension import stays_suspended
from fedctl.member.cluster import works
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import bindings, selectors
from fedctl.workloads.forecast import claiming
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.forecast.placing import with_share
from fedctl.workloads.forecast.proposal import Order, Proposal
from fedctl.workloads.forecast.result import Forecast, OnMember, Outcome
from fedctl.workloads.orphans import finding

_MOST_FIELDS = 4
_FORGOTTEN = "it is not in the backup, so it is no longer a member; its workloads keep running, unmanaged"

Orders = dict[Ref, dict[str, Order]]


@dataclass(frozen=True)
class Effect:
    member: str
    rolled_back: list[str] = field(default_factory=list)
    recreated: list[str] = field(default_factory=list)
    orphaned: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    unknown: str = ""
    """Why the member could not be looked at."""
    in_conflict: list[str] = field(default_factory=list)
    """The member has an object of that name which Karmada does not manage, and so leaves as it is."""
    unplaced: list[str] = field(default_factory=list)
    """Karmada had not placed them yet, and their policy allows this member."""

    def as_json(self) -> Obj:
        return {
            "member": self.member,
            "rolledBack": self.rolled_back,
            "recreated": self.recreated,
            "orphaned": self.orphaned,
            "deleted": self.deleted,
            "unknown": self.unknown or None,
            "inConflict": self.in_conflict,
            "unplaced": self.unplaced,
        }

    def add(self, outcome: Outcome, change: OnMember) -> None:
        name, paths = str(outcome.ref), change.fields
        if outcome.decider == "unknown":
            self.unplaced.append(name)
        elif change.action == "overwritten":
            self.rolled_back.append(f"{name} (it overwrites an unmanaged object)")
        elif change.action == "changed":
            self.rolled_back.append(
                f"{name} ({', '.join(paths[:_MOST_FIELDS])}{', ...' * (len(paths) > _MOST_FIELDS)})"
            )
        else:
            lists = {"created": self.recreated, "released": self.orphaned, "deleted": self.deleted}
            (lists | {"blocked": self.in_conflict}).get(change.action, []).append(name)


def _of_works(federation: Federation) -> tuple[Orders, set[tuple[Ref, str]]]:
    """The orders, and each object and member that has a Work at all."""
    orders: Orders = defaultdict(dict)
    known = set()
    for work in federation.cluster.list(works.WORKS):
        member = Ref.of(work).namespace.removeprefix(EXECUTION_PREFIX)
        for manifest in works.manifests_of(work) if member in federation.members else ():
            known.add((Ref.of(manifest).key, member))
            if works.is_ending(work):
                is_kept = dig(work, "spec", "preserveResourcesOnDeletion")
                orders[Ref.of(manifest)][member] = Order("release" if is_kept else "delete", manifest)
            elif not stays_suspended(work):
                orders[Ref.of(manifest)][member] = Order("send", manifest)
    return orders, known


def _allowed_by(policies: Collection[Obj], members: Mapping[str, Obj]) -> Iterator[str]:
    placements = [dig(policy, "spec", "placement", default={}) for policy in policies]
    affinities = [
        a for p in placements for a in p.get("clusterAffinities") or [p.get("clusterAffinity") or {}]
    ]
    for name, member in members.items():
        if not all(selectors.affinity_mismatch(affinity, member) for affinity in affinities):
            yield name


def _unsent(federation: Federation, known: set[tuple[Ref, str]], orders: Orders) -> Orders:
    """It adds to `orders` what a binding had not sent yet, and returns what the scheduler had not placed."""
    policies, unplaced = federation.policies.values(), Orders()
    kinds = {kind for policy in policies for kind in claiming.kinds_selected_by(policy)}
    for ref, template in federation.templates_of_kinds(kinds).items():
        binding = federation.bindings.get(ref)
        if claiming.is_skipped(ref.namespace) or works.is_ending(template):
            continue
        if binding and (bindings.is_decided(binding) or bindings.targets_of(binding)):
            for member in bindings.targets_of(binding):
                if (ref.key, member) not in known and not bindings.is_held_back(binding, member):
                    share = bindings.shares_of(binding).get(member, 0)
                    orders[ref][member] = Order("send", with_share(template, binding, share))
        elif allowed := list(_allowed_by(selectors.claimants(policies, template), federation.members)):
            unplaced[ref] = {m: Order("send", template) for m in allowed if (ref.key, m) not in known}
    return unplaced


def review(plane: Plane, earlier_members: Collection[str]) -> tuple[Forecast, list[Effect]]:
    forecaster = Forecaster(plane)
    federation = forecaster.federation
    orders, known = _of_works(federation)
    unplaced = _unsent(federation, known, orders)
    search = finding.search(plane.cluster, federation.members.values())
    by_key = {ref.key: ref for ref in orders}
    for member, obj in search.orphans:
        ref = by_key.get(Ref.of(obj).key, Ref.of(obj))
        if member not in unplaced.get(ref, {}):
            orders[ref].setdefault(member, Order("release", obj))
    forecast = forecaster.foresee(Proposal(works=orders, unplaced=unplaced))
    forgotten = dict.fromkeys(sorted(set(earlier_members) - federation.members.keys()), _FORGOTTEN)
    unseen = {**search.unseen, **forecast.unseen, **forgotten}
    effects = {
        name: Effect(name, unknown=unseen.get(name, "")) for name in (*sorted(federation.members), *forgotten)
    }
    for outcome in sorted(forecast.objects, key=lambda entry: str(entry.ref)):
        for change in (change for change in outcome.members if change.member in effects):
            effects[change.member].add(outcome, change)
    return replace(forecast, unseen=unseen), list(effects.values())
