"""Following the links in order, for one object or for all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, dig, holds
from fedctl.kube.client import Cluster
from fedctl.member.cluster.lookup import find_members
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.proxy import ProxiedMember, ask_each
from fedctl.workloads import bindings, overriding
from fedctl.workloads.bindings import ref_json
from fedctl.workloads.scheduler import filters
from fedctl.workloads.scheduler.deciding import Decision
from fedctl.workloads.why import binding as binding_link
from fedctl.workloads.why import claim, decision, live, overrides, skipping, work
from fedctl.workloads.why.facts import Facts, about_one
from fedctl.workloads.why.sighting import Looking, Sighting
from fedctl.workloads.why.steps import Link, Step, at_level, first_broken

MOST_MEMBERS_READ = 10

Sightings = Mapping[str, Sighting | FedctlError]
Look = Callable[[list[str]], Sightings]


@dataclass(frozen=True)
class Explanation:
    facts: Facts
    steps: list[Step]
    decision: Decision | None = None

    @property
    def broken(self) -> Step | None:
        return first_broken(self.steps)

    @property
    def unseen(self) -> list[Step]:
        return [step for step in at_level("warning", self.steps) if step.cause == "no-answer"]

    @property
    def is_stale(self) -> bool:
        return any(at_level("stale", self.steps)) or any(
            step.cause == "stale-decision" for step in at_level("broken", self.steps)
        )

    def as_json(self) -> Obj:
        binding, result, broken = self.facts.binding, self.decision, self.broken
        reported = dig(binding, "status", "conditions", default=[])
        return {
            "object": ref_json(self.facts.ref),
            "policy": self.facts.claim and ref_json(self.facts.claim),
            "broken": broken and broken._replace(children=()).as_json(),
            "stale": self.is_stale,
            "unseen": [step.member for step in self.unseen],
            "reported": binding
            and {
                "replicas": bindings.shares_of(binding),
                "group": bindings.term_of(binding) or None,
                "conditions": reported,
            },
            "inferred": result
            and {
                "replicas": result.shares,
                "group": result.term or None,
                "failure": result.reason or None,
                "filters": {
                    name: {key: found.get(key) for key in filters.NAMES}
                    for name, found in result.rejections.items()
                },
            },
            "steps": [step.as_json() for step in self.steps],
        }


def _on_members(facts: Facts, names: list[str], look: Look, *, in_full: bool) -> Iterator[Step]:
    policies = overriding.selecting(facts.overrides, facts.template) if facts.binding else []
    delivery = {name: list(work.explain(facts, policies, name)) if facts.binding else [] for name in names}
    arrived = [name for name in names if not first_broken(delivery[name])]
    statuses = bindings.statuses_of(facts.binding) if facts.binding else {}
    worst_first = sorted(arrived, key=lambda name: dig(statuses, name, "health") == "Healthy")
    ready = [name for name in worst_first if holds(facts.members[name], "Ready")]
    first = ready[:MOST_MEMBERS_READ] if in_full else []
    seen = look([name for name in ready if name in first or live.needs_a_look(facts, name)])
    for name in names:
        steps = delivery[name] + ([live.explain(facts, name, seen.get(name))] if name in arrived else [])
        mode = str(dig(facts.members[name], "spec", "syncMode")).lower()
        yield Link("target").reported("note", f"the {mode} member {name}").over(steps).on(name)


def explain_facts(
    facts: Facts, member: str = "", look: Look = lambda _: {}, *, in_full: bool = True
) -> Explanation:
    """Unless it is `in_full`, it leaves out what cannot be the first broken link."""
    if obstacle := skipping.obstacle(facts):
        return Explanation(facts, [obstacle])
    if skipping.is_namespace(facts.ref) and not (facts.claim or facts.binding):
        copied = Link("policy").inferred(
            "ok", "it needs no policy, since Karmada copies namespaces to every member"
        )
        return Explanation(
            facts,
            [copied, *_on_members(facts, [member] if member else list(facts.members), look, in_full=in_full)],
        )
    steps, binding, result = [claim.explain(facts, with_rivals=in_full)], facts.binding, None
    if not first_broken(steps):
        steps.append(binding_link.explain(facts))
    if binding is None or first_broken(steps):
        return Explanation(facts, steps)
    if "placement" not in binding["spec"]:
        steps.append(decision.of_a_dependency(binding, member))
    elif in_full or not decision.is_settled(binding):
        result = decision.decision_for(facts, binding)
        steps.append(decision.explain(facts, binding, result, member))
    names = [name for name in bindings.targets_of(binding) if member in ("", name) and name in facts.members]
    return Explanation(
        facts, [*steps, *overrides.mistyped(facts), *_on_members(facts, names, look, in_full=in_full)], result
    )


def _looking(plane: Cluster, facts: Facts, seconds: float) -> Look:
    kind = facts.kinds.exactly(*facts.ref[:2])

    def look_at(member: ProxiedMember) -> Sighting:
        assert kind is not None
        looking = Looking(plane, member)
        if live.is_called_healthy_unseen(facts.ref):
            return looking.at_all([facts.ref])[facts.ref]
        return looking.at_one(kind, facts.ref)

    return lambda names: ask_each(plane, [facts.members[name] for name in names], look_at, seconds)


def explain(plane: Plane, word: str, name: str, namespace: str, member: str, seconds: float) -> Explanation:
    """`word` is any name of a kind. `seconds` limits each request to a member."""
    facts = about_one(plane, word, name, namespace)
    if member and member not in facts.members:
        find_members(plane.cluster, [member])
    return explain_facts(facts, member, _looking(plane.cluster, facts, seconds))
