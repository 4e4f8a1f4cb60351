"""What a rotation cannot replace by itself: what still needs the old keys, and what an intruder could have kept."""

import base64
import contextlib
import json
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature

from fedctl.base.advice import advised, in_the_control_plane
from fedctl.base.objects import Obj, Ref, annotation, dig, name_of, secret_text
from fedctl.cert import pem, storage_keys
from fedctl.cert.request import REQUESTS
from fedctl.cert.supplied import EXTERNAL_ETCD_CLIENT
from fedctl.config.components import ESTIMATOR
from fedctl.config.models.state import Rotation
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.member.cluster.record import AGENT_NAMESPACE
from fedctl.plane.access import tokens

_RBAC = "rbac.authorization.k8s.io/v1"
_MASTERS = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:masters"}


class LooseEnd(NamedTuple):
    subject: str
    cause: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}\n  Next: {self.next_step}"

    def as_json(self) -> Obj:
        return {"subject": self.subject, "cause": self.cause, "next": self.next_step}


def how_to_renew(member: Obj) -> str:
    """The command that replaces every credential of that member."""
    name = name_of(member)
    if dig(member, "spec", "syncMode") != "Pull":
        return advised(f"join {name} --cluster-kubeconfig FILE --replace")
    if annotation(member, AGENT_NAMESPACE):
        return advised(f"members renew {name} --cluster-kubeconfig FILE")
    return advised(f"invite {name} --replace")


def _signer_of(token: str) -> str:
    """Kubernetes names the key by the same hash as fedctl does."""
    with contextlib.suppress(ValueError):
        header = json.loads(base64.urlsafe_b64decode(token.partition(".")[0] + "=="))
        return "sha256:" + base64.urlsafe_b64decode(f"{dig(header, 'kid')}==").hex()
    return ""


def tokens_of_the_other_key(control_plane: Cluster, rotation: Rotation) -> Iterator[LooseEnd]:
    refill = shlex.quote(json.dumps({"data": {"token": None}}))
    for secret in control_plane.list(Ref("v1", "Secret"), fields="type=kubernetes.io/service-account-token"):
        ref, token = Ref.of(secret), secret_text(secret).get("token")
        if token and _signer_of(token) != rotation.targets["sa"]:
            yield LooseEnd(
                str(ref),
                "its ServiceAccount token will stop working; have a new one put there, and give that to its users",
                in_the_control_plane(f"-n {ref.namespace} patch secret {ref.name} --patch {refill}"),
            )


def _allows_everything(role: Obj) -> bool:
    return any(
        all("*" in rule.get(field, []) for field in ("apiGroups", "resources", "verbs"))
        for rule in role.get("rules") or []
    )


def _administrators(control_plane: Cluster, install: Install) -> Iterator[LooseEnd]:
    roles = set(map(name_of, filter(_allows_everything, control_plane.list(Ref(_RBAC, "ClusterRole")))))
    for binding in control_plane.list(Ref(_RBAC, "ClusterRoleBinding")):
        holders = [entry for entry in binding.get("subjects") or [] if entry != _MASTERS]
        name, role = name_of(binding), binding["roleRef"]["name"]
        if role not in roles or not holders or Ref.of(binding) in install.state.control_plane_objects:
            continue
        reset = f"patch clusterrolebinding {name} --patch {shlex.quote(json.dumps({'subjects': [_MASTERS]}))}"
        removal = reset if name == "cluster-admin" else f"delete clusterrolebinding {shlex.quote(name)}"
        names = ", ".join(
            f"{entry['kind']} {'/'.join(filter(None, (entry.get('namespace'), entry['name'])))!r}"
            for entry in holders
        )
        yield LooseEnd(
            str(Ref.of(binding)),
            f"it gives {names} every permission ({role}); remove it unless you made it",
            in_the_control_plane(removal),
        )


def _signed_meanwhile(control_plane: Cluster, install: Install, began: str) -> Iterator[LooseEnd]:
    """Until the last stage, an old administrator's credential can ask the new CA for a certificate."""
    for request in control_plane.list(REQUESTS):
        signed, sender = dig(request, "status", "certificate"), dig(request, "spec", "username")
        if not signed or request["metadata"]["creationTimestamp"] < began:
            continue
        with contextlib.suppress(ValueError, InvalidSignature):
            certificate = pem.load_certificate(base64.b64decode(signed).decode())
            certificate.verify_directly_issued_by(install.pki.authority().certificate)
            subject = certificate.subject.rfc4514_string()
            if f"CN={sender}" not in subject.split(","):
                yield LooseEnd(
                    str(Ref.of(request)),
                    f"{sender!r} had the new CA sign {subject!r}; unless that was you, rotate again",
                    advised("certs rotate-ca"),
                )


def _of_the_host(install: Install) -> Iterator[LooseEnd]:
    """Only someone who could read the host's Secrets, or a backup, has these."""
    cause = "replace it if the host's Secrets or a backup have leaked"
    for member in install.config.estimated:
        addon = f"{ESTIMATOR.name} --cluster {member}"
        yield LooseEnd(
            f"the estimator's token for {member}",
            cause,
            f"{advised(f'addons disable {addon} --force')}, then {advised(f'addons enable {addon}')}",
        )
    if storage_keys.is_wanted(install.pki, install.config):
        yield LooseEnd("the key that encrypts Secrets", cause, advised("encryption rotate"))
    if f"{EXTERNAL_ETCD_CLIENT}.key" in install.pki:
        yield LooseEnd(
            "the external etcd's client key",
            cause,
            advised("init --external-etcd-client-cert-path FILE --external-etcd-client-key-path KEY"),
        )


def exposed(control_plane: Cluster, install: Install, members: list[Obj], began: str) -> list[LooseEnd]:
    readable = "an administrator could read"
    return [
        *_administrators(control_plane, install),
        *(
            LooseEnd(
                f"bootstrap token {token.id}",
                f"{readable} it, and it still works",
                advised(f"token delete {token.id}"),
            )
            for token in tokens.list_tokens(control_plane)
            if not token.has_expired
        ),
        *(
            LooseEnd(
                f"member {name_of(member)}",
                f"{readable} the tokens that the control plane keeps for it, and those administer it",
                how_to_renew(member),
            )
            for member in members
        ),
        *_signed_meanwhile(control_plane, install, began),
        *_of_the_host(install),
    ]
