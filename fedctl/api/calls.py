"""What the functions of the interface share: where a control plane is, and running as one command."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from fedctl.base import invocation, journal
from fedctl.base.errors import InputError
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.member.cluster.plane import Plane
    from fedctl.plane.options import Options
    from fedctl.plane.plan.request import Request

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
def as_one_command(*, changes: bool = True, is_destructive: bool = False) -> Iterator[None]:
    """Under the command line, which has set this up already, it does nothing."""
    with contextlib.ExitStack() as stack:
        if not invocation.is_running():
            stack.enter_context(invocation.running(invocation.Invocation(is_destructive=is_destructive)))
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

    with as_one_command(changes=changes, is_destructive=is_destructive):
        target = load_target(str(host.kubeconfig) or None, host.context or None)
        with open_plane(target, reporter, host.namespace) as plane:
            yield plane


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


def options_of(skip_phases: Collection[str], ignore_checks: Collection[str], *, dry_run: bool) -> "Options":
    from fedctl.config.phases import ignored_checks, skipped_phases
    from fedctl.plane.options import Options

    try:
        return Options(dry_run, skipped_phases(skip_phases), ignored_checks(ignore_checks))
    except ValueError as error:
        raise InputError(str(error)) from None
