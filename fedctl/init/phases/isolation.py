"""Seeing that the member filter denies, and putting in order the roles from before it."""

import re
from dataclasses import replace

from fedctl.base import invocation
from fedctl.base.objects import Obj, Ref, annotation, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.cert.request import REQUESTS, SHORTEST_SECONDS, request_object, signing_request
from fedctl.config.components import AGGREGATED_API_SERVER
from fedctl.config.models.member import CLUSTER_NAMESPACE
from fedctl.config.phases import phase_of
from fedctl.config.well_known import CLUSTERS
from fedctl.init.phases import Phase
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests
from fedctl.manifests import member_filter
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import await_old_pods_gone

_RBAC = "rbac.authorization.k8s.io/v1"
_AGENTS_ROLE = re.compile(r"system:karmada:([^:]+):agent(-secret|-work)?")
_TRIAL = "fedctl-trial"
_FILTER_SECONDS = 60


def _await_denial(control_plane: Cluster) -> None:
    """The filter must ask both API servers before it can refuse this, so the whole path is tried."""
    text, _ = signing_request(manifests.agent_user(_TRIAL), manifests.AGENT_GROUP)
    target = replace(
        control_plane.target, as_user=_TRIAL, as_groups=("system:masters", "system:bootstrappers")
    )
    with Cluster(target, control_plane.name, control_plane.cancel) as holder:

        def is_denied() -> bool | None:
            try:
                holder.create(request_object(_TRIAL, text, SHORTEST_SECONDS, {}), dry_run=True)
            except ApiError as error:
                if error.status == 403 and member_filter.REFUSAL in error.message:
                    return True
                raise
            return None

        poll(
            holder,
            is_denied,
            timeout=invocation.wait_limit(_FILTER_SECONDS),
            what="the member filter to refuse a trial request",
            state=lambda: "the API server accepts it without asking the filter",
        )


def _roles_by_member(control_plane: Cluster) -> dict[str, list[Obj]]:
    kinds = [Ref(_RBAC, kind) for kind in ("ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role")]
    found: dict[str, list[Obj]] = {}
    for objects in map_at_once(control_plane.list, kinds):
        for obj in objects:
            if match := _AGENTS_ROLE.fullmatch(name_of(obj)):
                found.setdefault(match[1], []).append(obj)
    return found


def _put_in_order(
    gate: Gate, name: str, present: list[Obj], cluster: Obj | None, *, is_invited: bool
) -> None:
    """A token could write an agent's roles for any name, in any of several namespaces."""
    binding = next((obj for obj in present if Ref.of(obj) == manifests.agent_binding(name)), None)
    user, wanted = manifests.user_in(binding), []
    if (dig(cluster, "spec", "syncMode") == "Pull" if cluster else is_invited) and user:
        namespaces = [Ref.of(obj).namespace for obj in present if name_of(obj).endswith("-secret")]
        namespace = dig(cluster, "spec", "secretRef", "namespace") or next(
            iter(namespaces), CLUSTER_NAMESPACE
        )
        invited = (annotation(binding, manifests.REGISTERING) or user) if is_invited else ""
        wanted = manifests.agent_roles(name, namespace, user, owner=cluster, invited=invited)
    if user == manifests.agent_user(name) and not gate.cluster.get(Ref.of(manifests.name_record(name))):
        gate.create(manifests.name_record(name))
    existing, kept = set(map(Ref.of, present)), set(map(Ref.of, wanted))
    for obj in wanted:
        if Ref.of(obj) in existing:
            gate.ensure(obj)
    for ref in sorted(existing - kept):
        gate.delete(ref)


def _close(gate: Gate) -> None:
    control_plane = gate.cluster
    if not (roles := _roles_by_member(control_plane)):
        return
    clusters = {name_of(cluster): cluster for cluster in control_plane.list(CLUSTERS)}
    invitations = control_plane.list(REQUESTS, labels=manifests.INVITATION_FOR)
    invited = {labels_of(request)[manifests.INVITATION_FOR] for request in invitations}
    map_at_once(
        lambda name: _put_in_order(gate, name, roles[name], clusters.get(name), is_invited=name in invited),
        sorted(roles),
    )


def _converge(run: Run) -> None:
    state = run.install.state
    if (gate := run.control_plane_if_running()) is None:
        return
    if not run.host.dry_run:
        if state.exposes_members and not state.is_first_install:
            # The API server keeps its connections to a Pod without the filter for as long as that runs.
            await_old_pods_gone(run.host.cluster, run.install, run.timeout, AGGREGATED_API_SERVER)
        # An API server without admission policies gets no webhook either, and takes no tokens.
        if gate.cluster.get(Ref.of(run.blueprint.filter_webhook)):
            _await_denial(gate.cluster)
    if not state.keeps_members_apart:
        _close(gate)
        run.record(keeps_members_apart=True)


_NEEDS = (phase_of(AGGREGATED_API_SERVER), "cluster-info")
PHASE = Phase("isolation", _converge, _NEEDS, condition=lambda run: run.left_out.isdisjoint(_NEEDS))
