"""Whose data etcd holds: another control plane's is never taken over, and ours never lost, in silence."""

import contextlib
import time
from collections.abc import Iterator

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref, dig
from fedctl.check import pods
from fedctl.check.checks import Problem
from fedctl.init import helper_pods
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import snapshots
from fedctl.manifests import helpers
from fedctl.manifests.control_plane import MARKER
from fedctl.manifests.install import Install

_A_KARMADA_CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "works.work.karmada.io")
_PROBE_SECONDS = 60
_PAST_MOUNTING = {"Pulling", "Pulled", "Created", "Started", "Failed", "ErrImageNeverPull", "InspectFailed"}


def _folder_holds_data(gate: Gate, install: Install) -> bool:
    deadline = time.monotonic() + _PROBE_SECONDS
    with helper_pods.running(gate, helpers.folder_probe(install)) as pod:
        events = Ref("v1", "Event", "", install.namespace)
        about_it = f"involvedObject.uid={pod['metadata']['uid']}"
        with contextlib.closing(snapshots(gate.cluster, events, fields=about_it)) as states:
            while time.monotonic() < deadline:
                for event in next(states):
                    if "hostPath type check failed" in event.get("message", ""):
                        return False
                    if event.get("reason") in _PAST_MOUNTING:
                        return True
        raise FedctlError(
            f"the node {install.state.etcd_node} does not say whether etcd's folder holds data",
            details=pods.describe(gate.cluster, gate.cluster.get(Ref.of(pod)) or pod),
        )


def folder_problems(gate: Gate, install: Install) -> Iterator[Problem]:
    """Before etcd starts on a node's folder."""
    state, folder = install.state, install.config.etcd.local.data_path
    place = f"{folder} on the node {state.etcd_node}"
    if state.holds_data:
        running = gate.cluster.get(Ref("apps/v1", "StatefulSet", "etcd", install.namespace))
        if not running and not _folder_holds_data(gate, install):
            yield Problem(f"etcd's data is gone from {place}, so it would start empty", "put the folder back")
    elif state.etcd_folder != folder and _folder_holds_data(gate, install):
        yield Problem(
            f"{place} holds the data of another etcd",
            "choose another --etcd-data, or move its `member` folder away. Ignoring this check takes the "
            "data over, with its members and workloads; no other etcd may be running on it",
        )


def marker_problems(control_plane: Cluster, install: Install) -> Iterator[Problem]:
    """Once the API server answers, before anything is written to it and before any controller starts."""
    owner = dig(control_plane.get(MARKER), "data", "ca")
    if owner == install.pki.ca_hash:
        return
    if owner is None and control_plane.get(_A_KARMADA_CRD) is None:
        if install.state.holds_data:
            yield Problem(
                "etcd is empty: the federation that it held, with its members, is gone",
                "bring its data back; ignoring this check starts an empty federation",
                warning=install.config.storage == "emptyDir",
            )
    elif owner is not None or not install.state.holds_data:
        yield Problem(
            "etcd holds the data of another Karmada control plane",
            "use empty storage or another --external-etcd-key-prefix. To share the data, give that control "
            "plane's --ca-cert-file and --ca-key-file; ignoring this check takes it over",
        )
