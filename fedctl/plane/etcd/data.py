"""Whose data etcd holds: another control plane's is never taken over, and ours never lost, in silence."""

from collections.abc import Iterator

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.progress import Reporter
from fedctl.cert import storage_keys
from fedctl.check import pods
from fedctl.check.checks import Problem
from fedctl.config.components import ETCD
from fedctl.config.load import rules
from fedctl.config.well_known import MARKER
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.manifests import helpers
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install
from fedctl.plane import helper_pods, presence
from fedctl.plane.store import neighbours

_A_KARMADA_CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "works.work.karmada.io")


def directory_holds_data(gate: Gate, install: Install) -> bool:
    """Any refusal but "no such file" counts as data."""
    host, node, said = gate.cluster, install.state.etcd_node, ""

    def is_refused(pod: Obj) -> bool:
        nonlocal said
        endings = (dig(status, "state", "terminated", default={}) for status in pods.containers(pod))
        said = " ".join(map(pods.start_failure, endings)).lower()
        return "/data/member" in said or "exec" in said

    with helper_pods.running(gate, helpers.directory_probe(install)) as pod:
        what = f"see whether etcd's directory on the node {node} holds data"
        helper_pods.await_end(host, pod, what, invocation.wait_limit(install.config.timeout), is_refused)
    return "no such file" not in said


def shared_directory_problems(host: Cluster, install: Install) -> Iterator[Problem]:
    """An empty directory may still be another control plane's, whose purge would then delete our data."""
    node, directory = install.state.etcd_node, install.config.etcd.local.data_path
    if not node or install.state.etcd_folder == directory:
        return
    for namespace, other in neighbours(host, install.namespace).items():
        if (other.etcd_node, other.etcd_folder) == (node, directory):
            yield Problem(
                f"{directory} on the node {node} belongs to the control plane in {namespace}",
                "choose another --etcd-data",
            )


def changes_to_bound_claims(host: Cluster, earlier: Install, wanted: Install) -> list[str]:
    """Even before it holds data, a bound PVC keeps its class and size, and etcd's list of members."""
    changes = rules.unsafe_changes(earlier.config, wanted.config) if wanted.config.storage == "PVC" else []
    phases = (dig(host.get(claim), "status", "phase") for claim in manifests.claims(earlier))
    return changes if changes and "Bound" in phases else []


def discard_unused(gate: Gate, earlier: Install, wanted: Install, reporter: Reporter) -> bool:
    """After a first run that failed, storage may still change, but a StatefulSet cannot follow that."""
    if earlier.state.holds_data or earlier.config.etcd == wanted.config.etcd:
        return False
    host, labels, timeout = gate.cluster, earlier.pod_selector(ETCD), wanted.config.timeout
    own_pods = Ref("v1", "Pod", "", earlier.namespace)
    has_run = any(map(pods.has_run, host.list(own_pods, labels=labels)))
    if discarded := gate.delete_own(Ref("apps/v1", "StatefulSet", ETCD.name, earlier.namespace)):
        wait_for(host, own_pods, lambda left: not left, timeout=timeout, what="etcd to stop", labels=labels)
    for claim in manifests.claims(earlier):
        if dig(host.get(claim), "status", "phase") == "Pending" and gate.delete_own(claim):
            wait_for(host, claim, lambda left: not left, timeout=timeout, what=f"{claim} to be deleted")
    node, directory = earlier.state.etcd_node, earlier.state.etcd_folder
    if (
        has_run
        and directory
        and (node, directory) != (wanted.state.etcd_node, wanted.config.etcd.local.data_path)
    ):
        reporter.warn(
            f"the earlier attempt's {directory}/member on the node {node} is no longer used; it stays"
        )
    return discarded


def directory_problems(gate: Gate, install: Install) -> Iterator[Problem]:
    """Before etcd starts on a node's directory."""
    state, directory = install.state, install.config.etcd.local.data_path
    place = f"{directory} on the node {state.etcd_node}"
    if state.holds_data:
        running = gate.cluster.get(Ref("apps/v1", "StatefulSet", "etcd", install.namespace))
        if not running and not directory_holds_data(gate, install):
            yield Problem(
                f"etcd's data is gone from {place}, so it would start empty", "put the directory back"
            )
    elif state.etcd_folder != directory and directory_holds_data(gate, install):
        yield Problem(
            f"{place} holds the data of another etcd",
            f"if it is this control plane's, take its keys from a backup: {advised(presence.PUT_BACK)}. "
            "Otherwise choose "
            "another --etcd-data, or move its `member` directory away. Ignoring this check takes the data over "
            "with a new CA, which locks every pull member out. That works only if its Secrets are not encrypted, "
            "and no other etcd may be running on it",
        )


def marker_problems(control_plane: Cluster, install: Install) -> Iterator[Problem]:
    """Once the API server answers, before anything is written to it and before any controller starts."""
    marker = dig(control_plane.get(MARKER), "data", default={})
    owner, key = marker.get("ca"), marker.get("encryptedWith", "")
    if owner in install.pki.trusted_hashes:
        if not install.state.holds_data and key != storage_keys.goal(install.pki, install.config):
            yield Problem(
                "the control plane that has this etcd's data encrypts its Secrets differently",
                "restore that one's backup here, which has its key"
                if key
                else "pass --encrypt-secrets=false",
            )
        elif not storage_keys.has_key(install.pki, key):
            yield Problem(
                f"this etcd's Secrets are encrypted with {key}, which the Secret fedctl-pki lacks",
                f"delete that Secret, and take it from a later backup: {advised(presence.PUT_BACK)}",
            )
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
            "use empty storage or another --external-etcd-key-prefix. To share the data, pass that control "
            "plane's --ca-cert-file and --ca-key-file; ignoring this check takes it over",
        )
