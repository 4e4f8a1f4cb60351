"""The agent's key, kept in the member from before its certificate is asked for until the agent has both.

A run that is killed in between would leave a valid certificate that belongs to nobody. The next one collects it.
"""

import contextlib

from fedctl.base.objects import Ref, encode, secret, secret_text
from fedctl.cert import issue, pem
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests import member as manifests

_FILE, _CERTIFICATE = "agent.key", "agent.crt"


def ref(namespace: str) -> Ref:
    return Ref("v1", "Secret", "fedctl-agent-pending", namespace)


def obtain(member: Gate, namespace: str) -> str:
    """As PEM. The Secret is no part of the result, so it is left out of the gate's changes."""
    with contextlib.suppress(KeyError, ValueError, TypeError):
        return pem.key_text(pem.load_key(secret_text(member.cluster.get(ref(namespace)))[_FILE]))
    key = pem.key_text(issue.new_key())
    member.guard()
    member.cluster.apply(secret(ref(namespace).name, namespace, manifests.OWNER, {_FILE: key}))
    return key


def keep_certificate(member: Gate, namespace: str, certificate: str) -> None:
    """Once the Cluster exists, no token gets another. With this one, the next run can finish."""
    member.guard()
    member.cluster.patch(ref(namespace), {"data": {_CERTIFICATE: encode(certificate)}})


def kept(member: Cluster, namespace: str) -> tuple[str, str] | None:
    """The certificate and its key."""
    files = secret_text(member.get(ref(namespace)))
    return (files[_CERTIFICATE], files[_FILE]) if files.keys() >= {_CERTIFICATE, _FILE} else None


def drop(member: Gate, namespace: str) -> None:
    if not member.dry_run and member.cluster.get(ref(namespace)):
        member.guard()
        member.cluster.delete(ref(namespace))
