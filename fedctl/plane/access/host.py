"""The connection to the host cluster that a config describes."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from fedctl.base import invocation
from fedctl.base.errors import InputError
from fedctl.base.objects import Ref, secret_text
from fedctl.cert.pki import Pki
from fedctl.config.models.config import Config
from fedctl.config.models.values import dns_label
from fedctl.kube.auth.kubeconfig import load_target, parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.plane.access import known_hosts, mistaken, this_run
from fedctl.plane.access.known_hosts import KnownHost
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store, locate


def _from_secret(target: Target, config: Config) -> Target:
    """The kubeconfig then serves only to read the Secret."""
    name = config.host_cluster.secret_ref.name
    namespaces = dict.fromkeys(
        [config.components.api_server.networking.namespace, target.namespace or "default"]
    )
    with Cluster(target) as reader:
        found = next(
            filter(None, (reader.get(Ref("v1", "Secret", name, place)) for place in namespaces)), None
        )
    files = secret_text(found)
    if "kubeconfig" in files:
        return parse_target(files["kubeconfig"], f"the Secret {name}")
    if "token" not in files:
        problem = "has neither `token` nor `kubeconfig`" if found else f"is not in {' or '.join(namespaces)}"
        raise InputError(f"hostCluster.secretRef: the Secret {name} {problem}")
    authority = files.get("caBundle") or files.get("ca.crt") or target.ca_pem
    return Target(
        target.server,
        ca_pem=authority,
        token=files["token"].strip(),
        insecure=target.insecure and not authority,
        tls_server_name=target.tls_server_name,
        proxy_url=target.proxy_url,
    )


def _hosts(known: KnownHost, host: Target, control_plane: Target) -> bool:
    """A kubeconfig's context may have been pointed at another cluster since, and an address given to another."""
    with Cluster(host) as cluster:
        store = Store(cluster, known.namespace)
    if not store.stored or store.stored.state.install_id != known.install_id:
        return False
    keys = store.pki or Pki()
    authorities = [keys.get(name, "").strip() for name in keys if name.endswith("ca.crt")]
    return any(text and text in (control_plane.ca_pem or "") for text in authorities)


def _target_of(kubeconfig: str, context: str) -> Target:
    """The host's, also if these name a control plane whose host this machine knows."""
    target, run = load_target(kubeconfig, context), invocation.current()
    for known in known_hosts.of(target.server):
        try:
            host = load_target(known.kubeconfig, known.context)
        except InputError:
            continue  # That kubeconfig is gone.
        with invocation.advising_for(known.kubeconfig, known.context):
            is_the_host = _hosts(known, host, target)
        if is_the_host:
            run.kubeconfig, run.context, run.implied_namespace = (
                known.kubeconfig,
                known.context,
                known.namespace,
            )
            return host
    return target


def host_target(config: Config) -> Target:
    host = config.host_cluster
    this_run.note(config)
    target = _target_of(host.kubeconfig, host.context)
    if host.secret_ref.name:
        target = _from_secret(target, config)
    return replace(target, server=host.api_endpoint) if host.api_endpoint else target


Finder = Callable[[Cluster, str], str]
"""Gives the namespace, where a command knows better than to look for fedctl's own."""


@contextlib.contextmanager
def open_host(
    kubeconfig: str, context: str, namespace: str, find: Finder = lambda _, namespace: namespace
) -> Iterator[tuple[Cluster, Store]]:
    try:
        namespace = namespace and dns_label(namespace)
    except ValueError as error:
        raise InputError(f"--namespace: {error}") from None
    with Cluster(_target_of(kubeconfig, context)) as host:
        store = Store(host, locate(host, find(host, namespace or invocation.current().implied_namespace)))
        if not store.stored:
            mistaken.refuse_a_control_plane(host)
        yield host, store


def open_requested_host(
    request: Request, find: Finder = lambda _, namespace: namespace
) -> contextlib.AbstractContextManager[tuple[Cluster, Store]]:
    """For a command that takes init's flags."""
    this_run.note(request.config)
    host = request.config.host_cluster
    return open_host(host.kubeconfig, host.context, request.namespace or "", find)
