"""`fedctl join`."""

from functools import partial
from typing import Annotated

import typer

from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import text

EXAMPLES = """
  fedctl join east --cluster-kubeconfig east.config

  # Your kubeconfig has an address that the control plane cannot connect to
  fedctl join east --cluster-context kind-east --cluster-api-endpoint https://172.18.0.3:6443

  # New credentials, a new endpoint, or a rebuilt cluster; its workloads are not touched
  fedctl join east --cluster-kubeconfig east.config --replace
"""


def join(
    name: shared.MemberName,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    as_user: Annotated[
        str,
        text(
            "--karmada-as",
            metavar="USER",
            topic="Control plane",
            help="Act as this user in the control plane.",
        ),
    ] = "",
    as_groups: Annotated[
        list[str] | None,
        text(
            "--karmada-as-group",
            metavar="GROUP",
            topic="Control plane",
            help="Act as a member of this group; needs --karmada-as.",
        ),
    ] = None,
    as_uid: Annotated[
        str,
        text(
            "--karmada-as-uid",
            metavar="UID",
            topic="Control plane",
            help="Act with this UID; needs --karmada-as.",
        ),
    ] = "",
    cluster_kubeconfig: shared.ClusterKubeconfig = "",
    cluster_context: shared.ClusterContext = "",
    cluster_namespace: shared.ClusterNamespace = "",
    endpoint: shared.Endpoint = "",
    proxy: shared.ProxyServer = None,
    provider: shared.Provider = "",
    region: shared.Region = "",
    zones: shared.Zones = None,
    labels: shared.Labels = None,
    replace: shared.Replace = False,
    wait: Annotated[str, shared.waiting("2m")] = "2m",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Add a member in push mode, and wait until it is Ready. The control plane connects to the member."""
    from fedctl import api
    from fedctl.api.members import join_problems
    from fedctl.cli.ui.enrolment import member_from_flags, present_membership

    form, timeout = options.output_format(output), shared.seconds_of("--wait", wait)
    host = api.Host(kubeconfig, context, namespace)
    problems = join_problems(host, cluster_kubeconfig or cluster_context, as_user, as_groups or as_uid)
    flags = {
        "name": ("NAME", name),
        "clusterNamespace": ("--cluster-namespace", cluster_namespace),
        "endpoint": ("--cluster-api-endpoint", endpoint),
        "proxy": ("--proxy-server-address", proxy),
        "provider": ("--cluster-provider", provider),
        "region": ("--cluster-region", region),
        "zones": ("--cluster-zones", zones),
        "labels": ("--labels", labels),
    }
    member = member_from_flags(flags, problems)
    call = partial(
        api.join,
        member.name,
        host,
        member,
        member_kubeconfig=cluster_kubeconfig,
        member_context=cluster_context,
        replace=replace,
        timeout=timeout,
        as_user=as_user,
        as_groups=as_groups or (),
        as_uid=as_uid,
    )
    present_membership(call, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "join", EXAMPLES)(join)
