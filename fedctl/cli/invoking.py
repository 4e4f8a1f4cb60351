"""Running a command with what all layers may know of it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from fedctl.base import invocation, journal, progress
from fedctl.cli.args.syntax import WORDS
from fedctl.cli.ui import advice
from fedctl.cli.ui.reporting import Lines

_WAIT_FLAGS = ("--timeout", "--wait", "--wait-component-ready-timeout", "--pod-timeout")
# `init` is one, since it replaces a running control plane's settings as readily as it starts a stopped one.
_DESTRUCTIVE = frozenset(
    {
        *(
            "addons disable",
            "adopt",
            "certs rotate-ca",
            "deinit",
            "demote",
            "diff",
            "init",
            "orphans delete",
            "restore",
        ),
        *("unjoin", "unregister", "upgrade apply"),
    }
)


def _given(ctx: Any) -> dict[str, str]:
    """The last value of each flag that the user typed, under each of its spellings."""
    given: dict[str, str] = {}
    for option in ctx.command.params:
        value, source = ctx.params.get(option.name), ctx.get_parameter_source(option.name)
        value = value[-1] if value and isinstance(value, list | tuple) else value
        if isinstance(value, str) and source.name == "COMMANDLINE":
            given |= dict.fromkeys(option.opts, value)
    return given


def _wait_seconds(ctx: Any, flag: str) -> int | None:
    option = next((option for option in ctx.command.params if flag in option.opts), None)
    if option is None or ctx.get_parameter_source(option.name).name != "COMMANDLINE":
        return None
    from fedctl.config.models.values import seconds

    value = ctx.params[option.name]
    texts = value if isinstance(value, list | tuple) else [value]
    # The command itself reports a wrong value, along with the other problems of its input.
    with contextlib.suppress(ValueError):
        limits = list(map(seconds, texts))
        # `addons` takes karmadactl's two limits under one option, and the longer one counts.
        return (min(limits) and max(limits)) if "--pod-timeout" in option.opts else limits[-1]
    return None


@contextlib.contextmanager
def invoked(ctx: Any) -> Iterator[None]:
    name, given = ctx.command_path.partition(" ")[2], _given(ctx)
    with_a_value = {flag for o in ctx.command.params if not getattr(o, "is_flag", False) for flag in o.opts}
    spellings = [flag for flag in _WAIT_FLAGS if flag in with_a_value]
    # Advice adds to the user's command line, so it keeps their spelling.
    wait_flag = next((flag for flag in spellings if flag in ctx.meta[WORDS]), next(iter(spellings), ""))
    facts = invocation.Invocation(
        wait_flag=wait_flag,
        wait_seconds=_wait_seconds(ctx, wait_flag),
        is_destructive=name in _DESTRUCTIVE or any(map(ctx.params.get, ("prune", "revoke"))),
        kubeconfig=given.get("--kubeconfig", ""),
        context=given.get("--context", ""),
        namespace_flag="--karmada-namespace" if "--karmada-namespace" in with_a_value else "--namespace",
        spell=advice.Adviser(name, given).spell,
    )
    changes = "dry_run" in ctx.params or name == "token create"
    ctx.ensure_object(list).append(name)
    with (
        invocation.running(facts),
        progress.telling(Lines().outside_a_task),
        journal.keeping() if changes else contextlib.nullcontext(),
    ):
        yield
