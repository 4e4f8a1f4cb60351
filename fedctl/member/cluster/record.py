"""A member's Cluster object: what it should say, and writing it without losing others' edits."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref, dig, labels_of
from fedctl.base.progress import Reporter
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.auth.target import Target
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate

if TYPE_CHECKING:
    from fedctl.config.models.member import Member

DECLARED = "fedctl.io/declared"
"""The labels and taints that a fleet file gave, so that it can take them away again and leave others."""
CHOSEN_ENDPOINT = "fedctl.io/chosen-endpoint"
AGENT_VERSION = "fedctl.io/agent-version"
AGENT_NAMESPACE = "fedctl.io/agent-namespace"
CREDENTIAL_EXPIRES = "fedctl.io/credential-expires"
CREDENTIAL_BEGINS = "fedctl.io/credential-begins"
CERT_ROTATION = "fedctl.io/cert-rotation"
_TRIES = 8


@dataclass(frozen=True)
class Intent:
    replace: bool = False
    """Renew the credentials, and accept a new endpoint or a rebuilt cluster."""
    declared: bool = False
    """The settings are complete, as a fleet file's are: what they leave out is taken away."""
    timeout: float | None = 300
    new_certificate: bool = False
    """For an agent, even if its present one works. Unlike `replace`, it changes nothing else."""


def annotations_of(cluster: Obj | None) -> dict[str, str]:
    return dict(dig(cluster, "metadata", "annotations", default={}))


def validity_notes(begins: datetime, expires: datetime) -> dict[str, str]:
    """The annotations about a certificate that fedctl has given the member's agent."""
    return {
        CREDENTIAL_BEGINS: f"{begins:%Y-%m-%dT%H:%M:%SZ}",
        CREDENTIAL_EXPIRES: f"{expires:%Y-%m-%dT%H:%M:%SZ}",
    }


def settled(member: Member, known: Obj | None) -> Member:
    """With the namespace in which a known member's Secrets already are."""
    namespace = dig(known, "spec", "secretRef", "namespace", default=member.cluster_namespace)
    if namespace != member.cluster_namespace and member.gives("cluster_namespace"):
        raise RefusedError(
            f"the Secrets of {member.name} are in the namespace {namespace}, and cannot move",
        )
    return member.model_copy(update={"cluster_namespace": namespace})


def _route(member: Member, known: Obj | None, target: Target, intent: Intent) -> Obj:
    """How the control plane connects to the member. An operator with another kubeconfig does not move it."""
    old = dig(known, "spec", default={})
    was_chosen = CHOSEN_ENDPOINT in annotations_of(known) and not intent.declared
    follows_kubeconfig = not old or (intent.replace and not was_chosen)
    endpoint = member.endpoint or (target.server if follows_kubeconfig else old.get("apiEndpoint", ""))
    proxy: str | None
    if member.gives("proxy") or (intent.declared and old.get("proxyURL") != target.proxy_url):
        proxy = member.proxy
    else:
        proxy = old.get("proxyURL", "") if old else target.proxy_url if member.mode == "Push" else ""
    moves = old and (endpoint, proxy or "") != (old.get("apiEndpoint"), old.get("proxyURL", ""))
    if moves and not (intent.replace or intent.declared):
        raise RefusedError(
            f"the member {member.name} is registered at {old.get('apiEndpoint')}; this changes that or its proxy",
            next_step="pass --replace",
        )
    # An agent trusts its own cluster, and would write False back.
    insecure = target.insecure if follows_kubeconfig else old.get("insecureSkipTLSVerification")
    return {
        "apiEndpoint": endpoint,
        "proxyURL": proxy,
        "insecureSkipTLSVerification": member.mode == "Push" and insecure,
    }


def warn_of_rancher_proxy(member: Member, endpoint: str, reporter: Reporter) -> None:
    """The control plane presents a ServiceAccount's token, where the operator's kubeconfig has one of Rancher's."""
    if "/k8s/clusters/" in urlsplit(endpoint).path:
        loss = (
            "the member will not become Ready"
            if member.mode == "Push"
            else "Karmada's cluster proxy will fail"
        )
        reporter.warn(
            f"{member.name}: {endpoint} is Rancher's proxy, which refuses ServiceAccount tokens unless JWT "
            f"authentication is enabled for the cluster; without that, {loss}. Pass the address of the member's "
            "own API server with --cluster-api-endpoint (`endpoint` in a fleet file)"
        )


def _taint_key(taint: Obj) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _declared_before(known: Obj | None) -> dict[str, Any]:
    try:
        return dict(json.loads(annotations_of(known).get(DECLARED, "{}")))
    except (ValueError, TypeError):
        return {}


def _labels_and_taints(member: Member, known: Obj | None, intent: Intent) -> tuple[dict[str, str], list[Obj]]:
    before = _declared_before(known) if intent.declared else {}
    labels = {key: value for key, value in labels_of(known).items() if key not in before.get("labels", [])}
    wanted = {f"{t.key}:{t.effect}": {k: v for k, v in t.explicit().items() if v} for t in member.taints}
    taints = {_taint_key(taint): taint for taint in dig(known, "spec", "taints", default=[])}
    taints = {
        key: taint for key, taint in taints.items() if key in wanted or key not in before.get("taints", [])
    }
    for key, taint in wanted.items():
        # An unchanged taint keeps the time at which it was added.
        if taints.get(key, {"value": None}).get("value", "") != taint.get("value", ""):
            taints[key] = taint
    return labels | member.labels, list(taints.values())


def _located(member: Member, intent: Intent) -> Obj:
    place = {"provider": member.provider, "region": member.region, "zones": list(member.zones)}
    return {key: value for key, value in place.items() if value or intent.declared}


def as_scheduled_by(member: Member, known: Obj | None, intent: Intent) -> Obj:
    """The Cluster with the labels, taints and location that it is to have. It needs no contact with the member."""
    labels, taints = _labels_and_taints(member, known, intent)
    return (known or {"apiVersion": CLUSTERS.api_version, "kind": CLUSTERS.kind}) | {
        "metadata": dig(known, "metadata", default={}) | {"name": member.name, "labels": labels},
        "spec": dig(known, "spec", default={}) | _located(member, intent) | {"taints": taints},
    }


def wanted_cluster(
    member: Member, known: Obj | None, identity: str, target: Target, intent: Intent, notes: dict[str, str]
) -> Obj:
    """`notes` are annotations to add."""
    cluster = as_scheduled_by(member, known, intent)
    spec = {
        **cluster["spec"],
        **_route(member, known, target, intent),
        "id": identity,
        "syncMode": member.mode,
        "secretRef": {"namespace": member.cluster_namespace, "name": member.name},
        "impersonatorSecretRef": {
            "namespace": member.cluster_namespace,
            "name": f"{member.name}-impersonator",
        },
    }
    annotations = annotations_of(known) | notes | ({CHOSEN_ENDPOINT: "true"} if member.endpoint else {})
    if intent.declared:
        taint_keys = sorted(f"{taint.key}:{taint.effect}" for taint in member.taints)
        annotations[DECLARED] = json.dumps(
            {"format": 1, "labels": sorted(member.labels), "taints": taint_keys}
        )
    metadata = cluster["metadata"] | {"annotations": annotations}
    return cluster | {
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": {key: value for key, value in spec.items() if value},
    }


def _says_the_same(first: Obj, second: Obj) -> bool:
    return all(read(first) == read(second) for read in (labels_of, annotations_of, lambda obj: obj["spec"]))


def _refuse_a_taken_name(fresh: Obj, known: Obj | None, wanted: Obj) -> None:
    if dig(fresh, "spec", "id") not in (dig(known, "spec", "id"), dig(wanted, "spec", "id")):
        raise RefusedError(
            f"another cluster took the name {wanted['metadata']['name']} while fedctl was adding this one",
            left="this cluster is not a member, and the Secrets of that name may hold its tokens",
            next_step="choose another name, and add the other cluster again with --replace",
        )


def write_cluster(gate: Gate, known: Obj | None, revise: Callable[[Obj | None], Obj]) -> Obj:
    """Controllers write to a Cluster all the time, so `revise` is asked again after each conflict."""
    for tries_left in reversed(range(_TRIES)):
        wanted = revise(known)
        if known and _says_the_same(known, wanted):
            return known
        try:
            return gate.replace(known, wanted) if known else gate.create(wanted)
        except ApiError as error:
            if error.status != 409 or not tries_left:
                raise
            fresh = gate.cluster.get(Ref.of(wanted))
            if fresh is None:
                raise
            _refuse_a_taken_name(fresh, known, wanted)
            known = fresh
    raise AssertionError("the last try returns or raises")
