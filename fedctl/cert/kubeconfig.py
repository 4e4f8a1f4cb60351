"""Kubeconfigs for a control plane, with karmadactl's names in them."""

from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Obj, encode
from fedctl.config.models.oidc import Oidc

CONTEXT = "karmada-apiserver"
ADMIN_USER = "karmada-admin"
OIDC_USER = "oidc"


def kubeconfig(server: str, ca: str, user: str, certificate: str, key: str) -> str:
    credentials = {"client-certificate-data": encode(certificate), "client-key-data": encode(key)}
    return _with_user(server, ca, user, credentials)


def for_kubelogin(server: str, ca: str, oidc: Oidc) -> str:
    """It holds no secret, so everyone can have the same one."""
    flags = [
        f"--oidc-issuer-url={oidc.issuer_url}",
        f"--oidc-client-id={oidc.client_id}",
        *(f"--oidc-extra-scope={scope}" for scope in oidc.extra_scopes),
        *[f"--certificate-authority-data={encode(oidc.certificate_authority)}"]
        * bool(oidc.certificate_authority),
    ]
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "kubectl",
        "args": ["oidc-login", "get-token", *flags],
        "interactiveMode": "IfAvailable",
    }
    return _with_user(server, ca, OIDC_USER, {"exec": plugin})


def _with_user(server: str, ca: str, user: str, credentials: Obj) -> str:
    return dump_yaml(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CONTEXT, "cluster": _cluster(server, ca)}],
            "users": [{"name": user, "user": credentials}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": user}}],
            "current-context": CONTEXT,
        }
    )


def cluster_info(server: str, ca: str) -> str:
    """What discovery reads: one cluster with an empty name, and no credentials."""
    clusters = [{"name": "", "cluster": _cluster(server, ca)}]
    return dump_yaml({"apiVersion": "v1", "kind": "Config", "clusters": clusters})


def _cluster(server: str, ca: str) -> dict[str, str]:
    return {"server": server, "certificate-authority-data": encode(ca)}
