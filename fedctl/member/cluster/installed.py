"""The agent that a cluster already has, whether fedctl or karmadactl put it there."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, secret, secret_text
from fedctl.base.parallel import map_at_once
from fedctl.cert import pem
from fedctl.kube.auth.kubeconfig import parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.manifests import member as manifests

FORMAT = 1
SETTINGS_SECRET = "fedctl-agent"


@dataclass(frozen=True)
class Installed:
    namespace: str
    deployment: Obj | None
    target: Target | None
    """From the agent's kubeconfig."""
    stored: dict[str, str] = field(repr=False)
    """What fedctl noted: the explicit settings, the inherited ones, and a mark of the credential it issued."""

    @property
    def settings(self) -> Obj:
        return dict(json.loads(self.stored.get("settings.json", "{}")))

    @property
    def defaults(self) -> Obj:
        return dict(json.loads(self.stored.get("defaults.json", "{}")))

    @property
    def name(self) -> str:
        """The member that its certificate names."""
        if not (self.target and self.target.cert_pem):
            return ""
        return manifests.member_of(pem.common_name(self.target.cert_pem))

    @property
    def expires(self) -> datetime | None:
        certificate = self.target and self.target.cert_pem
        return pem.load_certificate(certificate).not_valid_after_utc if certificate else None

    @property
    def has_valid_certificate(self) -> bool:
        return bool(self.name and self.expires and self.expires > datetime.now(UTC))


def settings_secret(namespace: str, settings: Obj, defaults: Obj, credential: str) -> Obj:
    # A Secret, since a proxy's URL or a variable may hold a password.
    files = {
        "settings.json": json.dumps(settings, sort_keys=True),
        "defaults.json": json.dumps(defaults, sort_keys=True),
    }
    return secret(
        SETTINGS_SECRET,
        namespace,
        manifests.OWNER,
        {"format": str(FORMAT), **files, "credential": credential},
    )


def _target(kubeconfig: Obj | None) -> Target | None:
    try:
        target = parse_target(secret_text(kubeconfig)[manifests.AGENT_KUBECONFIG], "the agent's kubeconfig")
        if target.cert_pem:
            pem.load_certificate(target.cert_pem)
    except (KeyError, ValueError, FedctlError):
        return None
    return target


def find_agent(cluster: Cluster, namespace: str) -> Installed:
    """A cluster has one agent at most, and its binding says where; `namespace` is where to look otherwise."""
    binding = cluster.get(Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", manifests.AGENT))
    subjects = dig(binding, "subjects", default=[])
    namespace = next((subject["namespace"] for subject in subjects if subject.get("namespace")), namespace)
    refs = [*manifests.agent_refs(namespace)[:2], Ref("v1", "Secret", SETTINGS_SECRET, namespace)]
    deployment, kubeconfig, settings = map_at_once(cluster.get, refs)
    stored = secret_text(settings)
    if stored.get("format", "1") not in map(str, range(1, FORMAT + 1)):
        raise RefusedError(
            f"{refs[-1]} has format {stored['format']}, and this fedctl reads up to {FORMAT}",
            next_step="install a newer fedctl",
        )
    return Installed(namespace, deployment, _target(kubeconfig), stored)
