"""A client of the `kubernetes` package, for a control plane or one of its members."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fedctl.api.calls import CURRENT_CONTEXT, Host, as_one_command
from fedctl.base.errors import InputError
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.kube.lending import ApiClient


@contextlib.contextmanager
def client(
    host: Host = CURRENT_CONTEXT, *, member: str = "", reporter: Reporter | None = None
) -> Iterator["ApiClient"]:
    """`host` may also name the control plane's own kubeconfig. A `member` is reached through the cluster proxy."""
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.lending import lend_client
    from fedctl.member.cluster.lookup import find_members
    from fedctl.member.cluster.plane import open_plane
    from fedctl.member.cluster.proxy import proxy_path

    if not isinstance(member, str):
        # None would be taken for no member, and what was meant for one would go to the control plane.
        raise InputError(f"member: expected a string, not {type(member).__name__}")
    path = proxy_path(member) if member else ""
    with contextlib.ExitStack() as stack:
        # Only the opening counts as a call, so that a call in the caller's block is one of its own.
        with as_one_command(changes=False):
            target = load_target(host.kubeconfig, host.context)
            plane = stack.enter_context(open_plane(target, reporter or Reporter(), host.namespace))
            if member:
                find_members(plane.cluster, [member])
        yield stack.enter_context(contextlib.closing(lend_client(plane.cluster, path)))
