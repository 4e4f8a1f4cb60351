"""The API server's files for OIDC and for the audit log, by the flag that names each."""

import json

from fedctl.base.objects import Obj
from fedctl.config.models.config import Config
from fedctl.config.models.oidc import NO_PREFIX, RESERVED_PREFIXES, Oidc

_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
DEFAULT_AUDIT_POLICY: Obj = {
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
        # Every controller and agent renews its Lease every few seconds.
        {
            "level": "None",
            "verbs": ["get", "update"],
            "resources": [{"group": "coordination.k8s.io", "resources": ["leases"]}],
        },
        # After a leak, these show what an intruder gave to whom. They hold no secret.
        {
            "level": "Request",
            "verbs": _WRITES,
            "resources": [{"group": "rbac.authorization.k8s.io"}, {"group": "certificates.k8s.io"}],
        },
        {"level": "Metadata"},
    ],
}


def _authentication(oidc: Oidc) -> Obj:
    def mapping(claim: str, prefix: str) -> Obj:
        return {"claim": claim, "prefix": "" if prefix == NO_PREFIX else prefix}

    provider = {
        "issuer": {
            "url": oidc.issuer_url,
            "audiences": [oidc.client_id],
            "certificateAuthority": oidc.certificate_authority,
        },
        "claimMappings": {
            "username": mapping(oidc.username_claim, oidc.username_prefix),
            "groups": mapping(oidc.groups_claim, oidc.groups_prefix),
        },
        "userValidationRules": [
            {
                "expression": f"([user.username] + user.groups).all(name, !name.startsWith('{reserved}'))",
                "message": f"a provider may not name a user or a group that begins with {reserved}",
            }
            for reserved in RESERVED_PREFIXES
        ],
    }
    # v1 needs Kubernetes 1.34, and --kube-image-tag may name an earlier one.
    kind = {"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration"}
    return kind | {"jwt": [provider]}


def by_flag(config: Config) -> dict[str, str]:
    """The name of each file is that of its flag."""
    documents = {}
    if config.oidc.issuer_url:
        documents["authentication-config"] = _authentication(config.oidc)
    if config.audit.is_on:
        policy = config.audit.policy.explicit() if config.audit.policy.rules else DEFAULT_AUDIT_POLICY
        documents["audit-policy-file"] = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy"} | policy
    return {flag: json.dumps(document, sort_keys=True) for flag, document in documents.items()}
