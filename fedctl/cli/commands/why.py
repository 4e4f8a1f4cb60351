"""`fedctl why`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import FedctlError, InputError
from fedctl.base.text import counted, one_line, some_of
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api.parts import Explanation, Step, Survey

EXAMPLES = """
  fedctl why deployment/web -n shop

  # Why is it not on that member?
  fedctl why deploy/web -n shop --member east

  fedctl why --all
"""
_MARKS = {"ok": "ok", "warning": "WARN", "stale": "STALE", "broken": "FAIL"}
_SOURCES = {"karmada": "Karmada", "member": "on the member", "inferred": "inferred"}
_MOST_MEMBERS = 10


def _is_heading(step: "Step") -> bool:
    return step.link == "target"


def _condensed(steps: "Sequence[Step]") -> "list[Step]":
    """The members with a fault come first, and a large fleet does not push the rest off the screen."""
    members = sorted(filter(_is_heading, steps), key=lambda step: not step.has_fault)
    shown, hidden = (
        [*(step for step in steps if not _is_heading(step)), *members[:_MOST_MEMBERS]],
        members[_MOST_MEMBERS:],
    )
    if not hidden:
        return shown
    faulty = sum(step.has_fault for step in hidden)
    more = f"{counted(len(hidden), 'more member')}, {faulty} with a fault; --member or -o json shows each"
    return [*shown, hidden[0]._replace(text=more, children=())]


def _tree(steps: "Sequence[Step]", indent: str = "", link: str = "") -> Iterator[str]:

    for at, step in enumerate(steps, 1):
        branch, below = ("`- ", "   ") if at == len(steps) else ("|- ", "|  ")
        title = "" if step.link == link else f"{step.link}: "
        mark = "" if step.level == "note" else f"{_MARKS[step.level]} "
        heading = one_line(
            step.text if _is_heading(step) else f"{mark}{title}{step.text} [{_SOURCES[step.source]}]"
        )
        yield f"{indent}{branch}{heading}"
        if step.next_step and step.level != "broken":
            yield f"{indent}{below}   Fix: {step.next_step}"
        yield from _tree(step.children, indent + below, step.link)


def _verdict(explanation: "Explanation") -> str:
    if unseen := some_of(step.member for step in explanation.unseen):
        return f"fedctl found no broken link, but could not see what runs on {unseen}."
    return "No link is broken."


def _show_one(explanation: "Explanation") -> None:
    verdict = [] if explanation.broken else [_verdict(explanation)]
    print(explanation.facts.ref, *_tree(_condensed(explanation.steps)), *verdict, sep="\n")


def _show_all(found: "Survey") -> None:
    for title, entries in found.by_title().items():
        print(
            f"{title} ({len(entries)})",
            *(one_line(f"  {ref}: {step.text}") for ref, step in entries),
            sep="\n",
        )
    if not found.troubled:
        seen = counted(found.total - len(found.unseen), "object") + " that fedctl could see" * bool(
            found.unseen
        )
        print(f"No link is broken in {seen}.")


def _kind_and_name(words: list[str]) -> tuple[str, str]:
    kind, _, name = "/".join(words).partition("/")
    if not (kind and name) or "/" in name:
        raise InputError("name one object as KIND/NAME, such as deployment/web; or pass --all")
    return kind, name


def why(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND/NAME]", help="An object in the control plane, of any kind.", show_default=False
        ),
    ] = None,
    object_namespace: shared.ObjectNamespace = "",
    member: Annotated[
        str, text("--member", metavar="NAME", help="Explain why it is, or is not, on this member.")
    ] = "",
    every: Annotated[
        bool,
        boolean_flag(
            "--all", "-A", help="List every troubled workload by cause, in all namespaces or that of -n."
        ),
    ] = False,
    request_timeout: shared.RequestTimeout = "5s",
    output: options.Output = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """Follow an object from its policy to its Pods, and name the first broken link. It changes nothing."""
    form, seconds = options.output_format(output), shared.request_seconds(request_timeout)
    within = shared.checked_namespace(object_namespace)
    if every and (words or member):
        raise InputError("--all takes neither an object nor --member")
    kind, name = ("", "") if every else _kind_and_name(words or [])

    from fedctl import api
    from fedctl.cli.ui.presenting import present

    host = api.Host(kubeconfig, context, namespace)
    if every:
        survey = partial(api.why_all, host, namespace=within, request_timeout=seconds)
        found = present(lambda reporter: survey(reporter=reporter), _show_all, form)
        if count := sum(map(len, found.troubled.values())):
            cause = f"{count} of {counted(found.total, 'object')} with a broken link"
            raise FedctlError(cause, next_step=found.next_step)
        return
    explain = partial(api.why, kind, name, host, namespace=within, member=member, request_timeout=seconds)
    if broken := present(lambda reporter: explain(reporter=reporter), _show_one, form).broken:
        cause = f"the first broken link is the {broken.link}: {one_line(broken.text)}"
        raise FedctlError(cause, next_step=broken.next_step)


def add_to(app: typer.Typer) -> None:
    options.command(app, "why", EXAMPLES)(why)
