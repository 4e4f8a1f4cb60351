"""What a manifest says that matches nothing, or that will have no effect. Karmada accepts all of it in silence."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from fedctl.base.errors import nearest
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.base.text import some_of
from fedctl.workloads import bindings, overriding, selectors
from fedctl.workloads.forecast import claiming
from fedctl.workloads.forecast.claiming import Contest
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.inventory import with_replicas
from fedctl.workloads.preview.inputs import Input
from fedctl.workloads.preview.webhook import affinities_in


def _guess(word: str, choices: Collection[str]) -> str:
    return f"; did you mean {guess}?" if (guess := nearest(word, choices)) else ""


def is_previewed(ref: Ref) -> bool:
    """Karmada's other kinds have controllers of their own, which fedctl does not model."""
    return (
        not (ref.group.endswith(".karmada.io") and claiming.templates_in({ref: None}))
        or ref.kind == "Cluster"
    )


class Findings:
    def __init__(
        self,
        federation: Federation,
        members: Mapping[str, Obj],
        inputs: Collection[Input],
        contests: Mapping[Ref, Contest],
        shares_of: Callable[[Ref], bindings.Shares],
    ) -> None:
        """`members` and `shares_of` are as they will be."""
        self._members, self._contests, self._shares_of = members, contests, shares_of
        objects = {entry.ref: entry.after for entry in inputs}
        self._templates = claiming.templates_in(objects)
        policies = [obj for ref, obj in objects.items() if obj and ref not in self._templates]
        kinds = {kind for policy in policies for kind in claiming.kinds_selected_by(policy)}
        self._by_kind: dict[tuple[str, str], dict[str, Obj]] = defaultdict(dict)
        """By kind and namespace, where the empty one has those of every namespace."""
        present = federation.templates_of_kinds(kinds) if kinds else {}
        for ref, obj in claiming.with_changes(present, self._templates).items():
            self._by_kind[ref.kind, ref.namespace][ref.name] = obj
            self._by_kind[ref.kind, ""][f"{ref.namespace}/{ref.name}"] = obj
        wanted = {
            Ref("v1", "Namespace", ref.namespace) for ref, obj in objects.items() if obj and ref.namespace
        }
        there = claiming.with_changes(federation.templates(wanted), self._templates)
        self._absent = {ref.name for ref in wanted - there.keys()}

    def _mismatch(self, affinity: Obj, member: str) -> str:
        return selectors.affinity_mismatch(affinity, self._members[member])

    def _of_members(self, policy: Obj) -> Iterator[str]:
        for _, affinity in affinities_in(policy["spec"]):
            named = [(key, name) for key in ("clusterNames", "exclude") for name in affinity.get(key) or []]
            unknown = [(key, name) for key, name in named if name not in self._members]
            yield from (
                f"{key} has {name}, which is not a member{_guess(name, self._members)}"
                for key, name in unknown
            )
            candidates = affinity.get("clusterNames") or self._members
            if self._members and not unknown and all(self._mismatch(affinity, name) for name in candidates):
                reasons = {name: self._mismatch(affinity, name) for name in self._members}
                # A member that is named says more than one that is not.
                name = min(reasons, key=lambda name: (reasons[name].startswith("clusterNames"), name))
                yield f"no member matches; for {name}, {reasons[name]}"

    def _selected_by(self, selector: Obj, scope: str) -> list[Obj]:
        namespace = scope or selector.get("namespace", "")
        candidates = self._by_kind[selector["kind"], namespace]
        if namespace and selector.get("name"):
            candidates = {key: candidates[key] for key in [selector["name"]] if key in candidates}
        return [obj for obj in candidates.values() if not selectors.differences(selector, obj)]

    def _idle_selector(self, selector: Obj, scope: str) -> str:
        kind, name = selector["kind"], selector.get("name", "")
        candidates = list(self._by_kind[kind, scope or selector.get("namespace", "")].values())
        labels = "" if name else selectors.selector_text(selector.get("labelSelector") or {})
        text = f"its selector for {' '.join(filter(None, (kind, name, labels and f'with {labels}')))} matches no object"
        for obj in candidates:
            if list(found := selectors.differences(selector, obj)) == ["apiVersion"]:
                return f"{text}: it {found['apiVersion']}"
        return text + (_guess(name, list(map(name_of, candidates))) if name else "")

    def _of_claims(self, ref: Ref, policy: Obj, selected: Collection[Ref]) -> Iterator[str]:
        holders = {
            found: Ref.of(holder)
            for found in selected
            if (contest := self._contests.get(found)) and (holder := contest.holder)
        }
        lost = defaultdict(list)
        for found in [found for found in holders if holders[found] != ref]:
            lost[holders[found], self._contests[found].earlier == holders[found]].append(str(found))
        for (other, had_it), names in lost.items():
            why = (
                f"{other} has claimed that, and keeps it whatever the priority"
                if had_it
                else f"{other} ranks higher"
            )
            yield f"it will not take effect for {some_of(names)}: {why}"
        waiting = [
            str(found) for found, holder in holders.items() if holder == ref and found not in self._templates
        ]
        if waiting and dig(policy, "spec", "activationPreference") == "Lazy":
            yield f"it is Lazy, so it takes effect for {some_of(waiting)} only when that is next changed"

    def _changes_anything(self, policy: Obj, template: Obj) -> bool:
        for name, share in self._shares_of(Ref.of(template)).items():
            sent = with_replicas(template, share) if share else template
            # The forecast reports an override that cannot be applied.
            with contextlib.suppress(overriding.OverrideError):
                if (
                    name not in self._members
                    or overriding.overridden(sent, [policy], self._members[name]) == sent
                ):
                    continue
            return True
        return False

    def _of_policy(self, entry: Input, policy: Obj) -> Iterator[str]:
        yield from self._of_members(policy)
        scope, selected = entry.ref.namespace, dict[Ref, Obj]()
        for selector in selectors.selectors_of(policy):
            if not (found := self._selected_by(selector, scope)):
                yield self._idle_selector(selector, scope)
            selected |= {Ref.of(obj): obj for obj in found}
        if claiming.policies_in({entry.ref: policy}):
            yield from self._of_claims(entry.ref, policy, selected) if entry.action != "unchanged" else ()
        elif selected and not any(self._changes_anything(policy, obj) for obj in selected.values()):
            yield f"it will not take effect: it changes nothing that a member gets of {some_of(map(str, selected))}"

    def _of_template(self, ref: Ref) -> Iterator[str]:
        contest = self._contests.get(ref)
        if contest and not contest.holder and ref.kind != "Namespace":
            if not self._shares_of(ref):
                yield "no policy selects it, so it goes to no member"
            elif contest.earlier:
                yield "no policy selects it any more; its copies stay where they are"

    def about(self, entry: Input) -> list[str]:
        ref, found = entry.ref, []
        if not is_previewed(ref):
            found.append(f"fedctl does not work out what a {ref.kind} does")
        elif entry.after is None:
            found += ["it is not in the control plane"] * (entry.action == "absent")
        elif claiming.is_skipped(ref.namespace):
            found.append(f"by default Karmada propagates nothing in the namespace {ref.namespace}")
        else:
            found += self._of_template(ref) if ref in self._templates else self._of_policy(entry, entry.after)
        if entry.after and ref.namespace in self._absent:
            found.append(f"the control plane has no namespace {ref.namespace}, so it would refuse this")
        return list(dict.fromkeys(found))
