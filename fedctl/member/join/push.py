"""Push mode: the control plane holds a token of the member's, and connects to it."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, dig, holds
from fedctl.base.progress import Reporter
from fedctl.config.components import CONTROLLER_MANAGER
from fedctl.config.models.member import Member
from fedctl.config.models.urls import is_loopback
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.manifests import member as manifests
from fedctl.member.cluster import credentials, membership, readiness, record
from fedctl.member.cluster.lookup import cluster_ref, list_members
from fedctl.member.cluster.membership import MembershipStatus
from fedctl.member.cluster.readiness import NotReadyError
from fedctl.member.cluster.record import Intent
from fedctl.plane.apply import leases

_ROUTE = ("apiEndpoint", "proxyURL", "insecureSkipTLSVerification")
_OUTDATED_IN = "fedctl.io/outdated-in"
_HANDOVER_SECONDS = 15
"""Longer than a leader keeps trying to renew its Lease."""


@dataclass(frozen=True)
class Enrolment:
    member: Member
    standing: MembershipStatus
    cluster: Obj
    before: Obj | None
    needs_reconnect: bool = False


@dataclass(frozen=True)
class Applicant:
    """A cluster whose tokens are in the control plane, and whose Cluster is still to be written."""

    member: Member
    standing: MembershipStatus
    known: Obj | None
    revise: Callable[[Obj | None], Obj]
    needs_reconnect: bool


def prepare(
    plane: Gate, remote: Gate, member: Member, members: list[Obj], intent: Intent, reporter: Reporter
) -> Applicant:
    """The Secrets come first: a Cluster without them is marked not Ready, and takes half a minute to recover."""
    target, identity = remote.cluster.target, membership.identity_of(remote.cluster)
    status, known = membership.judge(members, member, identity, target.server, replace=intent.replace)
    if status != "same":
        membership.refuse_a_control_plane(remote.cluster)
    member = record.settled(member, known)
    revise = partial(record.wanted_cluster, member, identity=identity, target=target, intent=intent, notes={})
    spec = revise(known)["spec"]
    if is_loopback(spec["apiEndpoint"]) and not spec.get("proxyURL"):
        reporter.warn(
            f"{member.name}: to the control plane's Pods, {spec['apiEndpoint']} is their own loopback address; "
            "pass the address at which they reach the member with --cluster-api-endpoint (`endpoint` in a fleet file)"
        )
    record.warn_of_rancher_proxy(member, spec["apiEndpoint"], reporter)
    tokens = credentials.obtain(remote, member, renew=intent.replace and status == "same")
    tokens = credentials.with_authority(tokens, target.ca_pem)
    credentials.ensure_namespace(plane, manifests.namespace(member.cluster_namespace, in_control_plane=True))
    moved = any(dig(known, "spec", key) != spec.get(key) for key in _ROUTE)
    outdates_watch = known is not None and (moved or credentials.is_stale(plane.cluster, member, tokens))
    needs_reconnect = known is not None and _note_outdated_watch(plane, known, now=outdates_watch)
    credentials.publish(plane, member, tokens, known)
    return Applicant(member, status, known, revise, needs_reconnect)


def admit(plane: Gate, applicant: Applicant) -> Enrolment:
    cluster = record.write_cluster(plane, applicant.known, applicant.revise)
    return Enrolment(
        applicant.member, applicant.standing, cluster, applicant.known, applicant.needs_reconnect
    )


def tie_secrets(plane: Gate, enrolment: Enrolment) -> None:
    if enrolment.before is None and not plane.dry_run:
        credentials.tie_to(plane, enrolment.member, enrolment.cluster)


def enrol(
    plane: Gate, remote: Gate, member: Member, members: list[Obj], intent: Intent, reporter: Reporter
) -> Enrolment:
    """Write everything; `reconnect` and `confirm` then finish. `members` are the control plane's Clusters."""
    enrolment = admit(plane, prepare(plane, remote, member, members, intent, reporter))
    tie_secrets(plane, enrolment)
    return enrolment


def _note_outdated_watch(plane: Gate, known: Obj, *, now: bool) -> bool:
    """Whether the leading controller has old access to the member. Noted first, so that a killed run's rerun knows."""
    noted = record.annotations_of(known).get(_OUTDATED_IN)
    if not (now or noted):
        return False
    leader = dig(leases.in_use(plane.cluster, CONTROLLER_MANAGER.name), "spec", "holderIdentity", default="")
    if now and leader != noted:
        plane.patch(Ref.of(known), {"metadata": {"annotations": {_OUTDATED_IN: leader}}})
    return now or leader == noted


def reconnect(plane: Gate, host: Cluster | None, timeout: float | None) -> None:
    """Have karmada-controller-manager start again, for it watches a member with its first token for ever.

    Taking its Lease makes it exit, and needs no access to the host.
    """
    if (lease := leases.in_use(plane.cluster, CONTROLLER_MANAGER.name)) is None:
        return
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": "fedctl", "renewTime": now, "leaseDurationSeconds": _HANDOVER_SECONDS}
    plane.patch(Ref.of(lease), {"spec": spec})
    pod_name, is_a_pod, _ = dig(lease, "spec", "holderIdentity", default="").partition("_")
    if host and is_a_pod and pod_name.startswith(f"{CONTROLLER_MANAGER.name}-"):
        # The kubelet would wait longer after each exit, up to minutes; a new Pod starts at once.
        with contextlib.suppress(ApiError):
            plane.to(host).delete(Ref("v1", "Pod", pod_name, lease["metadata"]["namespace"]))

    def is_taken(found: list[Obj]) -> bool:
        return any(dig(obj, "spec", "holderIdentity") not in ("fedctl", "", None) for obj in found)

    if not plane.dry_run:
        wait_for(
            plane.cluster,
            Ref.of(lease),
            is_taken,
            timeout=timeout,
            what=f"{CONTROLLER_MANAGER.name} to start again",
        )


def check_route(plane: Gate, enrolment: Enrolment) -> None:
    """A member stays Ready for a while at an address that does not work, so a move is tried, and undone."""
    before, name = enrolment.before, enrolment.member.name
    route = {key: dig(before, "spec", key) for key in _ROUTE}
    moved = route != {key: dig(enrolment.cluster, "spec", key) for key in _ROUTE}
    if plane.dry_run or not (moved and enrolment.standing == "same" and holds(before, "Ready")):
        return
    if why := readiness.why_unreachable(plane.cluster, name):
        plane.patch(cluster_ref(name), {"spec": route})
        raise NotReadyError(
            f"the control plane cannot reach {name} at {enrolment.cluster['spec']['apiEndpoint']}",
            details=[why],
            left=f"it is back at {route['apiEndpoint']}",
        )


def confirm(plane: Gate, enrolment: Enrolment, intent: Intent, reporter: Reporter, task: str) -> Obj:
    if plane.dry_run:
        return enrolment.cluster
    try:
        return readiness.await_ready(
            plane.cluster, enrolment.member.name, intent.timeout, partial(reporter.detail, task)
        )
    except NotReadyError as error:
        name = enrolment.member.name
        error.left = f"{name} stays registered, and gets no workloads until it is Ready"
        error.next_step = (
            f"pass --replace and the right --cluster-api-endpoint, or undo it: {advised(f'unjoin {name}')}"
        )
        raise


def join(
    plane: Gate, host: Cluster | None, remote: Gate, member: Member, intent: Intent, reporter: Reporter
) -> Enrolment:
    with reporter.task("enrol"):
        enrolment = enrol(plane, remote, member, list_members(plane.cluster), intent, reporter)
    try:
        check_route(plane, enrolment)
    finally:
        if enrolment.needs_reconnect:
            with reporter.task("reconnect"):
                reconnect(plane, host, intent.timeout)
    with reporter.task("ready"):
        cluster = confirm(plane, enrolment, intent, reporter, "ready")
    return Enrolment(enrolment.member, enrolment.standing, cluster, enrolment.before)
