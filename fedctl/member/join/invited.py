"""Registering with an invitation.

Its token gets a certificate of ten minutes for its key. With that, the member asks for one for a key of its own, so
the file never holds a lasting credential.
"""

import contextlib
import threading
from collections.abc import Callable
from functools import cached_property

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, condition
from fedctl.cert.request import REQUESTS
from fedctl.config.models.member import Member
from fedctl.kube.auth.target import Target
from fedctl.kube.client import CONTROL_PLANE, Cluster
from fedctl.kube.errors import ApiError, TlsError
from fedctl.kube.gate import Gate
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.join import signing
from fedctl.member.join.invitation_file import InvitationFile
from fedctl.member.join.registrar import Identity, collect, renew_own, same_authority


class InvitedRegistrar(contextlib.ExitStack):
    """It uses the invitation only when it must, so that a finished registration can be repeated."""

    admits_only_new_members = False

    def __init__(
        self,
        invitation: InvitationFile,
        cluster_id: str,
        timeout: float | None,
        tell: Callable[[str], None],
        cancel: threading.Event,
    ) -> None:
        super().__init__()
        self.server, self.authority = invitation.server, invitation.authority
        self._invitation, self._timeout, self._tell, self._cancel = invitation, timeout, tell, cancel
        self._mark = f"used by the cluster {cluster_id}"
        self._request = REQUESTS._replace(name=invitation.request)

    @cached_property
    def cluster(self) -> Cluster:
        """It may read the member's own Cluster. The agent's roles exist already."""
        target = Target(self.server, ca_pem=self.authority, token=self._invitation.token)
        return self.enter_context(Cluster(target, CONTROL_PLANE, self._cancel))

    def trusts(self, ca_pem: str) -> bool:
        return same_authority(ca_pem, self.authority)

    def agent_defaults(self) -> dict[str, str]:
        return self._invitation.agent_defaults

    def _unusable(self, why: str) -> RefusedError:
        name = self._invitation.member
        return RefusedError(
            f"the invitation for {name} {why}",
            next_step=f"ask the control plane's administrator for a new invitation for {name}",
        )

    def _unused_request(self) -> Obj:
        """Or one that an interrupted run for this very cluster has approved."""
        if self._invitation.has_expired:
            raise self._unusable(f"expired at {self._invitation.expires:%Y-%m-%d %H:%M %Z}")
        try:
            request = self.cluster.get(self._request)
        except TlsError as error:
            error.next_step = "check the address; if the CA was rotated since, ask for a new invitation"
            raise
        except ApiError as error:
            if error.status not in (401, 403):
                raise
            request = None
        if request is None:
            raise self._unusable("has been used, or was withdrawn or replaced")
        if (approval := condition(request, "Approved")) and approval.get("message") != self._mark:
            raise self._unusable(
                "has been used by another cluster; tell the administrator if that is unexpected"
            )
        return request

    def visible_members(self, name: str, cluster_id: str) -> list[Obj]:
        self._unused_request()
        own = self.cluster.get(cluster_ref(self._invitation.member))
        return [own] if own else []

    def user_for(self, name: str, key: str, *, is_same_cluster: bool) -> str:
        """The invitation's request names the user."""
        return ""

    def grant(self, gate: Gate, member: Member, user: str, cluster: Obj | None) -> None:
        """The administrator has done that."""

    def certify(self, user: str, seconds: int, key: str) -> Identity:
        signing.approve(self.cluster, self._unused_request(), "Invited", self._mark)
        # Of two clusters that use it at the same moment, only one has got its approval in.
        self._unused_request()
        first = Identity(
            collect(self.cluster, self._request, self._timeout, self._tell), self._invitation.key
        )
        agent = self.as_agent(first, self.authority)
        try:
            return renew_own(agent, first.user, seconds, key, self._timeout, self._tell)
        except ApiError as error:
            if error.status != 401:
                raise
            raise self._unusable("was used over ten minutes ago, by a run that did not finish") from None

    def as_agent(self, identity: Identity, ca_pem: str) -> Cluster:
        target = Target(self.server, ca_pem, identity.certificate, identity.key)
        return self.enter_context(Cluster(target, CONTROL_PLANE, self._cancel))

    def use_up(self) -> None:
        """The token and its permissions are deleted with the request."""
        try:
            self.cluster.delete(self._request)
        except ApiError as error:
            if error.status not in (401, 403):
                raise
