"""Whether the OIDC provider calls itself what the settings say. The API server starts either way."""

from collections.abc import Iterator
from threading import Event

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import dig
from fedctl.check.checks import Problem
from fedctl.config.models.oidc import Oidc
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster

CHECK = "OIDC"
_DISCOVERY = "/.well-known/openid-configuration"


def problems(stored: Oidc | None, wanted: Oidc, cancel: Event) -> Iterator[Problem]:
    if not wanted.issuer_url or stored == wanted:
        return
    target = Target(wanted.issuer_url.rstrip("/"), ca_pem=wanted.certificate_authority or None)
    try:
        with Cluster(target, "OIDC provider", cancel) as provider:
            own_name = dig(provider.request("GET", _DISCOVERY, timeout=5, retry_for=0).json(), "issuer")
    except CancelledError:
        raise
    except FedctlError as error:
        # The API server's Pod may reach what this machine cannot.
        yield Problem(
            f"not checked: this machine cannot read {target.server}{_DISCOVERY}",
            "check --oidc-issuer-url; if the provider has a private CA, pass --oidc-ca-file",
            [error.cause],
            warning=True,
        )
        return
    if own_name != wanted.issuer_url:
        is_near = isinstance(own_name, str) and own_name.rstrip("/") == target.server
        yield Problem(
            f"the provider calls itself {own_name!r}, so the API server would refuse every one of its tokens",
            f"pass --oidc-issuer-url {own_name}" if is_near else "correct --oidc-issuer-url",
        )
