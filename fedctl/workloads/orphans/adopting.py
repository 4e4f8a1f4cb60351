"""Making a template and a policy from an orphan's copies, so that Karmada manages them again as they are."""

from collections.abc import Mapping

from fedctl.base.advice import advised
from fedctl.base.changes import differences
from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.base.text import some_of
from fedctl.workloads import advice, bindings
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.inventory import replicas_of, with_replicas
from fedctl.workloads.promotion.policies import Author, placement_for
from fedctl.workloads.templates import as_a_template


def _merged(ref: Ref, copies: Mapping[str, Obj]) -> tuple[Obj, Obj]:
    """The template, and the placement that gives each member what it has."""
    templates = {member: as_a_template(obj) for member, obj in sorted(copies.items())}
    replicas = {member: replicas_of(obj) for member, obj in templates.items()}
    (first, template), *others = templates.items()
    can_divide = ref.kind in bindings.COUNTS_READY_REPLICAS and all(replicas.values())
    for member, other in others:
        if fields := list(
            differences(template, with_replicas(other, replicas[first]) if can_divide else other)
        ):
            raise RefusedError(
                f"the copies of {ref} on {first} and {member} differ in {some_of(fields)}",
                next_step="make them equal, or take back one: "
                f"{advised(f'orphans adopt {advice.naming(ref)} -C {first}')}",
            )
    placement = placement_for(replicas)
    if "replicaScheduling" in placement:
        template = with_replicas(template, sum(count or 0 for count in replicas.values()))
    return template, placement


def objects_for(orphans: Mapping[Ref, Mapping[str, Obj]], federation: Federation) -> list[Obj]:
    """In the order in which to create them. A policy comes before its template, so that no other claims that."""
    namespaces = {Ref("v1", "Namespace", ref.namespace) for ref in orphans if ref.namespace}
    present = federation.templates([*orphans, *namespaces])
    if known := [ref for ref in orphans if ref in present]:
        members = some_of(sorted(orphans[known[0]]))
        raise RefusedError(
            f"the control plane has a {known[0]} of its own, which it does not send to {members}",
            next_step=advice.edit(
                f"let its policy choose {members}, and Karmada takes that copy back",
                bindings.claim_on(present[known[0]]),
            ),
        )
    # Karmada sends every namespace to every member, with no policy.
    made = {
        ref: {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name}}
        for ref in namespaces - present.keys()
    }
    author, rest = Author(federation), []
    for ref, copies in sorted(orphans.items(), key=lambda entry: (bool(entry[0].namespace), str(entry[0]))):
        template, placement = _merged(ref, copies)
        if ref.kind == "Namespace":
            made[ref] = template
        else:
            rest += [author.policy(template, placement), template]
    return [*made.values(), *rest]
