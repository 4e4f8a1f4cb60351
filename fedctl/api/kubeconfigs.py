"""A kubeconfig for a member, and merging one into the user's own."""

from collections.abc import Sequence
from datetime import timedelta

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_host, opened_plane
from fedctl.api.control_plane import kubeconfig
from fedctl.api.results import Report
from fedctl.base.progress import Reporter


def context_name(user: str | None, member: str | None, *, oidc: bool) -> str:
    from fedctl.cert.kubeconfig import CONTEXT, OIDC_USER

    return "".join([f"{user or OIDC_USER}@" if user or oidc else "", CONTEXT, f"/{member}" if member else ""])


@checked
def member_kubeconfig(
    member: str,
    host: Host = CURRENT_CONTEXT,
    *,
    context: str = "",
    user: str | None = None,
    groups: Sequence[str] = (),
    ttl: timedelta | None = None,
    oidc: bool = False,
    reporter: Reporter | None = None,
) -> str:
    """It leads through the control plane's cluster proxy."""
    from fedctl.kube.auth.kubeconfig import parse_target
    from fedctl.member.cluster.proxy import kubeconfig_for

    reporter, issued = reporter or Reporter(), ""
    if user is not None or groups or ttl is not None or oidc:
        issued = kubeconfig(host, user=user, groups=groups, ttl=ttl, oidc=oidc, reporter=reporter)
    with opened_plane(host, reporter, changes=False) as plane:
        # Through the host, fedctl itself is in system:masters, and that credential is not for handing out.
        issued = issued or (kubeconfig(host, reporter=reporter) if plane.host else "")
        credential = parse_target(issued, "the new kubeconfig") if issued else None
        return kubeconfig_for(
            plane, member, context or context_name(user, member, oidc=oidc), reporter, credential
        )


def merge_kubeconfig(text: str, context: str, host: Host, *, dry_run: bool) -> Report[None]:
    from fedctl.lifecycle.certs import credential

    def retired_authorities() -> tuple[str, ...]:
        with opened_host(host, None, changes=False) as (_, store):
            return store.stored.state.retired_authorities if store.stored else ()

    path = credential.own_kubeconfig()
    changed, copy = credential.merge(text, context, path, dry_run=dry_run, retired=retired_authorities)
    return Report(
        {"file": str(path), "context": context, "changed": changed, "backup": copy and str(copy)}, None
    )
