"""Rules and advice for the settings of OIDC and of the audit log."""

from collections.abc import Iterator

from fedctl.config.extra_args import canonical
from fedctl.config.models.audit import GroupResources, Policy, Rule
from fedctl.config.models.config import Config

ISSUER, CLIENT = "oidc.issuerURL", "oidc.clientID"
_WITH_SECRETS = {"Secrets": ("", "secrets"), "Works": ("work.karmada.io", "works")}


def conflicts(config: Config) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with the settings that it reads."""
    oidc = config.oidc
    own = [canonical(entry.name) for entry in config.components.api_server.extra_args]
    if oidc.issuer_url and not oidc.client_id:
        yield "--oidc-issuer-url needs --oidc-client-id", (ISSUER, CLIENT)
    if oidc.explicit() and not oidc.issuer_url:
        yield "the other OIDC settings need --oidc-issuer-url; `--unset oidc` turns OIDC off", (ISSUER,)
    for name in own if oidc.issuer_url else ():
        if name.startswith("oidc-") or name == "authentication-config":
            yield f"--oidc-issuer-url cannot be combined with your own --{name} for the API server", ()
    if config.audit.is_on and "audit-policy-file" in own:
        yield "the audit settings cannot be combined with your own --audit-policy-file for the API server", ()


def _covers(entry: GroupResources, group: str, resource: str) -> bool:
    return entry.group == group and (not entry.resources or bool({resource, "*"} & set(entry.resources)))


def _is_narrowed(rule: Rule, entries: list[GroupResources]) -> bool:
    is_by_name = bool(entries) and all(entry.resource_names for entry in entries)
    return bool(rule.users or rule.user_groups or rule.verbs or rule.namespaces) or is_by_name


def logs_bodies(policy: Policy, group: str, resource: str) -> bool:
    """The first rule that matches a request decides."""
    for rule in policy.rules:
        entries = [entry for entry in rule.resources if _covers(entry, group, resource)]
        if rule.non_resource_urls or (rule.resources and not entries):
            continue
        if rule.level.startswith("Request"):
            return True
        if not _is_narrowed(rule, entries):
            return False
    return False


def advice(config: Config) -> Iterator[str]:
    logged = [kind for kind, place in _WITH_SECRETS.items() if logs_bodies(config.audit.policy, *place)]
    if logged and config.audit.is_on:
        yield (
            f"your audit policy writes the contents of {' and '.join(logged)} into the API server's log; "
            "a first rule with the level Metadata for them prevents that (a Work holds whole Secrets)"
        )
