"""Karmada's own objects in a member: finding those of one membership, and removing them."""

import contextlib
from dataclasses import dataclass

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.components import KARMADA_NAMESPACE
from fedctl.config.models.member import CLUSTER_NAMESPACE
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import namespace_contents
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.manifests import member as manifests
from fedctl.member.cluster.installed import SETTINGS_SECRET, Installed, find_agent
from fedctl.member.cluster.works import is_ending
from fedctl.member.join import pending_key
from fedctl.member.join.registrar import same_authority

_RBAC = "rbac.authorization.k8s.io/v1"
_ACCOUNT_ROLE = "karmada-controller-manager:karmada-"
_MOST_NAMED = 3
_STOP_SECONDS = 45


@dataclass(frozen=True)
class Layout:
    """Where to look, as far as the clusters do not say."""

    cluster_namespace: str = CLUSTER_NAMESPACE
    agent_namespace: str = KARMADA_NAMESPACE
    agent_name: str = manifests.AGENT


@dataclass(frozen=True)
class Footprint:
    identity: str
    objects: tuple[Ref, ...] = ()
    namespaces: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()

    @property
    def refs(self) -> list[Ref]:
        return [*self.objects, *(Ref("v1", "Namespace", name) for name in self.namespaces)]


def account_refs(name: str, namespace: str) -> list[Ref]:
    return [
        Ref(_RBAC, "ClusterRoleBinding", f"{_ACCOUNT_ROLE}{name}"),
        Ref(_RBAC, "ClusterRole", f"{_ACCOUNT_ROLE}{name}"),
        Ref("v1", "Secret", f"karmada-{name}", namespace),
        Ref("v1", "ServiceAccount", f"karmada-{name}", namespace),
    ]


def _impersonator_refs(namespace: str) -> list[Ref]:
    roles = [Ref(_RBAC, kind, manifests.IMPERSONATOR) for kind in ("ClusterRoleBinding", "ClusterRole")]
    return roles + [
        Ref("v1", kind, manifests.IMPERSONATOR, namespace) for kind in ("Secret", "ServiceAccount")
    ]


def other_memberships(member: Cluster, name: str) -> list[str]:
    """The other names under which a control plane has an account here. All of them share one impersonator."""
    bindings = map(name_of, member.list(Ref(_RBAC, "ClusterRoleBinding")))
    names = {entry.removeprefix(_ACCOUNT_ROLE) for entry in bindings if entry.startswith(_ACCOUNT_ROLE)}
    return sorted(names - {name})


def serves(agent: Installed, name: str, plane: Cluster) -> bool:
    """Whether the agent's certificate is that member's, in that control plane."""
    is_comparable = agent.target == plane.target or (
        agent.target and agent.target.ca_pem and plane.target.ca_pem
    )
    return agent.name == name and bool(is_comparable) and not _is_of_another_plane(agent, plane)


def _is_of_another_plane(agent: Installed, plane: Cluster) -> bool:
    theirs, ours = agent.target and agent.target.ca_pem, plane.target.ca_pem
    return bool(theirs and ours and not same_authority(theirs, ours))


def _agent_refs(agent: Installed, layout: Layout) -> list[Ref]:
    deployment, kubeconfig, *rbac = manifests.agent_refs(agent.namespace)
    settings = Ref("v1", "Secret", SETTINGS_SECRET, agent.namespace)
    pending = pending_key.ref(agent.namespace)
    return [deployment._replace(name=layout.agent_name), *rbac, settings, pending, kubeconfig]


def _is_karmadas(obj: Obj | None) -> bool:
    return labels_of(obj).get("karmada.io/system") == "true"


def _why_namespace_stays(member: Cluster, namespace: Obj, going: list[Ref]) -> str:
    name = name_of(namespace)
    if not _is_karmadas(namespace) or name == "default" or name.startswith("kube-"):
        return "Karmada did not make it"
    try:
        others = [str(ref) for ref in map(Ref.of, namespace_contents(member, name)) if ref not in going]
    except FedctlError as error:
        return f"what it holds cannot be known ({error.cause})"
    more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
    return f"it also holds {', '.join(others[:_MOST_NAMED])}{more}" if others else ""


def _sort_namespaces(member: Cluster, names: list[str], going: list[Ref]) -> tuple[list[str], list[str]]:
    """Those that can be deleted, and a line for each that stays."""
    found = [member.get(Ref("v1", "Namespace", name)) for name in dict.fromkeys(names)]
    reasons = {name_of(n): _why_namespace_stays(member, n, going) for n in found if n and not is_ending(n)}
    empty = [name for name, reason in reasons.items() if not reason]
    return empty, [f"Namespace {name}: {reason}" for name, reason in reasons.items() if reason]


def survey(member: Cluster, identity: str, plane: Cluster, name: str, mode: str, layout: Layout) -> Footprint:
    agent = find_agent(member, layout.agent_namespace)
    owns_agent = mode == "Pull" and agent.name in (name, "") and not _is_of_another_plane(agent, plane)
    kept: list[str] = []
    accounts = account_refs(name, layout.cluster_namespace)
    if agent.name == name and not owns_agent:
        kept.append(f"the agent and the accounts of {name}: another control plane uses them under that name")
        accounts = []
    elif others := other_memberships(member, name):
        kept.append(f"{manifests.IMPERSONATOR}: this cluster is also a member as {', '.join(others)}")
    else:
        accounts += _impersonator_refs(layout.cluster_namespace)
    # karmadactl labels the accounts, but not all of the agent's objects.
    going = [ref for ref in _agent_refs(agent, layout) if owns_agent and member.get(ref)]
    going += [
        ref
        for ref, live in zip(accounts, map_at_once(member.get, accounts), strict=True)
        if _is_karmadas(live)
    ]
    names = [layout.cluster_namespace, *([agent.namespace] if owns_agent else [])]
    empty, in_use = _sort_namespaces(member, names, going)
    return Footprint(identity, tuple(going), tuple(empty), (*kept, *in_use))


def _stop_agent(member: Gate, deployment: Ref) -> None:
    """While it runs, it would make its accounts again at a restart."""
    labels = dig(member.cluster.get(deployment), "spec", "selector", "matchLabels", default={})
    member.delete(deployment)
    if labels and not member.dry_run:
        # A Pod on a dead node is never deleted, and can do no harm either.
        with contextlib.suppress(WaitTimeoutError):
            wait_for(
                member.cluster,
                Ref("v1", "Pod", namespace=deployment.namespace),
                lambda pods: all(map(is_ending, pods)),
                labels=",".join(f"{key}={value}" for key, value in labels.items()),
                timeout=_STOP_SECONDS,
                what="the agent to stop",
            )


def remove(member: Gate, footprint: Footprint) -> list[str]:
    """Returns a line for each thing that stays."""
    # The agent's kubeconfig is deleted last: it is how an interrupted run finds its way again.
    last = [
        ref for ref in footprint.objects if (ref.kind, ref.name) == ("Secret", manifests.AGENT_KUBECONFIG)
    ]
    empty, in_use = _sort_namespaces(member.cluster, list(footprint.namespaces), list(footprint.objects))
    for ref in footprint.objects:
        if ref.kind == "Deployment":
            _stop_agent(member, ref)
        elif ref not in last:
            member.delete(ref)
    for ref in [*(Ref("v1", "Namespace", name) for name in empty), *last]:
        member.delete(ref)
    return [*footprint.kept, *in_use]
