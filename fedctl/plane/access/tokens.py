"""Bootstrap tokens, as the Secrets that Kubernetes keeps them in."""

import contextlib
import re
import secrets
import string
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig, name_of, secret, secret_text
from fedctl.config.well_known import BOOTSTRAP_GROUP, CLUSTER_INFO
from fedctl.kube import obstacles
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError, WaitTimeoutError
from fedctl.kube.waiting import explaining
from fedctl.kube.watch import wait_for

SECRET_TYPE = "bootstrap.kubernetes.io/token"
USAGES = ("signing", "authentication")
TOKEN_FORM = re.compile(r"([a-z0-9]{6})\.([a-z0-9]{16})")
GROUP_FORM = re.compile(r"system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]")
_ID_OR_TOKEN = re.compile(r"([a-z0-9]{6})(?:\.[a-z0-9]{16})?")
_LEASES = Ref("coordination.k8s.io/v1", "Lease")
_FROM_INIT = "Issued by fedctl init"


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def id_in(text: str) -> str | None:
    """The ID, of a whole token or by itself."""
    found = _ID_OR_TOKEN.fullmatch(text.strip())
    return found[1] if found else None


def secret_ref(token_id: str) -> Ref:
    return Ref("v1", "Secret", f"bootstrap-token-{token_id}", "kube-system")


@dataclass(frozen=True)
class Token:
    id: str = field(default_factory=lambda: _random(6))
    secret: str = field(default_factory=lambda: _random(16), repr=False)
    expires: datetime | None = None
    usages: tuple[str, ...] = USAGES
    groups: tuple[str, ...] = (BOOTSTRAP_GROUP,)
    description: str = ""

    @property
    def text(self) -> str:
        return f"{self.id}.{self.secret}"

    @property
    def expiry_text(self) -> str | None:
        if not self.expires:
            return None
        # An offset can carry a moment of the year 1 or 9999 out of the calendar.
        moment = min(max(self.expires, datetime.min.replace(tzinfo=UTC)), datetime.max.replace(tzinfo=UTC))
        return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"

    @property
    def has_expired(self) -> bool:
        # Its Secret holds whole seconds.
        return bool(self.expires and self.expires.replace(microsecond=0) <= datetime.now(UTC))

    @property
    def can_register(self) -> bool:
        return BOOTSTRAP_GROUP in self.groups and set(USAGES) <= set(self.usages)

    def as_json(self) -> Obj:
        return {
            "id": self.id,
            "token": self.text,
            "expires": self.expiry_text,
            "usages": list(self.usages),
            "description": self.description,
            "groups": list(self.groups),
        }

    def as_secret(self) -> Obj:
        data = {
            "token-id": self.id,
            "token-secret": self.secret,
            "expiration": self.expiry_text or "",
            "description": self.description,
            "auth-extra-groups": ",".join(self.groups),
            **{f"usage-bootstrap-{usage}": "true" for usage in self.usages},
        }
        ref = secret_ref(self.id)
        return secret(ref.name, ref.namespace, {}, {k: v for k, v in data.items() if v}) | {
            "type": SECRET_TYPE
        }

    @classmethod
    def of(cls, obj: Obj) -> "Token | None":
        """None for a Secret that the API server would not accept as a token either."""
        try:
            data = secret_text(obj)
            expires = datetime.fromisoformat(data["expiration"]) if data.get("expiration") else None
            token = cls(
                data["token-id"],
                data["token-secret"],
                expires,
                tuple(usage for usage in USAGES if data.get(f"usage-bootstrap-{usage}") == "true"),
                tuple(filter(None, data.get("auth-extra-groups", "").split(","))),
                data.get("description", ""),
            )
        except (KeyError, ValueError):
            return None
        is_well_formed = TOKEN_FORM.fullmatch(token.text) and name_of(obj) == secret_ref(token.id).name
        return token if is_well_formed and not (expires and not expires.tzinfo) else None


def expiry_after(ttl: timedelta) -> datetime | None:
    """A lifetime of zero never expires."""
    return datetime.now(UTC) + ttl if ttl else None


def list_tokens(control_plane: Cluster) -> list[Token]:
    found = control_plane.list(Ref("v1", "Secret", "", "kube-system"), fields=f"type={SECRET_TYPE}")
    return [token for token in map(Token.of, found) if token]


def token_for_init(existing: list[Token], ttl: timedelta) -> Token:
    """An earlier run's token while it has over half of `ttl` left, so that repeats do not pile tokens up."""
    for token in existing:
        left = token.expires - datetime.now(UTC) if token.expires else timedelta()
        suits = ttl / 2 < left <= ttl if ttl else token.expires is None
        if suits and token.description == _FROM_INIT:
            return token
    return Token(expires=expiry_after(ttl), description=_FROM_INIT)


def await_signature(control_plane: Cluster, token: Token, timeout: float | None) -> None:
    """Until kube-controller-manager has signed cluster-info with it, the token cannot be used."""
    try:
        wait_for(
            control_plane,
            CLUSTER_INFO,
            lambda found: (
                token.has_expired or any(dig(info, "data", f"jws-kubeconfig-{token.id}") for info in found)
            ),
            timeout=timeout,
            what="kube-controller-manager to sign cluster-info",
        )
    except WaitTimeoutError as error:
        with contextlib.suppress(ApiError, UnreachableError), explaining():
            leases = control_plane.list(_LEASES, fields="metadata.name=kube-controller-manager")
            error.details += map(obstacles.summary, leases) if leases else ["it has never taken its Lease"]
        raise


def issue(control_plane: Cluster, token: Token, timeout: float | None, *, signed: bool) -> None:
    """With `signed`, wait until it can be used. One that the user will never see is taken back."""
    control_plane.create(token.as_secret())
    if not signed:
        return
    try:
        await_signature(control_plane, token, timeout)
    except FedctlError as error:
        error.left = f"the token {token.id} stays; `{advised(f'token delete {token.id}')}` removes it"
        with contextlib.suppress(FedctlError):
            control_plane.delete(secret_ref(token.id))
            error.left = "the token was deleted again"
        error.next_step = "see that the control plane's kube-controller-manager runs, and try again"
        raise


def register_command(endpoint: str, token: str, ca_hash: str) -> str:
    # Brackets would be a pattern to the shell.
    address = f"'{endpoint}'" if endpoint.startswith("[") else endpoint
    return f"fedctl register {address} --token {token} --discovery-token-ca-cert-hash {ca_hash}"
