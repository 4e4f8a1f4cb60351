"""Reaching the control plane that a host cluster runs, whether fedctl or karmadactl installed it."""

import contextlib
from collections.abc import Iterator

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref, secret_text
from fedctl.base.progress import Reporter
from fedctl.check import nodes
from fedctl.config.components import API_SERVER
from fedctl.config.models.values import host_port
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.plane.access import admin, mistaken
from fedctl.plane.store import Store, is_only_a_member, locate


def made_by_karmadactl(host: Cluster, namespace: str) -> tuple[str, Target] | None:
    found = host.list(Ref("v1", "Service", "", namespace), fields=f"metadata.name={API_SERVER.name}")
    if len(found) != 1:
        return None
    namespace, port = found[0]["metadata"]["namespace"], found[0]["spec"]["ports"][0].get("nodePort")
    files = secret_text(host.get(Ref("v1", "Secret", "karmada-cert", namespace)))
    if not (port and {"ca.crt", "karmada.crt", "karmada.key"} <= files.keys()):
        return None
    address = next(iter(nodes.addresses(host.list(nodes.NODES))), "localhost")
    server = f"https://{host_port(address, port)}"
    return namespace, Target(server, files["ca.crt"], files["karmada.crt"], files["karmada.key"])


@contextlib.contextmanager
def through_host(host: Cluster, namespace: str, reporter: Reporter) -> Iterator[tuple[Cluster, str, str]]:
    """The control plane, its published address and its namespace."""
    store = Store(host, locate(host, namespace))
    if store.stored:
        install = store.install()
        with admin.connect(host, install, reporter) as cluster:
            yield cluster, install.server, install.namespace
    elif stock := made_by_karmadactl(host, namespace):
        with admin.reach(host, *stock, reporter) as cluster:
            yield cluster, stock[1].server, stock[0]
    elif is_only_a_member(host):
        raise FedctlError(
            mistaken.as_a_member(host),
            next_step="pass --kubeconfig and --karmada-context for the control plane, or for its host",
        )
    else:
        raise FedctlError(
            f"{host.target.server} is not a Karmada control plane, and hosts none"
            + (f" in the namespace {namespace}" if namespace else " that fedctl can single out"),
            next_step="pass --kubeconfig and --karmada-context for the control plane, or for its host",
        )
