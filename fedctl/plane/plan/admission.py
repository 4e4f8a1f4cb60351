"""Adapting the Pods to what the host admits, and refusing by name what cannot be adapted."""

from collections.abc import Iterator
from dataclasses import replace

from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.check import cloud, quota
from fedctl.check.admission import NO_PRIORITY_QUOTA, Verdict, assigns_ids, is_as_applied, verdict_on
from fedctl.check.checks import Check, Finding, Problem, examine
from fedctl.check.host import forbids_host_path, pod_security_fix
from fedctl.config.components import ETCD, Component
from fedctl.config.flags import flag_for
from fedctl.config.models.state import Adaptations
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests import host as manifests
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.manifests.trial import pod_of


def foreseen(host: Cluster, namespace: Obj | None, earlier: Adaptations, nodes: list[Obj]) -> Adaptations:
    """For a control plane without data: what the host shows of itself before any Pod is tried."""
    assigned = assigns_ids(host)
    return Adaptations(
        assigned_ids=assigned,
        avoids_host_path=assigned or forbids_host_path(namespace) or cloud.are_managed(nodes),
        # With fedctl's quota in place, the host no longer shows that it needs one.
        system_priority="needs-quota" if earlier.system_priority == "needs-quota" else "allowed",
        etcd_runs_as_root=earlier.etcd_runs_as_root,
    )


def _verdicts(host: Cluster, blueprint: Blueprint, components: list[Component]) -> dict[Component, Verdict]:
    state = blueprint.install.state

    def judge(component: Component) -> Verdict:
        pod = pod_of(blueprint.workloads[component])
        verdict = verdict_on(host, pod, as_controller=state.adaptations.assigned_ids)
        # Admission looks for that quota last, and it is applied before any workload.
        return Verdict(pod) if blueprint.quotas and NO_PRIORITY_QUOTA in verdict.refusal else verdict

    return dict(zip(components, map_at_once(judge, components), strict=True))


def _may_apply(host: Cluster, obj: Obj) -> bool:
    try:
        host.apply(obj, dry_run=True)
    except ApiError as error:
        if error.status not in (400, 403, 422):
            raise
        return False
    return True


def _remedy(host: Cluster, install: Install, verdicts: list[Verdict]) -> dict[str, object]:
    """The next adaptation to try; empty when none is left."""
    now, refusals = install.state.adaptations, " ".join(verdict.refusal for verdict in verdicts)
    if now.assigned_ids and any(verdict.lacks_user for verdict in verdicts):
        return {"assigned_ids": False}
    if "must specify" in refusals and install.state.defaults < 3 and not now.needs_requests:
        return {"needs_requests": True}
    if now.system_priority == "allowed" and NO_PRIORITY_QUOTA in refusals:
        may_add_quota = _may_apply(host, manifests.priority_quota(install))
        return {"system_priority": "needs-quota" if may_add_quota else "refused"}
    of_critical_pods = " ".join(
        verdict.refusal.lower()
        for verdict in verdicts
        if verdict.pod["spec"].get("priorityClassName") in manifests.SYSTEM_PRIORITY_CLASSES
    )
    if now.system_priority != "refused" and any(
        word in of_critical_pods for word in ("priority", "-critical")
    ):
        return {"system_priority": "refused"}
    return {}


def _check_and_fix(refusal: str, component: Component, install: Install) -> tuple[str, str]:
    section, words = f"spec.{component.setting}", refusal.lower()
    if "PodSecurity" in refusal:
        return "PodSecurity", pod_security_fix(install)
    if fix := quota.limits_fix(refusal):
        return "Quota", fix
    if "priority" in words:
        return (
            "PriorityClass",
            f"set {flag_for(f'{component.setting}.priorityClass')} to another class, or ''",
        )
    is_on_a_node = component is ETCD and install.config.storage == "hostPath"
    if is_on_a_node and any(
        sign in words for sign in ("hostpath", "runasuser", "security context constraint")
    ):
        return "Admission", "pass --etcd-storage-mode PVC and --storage-classes-name"
    if any(sign in words for sign in ("limit", "request", "usage per")):
        return "Admission", f"change --resource-limits, or {section}.resources in a --config file"
    if any(sign in words for sign in ("runas", "fsgroup", "security context", "securitycontext")):
        return "Admission", f"change {section}.securityContext in a --config file"
    return "Admission", f"have the policy allow it, or adjust the Pod with {section}.patch in a --config file"


def _findings(verdicts: dict[Component, Verdict], install: Install) -> Iterator[Finding]:
    """Pods that need the same fix share one."""
    groups: dict[tuple[str, str], list[Component]] = {}
    for component, verdict in verdicts.items():
        if verdict.refusal:
            groups.setdefault(_check_and_fix(verdict.refusal, component, install), []).append(component)
    for (check, fix), components in groups.items():
        cause = f"the host refuses the Pods of {', '.join(component.name for component in components)}"
        yield Finding(check, Problem(cause, fix, [verdicts[components[0]].refusal]))


def _changing(host: Cluster, blueprint: Blueprint) -> list[Component]:
    """A restore replaces every Pod, even where it leaves the workload as it is."""
    workloads = blueprint.workloads
    if not blueprint.install.state.holds_data:
        return list(workloads)
    live = map_at_once(host.get, map(Ref.of, workloads.values()))
    return [
        entry for entry, obj in zip(workloads, live, strict=True) if not is_as_applied(obj, workloads[entry])
    ]


def review(host: Cluster, blueprint: Blueprint) -> tuple[Blueprint, list[Finding]]:
    """The control plane as this host will admit it, and what it still refuses. The namespace must exist."""
    install, components = blueprint.install, _changing(host, blueprint)
    if not components:
        return blueprint, []
    verdicts = _verdicts(host, blueprint, components)
    # An adaptation would replace etcd's Pod, and its emptyDir with it.
    may_adapt = not (install.config.storage == "emptyDir" and install.state.holds_data)
    while may_adapt and (remedy := _remedy(host, install, list(verdicts.values()))):
        install = replace(install, state=install.state.adapted(**remedy))
        adapted = Blueprint(install)
        # One that changes nothing, as when the user chose the class, is not worth remembering.
        if adapted.host_objects != blueprint.host_objects:
            blueprint, components = adapted, list(adapted.workloads)
            verdicts = _verdicts(host, blueprint, components)
    install = blueprint.install
    wanted = [(verdict.pod, install.config.workload(entry).replicas) for entry, verdict in verdicts.items()]
    fix = "ask for less with --resource-limits, or with each component's resources in a --config file"
    room: Check[Cluster] = Check("Quota", lambda _: quota.problems(host, install.namespace, wanted, fix))
    return blueprint, [*_findings(verdicts, install), *examine([room], host)]
