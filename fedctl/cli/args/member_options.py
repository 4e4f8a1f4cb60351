"""The flags that the member commands share, and opening the clusters that they name."""

import math
from typing import Annotated, Any

import typer

from fedctl.base import invocation
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.args.parsing import parsed

_PLANE = "Control plane"
_MEMBER = "Member"

MemberName = Annotated[str, typer.Argument(metavar="NAME", help="The member's name.", show_default=False)]
PlaneKubeconfig = Annotated[
    str,
    text(
        "--kubeconfig",
        metavar="FILE",
        topic=_PLANE,
        help="Path to the kubeconfig of the control plane or of its host. Default: $KUBECONFIG.",
    ),
]
PlaneContext = Annotated[
    str,
    text(
        "--karmada-context",
        "--context",
        metavar="NAME",
        topic=_PLANE,
        help="The context to use in that kubeconfig.",
    ),
]
PlaneNamespace = Annotated[
    str,
    text(
        "--karmada-namespace",
        metavar="NAME",
        topic=_PLANE,
        help="The control plane's namespace, if the host has several.",
    ),
]
ClusterKubeconfig = Annotated[
    str,
    text(
        "--cluster-kubeconfig", metavar="FILE", topic=_MEMBER, help="Path to the member cluster's kubeconfig."
    ),
]
ClusterContext = Annotated[
    str,
    text("--cluster-context", metavar="NAME", topic=_MEMBER, help="The context to use in that kubeconfig."),
]
ClusterNamespace = Annotated[
    str,
    text(
        "--cluster-namespace",
        metavar="NAME",
        topic=_MEMBER,
        help="The namespace for its credentials. Default: karmada-cluster.",
    ),
]
Provider = Annotated[
    str, text("--cluster-provider", metavar="NAME", topic=_MEMBER, help="The member's cloud provider.")
]
Region = Annotated[str, text("--cluster-region", metavar="NAME", topic=_MEMBER, help="The member's region.")]
Zones = Annotated[
    list[str] | None,
    text("--cluster-zones", metavar="NAMES", topic=_MEMBER, help="The member's zones, separated by commas."),
]
Labels = Annotated[
    list[str] | None,
    text("--labels", metavar="K=V,...", topic=_MEMBER, help="Labels for the member's Cluster object."),
]
Endpoint = Annotated[
    str,
    text(
        "--cluster-api-endpoint",
        metavar="URL",
        topic=_MEMBER,
        help="The URL at which the control plane reaches the member's API server. Default: the one in its kubeconfig.",
    ),
]
ProxyServer = Annotated[
    str | None,
    text(
        "--proxy-server-address",
        metavar="URL",
        topic=_MEMBER,
        help="A proxy through which the control plane connects to it.",
    ),
]
Replace = Annotated[
    bool,
    boolean_flag(
        "--replace", help="Renew a member's credentials or endpoint, or put a rebuilt cluster in its place."
    ),
]
DeleteVolumeData = Annotated[
    bool,
    boolean_flag(
        "--delete-volume-data",
        help="Accept that volumes are deleted, and that workloads start without their data.",
    ),
]


ObjectNamespace = Annotated[
    str,
    text(
        "--namespace",
        "-n",
        metavar="NAME",
        help="The objects' namespace. Default: the context's, else default.",
    ),
]
RequestTimeout = Annotated[
    str,
    text("--request-timeout", metavar="DURATION", help="How long a member may take to answer. Default: 5s."),
]


def request_seconds(given: str) -> float:
    return seconds_of("--request-timeout", given) or math.inf


def checked_namespace(given: str) -> str:
    from fedctl.config.models.values import dns_label

    return given and parsed("--namespace", dns_label, given)


def waiting(default: str, what: str = "The longest wait") -> Any:
    return text(
        "--timeout", "--wait", metavar="DURATION", help=f"{what}; 0 for no limit. Default: {default}."
    )


def seconds_of(flag: str, given: str) -> int | None:
    """None for no limit."""
    from fedctl.config.models.values import seconds

    is_the_limit = flag in ("--wait", "--timeout")
    return parsed((is_the_limit and invocation.current().wait_flag) or flag, seconds, given) or None


def _checked_limit(given: str) -> str:
    if given:
        seconds_of("--timeout", given)
    return given


ShorterWaits = Annotated[
    str,
    typer.Option(
        "--timeout",
        metavar="DURATION",
        help="The longest wait. Default: each has a limit of its own.",
        show_default=False,
        callback=_checked_limit,
    ),
]
"""For a command whose waits have limits of their own. They read this one from the invocation."""
