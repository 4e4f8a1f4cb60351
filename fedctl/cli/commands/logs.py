"""`fedctl logs`."""

import json
import math
import sys
import threading
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.durations import parse_duration
from fedctl.base.errors import InputError
from fedctl.base.text import split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.args.parsing import parsed
from fedctl.cli.ui.output import ending_if_unread

if TYPE_CHECKING:
    from fedctl.api.parts import Source

EXAMPLES = """
  fedctl logs web-6b7f9c5d4-x2x7k -C east

  # From every member that runs it
  fedctl logs deploy/web -n shop --all-pods --follow
"""
_WHICH, _HOW_MUCH = "Containers", "Lines"
_TAIL_WITH_A_SELECTOR = 10


def _container(words: list[str], labels: str, container: str, *, all_containers: bool) -> str:
    if bool(words) == bool(labels) or len(words) > 2:
        raise InputError("name a Pod or a KIND/NAME, and perhaps a container; or pass --selector")
    if len(words[1:]) + bool(container) + all_containers > 1:
        raise InputError("name the container once: after the Pod, with --container, or with --all-containers")
    return "".join(words[1:]) or container


def _moment(given: str) -> str:
    moment = datetime.fromisoformat(given)
    if moment.tzinfo is None:
        raise ValueError(f"{given!r} lacks a time zone, as in 2030-01-31T12:00:00Z")
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _amount(tail: int, limit_bytes: int, since: str, since_time: str) -> dict[str, str]:
    if since and since_time:
        raise InputError("pass either --since or --since-time")
    if tail < -1 or limit_bytes < 0:
        raise InputError("--tail is at least -1, and --limit-bytes at least 0")
    seconds = math.ceil(parsed("--since", parse_duration, since or "0").total_seconds())
    given = {
        "tailLines": str(tail) if tail >= 0 else "",
        "limitBytes": str(limit_bytes or ""),
        "sinceSeconds": str(seconds or ""),
        "sinceTime": since_time and parsed("--since-time", _moment, since_time),
    }
    return {key: value for key, value in given.items() if value}


class _Writer:
    """Whole lines, so that those of different members never mix."""

    def __init__(self, form: str, *, names_member: bool, names_pod: bool) -> None:
        self._form, self._names_member, self._names_pod = form, names_member, names_pod
        self._turn = threading.Lock()

    def _name(self, source: "Source") -> str:
        return f"{source.member + ' ' if self._names_member else ''}pod/{source.pod.name}/{source.container}"

    def write(self, source: "Source", lines: list[bytes]) -> None:
        if self._form == "json":
            origin = {
                "member": source.member,
                "namespace": source.pod.namespace,
                "pod": source.pod.name,
                "container": source.container,
            }
            lines = [json.dumps(origin | {"line": line.decode(errors="replace")}).encode() for line in lines]
        is_prefixed = self._form == "text" and (self._names_member or self._names_pod)
        prefix = f"[{self._name(source)}] ".encode() if is_prefixed else b""
        with self._turn, ending_if_unread():
            sys.stdout.buffer.write(b"".join(prefix + line + b"\n" for line in lines))
            sys.stdout.buffer.flush()


def logs(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[POD | KIND/NAME] [CONTAINER]",
            help="For KIND/NAME, one of its Pods in each member.",
            show_default=False,
        ),
    ] = None,
    clusters: Annotated[
        list[str] | None,
        text("--cluster", "-C", metavar="NAMES", help="These members, separated by commas. Default: all."),
    ] = None,
    object_namespace: shared.ObjectNamespace = "",
    labels: Annotated[
        str, text("--selector", "-l", metavar="SELECTOR", topic=_WHICH, help="The Pods with these labels.")
    ] = "",
    container: Annotated[
        str,
        text(
            "--container",
            "-c",
            metavar="NAME",
            topic=_WHICH,
            help="Default: the Pod's default, else its first.",
        ),
    ] = "",
    all_containers: Annotated[
        bool, boolean_flag("--all-containers", topic=_WHICH, help="Every container of each Pod.")
    ] = False,
    all_pods: Annotated[
        bool, boolean_flag("--all-pods", topic=_WHICH, help="Every Pod of KIND/NAME. It implies --prefix.")
    ] = False,
    previous: Annotated[
        bool,
        boolean_flag(
            "--previous", "-p", topic=_WHICH, help="The container as it ran before its last restart."
        ),
    ] = False,
    pod_wait: Annotated[
        str,
        text(
            "--pod-running-timeout",
            metavar="DURATION",
            topic=_WHICH,
            help="How long to wait for KIND/NAME to have a Pod. Default: 0.",
        ),
    ] = "0",
    follow: Annotated[
        bool, boolean_flag("--follow", "-f", topic=_HOW_MUCH, help="Keep running, and print new lines.")
    ] = False,
    most_followed: Annotated[
        int,
        text(
            "--max-log-requests",
            metavar="N",
            topic=_HOW_MUCH,
            help="The most logs to follow in one member. Default: 5.",
        ),
    ] = 5,
    tail: Annotated[
        int | None,
        text(
            "--tail",
            metavar="N",
            topic=_HOW_MUCH,
            help="The last N lines; -1 for all. Default: all, or 10 with -l.",
        ),
    ] = None,
    since: Annotated[
        str,
        text("--since", metavar="DURATION", topic=_HOW_MUCH, help="Only lines that are at most this old."),
    ] = "",
    since_time: Annotated[
        str,
        text("--since-time", metavar="TIME", topic=_HOW_MUCH, help="Only lines after this RFC 3339 time."),
    ] = "",
    limit_bytes: Annotated[
        int, text("--limit-bytes", metavar="N", topic=_HOW_MUCH, help="At most this much of each log.")
    ] = 0,
    timestamps: Annotated[
        bool, boolean_flag("--timestamps", topic=_HOW_MUCH, help="Put the time before each line.")
    ] = False,
    prefix: Annotated[
        bool, boolean_flag("--prefix", topic=_HOW_MUCH, help="Put the Pod and container before each line.")
    ] = False,
    ignores_errors: Annotated[
        bool, boolean_flag("--ignore-errors", help="Only warn of a log that cannot be read.")
    ] = False,
    trusts_any_kubelet: Annotated[
        bool,
        boolean_flag(
            "--insecure-skip-tls-verify-backend",
            help="Let the member's API server skip checking the kubelet's certificate.",
        ),
    ] = False,
    request_timeout: shared.RequestTimeout = "5s",
    output: options.Output = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """Print the logs of containers on the members, which it reads in parallel."""
    from fedctl.api import Host, reading
    from fedctl.cli.ui.reporting import Lines

    form, seconds, within = (
        options.output_format(output),
        shared.request_seconds(request_timeout),
        shared.checked_namespace(object_namespace),
    )
    container = _container(words or [], labels, container, all_containers=all_containers)
    switches = {
        "follow": follow,
        "previous": previous,
        "timestamps": timestamps,
        "insecureSkipTLSVerifyBackend": trusts_any_kubelet,
    }
    lines = tail if tail is not None else _TAIL_WITH_A_SELECTOR if labels else -1
    parameters = _amount(lines, limit_bytes, since, since_time) | {
        key: "true" for key, is_on in switches.items() if is_on
    }
    wait_seconds, names = (
        shared.seconds_of("--pod-running-timeout", pod_wait) or 0,
        list(dict.fromkeys(split_commas(clusters or []))),
    )
    if clusters is not None and not names:
        raise InputError("--cluster needs at least one name")
    where = reading.Where(Host(kubeconfig, context, namespace), names, within, seconds)
    writer = _Writer(form, names_member=len(names) != 1, names_pod=prefix or all_pods)
    reading.logs(
        words[0] if words else "",
        where,
        writer.write,
        Lines(),
        labels=labels,
        container=container,
        all_pods=all_pods,
        all_containers=all_containers,
        parameters=parameters,
        most_followed=most_followed,
        wait_seconds=wait_seconds,
        ignores_errors=ignores_errors,
    )


def add_to(app: typer.Typer) -> None:
    options.command(app, "logs", EXAMPLES)(logs)
