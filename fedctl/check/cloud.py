"""What a control plane risks on a host whose nodes get replaced."""

from collections.abc import Iterator

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, dig, name_of
from fedctl.check import nodes as node_facts
from fedctl.check.checks import Problem
from fedctl.manifests.install import Install

_LOCAL_PROVIDERS = ("kind:", "k3s:", "rke2:")


def are_managed(nodes: list[Obj]) -> bool:
    """A managed cloud hides its control plane, and replaces every other node at each upgrade."""
    providers = [dig(node, "spec", "providerID", default="") for node in nodes]
    has_cloud = any(provider and not provider.startswith(_LOCAL_PROVIDERS) for provider in providers)
    return has_cloud and not any(map(node_facts.is_control_plane, nodes))


def publishes_a_node(install: Install) -> bool:
    server = install.config.components.api_server
    return server.networking.service_type == "NodePort" and not server.advertise_address


def _on_a_replaceable_node(install: Install) -> Problem:
    claims = "--etcd-storage-mode PVC --storage-classes-name CLASS"
    if install.state.holds_data or install.config.etcd.local.asks_for_a_node:
        return Problem(
            f"etcd's data is on the node {install.state.etcd_node}, and is lost when the cloud replaces that node",
            f"move it to a PVC: {advised('backup FILE')}, then {advised(f'restore FILE {claims}')}"
            if install.state.holds_data
            else f"pass {claims}",
            warning=True,
        )
    return Problem(
        "this cloud replaces its nodes, so etcd needs a PVC, and the host has no default StorageClass",
        f"pass {claims}; or, to lose the data with its node, --etcd-storage-mode hostPath",
    )


def replaceable_nodes(install: Install, nodes: list[Obj]) -> Iterator[Problem]:
    if not are_managed(nodes):
        return
    if install.config.storage == "hostPath":
        yield _on_a_replaceable_node(install)
    if publishes_a_node(install):
        yield Problem(
            f"members connect to {install.endpoint}, a node's address, and lose it when the cloud replaces that node",
            advised("init --service-type LoadBalancer")
            if install.state.holds_data
            else "pass --service-type LoadBalancer",
            warning=True,
        )


def lost_address(install: Install, nodes: list[Obj]) -> Iterator[Problem]:
    present = {address for node in nodes for address in node_facts.addresses([node])}
    if (
        present
        and publishes_a_node(install)
        and install.endpoint.rpartition(":")[0].strip("[]") not in present
    ):
        yield Problem(
            f"no node has the published address {install.endpoint} any more, so members cannot connect to it",
            f"{advised(f'init --karmada-apiserver-advertise-address {node_facts.addresses(nodes)[0]}')}, "
            "then register each pull member again with --replace",
            warning=True,
        )


def lost_etcd_node(install: Install, nodes: list[Obj]) -> Iterator[Problem]:
    pinned = install.state.etcd_node
    if pinned and pinned not in map(name_of, nodes):
        yield Problem(
            f"etcd's data is on the node {pinned}, which the cluster no longer has",
            f"if that node cannot come back, restore the latest backup onto another: {advised('restore FILE')}",
        )
