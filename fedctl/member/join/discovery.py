"""Learning a control plane's CA from a token and a hash. The token is sent only once the CA is proven."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import dig
from fedctl.base.text import split_commas
from fedctl.cert import pem
from fedctl.config.models import values
from fedctl.config.models.urls import server_url
from fedctl.config.well_known import CLUSTER_INFO
from fedctl.kube.auth.kubeconfig import parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, TlsError, UnreachableError
from fedctl.kube.http.limits import pause
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.paths import path_of
from fedctl.kube.waiting import Wait
from fedctl.member.join.jws import is_signed_by
from fedctl.plane.access.admin import NAME
from fedctl.plane.access.tokens import TOKEN_FORM, Token

NEW_TOKEN = "get a new line on the control plane: fedctl token create --print-register-command"
"""For someone else's machine, so it names no kubeconfig."""
_USUAL_PATIENCE = 4.0
"""Enough for a token made a moment ago to be signed."""


@dataclass(frozen=True)
class Invitation:
    """What the register line says."""

    server: str
    token: Token
    pins: tuple[str, ...]
    patience: float | None = None
    """How long to keep trying, if the user said."""


def read_invitation(
    address: str, token: str, hashes: Sequence[str], problems: list[str], *, unpinned: bool
) -> Invitation:
    """What is wrong is added to `problems`, so that a command can report it along with the rest."""

    def parsed(name: str, parse: Callable[[str], str], text: str) -> str:
        try:
            return parse(text)
        except ValueError as error:
            problems.append(f"{name}: {error}")
        return ""

    # A token that is nearly right is still a secret, so it is never quoted.
    parts = TOKEN_FORM.fullmatch(token.strip())
    if not token.strip():
        problems.append(
            f"pass --token or set FEDCTL_TOKEN; `{advised('token create --print-register-command')}` prints one"
        )
    elif not parts:
        problems.append("--token: needs a token of 6 and 16 lower-case letters or digits, joined by a dot")
    pins = [parsed("--discovery-token-ca-cert-hash", values.sha256, given) for given in split_commas(hashes)]
    if not (pins or unpinned):
        problems.append(
            "pass --discovery-token-ca-cert-hash, or --discovery-token-unsafe-skip-ca-verification"
        )
    return Invitation(
        parsed("HOST:PORT", server_url, address),
        Token(parts[1], parts[2]) if parts else Token(),
        tuple(f"sha256:{pin}" for pin in pins),
    )


def _fetch(cluster: Cluster) -> dict[str, str]:
    server = cluster.target.server
    try:
        answer = cluster.request("GET", path_of(CLUSTER_INFO), timeout=5, retry_for=TRANSIENT_SECONDS)
    except TlsError:
        raise
    except UnreachableError as error:
        raise UnreachableError(
            f"the control plane at {server} cannot be reached",
            details=[error.cause],
            next_step="check the address and port, and any firewall or HTTPS_PROXY on the way",
        ) from None
    except ApiError as error:
        if error.status not in (401, 403, 404):
            raise
        problem = (
            "has no cluster-info" if error.status == 404 else "does not let anonymous users read cluster-info"
        )
        raise FedctlError(
            f"{server} {problem}, so it is not set up for registering",
            next_step=f"check that this is the control plane's address; `{advised('init')}` on its host repairs it. "
            "If it has bootstrap tokens turned off, ask for an invitation",
        ) from None
    data = dig(answer.json(), "data", default={})
    return (
        {key: value for key, value in data.items() if isinstance(value, str)}
        if isinstance(data, dict)
        else {}
    )


def _signed_info(invitation: Invitation, cancel: threading.Event) -> str:
    token = invitation.token
    wait = Wait(_USUAL_PATIENCE if invitation.patience is None else invitation.patience)
    with Cluster(Target(invitation.server, insecure=True), NAME, cancel) as stranger:
        while True:
            try:
                info = _fetch(stranger)
                if signature := info.get(f"jws-kubeconfig-{token.id}"):
                    break
                raise FedctlError(
                    f"the token {token.id} has expired, was deleted, or is of another control plane",
                    next_step=NEW_TOKEN,
                )
            except FedctlError as error:
                if wait.is_over:
                    raise
                wait.show(f"waiting for the control plane to accept the token ({error.cause})")
            pause(0.25, cancel)
    if not is_signed_by(signature, info.get("kubeconfig", ""), token.id, token.secret):
        raise FedctlError(
            f"the token {token.id} exists in the control plane, but the part after the dot is wrong",
            next_step="copy the token again; if it is right, someone else is answering at that address",
        )
    return info["kubeconfig"]


def pinned(bundle: str, pins: tuple[str, ...]) -> str:
    """The certificates of the bundle that the CA certificate hashes vouch for; without hashes, all of them."""
    try:
        certificates = pem.load_certificates(bundle)
    except ValueError:
        return ""
    return "".join(
        pem.certificate_text(entry) for entry in certificates if not pins or pem.pin(entry) in pins
    )


def discover(invitation: Invitation, cancel: threading.Event) -> str:
    """The CA, as PEM."""
    text = _signed_info(invitation, cancel)
    authority = pinned(parse_target(text, "cluster-info").ca_pem or "", invitation.pins)
    if not authority:
        raise FedctlError(
            f"the CA of {invitation.server} does not match --discovery-token-ca-cert-hash",
            next_step=f"copy the hash again, or {NEW_TOKEN}",
        )
    with Cluster(Target(invitation.server, ca_pem=authority), NAME, cancel) as verified:
        try:
            again = _fetch(verified).get("kubeconfig")
        except TlsError as error:
            raise FedctlError(
                f"the certificate of {invitation.server} is not valid for that address",
                details=[error.cause],
                next_step="add the address on the host: "
                f"{advised('init --cert-external-ip IP')} (or --cert-external-dns)",
            ) from None
    if again != text:
        raise FedctlError("cluster-info changed between two reads", next_step="try again")
    return authority
