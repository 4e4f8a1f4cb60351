"""Opening the control plane that a command's host flags point at."""

import contextlib
from collections.abc import Iterator

from fedctl.base.errors import InputError
from fedctl.config.values import dns_label
from fedctl.init.store import Store, locate
from fedctl.kube.client import Cluster
from fedctl.kube.kubeconfig import load_target


@contextlib.contextmanager
def open_host(kubeconfig: str, context: str, namespace: str) -> Iterator[tuple[Cluster, Store]]:
    try:
        namespace = namespace and dns_label(namespace)
    except ValueError as error:
        raise InputError(f"--namespace: {error}") from None
    with Cluster(load_target(kubeconfig or None, context or None)) as host:
        yield host, Store(host, locate(host, namespace))
