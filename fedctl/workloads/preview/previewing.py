"""Making a preview. It only reads."""

from collections.abc import Collection, Mapping, Sequence

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, labels_of
from fedctl.base.text import counted
from fedctl.kube.discovery import contents_of, is_container
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import behaviour, bindings
from fedctl.workloads.forecast import claiming
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.forecast.placing import bare, scenarios_of
from fedctl.workloads.forecast.proposal import NOW, Order, Proposal, Scenarios, Shift
from fedctl.workloads.forecast.result import Outcome
from fedctl.workloads.preview.diffs import Diff
from fedctl.workloads.preview.files import Manifest
from fedctl.workloads.preview.findings import Findings, is_previewed
from fedctl.workloads.preview.inputs import Input, kinds_defined_by, read_inputs
from fedctl.workloads.preview.result import Claim, Preview
from fedctl.workloads.templates import as_a_template

_NOT_COPIED = "namespace.karmada.io/skip-auto-propagation"


def _deleted_with(federation: Federation, deleted: Collection[Ref]) -> dict[Ref, Obj | None]:
    """What the namespaces and CRDs among them hold. It goes by the bindings, which know each object's version."""
    inside = contents_of(federation.cluster, list(filter(is_container, deleted)))
    keys = {Ref.of(obj).key for found in inside.values() for obj in found}
    known = (*federation.bindings, *federation.policies, *federation.overrides) if keys else ()
    return dict.fromkeys(ref for ref in known if ref.key in keys)


def _namespace_works(federation: Federation, deleted: Collection[Ref]) -> dict[Ref, dict[str, Order]]:
    """Karmada sends a namespace to every member without a binding, and deletes it there too."""
    namespaces = federation.templates([ref for ref in deleted if ref[:2] == ("v1", "Namespace")])
    return {
        ref: dict.fromkeys(federation.members, Order("delete", bare(ref)))
        for ref, obj in namespaces.items()
        if labels_of(obj).get(_NOT_COPIED, "").lower() != "true"
    }


def _proposal(plane: Plane, federation: Federation, inputs: Collection[Input]) -> Proposal:
    changed = {
        entry.ref: entry.after
        for entry in inputs
        if entry.action not in ("unchanged", "absent") and is_previewed(entry.ref)
    }
    members = {
        ref.name: changed.pop(ref)
        for ref in list(changed)
        if ref.key[:2] == ("cluster.karmada.io", "Cluster")
    }
    for name in (name for name, after in members.items() if not after or name not in federation.members):
        way = f"unjoin {name} --dry-run" if name in federation.members else f"join {name} --dry-run"
        raise InputError(f"the Cluster {name} cannot be previewed joining or leaving", next_step=advised(way))
    deleted = [ref for ref, after in changed.items() if after is None]
    return Proposal(
        members,
        _deleted_with(federation, deleted) | changed,
        works=_namespace_works(federation, deleted),
        evicts=behaviour.evicts(plane) if members else False,
        minds_additions=True,
    )


def _scenarios(federation: Federation, proposal: Proposal) -> Scenarios:
    """A member that gets a CRD serves its kind soon afterwards, and the scheduler then sends it the objects."""
    scenarios = scenarios_of(federation, proposal)
    definitions = (shift for shift in scenarios[NOW] if shift.ref.kind == "CustomResourceDefinition")
    sent = [
        (name, order)
        for shift in definitions
        for name, order in shift.orders.items()
        if order.action == "send"
    ]
    for name, order in sent:
        served = [
            {"groupVersion": kind.api_version, "resources": [{"kind": kind.kind}]}
            for kind, _ in kinds_defined_by(order.manifest)
        ]
        member = federation.members[name]
        status = {"apiEnablements": [*dig(member, "status", "apiEnablements", default=[]), *served]}
        federation.members[name] = member | {"status": dig(member, "status", default={}) | status}
    return scenarios_of(federation, proposal) if sent else scenarios


def _diffs(shift: Shift, outcome: Outcome | None) -> list[Diff]:
    """One for all the members that get the same."""
    blocked = {entry.member for entry in outcome.members if entry.action == "blocked"} if outcome else set()
    groups: list[tuple[Order, list[str]]] = []
    for member, order in sorted(shift.orders.items()):
        if order.action == "send" and member not in blocked:
            if same := next((names for known, names in groups if known == order), None):
                same.append(member)
            else:
                groups.append((order, [member]))
    return [
        Diff(shift.ref, names, order.follows, order.manifest)
        for order, names in groups
        if order.follows is None or as_a_template(order.follows) != as_a_template(order.manifest)
    ]


def _claims(contests: Mapping[Ref, claiming.Contest]) -> dict[Ref, Claim]:
    claims = {
        ref: Claim(found.earlier, Ref.of(found.holder) if found.holder else None)
        for ref, found in contests.items()
    }
    return {ref: claim for ref, claim in sorted(claims.items()) if any(claim)}


def preview(plane: Plane, manifests: Sequence[Manifest], namespace: str, *, deletes: bool) -> Preview:
    progress.tell(f"comparing {counted(len(manifests), 'object')} with the control plane")
    inputs = read_inputs(plane.cluster, manifests, namespace, plane.default_namespace, deletes=deletes)
    federation = (forecaster := Forecaster(plane)).federation
    if federation.hidden:
        raise RefusedError(f"fedctl cannot tell where anything runs: {federation.hidden}")
    proposal = _proposal(plane, federation, inputs)
    scenarios = _scenarios(federation, proposal)
    forecast = forecaster.judge(scenarios, proposal)
    outcomes = {outcome.ref: outcome for outcome in forecast.objects}

    def shares_of(ref: Ref) -> bindings.Shares:
        binding = federation.bindings.get(ref)
        return outcomes[ref].after if ref in outcomes else bindings.copies_of(binding) if binding else {}

    contests = claiming.contests(federation, proposal.objects)
    claims = _claims(contests)
    shifts = sorted(scenarios[NOW], key=lambda shift: shift.ref)
    diffs = {shift.ref: found for shift in shifts if (found := _diffs(shift, outcomes.get(shift.ref)))}
    quiet = {*diffs, *(ref for ref, claim in claims.items() if claim.before != claim.after)} - outcomes.keys()
    members = federation.members | {name: after for name, after in proposal.members.items() if after}
    findings = Findings(federation, members, inputs, contests, shares_of)
    return Preview(
        {entry.ref: entry.action for entry in inputs},
        [(entry.ref, text) for entry in inputs for text in findings.about(entry)],
        claims,
        diffs,
        forecast,
        [
            *forecast.objects,
            *(Outcome(ref, shares_of(ref), shares_of(ref), "scheduler") for ref in sorted(quiet)),
        ],
    )
