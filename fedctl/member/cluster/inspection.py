"""Looking into a member, and being sure that it is that member."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig, holds, name_of, secret_text
from fedctl.config.models.urls import is_loopback
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.paths import path_of
from fedctl.member.cluster.proxy import ProxiedMember

_PROBE_SECONDS, _LISTING_SECONDS = 8, 30


def probe_identity(cluster: Cluster) -> str:
    """The UID of its kube-system, with one short try: a member that leaves is often dead."""
    ref = Ref("v1", "Namespace", "kube-system")
    answer = cluster.request(
        "GET", path_of(ref), timeout=_PROBE_SECONDS, retry_for=TRANSIENT_SECONDS, action=f"get {ref}"
    )
    return str(dig(answer.json(), "metadata", "uid"))


def _with_stored_token(plane: Cluster, spec: dict[str, Any]) -> Target | None:
    where, server = spec.get("secretRef") or {}, spec.get("apiEndpoint", "")
    # A loopback address would be this machine, not the member.
    if not (where.get("name") and server.startswith("https://")) or is_loopback(server):
        return None
    try:
        files = secret_text(plane.get(Ref("v1", "Secret", where["name"], where.get("namespace", ""))))
    except ApiError:
        return None
    insecure = bool(spec.get("insecureSkipTLSVerification"))
    authority = None if insecure else files.get("caBundle")
    target = Target(server, authority, insecure=insecure, proxy_url=spec.get("proxyURL"))
    return replace(target, token=files["token"]) if files.get("token") else None


def _ways_in(plane: Cluster, cluster: Obj, given: Target | None) -> Iterator[Cluster]:
    name = name_of(cluster)
    if given:
        yield Cluster(given, f"member {name}", plane.cancel)
    if holds(cluster, "Ready"):
        yield ProxiedMember(plane, name, _PROBE_SECONDS)
        if target := _with_stored_token(plane, cluster["spec"]):
            yield Cluster(target, f"member {name}", plane.cancel)


def _shows_everything(candidate: Cluster, cluster: Obj) -> bool:
    try:
        is_member = probe_identity(candidate) == dig(cluster, "spec", "id")
        return is_member and candidate.allowed("list", "*", "*")
    except FedctlError:
        return False


@contextlib.contextmanager
def view_of(plane: Cluster, cluster: Obj, given: Target | None = None) -> Iterator[Cluster | None]:
    """Through `given`, else Karmada's cluster proxy, else the token that the control plane holds."""
    for candidate in _ways_in(plane, cluster, given):
        with candidate:
            if _shows_everything(candidate, cluster):
                is_proxied = isinstance(candidate, ProxiedMember)
                yield ProxiedMember(plane, name_of(cluster), _LISTING_SECONDS) if is_proxied else candidate
                return
    yield None


def why_unseen(cluster: Obj) -> str:
    if holds(cluster, "Ready"):
        return "it does not answer through the cluster proxy, or does not let you list everything"
    return "it is not Ready"
