"""`fedctl register`."""

import os
from functools import partial
from typing import Annotated, Any

import typer

from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.args.parsing import parsed_or_noted

EXAMPLES = """
  # The line that `fedctl init` or `fedctl token create --print-register-command` printed
  fedctl register 192.0.2.1:32443 --token TOKEN --discovery-token-ca-cert-hash sha256:HASH

  # With the file that `fedctl invite` wrote
  fedctl register --invitation east.invitation

  # With a name, and the agent's image from your registry
  fedctl register ... --cluster-name east --private-image-registry registry.example.com/karmada
"""
_DISCOVERY = "Discovery"


def _agent(*names: str, metavar: str, help: str) -> Any:
    return text(*names, metavar=metavar, topic="Agent", help=help)


def register(
    address: Annotated[
        str, typer.Argument(metavar="HOST:PORT", help="The control plane.", show_default=False)
    ] = "",
    token: Annotated[
        str,
        typer.Option(
            "--token",
            metavar="TOKEN",
            envvar="FEDCTL_TOKEN",
            rich_help_panel=_DISCOVERY,
            help="A bootstrap token.",
            show_default=False,
        ),
    ] = "",
    hashes: Annotated[
        list[str] | None,
        text(
            "--discovery-token-ca-cert-hash",
            metavar="HASH",
            topic=_DISCOVERY,
            help="sha256:HEX of the CA's key.",
        ),
    ] = None,
    unpinned: Annotated[
        bool,
        boolean_flag(
            "--discovery-token-unsafe-skip-ca-verification",
            topic=_DISCOVERY,
            help="Trust any server that knows the token.",
        ),
    ] = False,
    patience: Annotated[
        str,
        text(
            "--discovery-timeout",
            metavar="DURATION",
            topic=_DISCOVERY,
            help="Keep trying a control plane that is not there yet. Default: a few seconds.",
        ),
    ] = "",
    kubeconfig: Annotated[
        str,
        text(
            "--kubeconfig",
            metavar="FILE",
            topic="Member",
            help="Path to the member cluster's kubeconfig. Default: $KUBECONFIG.",
        ),
    ] = "",
    context: Annotated[
        str, text("--context", metavar="NAME", topic="Member", help="The context to use in that kubeconfig.")
    ] = "",
    name: Annotated[
        str,
        text(
            "--cluster-name",
            metavar="NAME",
            topic="Member",
            help="Default: its agent's, else the context's cluster.",
        ),
    ] = "",
    cluster_namespace: shared.ClusterNamespace = "",
    endpoint: shared.Endpoint = "",
    proxy: shared.ProxyServer = None,
    provider: shared.Provider = "",
    region: shared.Region = "",
    zones: shared.Zones = None,
    labels: shared.Labels = None,
    namespace: Annotated[
        str, _agent("--namespace", "-n", metavar="NAME", help="Default: karmada-system.")
    ] = "",
    image: Annotated[str, _agent("--karmada-agent-image", metavar="IMAGE", help="Full image name.")] = "",
    registry: Annotated[
        str, _agent("--private-image-registry", metavar="REGISTRY", help="Default: the control plane's.")
    ] = "",
    pull_policy: Annotated[
        str, _agent("--image-pull-policy", metavar="POLICY", help="Default: the control plane's.")
    ] = "",
    pull_secrets: Annotated[
        list[str] | None,
        _agent("--image-pull-secrets", metavar="NAMES", help="Pull Secrets in its namespace."),
    ] = None,
    replicas: Annotated[str, _agent("--karmada-agent-replicas", metavar="N", help="Default: 1.")] = "",
    extra_args: Annotated[
        list[str] | None,
        _agent("--karmada-agent-extra-args", metavar="ARGS", help="--name=value, as for init."),
    ] = None,
    https_proxy: Annotated[
        str, _agent("--agent-https-proxy", metavar="URL", help="The agent's proxy to the control plane.")
    ] = "",
    no_proxy: Annotated[
        list[str] | None,
        _agent("--agent-no-proxy", metavar="HOSTS", help="Hosts that the agent reaches without the proxy."),
    ] = None,
    lifetime: Annotated[
        str,
        _agent(
            "--cert-expiration-seconds",
            metavar="N",
            help="The lifetime of the agent's certificate. Default: a year.",
        ),
    ] = "",
    rotation: Annotated[
        bool | None,
        typer.Option(
            "--enable-cert-rotation/--disable-cert-rotation",
            rich_help_panel="Agent",
            help="Whether the agent renews its own certificate. Default: it does.",
            show_default=False,
        ),
    ] = None,
    replace: shared.Replace = False,
    wait: Annotated[str, shared.waiting("5m")] = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    limits: Annotated[
        list[str] | None,
        _agent("--resource-limits", metavar="K=V,...", help="Such as cpu=1,memory=1Gi. Default: none."),
    ] = None,
    invitation: Annotated[
        str,
        text(
            "--invitation",
            metavar="FILE",
            topic=_DISCOVERY,
            help="From `fedctl invite`, in place of HOST:PORT, the token and the hash.",
        ),
    ] = "",
) -> None:
    """Add the current cluster in pull mode, and wait until it is Ready. Its agent connects to the control plane."""

    from fedctl import api
    from fedctl.api.members import register_problems
    from fedctl.cli.ui.enrolment import member_from_flags, present_membership
    from fedctl.config.models.values import seconds

    form, problems = options.output_format(output), list[str]()
    # All that is wrong with the command line is reported together.
    if invitation:
        token = "" if token == os.environ.get("FEDCTL_TOKEN") else token
    elif address:
        problems += register_problems(address, token, hashes or [], unpinned=unpinned)
    else:
        problems.append("pass the control plane's HOST:PORT with a token, or --invitation FILE")
    discovery = parsed_or_noted("--discovery-timeout", seconds, patience, problems) if patience else None
    # karmadactl bounds every wait with its discovery timeout.
    timeout = shared.seconds_of("--wait", wait) if wait else max(discovery or 0, 300)
    flags = {
        "name": ("--cluster-name", name or "unnamed"),
        "mode": ("", "Pull"),
        "clusterNamespace": ("--cluster-namespace", cluster_namespace),
        "endpoint": ("--cluster-api-endpoint", endpoint),
        "proxy": ("--proxy-server-address", proxy),
        "provider": ("--cluster-provider", provider),
        "region": ("--cluster-region", region),
        "zones": ("--cluster-zones", zones),
        "labels": ("--labels", labels),
        "agent.namespace": ("--namespace", namespace),
        "agent.image": ("--karmada-agent-image", image),
        "agent.privateImageRegistry": ("--private-image-registry", registry),
        "agent.imagePullPolicy": ("--image-pull-policy", pull_policy),
        "agent.imagePullSecrets": ("--image-pull-secrets", pull_secrets),
        "agent.replicas": ("--karmada-agent-replicas", replicas),
        "agent.extraArgs": ("--karmada-agent-extra-args", extra_args),
        "agent.resources.limits": ("--resource-limits", limits),
        "agent.proxy.httpsProxy": ("--agent-https-proxy", https_proxy),
        "agent.proxy.noProxy": ("--agent-no-proxy", no_proxy),
        "agent.certExpirationSeconds": ("--cert-expiration-seconds", lifetime),
        "agent.certRotation": ("--enable-cert-rotation", rotation),
    }
    member = member_from_flags(flags, problems)
    call = partial(
        api.register,
        address,
        token,
        hashes or [],
        member,
        name=name,
        member_kubeconfig=kubeconfig,
        member_context=context,
        replace=replace,
        timeout=timeout,
        discovery_timeout=discovery,
        skip_ca_verification=unpinned,
        invitation=invitation,
    )
    present_membership(call, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "register", EXAMPLES)(register)
