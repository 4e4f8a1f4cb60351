"""Why the scheduler would or would not give each member a share."""

from collections.abc import Iterator
from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref
from fedctl.base.text import counted, some_of
from fedctl.member.cluster import taints
from fedctl.workloads import advice, bindings
from fedctl.workloads.drain import marks
from fedctl.workloads.scheduler import division, filters
from fedctl.workloads.scheduler.deciding import Decision
from fedctl.workloads.selectors import affinity_mismatch
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.steps import Level, Link, Step

LINK = Link("scheduling")
_MOST_GROUPS = 12
_CAUSES = dict(
    zip(
        filters.NAMES,
        (
            "affinity",
            "taint",
            "api-missing",
            "location-missing",
            "evicting",
            "workload-affinity",
            "workload-anti-affinity",
            "member-leaving",
        ),
        strict=True,
    )
)


def rescheduling(
    binding: Obj, what: str = "have it scheduled afresh, which may move running replicas"
) -> str:
    return advice.patch_spec(what, Ref.of(binding), advice.rescheduling(binding))


def _lifting_taint(facts: Facts, binding: Obj, member: str) -> str:
    taint, *_ = filters.untolerated(binding, taints.taints_of(facts.members[member]))
    if taint["key"] == taints.UNSCHEDULABLE:
        return advised(f"uncordon {member}")
    if taint["key"].startswith(("cluster.karmada.io/", "fedctl.io/")):
        return f"the taint goes once {member} is Ready; see why it is not: {advised('members list')}"
    removal = advised(f"taint cluster/{member} {taint['key']}:{taint['effect']}-")
    return f"add a clusterToleration to the policy, or remove the taint: {removal}"


def ending_eviction(binding: Obj, member: str) -> str:
    if marks.is_held(binding, member):
        return f"finish the drain, or take it back: {advised(f'uncordon {member}')}"
    return advice.edit(
        "wait until its other copies are healthy, or remove the entry from gracefulEvictionTasks",
        Ref.of(binding),
    )


def _fix(facts: Facts, binding: Obj, member: str, name: str) -> str:
    if name == "TaintToleration":
        return _lifting_taint(facts, binding, member)
    if name == "ClusterEviction":
        return ending_eviction(binding, member)
    if name == "APIEnablement":
        return rescheduling(
            binding, f"install the CRD or API of {facts.ref.kind} on {member}, then have it scheduled again"
        )
    if name == "SpreadConstraint":
        return advice.edit("set the member's provider, region or zones", Ref.of(facts.members[member]))
    if name == filters.LEAVING:
        return "add the member again once its removal has finished"
    return advice.edit(
        f"change the policy's {'affinity' if name == 'ClusterAffinity' else 'workloadAffinity'}", facts.claim
    )


def rejected(
    facts: Facts, binding: Obj, result: Decision, member: str, level: Level = "broken"
) -> Iterator[Step]:
    group = f" in the group {result.term}" if result.term else ""
    for name, reason in result.rejections[member].items():
        text = f"{member} fails {name}{group if name == 'ClusterAffinity' else ''}: {reason}"
        yield LINK.inferred(level, text, _CAUSES[name], _fix(facts, binding, member, name)).on(member)


def _nearest(result: Decision) -> str:
    """Within the first group that failed."""
    return replace(result, other_terms=()).nearest_rejected()[0]


def failure(facts: Facts, binding: Obj, result: Decision, member: str = "") -> list[Step]:
    """For a decision that fails. Of all rejected members, it speaks of `member`, or else of the nearest."""
    if not facts.members:
        return [
            LINK.inferred(
                "broken", result.problem, "no-members", f"add one: fedctl register, or {advised('join')}"
            )
        ]
    if result.reason == "NoClusterFit":
        return list(rejected(facts, binding, result, member or _nearest(result)))
    if result.reason == "Unschedulable":
        fix = advice.edit("add nodes or members, or lower its replicas or requests", facts.ref)
        return [LINK.inferred("broken", result.problem, "no-room", fix)]
    return [
        LINK.inferred(
            "broken", result.problem, "spread", advice.edit("change its spreadConstraints", facts.claim)
        )
    ]


def _passed_over_group(facts: Facts, binding: Obj, result: Decision, member: str) -> Step | None:
    """The first group of `clusterAffinities` that the member is in, if the scheduler has gone past it."""
    terms = binding["spec"]["placement"].get("clusterAffinities") or []
    for term in terms[: [term["affinityName"] for term in terms].index(result.term)] if result.term else ():
        if not affinity_mismatch(term, facts.members[member]):
            text = (
                f"{member} is in the group {term['affinityName']}, which once failed; "
                f"the scheduler went on to {result.term} and does not go back"
            )
            fix = advice.edit(
                f"rename the group {result.term}, which makes it start from the first", facts.claim
            )
            if facts.behaviour.series.reschedules_from_first_group:
                fix = rescheduling(binding)
            return LINK.inferred("broken", text, "stale-decision", fix).on(member)
    return None


def left_out(facts: Facts, binding: Obj, result: Decision, afresh: Decision, member: str) -> list[Step]:
    """For a member that the user expects, where scheduling has succeeded without it."""
    if result.rejections[member]:
        steps = list(rejected(facts, binding, result, member))
        if list(result.rejections[member]) == ["ClusterAffinity"] and (
            passed := _passed_over_group(facts, binding, result, member)
        ):
            return [passed]
        return steps
    if result.reason:
        return failure(facts, binding, result, member)
    chosen = sorted(entry.name for entry in result.chosen)
    if member in result.shares or member in afresh.shares:
        shares = result.shares if member in result.shares else afresh.shares
        text = (
            f"{member} fits, but the scheduler has kept its earlier decision; "
            f"a new one would be {bindings.shares_text(shares)}"
        )
        step = LINK.inferred("broken", text, "stale-decision", rescheduling(binding))
    elif member not in chosen:
        text = f"{member} fits, but the spreadConstraints keep only {some_of(chosen)}"
        step = LINK.inferred("broken", text, "spread", advice.edit("raise maxGroups", facts.claim))
    else:
        replicas = binding["spec"].get("replicas", 0)
        fix = (
            advice.edit("change its replicaScheduling", facts.claim)
            if replicas
            else advice.edit("give it replicas", facts.ref)
        )
        step = LINK.inferred(
            "broken",
            f"{member} fits, but gets no replica: {division_text(binding, result)}",
            "no-replicas",
            fix,
        )
    return [step.on(member)]


def division_text(binding: Obj, result: Decision) -> str:
    strategy, replicas = division.strategy_of(binding), counted(binding["spec"].get("replicas", 0), "replica")
    if not bindings.has_replicas(binding):
        return "each chosen member gets a copy"
    if strategy == "duplicated":
        return f"each chosen member gets {replicas}, whatever room it has"
    if strategy == "static weights":
        weights = some_of(
            f"{name} {weight}"
            for name, weight in sorted(division.static_weights(result.chosen, binding).items())
        )
        return f"{replicas} divided by the static weights {weights}, whatever room the members have"
    rooms = some_of(f"{entry.name} {entry.capacity}" for entry in result.chosen)
    return (
        f"{replicas} {'packed into the fewest members' if strategy == 'aggregated' else 'divided by room'}, "
        f"with room for {rooms}"
    )


def overview(binding: Obj, result: Decision, member: str = "") -> Iterator[Step]:
    """Members with the same verdict share a line."""
    for other in result.other_terms:
        yield LINK.inferred("note", f"the group {other.term} fails: {other.problem}")
    groups: dict[str, list[str]] = {}
    for name, found in sorted(result.rejections.items(), key=lambda entry: (len(entry[1]), entry[0])):
        if member in ("", name):
            groups.setdefault("; ".join(f"{key}: {reason}" for key, reason in found.items()), []).append(name)
    for reasons, names in list(groups.items())[:_MOST_GROUPS]:
        yield LINK.inferred(
            "note", f"{some_of(names)}: {f'rejected by {reasons}' if reasons else 'fits the policy'}"
        )
    if hidden := sum(map(len, list(groups.values())[_MOST_GROUPS:])):
        yield LINK.inferred(
            "note", f"{counted(hidden, 'more member')} rejected; --member or -o json shows why"
        )
    chosen = {entry.name for entry in result.chosen}
    if not result.reason and (spare := [name for name in groups.get("", []) if name not in chosen]):
        yield LINK.inferred("note", f"the spreadConstraints leave out {some_of(spare)}")
    if not result.reason:
        yield LINK.inferred("note", division_text(binding, result))
