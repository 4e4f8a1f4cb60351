"""What a control plane offers a member that registers: its address, its CA, and a token's permissions."""

from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.cert import pem
from fedctl.config.models.urls import is_loopback
from fedctl.config.well_known import CLUSTER_INFO
from fedctl.kube.auth.kubeconfig import parse_target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests.control_plane import TOKENS_ARE_OFF
from fedctl.member.cluster.plane import Plane
from fedctl.member.join.registrar import agent_defaults
from fedctl.plane.access.tokens import Token, register_command

_RBAC = "rbac.authorization.k8s.io/v1"
_READER = "system:karmada:bootstrap-signer-clusterinfo"
_GENERATOR = "system:karmada:agent-rbac-generator"
_NEEDED = (
    CLUSTER_INFO,
    Ref(_RBAC, "Role", _READER, CLUSTER_INFO.namespace),
    Ref(_RBAC, "RoleBinding", _READER, CLUSTER_INFO.namespace),
    Ref(_RBAC, "ClusterRoleBinding", "system:karmada:agent-bootstrap"),
    Ref(_RBAC, "ClusterRole", _GENERATOR),
    Ref(_RBAC, "ClusterRoleBinding", _GENERATOR),
)
# An administrator who wants to approve each request takes these away on purpose.
_APPROVAL = (
    Ref(_RBAC, "ClusterRole", "system:karmada:certificatesigningrequest:autoapprover"),
    Ref(_RBAC, "ClusterRoleBinding", "system:karmada:agent-autoapprove-bootstrap"),
)


def _repair() -> str:
    return f"if fedctl installed the control plane, `{advised('init')}` on its host repairs that, or says why it cannot"


class Entrance(NamedTuple):
    """The control plane as members connect to it."""

    server: str
    authority: str

    def register_line(self, token: Token) -> str:
        pins = ",".join(map(pem.pin, pem.load_certificates(self.authority)))
        return register_command(self.server.removeprefix("https://"), token.text, pins)


def find_entrance(plane: Plane, reporter: Reporter) -> Entrance:
    """From cluster-info, since the operator's own way in may be a tunnel."""
    if text := dig(plane.cluster.get(CLUSTER_INFO), "data", "kubeconfig"):
        published = parse_target(text, "cluster-info")
        server = plane.server if is_loopback(published.server) else published.server
        authority = published.ca_pem or ""
    else:
        server, authority = plane.server, plane.cluster.target.ca_pem or ""
    try:
        pem.load_certificates(authority)
    except ValueError:
        raise FedctlError(
            f"{CLUSTER_INFO} does not give the control plane's CA",
            next_step=_repair(),
        ) from None
    if is_loopback(server):
        reporter.warn(
            f"the control plane's only known address is {server}, which other machines cannot connect to"
        )
    return Entrance(server.rstrip("/"), authority)


def _is_missing(control_plane: Cluster, ref: Ref) -> bool:
    try:
        return control_plane.get(ref) is None
    except ApiError as error:
        # Someone who may issue tokens need not be allowed to read roles.
        if error.status != 403:
            raise
        return False


def check_objects(control_plane: Cluster, reporter: Reporter, *, must_register: bool) -> list[Ref]:
    """Name the bootstrap objects that are missing; with `must_register`, refuse if that makes a token useless."""
    if TOKENS_ARE_OFF in agent_defaults(control_plane):
        raise RefusedError(
            "this control plane has bootstrap tokens turned off",
            left="no token was created",
            next_step=advised("invite NAME"),
        )
    refs = (*_NEEDED, *_APPROVAL)
    verdicts = map_at_once(lambda ref: _is_missing(control_plane, ref), refs)
    missing = [ref for ref, is_missing in zip(refs, verdicts, strict=True) if is_missing]
    blocks = not set(missing).isdisjoint(_NEEDED)
    if blocks and must_register:
        raise RefusedError(
            "no member could register with a token, because the control plane lacks:",
            details=[f"- {ref}" for ref in missing],
            left="no token was created",
            next_step=_repair(),
        )
    if missing:
        effect = "members cannot register" if blocks else "each request needs `kubectl certificate approve`"
        reporter.warn(f"the control plane lacks {', '.join(map(str, missing))}, so {effect}")
    return missing
