"""Who makes an agent's roles and gets its certificate signed: a token's holder, or an administrator."""

import base64
import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref, condition, dig
from fedctl.cert import issue, pem
from fedctl.config.models.member import Member
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests
from fedctl.manifests import member_filter
from fedctl.manifests.control_plane import AGENT_DEFAULTS, HAS_MEMBER_FILTER
from fedctl.member.cluster.lookup import cluster_ref, list_members
from fedctl.member.join import discovery, signing
from fedctl.member.join.agent_roles import grant_roles, reserve_name
from fedctl.member.join.discovery import Invitation
from fedctl.plane.access.admin import NAME


@dataclass(frozen=True)
class Identity:
    certificate: str = field(repr=False)
    key: str = field(repr=False)

    @property
    def user(self) -> str:
        return pem.common_name(self.certificate)


class Registrar(Protocol):
    @property
    def server(self) -> str:
        """The control plane as the agent connects to it."""

    @property
    def authority(self) -> str:
        """Its CA, as PEM."""

    @property
    def cluster(self) -> Cluster:
        """Its own connection to the control plane."""

    def trusts(self, ca_pem: str) -> bool:
        """Whether that is this control plane's CA. It needs no token."""

    def agent_defaults(self) -> dict[str, str]: ...

    @property
    def admits_only_new_members(self) -> bool:
        """Then an existing member needs its own credential."""

    def visible_members(self, name: str, cluster_id: str) -> list[Obj]:
        """At least the Clusters with that name or ID, as far as it may see them."""

    def user_for(self, name: str, key: str, *, is_same_cluster: bool) -> str:
        """As whom the agent with that key is to act."""

    def grant(self, gate: Gate, member: Member, user: str, cluster: Obj | None) -> None:
        """Give the agent its roles. For a new member it is called before its Cluster exists, and after."""

    def certify(self, user: str, seconds: int, key: str) -> Identity: ...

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


def renew_own(
    agent: Cluster, user: str, seconds: int, key: str, timeout: float | None, tell: Callable[[str], None]
) -> Identity:
    """Karmada approves an agent's request for its own name."""
    return Identity(collect(agent, Ref.of(signing.submit(agent, user, seconds, key)), timeout, tell), key)


def new_user(name: str, key: str, defaults: dict[str, str]) -> str:
    """Only a control plane with the member filter takes a name with a hash. A dry run has no key."""
    is_keyed = key and HAS_MEMBER_FILTER in defaults
    return manifests.agent_user(name, pem.hash_of(pem.load_key(key).public_key()) if is_keyed else "")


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

    @contextlib.contextmanager
    def _using_the_token(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status not in (401, 403) or member_filter.REFUSAL in error.message:
                raise
            token = self._invitation.token.id
            problem = "has expired or was deleted" if error.status == 401 else "may not request certificates"
            raise FedctlError(
                f"the token {token} {problem}", details=[error.message], next_step=discovery.NEW_TOKEN
            ) from None

    @cached_property
    def cluster(self) -> Cluster:
        key = pem.key_text(issue.new_key())
        with self._using_the_token():
            requests = signing.submit_for_generator(self._holder, key, self._sender)
        certificate = collect(self._holder, requests[-1], self._timeout, self._tell)
        generator = self.as_agent(Identity(certificate, key), self.authority)
        try:
            for request in reversed(requests):
                generator.delete(request)
        except ApiError as error:
            raise FedctlError(
                "this control plane does not let tokens register members",
                details=[error.message],
                next_step=f"`{advised('init')}` on its host repairs that, or says why it cannot",
            ) from None
        return generator

    @cached_property
    def _defaults(self) -> dict[str, str]:
        with self._using_the_token():
            return agent_defaults(self._holder)

    def agent_defaults(self) -> dict[str, str]:
        return self._defaults

    @property
    def admits_only_new_members(self) -> bool:
        return HAS_MEMBER_FILTER in self._defaults

    def visible_members(self, name: str, cluster_id: str) -> list[Obj]:
        if not self.admits_only_new_members:
            return list_members(self.cluster)
        if self.cluster.get(cluster_ref(name)):
            raise RefusedError(
                f"{name} is a member already, and this cluster has no working credential for it",
                next_step="choose another name with --cluster-name. If this cluster is that member or is to "
                f"replace it, ask an administrator for an invitation: {advised(f'invite {name} --replace')}",
            )
        return self.cluster.list(CLUSTERS, fields=f"spec.id={cluster_id}")

    def user_for(self, name: str, key: str, *, is_same_cluster: bool) -> str:
        return new_user(name, key, self._defaults)

    def grant(self, gate: Gate, member: Member, user: str, cluster: Obj | None) -> None:
        if not self.admits_only_new_members:
            grant_roles(gate.to(self.cluster), member, user, cluster)
        elif cluster is None:
            reserve_name(gate.to(self.cluster), member, user)

    def certify(self, user: str, seconds: int, key: str) -> Identity:
        with self._using_the_token():
            request = signing.submit(self._holder, user, seconds, key)
        return Identity(collect(self._holder, Ref.of(request), self._timeout, self._tell), key)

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

    admits_only_new_members = False

    def __init__(self, control_plane: Cluster, server: str, authority: str, timeout: float | None) -> None:
        self.cluster, self.server, self.authority = control_plane, server, authority
        self._timeout = timeout

    def trusts(self, ca_pem: str) -> bool:
        return same_authority(ca_pem, self.authority)

    def agent_defaults(self) -> dict[str, str]:
        return agent_defaults(self.cluster)

    def visible_members(self, name: str, cluster_id: str) -> list[Obj]:
        return list_members(self.cluster)

    def user_for(self, name: str, key: str, *, is_same_cluster: bool) -> str:
        """The running agent keeps its roles while it gets a new certificate. A cluster that is replaced does not."""
        present = is_same_cluster and manifests.user_in(self.cluster.get(manifests.agent_binding(name)))
        return present or new_user(name, key, self.agent_defaults())

    def grant(self, gate: Gate, member: Member, user: str, cluster: Obj | None) -> None:
        """As an administrator creates a Cluster, the member filter takes away the roles of that name."""
        if cluster or gate.dry_run:
            grant_roles(gate.to(self.cluster), member, user, cluster)

    def certify(self, user: str, seconds: int, key: str) -> Identity:
        request = signing.submit(self.cluster, user, seconds, key)
        signing.approve(self.cluster, request, "FleetFile")
        return Identity(collect(self.cluster, Ref.of(request), self._timeout, progress.listener()), key)

    def as_agent(self, identity: Identity, ca_pem: str) -> Cluster:
        return self.cluster
