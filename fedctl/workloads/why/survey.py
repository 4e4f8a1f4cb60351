"""Every object's first broken link at once. `why --all` lists them, and `status` counts them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.proxy import ProxiedMember, ask_each
from fedctl.workloads import advice
from fedctl.workloads.bindings import ref_json
from fedctl.workloads.why.causes import CAUSES
from fedctl.workloads.why.chain import Explanation, Sightings, explain_facts
from fedctl.workloads.why.facts import Facts, about_all
from fedctl.workloads.why.sighting import Looking, Sighting
from fedctl.workloads.why.steps import Step

_LACKS = {"overrides": "unapplied", "work": "unapplied", "member": "unhealthy"}


class Survey(NamedTuple):
    total: int
    troubled: dict[str, list[tuple[Ref, Step]]]
    """By cause."""
    unseen: list[tuple[Ref, Step]]
    """Nothing is known against these, but only the member could tell, and it did not answer."""

    def as_json(self) -> Obj:
        causes = [
            {
                "cause": cause,
                "title": CAUSES[cause],
                "objects": [
                    {"object": ref_json(ref), "broken": step._replace(children=()).as_json()}
                    for ref, step in found
                ],
            }
            for cause, found in self.troubled.items()
        ]
        unseen = [
            {"object": ref_json(ref), "member": step.member, "text": step.text} for ref, step in self.unseen
        ]
        return {"total": self.total, "causes": causes, "unseen": unseen}

    def by_title(self) -> dict[str, list[tuple[Ref, Step]]]:
        sections = {CAUSES[cause]: entries for cause, entries in self.troubled.items()}
        return sections | ({"Not seen": self.unseen} if self.unseen else {})

    @property
    def next_step(self) -> str | None:
        return next((advice.why(found[0][0]) for found in self.troubled.values()), None)

    def counts(self) -> dict[str, int]:
        lacks = Counter(
            _LACKS.get(step.link, "unscheduled") for found in self.troubled.values() for _, step in found
        )
        broken = {key: lacks[key] for key in ("unscheduled", "unapplied", "unhealthy")}
        return {"total": self.total, **broken, "unseen": len(self.unseen)}


def _with_sightings(
    plane: Plane, open_ones: list[tuple[Facts, list[str]]], seconds: float
) -> list[Explanation]:
    """Each member is read once, for all its objects."""
    wanted, members = defaultdict[str, list[Ref]](list), dict[str, Obj]()
    for facts, names in open_ones:
        for name in names:
            wanted[name].append(facts.ref)
            members[name] = facts.members[name]

    def look_at(member: ProxiedMember) -> dict[Ref, Sighting]:
        return Looking(plane.cluster, member).at_all(wanted[member.member])

    answers = ask_each(plane.cluster, members.values(), look_at, seconds)

    def explained(facts: Facts) -> Explanation:
        def look(names: list[str]) -> Sightings:
            found = ((name, answers[name]) for name in names)
            return {name: seen if isinstance(seen, FedctlError) else seen[facts.ref] for name, seen in found}

        return explain_facts(facts, look=look, in_full=False)

    return [explained(facts) for facts, _ in open_ones]


def survey(plane: Plane, namespace: str, seconds: float) -> Survey:
    """It reads a member only for what Karmada cannot judge, such as a Job that is under way."""
    troubled = {cause: list[tuple[Ref, Step]]() for cause in CAUSES}
    total, unseen, open_ones = 0, list[tuple[Ref, Step]](), list[tuple[Facts, list[str]]]()

    def judge(facts: Facts) -> None:
        asked: list[str] = []

        def note(names: list[str]) -> Sightings:
            asked.extend(names)
            return {}

        if broken := explain_facts(facts, look=note, in_full=False).broken:
            troubled[broken.cause].append((facts.ref, broken))
        elif asked:
            open_ones.append((facts, asked))

    for facts in about_all(plane, namespace):
        total += 1
        judge(facts)
    for explanation in _with_sightings(plane, open_ones, seconds):
        if broken := explanation.broken:
            troubled[broken.cause].append((explanation.facts.ref, broken))
        else:
            unseen += [(explanation.facts.ref, step) for step in explanation.unseen[:1]]
    return Survey(total, {cause: found for cause, found in troubled.items() if found}, unseen)
