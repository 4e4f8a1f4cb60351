"""Who makes an agent's roles and gets its certificate signed: a token's holder, or an administrator."""

import base64
import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from fedctl.base import progress
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref, condition, dig
from fedctl.cert import pem
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, WaitTimeoutError
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests
from fedctl.manifests.control_plane import AGENT_DEFAULTS
from fedctl.member.join import discovery, signing
from fedctl.member.join.discovery import Invitation
from fedctl.plane.access.admin import NAME

_GENERATOR_PREFIX = "agent-rbac-generator"


@dataclass(frozen=True)
class Identity:
    certificate: str = field(repr=False)
    key: str = field(repr=False)


class Registrar(Protocol):
    @property
    def server(self) -> str:
        """The control plane as the agent connects to it."""

    @property
    def authority(self) -> str:
        """Its CA, as PEM."""

    @property
    def cluster(self) -> Cluster:
        """A connection that may list Clusters and write an agent's roles."""

    def trusts(self, ca_pem: str) -> bool:
        """Whether that is this control plane's CA. It needs no token."""

    def agent_defaults(self) -> dict[str, str]: ...

    def certify(self, name: str, seconds: int, key: str = "") -> Identity: ...

    def as_agent(self, identity: Identity, ca_pem: str) -> Cluster:
        """A connection that may write this member's Cluster and Secrets. The registrar closes it."""


def collect(cluster: Cluster, ref: Ref, timeout: float | None, tell: Callable[[str], None]) -> str:
    standing = ""

    def certificate() -> str | None:
        nonlocal standing
        live = cluster.get(ref)
        if live is None:
            raise FedctlError(f"{ref} was deleted before it was signed")
        if refusal := condition(live, "Denied") or condition(live, "Failed"):
            raise FedctlError(f"{ref} was refused: {refusal.get('message') or refusal.get('reason')}")
        standing = (
            "it is approved, and kube-controller-manager has not signed it"
            if condition(live, "Approved")
            else f"it is not approved; on the control plane: kubectl certificate approve {ref.name}"
        )
        return base64.b64decode(dig(live, "status", "certificate", default="")).decode() or None

    what = f"{ref} to be signed"
    try:
        with progress.telling(tell):
            return poll(
                cluster, certificate, timeout=timeout, what=what, interval=0.05, state=lambda: standing
            )
    except WaitTimeoutError as error:
        error.next_step = "see that karmada-controller-manager and kube-controller-manager run, and try again"
        raise


def agent_defaults(cluster: Cluster) -> dict[str, str]:
    try:
        return dict(dig(cluster.get(AGENT_DEFAULTS), "data", default={}))
    except ApiError as error:
        # A control plane that karmadactl made publishes none.
        if error.status != 403:
            raise
        return {}


class TokenRegistrar(contextlib.ExitStack):
    """It uses the token only when it must, so that a finished registration can be repeated after its expiry."""

    def __init__(
        self,
        invitation: Invitation,
        timeout: float | None,
        tell: Callable[[str], None],
        cancel: threading.Event,
        sender: str = "",
    ) -> None:
        """`sender` is the same for every attempt at one registration, and for no other."""
        super().__init__()
        self._sender = sender
        self.server = invitation.server
        self._invitation, self._timeout, self._tell, self._cancel = invitation, timeout, tell, cancel

    @cached_property
    def authority(self) -> str:
        return discovery.discover(self._invitation, self._cancel)

    def trusts(self, ca_pem: str) -> bool:
        pins = self._invitation.pins
        return bool(discovery.pinned(ca_pem, pins)) if pins else same_authority(ca_pem, self.authority)

    @cached_property
    def _holder(self) -> Cluster:
        target = Target(self.server, ca_pem=self.authority, token=self._invitation.token.text)
        return self.enter_context(Cluster(target, NAME, self._cancel))

    def _buy(self, prefix: str, user: str, seconds: int, key: str = "") -> tuple[Ref, Identity]:
        try:
            request, key = signing.submit(self._holder, prefix, user, seconds, key, self._sender)
        except ApiError as error:
            if error.status not in (401, 403):
                raise
            token = self._invitation.token.id
            problem = "has expired or was deleted" if error.status == 401 else "may not request certificates"
            raise FedctlError(
                f"the token {token} {problem}", details=[error.message], next_step=discovery.NEW_TOKEN
            ) from None
        return Ref.of(request), Identity(
            collect(self._holder, Ref.of(request), self._timeout, self._tell), key
        )

    @cached_property
    def cluster(self) -> Cluster:
        request, identity = self._buy(_GENERATOR_PREFIX, manifests.GENERATOR, signing.SHORTEST_SECONDS)
        generator = self.as_agent(identity, self.authority)
        try:
            generator.delete(request)
        except ApiError as error:
            raise FedctlError(
                "this control plane does not let tokens register members",
                details=[error.message],
                next_step="`fedctl init` on its host repairs that, or says why it cannot",
            ) from None
        signing.delete_abandoned(self._holder, generator, _GENERATOR_PREFIX, self._sender)
        return generator

    def agent_defaults(self) -> dict[str, str]:
        with contextlib.suppress(ApiError):
            return agent_defaults(self._holder)
        return {}

    def certify(self, name: str, seconds: int, key: str = "") -> Identity:
        return self._buy(name, manifests.agent_user(name), seconds, key)[1]

    def as_agent(self, identity: Identity, ca_pem: str) -> Cluster:
        target = Target(self.server, ca_pem, identity.certificate, identity.key)
        return self.enter_context(Cluster(target, NAME, self._cancel))


def same_authority(first: str, second: str) -> bool:
    try:
        return bool(discovery.pinned(first, tuple(map(pem.pin, pem.load_certificates(second)))))
    except ValueError:
        return False


class AdminRegistrar:
    """An administrator approves the request itself, so no token is ever made."""

    def __init__(self, control_plane: Cluster, server: str, authority: str, timeout: float | None) -> None:
        self.cluster, self.server, self.authority = control_plane, server, authority
        self._timeout = timeout

    def trusts(self, ca_pem: str) -> bool:
        return same_authority(ca_pem, self.authority)

    def agent_defaults(self) -> dict[str, str]:
        return agent_defaults(self.cluster)

    def certify(self, name: str, seconds: int, key: str = "") -> Identity:
        request, key = signing.submit(self.cluster, name, manifests.agent_user(name), seconds, key)
        signing.approve(self.cluster, request, "FleetFile")
        return Identity(collect(self.cluster, Ref.of(request), self._timeout, progress.listener()), key)

    def as_agent(self, identity: Identity, ca_pem: str) -> Cluster:
        return self.cluster
