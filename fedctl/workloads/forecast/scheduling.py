"""Which bindings the scheduler would look at again after a change, and where it would put them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from fedctl.base.objects import Obj, Ref, dig, holds
from fedctl.base.text import some_of
from fedctl.config.well_known import FAILOVER_TAINT
from fedctl.member.cluster.taints import taints_of
from fedctl.workloads import bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.forecast.claiming import Revision
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.proposal import NOW, Decider, Proposal
from fedctl.workloads.scheduler.division import strategy_of
from fedctl.workloads.selectors import affinity_mismatch, tolerates

AT_THE_NEXT_DECISION = "when it is next scheduled, as after a change of its replicas"


@dataclass(frozen=True)
class Placement:
    binding: Obj | None
    """None once the template is deleted."""
    shares: Shares
    decider: Decider = "scheduler"
    is_graceful: bool = False
    cause: str = ""
    doubt: str = ""


def _affinity_of(binding: Obj) -> Obj:
    placement = binding["spec"]["placement"]
    terms = placement.get("clusterAffinities") or []
    reached = (term for term in terms if term["affinityName"] == bindings.term_of(binding))
    found: Obj = next(reached, terms[0] if terms else placement.get("clusterAffinity") or {})
    return found


def _is_evicted_by(binding: Obj, taints: Collection[Obj]) -> bool:
    """A toleration with `tolerationSeconds` only puts it off."""
    tolerations = dig(binding, "spec", "placement", "clusterTolerations", default=[])
    lasting = [entry for entry in tolerations if "tolerationSeconds" not in entry]
    return any(not any(tolerates(entry, taint) for entry in lasting) for taint in taints)


def _evicted(binding: Obj, names: Collection[str]) -> Obj:
    tasks = [{"fromCluster": name, "producer": "TaintManager", "reason": "Taint"} for name in names]
    rest = {name: count for name, count in bindings.shares_of(binding).items() if name not in names}
    return bindings.with_spec(
        bindings.with_shares(binding, rest), gracefulEvictionTasks=[*bindings.evictions_of(binding), *tasks]
    )


def _outlasts_its_eviction(binding: Obj, after: Shares) -> bool:
    """Karmada waits for health, which says too little of a share that has grown, or of a kind without a rule."""
    before = bindings.shares_of(binding)
    return (
        bindings.object_of(binding).kind in bindings.COUNTS_READY_REPLICAS
        and dig(binding, "spec", "failover", "cluster", "purgeMode") != "Directly"
        and all(before.get(name, count) == count for name, count in after.items())
    )


class Rescheduling:
    def __init__(self, federation: Federation, proposal: Proposal) -> None:
        self._federation, self._proposal, old = federation, proposal, federation.members
        self._leaving = {name for name, member in proposal.members.items() if member is None}
        self._joining = proposal.members.keys() - old.keys() - self._leaving
        changed = {name: member for name, member in proposal.members.items() if member}
        self.members = {name: member for name, member in (old | changed).items() if name not in self._leaving}
        self._pairs = [(old.get(name), member) for name, member in proposal.members.items()]
        self._scheduler = federation.scheduler(self.members.values())
        self._evicting = {
            name: taints for name in self.members if (taints := self._new_evicting_taints(name))
        }
        self._effects: dict[str, tuple[bool, bool]] = {}

    def _new_evicting_taints(self, name: str) -> list[Obj]:
        proposal, old = self._proposal, self._federation.members.get(name)
        known = [] if proposal.starts_evicting or old is None else taints_of(old)
        taints = [t for t in taints_of(self.members[name]) if t["effect"] == "NoExecute" and t not in known]
        has_failed = proposal.fails_over and not holds(old, "Ready")
        return [] if proposal.evicts is False else taints + [FAILOVER_TAINT] * has_failed

    def _effect_on(self, affinity: Obj) -> tuple[bool, bool]:
        """Whether a changed member matches it, before or after; and whether one newly does."""
        if (key := repr(affinity)) not in self._effects:
            names = affinity.get("clusterNames")
            pairs = [
                pair
                for pair in self._pairs
                if not names or dig(pair[0] or pair[1], "metadata", "name") in names
            ]
            matches = [[bool(m) and not affinity_mismatch(affinity, m or {}) for m in pair] for pair in pairs]
            self._effects[key] = any(map(any, matches)), any(new and not old for old, new in matches)
        return self._effects[key]

    def _is_queued(self, binding: Obj) -> bool:
        has_groups = "clusterAffinities" in binding["spec"]["placement"]
        is_unsettled = bool(self._pairs) and has_groups and not bindings.is_decided(binding)
        return is_unsettled or self._effect_on(_affinity_of(binding))[0]

    def _is_decided_anew(self, binding: Obj) -> bool:
        """The scheduler leaves divided replicas alone for as long as they are all assigned."""
        return (
            not bindings.is_divided(binding)
            or bindings.is_rescaled(binding)
            or bool(self._leaving & bindings.shares_of(binding).keys())
            or bindings.has_new_placement(binding)
        )

    def _doubt(self, binding: Obj, shares: Shares, *, is_evicted: bool) -> str:
        before, placement = bindings.shares_of(binding), binding["spec"]["placement"]
        if (name := binding["spec"].get("schedulerName")) and name != bindings.DEFAULT_SCHEDULER:
            return f"the scheduler {name} places it"
        if is_evicted and self._proposal.evicts is None:
            return "only the host's kubeconfig shows whether failover is on"
        if newcomers := sorted(self._joining & shares.keys()):
            return f"{some_of(newcomers)} has not reported yet what it serves, and how much room it has"
        has_a_choice = "clusterAffinities" in placement or "spreadConstraints" in placement
        is_swapped = len(self._pairs) > 1 and self._effect_on(_affinity_of(binding))[1]
        if has_a_choice and is_swapped and before.keys() - shares.keys():
            return "it depends on the order in which the scheduler sees the members change"
        by_room = strategy_of(binding) in ("dynamic weights", "aggregated")
        return (
            "an estimator may find less room" if by_room and self._federation.behaviour.has_estimators else ""
        )

    def _placed(self, binding: Obj, evicted: Collection[str] = ()) -> Placement:
        result = self._scheduler.settle(_evicted(binding, evicted) if evicted else binding)
        shares = {name: count for name, count in result.shares.items() if name not in self._leaving}
        cause = result.problem
        if result.reason == "NoClusterFit" and shares != bindings.shares_of(binding):
            cause = "no member fits its policy"
        is_graceful = bool(evicted) and not result.reason and _outlasts_its_eviction(binding, shares)
        doubt = self._doubt(binding, shares, is_evicted=bool(evicted))
        return Placement(binding, shares, "scheduler", is_graceful, cause, doubt)

    def _of(self, binding: Obj, *, is_revised: bool) -> Iterator[tuple[str, Placement]]:
        before = bindings.shares_of(binding)
        evicted = [name for name in before if _is_evicted_by(binding, self._evicting.get(name, ()))]
        is_watched = (
            is_revised
            or bindings.claim_on(binding)
            or "binding.karmada.io/managed-by" in dig(binding, "metadata", "labels", default={})
        )
        if not is_watched or dig(binding, "spec", "suspension", "scheduling"):
            rest = {name: count for name, count in before.items() if name not in {*evicted, *self._leaving}}
            yield NOW, Placement(binding, rest, "works", cause="the scheduler does not place it")
        elif evicted or ((is_revised or self._is_queued(binding)) and self._is_decided_anew(binding)):
            yield NOW, self._placed(binding, evicted)
        else:
            yield NOW, Placement(binding, {n: count for n, count in before.items() if n not in self._leaving})
            if self._no_longer_fits(binding):
                yield AT_THE_NEXT_DECISION, self._placed(binding)

    def _no_longer_fits(self, binding: Obj) -> bool:
        affinity, old = _affinity_of(binding), self._federation.members
        return any(
            affinity_mismatch(affinity, self.members[name]) and not affinity_mismatch(affinity, old[name])
            for name in bindings.shares_of(binding)
            if self._proposal.members.get(name) and name in old
        )

    def _after_failures(self, binding: Obj) -> Iterator[tuple[str, Placement]]:
        if self._proposal.fails_over and _is_evicted_by(binding, [FAILOVER_TAINT]):
            for name in bindings.shares_of(binding):
                if holds(self.members.get(name), "Ready"):
                    yield f"if {name} fails", self._placed(binding, [name])

    def placements(self, revisions: dict[Ref, Revision]) -> dict[str, dict[Ref, Placement]]:
        """By scenario, for the objects whose own binding changes."""
        found: dict[str, dict[Ref, Placement]] = {NOW: {}}
        for ref, present in (dict.fromkeys(revisions) | self._federation.bindings).items():
            binding, doubt = revisions.get(ref) or (present, "")
            if ref in self._proposal.moves:
                found[NOW][ref] = Placement(binding, self._proposal.moves[ref][1], "fedctl", is_graceful=True)
            elif binding is None or "placement" not in binding["spec"]:
                if ref in revisions:
                    found[NOW][ref] = Placement(binding, {}, "works")
            else:
                own = self._of(binding, is_revised=ref in revisions)
                for when, placement in (*own, *self._after_failures(binding)):
                    if ref in revisions or placement.shares != bindings.shares_of(binding):
                        doubted = replace(placement, doubt=doubt) if doubt else placement
                        found.setdefault(when, {})[ref] = doubted
        return found
