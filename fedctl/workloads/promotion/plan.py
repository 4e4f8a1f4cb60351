"""What to create in the control plane so that every member keeps exactly what it has."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj, Ref, annotation, dig
from fedctl.base.text import some_of
from fedctl.kube.kinds import Kinds
from fedctl.member.cluster import works
from fedctl.workloads import advice, bindings, overriding, selectors
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.placing import CONFLICT_RESOLUTION, scenarios_of
from fedctl.workloads.forecast.proposal import NOW, Proposal, Shift
from fedctl.workloads.inventory import replicas_of
from fedctl.workloads.promotion import exclusions, merging
from fedctl.workloads.promotion.choosing import Choice
from fedctl.workloads.promotion.policies import Author, marked, members_named_in
from fedctl.workloads.promotion.result import Left, Moved
from fedctl.workloads.promotion.survey import DEFINITIONS, HELM_NAMESPACE, HELM_RELEASE, Survey
from fedctl.workloads.templates import SECTIONS, as_written, content_of, unlike

Copies = dict[str, Obj]
"""One object, by member."""
_MARKS_OF_INSTALLERS = (
    HELM_RELEASE,
    HELM_NAMESPACE,
    "argocd.argoproj.io/",
    "kustomize.toolkit.",
    "helm.toolkit.",
)


class Terms(NamedTuple):
    with_policies: bool = True
    policy_name: str = ""


@dataclass(frozen=True)
class Entry:
    moved: Moved
    copies: Copies = field(repr=False)
    """Those that are still to be handed over."""
    to_create: Sequence[Obj] = field(default=(), repr=False)
    """The template comes last, so that no other policy claims it."""
    stale: Sequence[Ref] = ()
    """Policies that an earlier run left, and that this one has no use for."""
    has_rivals: bool = False


@dataclass(frozen=True)
class Plan:
    entries: Sequence[Entry]
    left: Sequence[Left]
    namespaces: Sequence[Obj]

    @property
    def manifests(self) -> list[Obj]:
        return [*self.namespaces, *(obj for entry in self.entries for obj in entry.to_create)]


def _shares(copies: Copies) -> bindings.Shares:
    return {member: replicas_of(obj) or 0 for member, obj in copies.items()}


def _without_installers(template: Obj) -> Obj:
    """With their marks, such a tool in the control plane could take the template for its own, and prune it."""
    metadata = template["metadata"]
    sections = {
        name: {
            key: value
            for key, value in metadata.get(name, {}).items()
            if not key.startswith(_MARKS_OF_INSTALLERS)
        }
        for name in SECTIONS
    }
    return template | {"metadata": {key: value for key, value in (metadata | sections).items() if value}}


def _gathered(surveys: Mapping[str, Survey], choice: Choice) -> tuple[dict[Ref, Copies], list[Left]]:
    """Whatever one member brings along is promoted from every member that has it."""
    refs = {ref for survey in surveys.values() for ref in survey.chosen}
    for survey in surveys.values() if choice.with_companions else ():
        refs |= survey.companions_of(
            [obj for obj in survey.chosen.values() if not exclusions.why_skipped(obj, survey)]
        )
    found, left = dict[Ref, Copies](), []
    for ref in sorted(refs, key=lambda ref: (ref.kind, ref)):
        copies = {name: obj for name, survey in surveys.items() if (obj := survey.copy_of(ref))}
        reasons = [
            reason for name, obj in copies.items() if (reason := exclusions.why_skipped(obj, surveys[name]))
        ]
        if not reasons:
            found[ref] = copies
        elif len(reasons) < len(copies) or any(choice.is_named(ref, s.kinds) for s in surveys.values()):
            left.append(Left(ref, reasons[0]))
    return found, left


def _require_named(surveys: Collection[Survey], choice: Choice) -> None:
    for wanted in choice.named:
        alone = choice._replace(named=[wanted])
        if wanted.name and not any(
            alone.is_named(ref, survey.kinds) for survey in surveys for ref in survey.chosen
        ):
            if all(survey.unknown_kind for survey in surveys):
                raise next(survey.unknown_kind for survey in surveys if survey.unknown_kind)
            members = some_of(survey.name for survey in surveys)
            raise FedctlError(
                f"there is no {wanted.word}/{wanted.name} in the namespace {choice.namespace} on {members}"
            )


class _Planner:
    def __init__(
        self, federation: Federation, surveys: Mapping[str, Survey], choice: Choice, terms: Terms
    ) -> None:
        self._federation, self._surveys, self._choice, self._terms = federation, surveys, choice, terms
        self._author, self._kinds = Author(federation), Kinds.learnt_by(federation.cluster)

    def is_named(self, ref: Ref) -> bool:
        return any(self._choice.is_named(ref, survey.kinds) for survey in self._surveys.values())

    def of_a_known_template(self, ref: Ref, copies: Copies) -> Iterator[Entry | Left]:
        """An earlier run made it, or Git did. Nothing of it is rewritten."""
        binding = self._federation.bindings.get(ref)
        targets = {name for policy in self._author.earlier.get(ref, []) for name in members_named_in(policy)}
        targets |= set(bindings.targets_of(binding) if binding else ())
        if strays := sorted(copies.keys() - targets):
            members = ",".join(sorted({*targets, *copies}))
            both = (
                f"{advised('demote', advice.naming(ref))}, "
                f"then {advised('promote', advice.naming(ref), '-C', members)}"
            )
            reason = (
                f"the control plane has a template of that name, and does not send it to {some_of(strays)}"
            )
            yield Left(ref, reason, f"to compare the copies anew: {both}" if targets else advice.why(ref))
        if sent := {name: obj for name, obj in copies.items() if name in targets}:
            waiting = {
                name: obj
                for name, obj in sent.items()
                if not (works.is_managed(obj) and annotation(obj, "work.karmada.io/name"))
            }
            yield Entry(Moved(ref, _shares(sent), "promoted" if waiting else "unchanged"), waiting)

    def _obstacle(self, ref: Ref, copies: Copies) -> Left | None:
        for name, obj in copies.items():
            if found := exclusions.obstacle(obj, self._surveys[name], is_named=self.is_named(ref)):
                return found
        contents = list(map(content_of, copies.values()))
        if ref[:2] == ("v1", "Secret") and any(content != contents[0] for content in contents):
            return Left(ref, f"it differs between {some_of(copies)}, and an override would expose its values")
        is_defined = self._surveys[next(iter(copies))].definition_of(Ref(*ref[:2]))
        if not self._kinds.exactly(*ref[:2]) and (not is_defined or self._kinds.in_any_version(ref)):
            return Left(ref, f"the control plane serves no {ref.kind} in {ref.api_version}")
        return None

    def of_a_new_template(self, ref: Ref, copies: Copies) -> Entry | Left:
        if found := self._obstacle(ref, copies):
            return found
        is_autoscaled = any(ref.key in self._surveys[name].autoscaled for name in copies)
        template, placement, overriders = merging.merged(copies, is_autoscaled=is_autoscaled)
        template, name = _without_installers(template), self._terms.policy_name * self.is_named(ref)
        if name and not self._author.is_free(name, ref):
            raise InputError(f"--policy-name: there is a policy {name} already")
        policies = [self._author.override(ref, overriders, name)] if overriders else []
        if self._terms.with_policies:
            policy = self._author.policy(template, placement, name)
            # It has no `conflictResolution: Overwrite`, which would overwrite the objects of each member added later.
            policies.append(policy | {"spec": policy["spec"] | {"preserveResourcesOnDeletion": True}})
        paths = {member: merging.paths_in(own) for member, own in overriders.items()}
        earlier = set(map(Ref.of, self._author.earlier.get(ref, [])))
        return Entry(
            Moved(ref, _shares(copies), "promoted", paths),
            copies,
            [*map(marked, policies), template],
            sorted(earlier - set(map(Ref.of, policies))),
            bool(self._author.rivals_for(template)),
        )

    def definitions_for(self, entries: Collection[Entry]) -> Iterator[Entry]:
        """Each member keeps its own CRD, since Karmada would undo the upgrades of the operator that it belongs to."""
        found: dict[Ref, Copies] = {}
        for entry in (entry for entry in entries if not self._kinds.in_any_version(entry.moved.ref)):
            for name in entry.copies:
                if definition := self._surveys[name].definition_of(Ref(*entry.moved.ref[:2])):
                    found.setdefault(Ref.of(definition), {})[name] = definition
        for ref in sorted(found.keys() - {entry.moved.ref for entry in entries}):
            template = _without_installers(merging.merged(found[ref]).template)
            yield Entry(Moved(ref, _shares(found[ref]), "copied"), {}, [template])

    def _why_not(self, shift: Shift | None, member: str) -> str:
        if shift and shift.binding and "placement" in shift.binding["spec"]:
            filters = self._federation.scheduler().filters(shift.binding)
            return next(iter(filters.rejections(self._federation.members[member]).values()), shift.cause)
        return "no policy chooses that member"

    def _deviation(self, entry: Entry, shift: Shift | None) -> str:
        """How the members would end up with something other than what they have."""
        ref, orders = entry.moved.ref, shift.orders if shift else {}
        if entry.moved.action == "copied":
            overwrites = any(
                annotation(order.manifest, CONFLICT_RESOLUTION) == "overwrite" for order in orders.values()
            )
            return "a policy of the control plane would have it overwrite the members' own" * overwrites
        if others := orders.keys() - entry.copies.keys():
            return f"Karmada would also send it to {some_of(sorted(others))}"
        if passed_over := sorted(entry.copies.keys() - orders.keys()):
            return f"Karmada would not send it to {passed_over[0]}: {self._why_not(shift, passed_over[0])}"
        for name, live in entry.copies.items():
            if paths := list(unlike(live, as_written(orders[name].manifest, live))):
                near = selectors.Index(self._federation.overrides.values()).near(live)
                causes = [
                    str(Ref.of(p))
                    for p in overriding.selecting(near, live)
                    if p not in self._author.earlier.get(ref, [])
                ]
                return f"{some_of(causes) or 'Karmada'} would change its {some_of(paths)} on {name}"
        return ""

    def checked(self, entries: Collection[Entry]) -> Iterator[Entry | Left]:
        """Against the forecast, which knows the control plane's other policies and the members' taints."""
        objects = {Ref.of(obj): obj for entry in entries for obj in entry.to_create}
        stale = dict.fromkeys(ref for entry in entries for ref in entry.stale)
        shifts = {
            shift.ref: shift
            for shift in scenarios_of(self._federation, Proposal(objects=stale | objects))[NOW]
        }
        for entry in entries:
            shift = shifts.get(entry.moved.ref)
            if not (shift or self._terms.with_policies):
                yield Entry(entry.moved._replace(action="copied"), {}, entry.to_create, entry.stale)
            else:
                yield Left(entry.moved.ref, reason) if (reason := self._deviation(entry, shift)) else entry


def _namespaces(federation: Federation, surveys: Collection[Survey], entries: Collection[Entry]) -> list[Obj]:
    """Karmada does not take over the members' own, so deleting this one deletes none of them."""
    wanted = {
        Ref("v1", "Namespace", entry.moved.ref.namespace) for entry in entries if entry.moved.ref.namespace
    }
    made = []
    for ref in sorted(wanted - federation.templates(wanted).keys()):
        labels = [
            dig(obj, "metadata", "labels", default={}) for survey in surveys if (obj := survey.view.get(ref))
        ]
        # A member that gets the namespace later should hold its Pods to the same standard.
        shared = {
            key: value
            for key, value in labels[0].items()
            if key.startswith("pod-security.kubernetes.io/") and all(own.get(key) == value for own in labels)
        }
        made.append(
            {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": ref.name} | ({"labels": shared} if shared else {}),
            }
        )
    return made


def plan(federation: Federation, surveys: Mapping[str, Survey], choice: Choice, terms: Terms) -> Plan:
    _require_named(surveys.values(), choice)
    planner, (chosen, skipped) = _Planner(federation, surveys, choice, terms), _gathered(surveys, choice)
    known = federation.templates(chosen)
    old = [found for ref in known for found in planner.of_a_known_template(ref, chosen[ref])]
    new = [planner.of_a_new_template(ref, copies) for ref, copies in chosen.items() if ref not in known]
    drafts = [entry for entry in new if isinstance(entry, Entry)]
    judged = [*planner.checked([*planner.definitions_for(drafts), *drafts]), *old]
    left = [entry for entry in (*skipped, *new, *judged) if isinstance(entry, Left)]
    undefined = {entry.ref.name for entry in left if entry.ref[:2] == DEFINITIONS[:2]}
    entries = []
    for entry in (entry for entry in judged if isinstance(entry, Entry)):
        ref = entry.moved.ref
        kinds = [surveys[name].kinds.exactly(*ref[:2]) for name in entry.copies if entry.to_create]
        if any(kind and f"{kind.plural}.{kind.group}" in undefined for kind in kinds):
            left.append(Left(ref, "its CRD is left alone"))
        else:
            entries.append(entry)
    left = [entry._replace(level="refused") if planner.is_named(entry.ref) else entry for entry in left]
    return Plan(entries, left, _namespaces(federation, surveys.values(), entries))
