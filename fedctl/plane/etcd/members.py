"""Talking to a control plane's own etcd members."""

import contextlib
from datetime import timedelta
from typing import TYPE_CHECKING

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.cert.pki import issue_pair
from fedctl.cert.table import Leaf
from fedctl.config.components import ETCD
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install

if TYPE_CHECKING:
    from fedctl.kube.stream.etcd import Etcd

_VISITOR = Leaf("visitor", "etcd-ca", "fedctl")


def ordinal_of(member: str) -> int:
    return int(member.rpartition("-")[2])


def etcd_pods(host: Cluster, install: Install) -> list[Obj]:
    state, labels = install.state, install.pod_selector(ETCD)
    # Until an adoption has replaced them, the Pods are the other installer's.
    if state.adoption and state.adoption.stage == "copying":
        labels = state.adoption.etcd_selector
    elif state.adopting and not state.adoption:
        labels = f"app={ETCD.name}"
    return sorted(host.list(Ref("v1", "Pod", "", install.namespace), labels=labels), key=name_of)


def _takes_plain_http(pod: Obj) -> bool:
    """karmadactl's etcd does, on the address that a port-forward reaches, even when its certificate has expired."""
    words = [
        word for entry in dig(pod, "spec", "containers", default=[]) for word in entry.get("command", [])
    ]
    listening = [word for word in words if word.startswith("--listen-client-urls=")]
    return any("http://127.0.0.1:2379" in word for word in listening[-1:])


def visit(host: Cluster, install: Install, pod: Obj) -> "contextlib.AbstractContextManager[Etcd]":
    """With a certificate that is made for the occasion and never stored."""
    # Its WebSocket library is slow to import, and a first `init` needs none.
    from fedctl.kube.stream.etcd import open_etcd

    if _takes_plain_http(pod):
        return open_etcd(host, install.namespace, name_of(pod), Target(""), host.cancel)
    adoption = install.state.adoption
    signer = adoption.etcd_signer if adoption and adoption.stage == "copying" else _VISITOR.signer
    pair = issue_pair(_VISITOR, install.pki.authority(signer), timedelta(hours=3), [])
    credentials = Target("", install.pki.trusted(f"{signer}.crt"), pair["visitor.crt"], pair["visitor.key"])
    return open_etcd(host, install.namespace, name_of(pod), credentials, host.cancel)
