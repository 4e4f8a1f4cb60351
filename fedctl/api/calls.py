"""What the functions of the interface share: where a control plane is, and running as one command."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from fedctl.base import invocation, journal, progress
from fedctl.base.errors import InputError
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from pathlib import Path

    from fedctl.kube.auth.target import Target
    from fedctl.kube.client import Cluster
    from fedctl.member.cluster.plane import Plane
    from fedctl.plane.access.host import Finder
    from fedctl.plane.options import Options
    from fedctl.plane.plan.request import Request
    from fedctl.plane.store import Store

Settings: TypeAlias = "Mapping[str, Any] | Request | None"
"""The `spec` of a config file. The command line passes the Request that it has made of its flags."""


@dataclass(frozen=True)
class Host:
    """As --kubeconfig, --context and --namespace. An empty value means the same default as on the command line."""

    kubeconfig: str = ""
    context: str = ""
    namespace: str = ""


CURRENT_CONTEXT = Host()


@contextlib.contextmanager
def as_one_command(
    reporter: Reporter | None = None, *, changes: bool = True, is_destructive: bool = False
) -> Iterator[None]:
    """Under the command line, which has set this up already, it does nothing."""
    with contextlib.ExitStack() as stack:
        if not invocation.is_running():
            stack.enter_context(invocation.running(invocation.Invocation(is_destructive=is_destructive)))
            if reporter:
                stack.enter_context(progress.telling(reporter.note))
            if changes:
                stack.enter_context(journal.keeping())
        yield


@contextlib.contextmanager
def opened_plane(
    host: Host, reporter: Reporter, *, changes: bool = True, is_destructive: bool = False
) -> Iterator["Plane"]:
    """As one command. `host` may also name the control plane's own kubeconfig."""
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.member.cluster.plane import open_plane

    with as_one_command(reporter, changes=changes, is_destructive=is_destructive):
        target = load_target(host.kubeconfig, host.context)
        with open_plane(target, reporter, host.namespace) as plane:
            yield plane


@contextlib.contextmanager
def opened_host(
    host: Host, reporter: Reporter | None, *, changes: bool = True, is_destructive: bool = False
) -> Iterator[tuple["Cluster", "Store"]]:
    """As one command."""
    from fedctl.plane.access.host import open_host

    with (
        as_one_command(reporter, changes=changes, is_destructive=is_destructive),
        open_host(host.kubeconfig, host.context, host.namespace) as opened,
    ):
        yield opened


@contextlib.contextmanager
def requested_host(
    request: "Request",
    reporter: Reporter,
    *,
    find: "Finder" = lambda _, namespace: namespace,
    changes: bool = True,
    is_destructive: bool = False,
) -> Iterator[tuple["Cluster", "Store"]]:
    """As one command, for a function that takes init's settings."""
    from fedctl.plane.access.host import open_requested_host

    with (
        as_one_command(reporter, changes=changes, is_destructive=is_destructive),
        open_requested_host(request, find) as opened,
    ):
        yield opened


def named_or_current(kubeconfig: "str | Path", context: str, name: str) -> "Target":
    """A member's kubeconfig. As in karmadactl, a context that has the member's name comes first."""
    from fedctl.kube.auth.kubeconfig import load_target

    if not context:
        with contextlib.suppress(InputError):
            return load_target(kubeconfig, name)
    return load_target(kubeconfig, context)


def read_flags(
    typed: Mapping[str, list[str]], unset: Sequence[str] = (), problems: Sequence[str] = (), file: str = ""
) -> "Request":
    """The command line's settings. Its `problems` with other flags are reported together with theirs."""
    from fedctl.plane.plan.request import read_request

    return read_request(typed, unset, problems, file)


def as_given(settings: dict[str, Any]) -> "Request":
    """Settings that the command line has checked, and that may need the stored ones to make sense."""
    from fedctl.plane.plan.request import request_for

    return replace(request_for(), settings=settings)


def few_settings(command: str, settings: Settings, host: Host = CURRENT_CONTEXT) -> "Request":
    """For a command that takes only some settings, since it makes none of the checks that the others need."""
    from fedctl.config.flags import FEW_SETTINGS
    from fedctl.config.load.settings import leaves

    if isinstance(settings, Mapping):
        given = request_of(CURRENT_CONTEXT, settings).settings
        if others := [path for path, _ in leaves(given) if not path.startswith(FEW_SETTINGS[command])]:
            raise InputError(f"settings: {', '.join(others)} cannot be set here; use install")
    return request_of(host, settings)


def request_of(host: Host, settings: Settings, file: str = "", unset: Collection[str] = ()) -> "Request":
    from fedctl.config.flags import NAMESPACE
    from fedctl.plane.plan.request import Request, read_request

    if isinstance(settings, Request):
        return settings
    place = {
        "hostCluster.kubeconfig": host.kubeconfig,
        "hostCluster.context": host.context,
        NAMESPACE: host.namespace,
    }
    typed = {path: [str(value)] for path, value in place.items() if value}
    return read_request(typed, list(unset), file=file, spec=dict(settings or {}))


def options_of(
    skip_phases: Collection[str], ignore_checks: Collection[str], *, dry_run: bool, purpose: str = "init"
) -> "Options":
    from fedctl.config.phases import ignored_checks, skipped_phases
    from fedctl.plane.options import Options

    try:
        return Options(dry_run, skipped_phases(skip_phases), ignored_checks(ignore_checks), purpose=purpose)
    except ValueError as error:
        raise InputError(str(error)) from None
