"""A member leaves, in either mode: first a plan that changes nothing, then applying it."""

import contextlib
from dataclasses import dataclass, replace
from functools import partial

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, dig, holds, name_of
from fedctl.base.progress import Reporter
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests.member import agent_user
from fedctl.member.cluster import inspection, works
from fedctl.member.cluster.installed import find_agent
from fedctl.member.leave import deregistration, footprint, impact
from fedctl.member.leave.departure import Departure
from fedctl.member.leave.footprint import Layout
from fedctl.member.leave.impact import Item
from fedctl.member.leave.withdrawal import Withdrawal, blocked

__all__ = ["Departure", "Layout", "LeaveOptions", "depart", "plan_departure"]

_FORCED_SECONDS = 60
_USUAL_LAYOUT = Layout()


@dataclass(frozen=True)
class LeaveOptions:
    force: bool = False
    keep_workloads: bool = False
    timeout: float | None = 60


def _refuse_another_mode(departure: Departure, expected: str) -> None:
    if expected and departure.mode != expected:
        raise RefusedError(
            f"{departure.name} is a member in {departure.mode.lower()} mode",
            next_step=departure.command(),
        )


def _prove(
    remote: Cluster, identity: str, departure: Departure, terms: LeaveOptions, reporter: Reporter
) -> bool:
    """Whether `remote` is the member. If it is not, a registered member leaves only by force."""
    name, server = departure.name, remote.target.server
    try:
        found = inspection.probe_identity(remote)
    except FedctlError as error:
        if not terms.force:
            raise blocked(departure, error.cause, departure.going) from None
        reporter.warn(f"{error.cause}; continuing without it")
        return False
    if found == identity:
        return True
    cause = f"{server} is not the cluster that joined as {name}: it is another one, or was rebuilt"
    if departure.cluster and not terms.force:
        raise RefusedError(
            cause,
            details=[f"its kube-system has the UID {found}, not {identity or 'one that Karmada recorded'}"],
            next_step=f"pass the right kubeconfig and context, or continue without it: {departure.command('--force')}",
        )
    reporter.warn(f"{cause}; it is not touched")
    return False


def _items(plane: Cluster, cluster: Obj, terms: LeaveOptions, *, as_administrator: bool) -> list[Item]:
    name = name_of(cluster)
    progress.tell(f"reading the Works of {name}")
    if as_administrator:
        elsewhere: dict[str, list[str]] | None = impact.works_elsewhere(plane, name)
    elif works.is_ending(cluster):
        return []  # An agent can no longer read its Works.
    else:
        elsewhere = None
    items = impact.items_of(works.list_works(plane, name), cluster, elsewhere)
    if terms.keep_workloads:
        return [item if item.is_karmadas else item.kept("kept as asked") for item in items]
    if not holds(cluster, "Ready") and (terms.force or works.is_ending(cluster)):
        return [item.kept("the member is not Ready, so Karmada cannot delete it") for item in items]
    return items


def _view_of(
    plane: Cluster, cluster: Obj, proven: Cluster | None
) -> contextlib.AbstractContextManager[Cluster | None]:
    return contextlib.nullcontext(proven) if proven else inspection.view_of(plane, cluster)


def _inspected(plane: Cluster, cluster: Obj, proven: Cluster | None, items: list[Item]) -> tuple[Item, ...]:
    progress.tell(f"looking at what {name_of(cluster)} has")
    with _view_of(plane, cluster, proven) as view:
        if view:
            items = impact.compare_with_member(view, items, cluster)
            if footprint.other_memberships(view, name_of(cluster)):
                items = [item.kept("it is shared", "ignore") if item.is_karmadas else item for item in items]
        return tuple(impact.spare_containers(view, items))


def _with_footprint(
    departure: Departure, plane: Cluster, proven: Cluster | None, identity: str, layout: Layout
) -> Departure:
    if proven is None:
        what = "agent and accounts" if departure.mode == "Pull" else "accounts"
        hint = departure.command("--cluster-kubeconfig FILE")
        hint += " --karmada-config FILE" if departure.mode == "Pull" else ""
        return replace(departure, untouched=f"Karmada's {what}, with full access. To remove them: {hint}")
    layout = replace(layout, cluster_namespace=departure.cluster_namespace)
    found = footprint.survey(proven, identity, plane, departure.name, departure.mode, layout)
    return replace(departure, footprint=found)


def _without_record(plane: Cluster, remote: Cluster, departure: Departure, layout: Layout) -> Departure:
    """With no UID to compare, only an agent's certificate shows whose the leftovers are."""
    name = departure.name
    if footprint.serves(find_agent(remote, layout.agent_namespace), name, plane):
        pull = replace(departure, mode="Pull")
        return _with_footprint(pull, plane, remote, inspection.probe_identity(remote), layout)
    left = [str(ref) for ref in footprint.account_refs(name, layout.cluster_namespace) if remote.get(ref)]
    note = f"{', '.join(left)}: nothing shows that they are this control plane's"
    return replace(departure, untouched=note if left else "")


def _plan_remainder(
    plane: Cluster,
    remote: Cluster | None,
    gone: Departure,
    terms: LeaveOptions,
    reporter: Reporter,
    layout: Layout,
) -> Departure:
    """The Cluster is gone already."""
    receipt = deregistration.read_receipt(plane, gone.name) if gone.as_administrator else None
    if receipt:
        gone = replace(gone, mode=receipt.mode, cluster_namespace=receipt.cluster_namespace)
        proven = remote if remote and _prove(remote, receipt.identity, gone, terms, reporter) else None
        return _with_footprint(gone, plane, proven, receipt.identity, layout)
    return _without_record(plane, remote, gone, layout) if remote else gone


def plan_departure(
    plane: Cluster,
    name: str,
    remote: Cluster | None,
    terms: LeaveOptions,
    reporter: Reporter,
    *,
    mode: str = "",
    layout: Layout = _USUAL_LAYOUT,
    as_its_agent: bool = False,
) -> Departure:
    """Reads only. With a `mode`, a member in the other one is refused."""
    cluster = deregistration.read_cluster(plane, name, as_its_agent=as_its_agent)
    is_administrator = deregistration.is_administrator(plane)
    namespace = dig(cluster, "spec", "secretRef", "namespace", default=layout.cluster_namespace)
    found_mode = dig(cluster, "spec", "syncMode", default="")
    departure = Departure(name, found_mode, namespace, cluster, as_administrator=is_administrator)
    if cluster is None:
        return _plan_remainder(plane, remote, departure, terms, reporter, layout)
    _refuse_another_mode(departure, mode)
    items, identity = (
        _items(plane, cluster, terms, as_administrator=is_administrator),
        cluster["spec"].get("id"),
    )
    departure = replace(departure, items=tuple(items))
    proven = remote if remote and _prove(remote, identity, departure, terms, reporter) else None
    departure = replace(departure, items=_inspected(plane, cluster, proven, items))
    return _with_footprint(departure, plane, proven, identity, layout)


def _looked_at_again(plane: Cluster, remote: Gate | None, departure: Departure) -> Departure:
    """Someone may have put something into a namespace while the question was open."""
    if departure.cluster is None or not any(item.is_container for item in departure.going):
        return departure
    with _view_of(plane, departure.cluster, remote.cluster if remote else None) as view:
        return replace(departure, items=tuple(impact.spare_containers(view, list(departure.items))))


def _clean_member(plane: Gate, remote: Gate, departure: Departure, terms: LeaveOptions) -> tuple[str, ...]:
    found = departure.footprint
    assert found is not None
    try:
        if inspection.probe_identity(remote.cluster) != found.identity:
            raise RefusedError(f"{remote.cluster.target.server} is no longer the member {departure.name}")
        kept = footprint.remove(remote, found)
    except FedctlError as error:
        if terms.force:
            return (*found.kept, *(f"{ref}: perhaps; {error.cause}" for ref in found.refs))
        error.left = f"{departure.name} has left, but some of Karmada's own objects are still on it"
        error.next_step = "run this again"
        raise
    if departure.as_administrator:
        plane.delete(deregistration.receipt_ref(departure.name))
    return tuple(kept)


def _warn_of_surviving_roles(plane: Cluster, name: str, reporter: Reporter) -> None:
    with contextlib.suppress(FedctlError):
        # Only karmadactl's roles lack this permission, and only they have no owner to be deleted with.
        may_update = plane.allowed("update", "cluster.karmada.io", "clusters", name=name)
        if not may_update and plane.allowed("create", "cluster.karmada.io", "clusters"):
            reporter.warn(
                f"{agent_user(name)} keeps its roles in the control plane, as an agent may not delete them; "
                f"an administrator can: {advised(f'unregister {name} --karmada-config FILE')}"
            )


def depart(
    plane: Gate, remote: Gate | None, departure: Departure, terms: LeaveOptions, reporter: Reporter, task: str
) -> list[str]:
    """Returns a line for each thing that stays on the member."""
    remote = remote if departure.footprint else None
    timeout = terms.timeout or (_FORCED_SECONDS if terms.force else None)
    tell = partial(reporter.detail, task)
    departure = departure if plane.dry_run else _looked_at_again(plane.cluster, remote, departure)
    if departure.cluster and (departure.as_administrator or not works.is_ending(departure.cluster)):
        stuck = Withdrawal(plane, departure, timeout, terms.force, tell).run()
        late = {item.ref for item in stuck}
        items = [
            i.kept("Karmada could not delete it in time") if i.ref in late else i for i in departure.items
        ]
        departure = replace(departure, items=tuple(items))
    deregistration.deregister(plane, departure, timeout, tell, force=terms.force)
    if not (departure.as_administrator or plane.dry_run):
        _warn_of_surviving_roles(plane.cluster, departure.name, reporter)
    if remote and departure.footprint:
        tell("removing Karmada's own objects from the member")
        kept = _clean_member(plane, remote, departure, terms)
        departure = replace(departure, footprint=replace(departure.footprint, kept=kept))
    return departure.stays()


def agents_target(remote: Cluster, name: str, layout: Layout) -> Target | None:
    """The credentials of the member's agent. None if nothing of that member is in the cluster."""
    try:
        inspection.probe_identity(remote)
    except FedctlError as error:
        error.next_step = (
            f"if the member is dead: {advised(f'unregister {name} --karmada-config FILE --force')}"
        )
        raise
    agent, server = find_agent(remote, layout.agent_namespace), remote.target.server
    if agent.target and agent.name in (name, ""):
        return agent.target
    if remote.get(footprint.account_refs(name, layout.cluster_namespace)[0]):
        cause = f"{server} has the account of {name}, but no credentials of an agent for it"
        next_step = f"in push mode: {advised(f'unjoin {name}')}. In pull mode, pass --karmada-config"
    elif agent.name:
        cause = f"the agent in {server} is that of {agent.name}, not of {name}"
        next_step = "pass that name, or the right --cluster-kubeconfig and --cluster-context"
    else:
        return None
    raise RefusedError(cause, next_step=next_step)
