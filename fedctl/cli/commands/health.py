"""`fedctl status`, `verify` and `support-bundle`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.cli.args import member_options, options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api import Status
    from fedctl.api.parts import Line
    from fedctl.cli.ui.reporting import Lines

_MOST_HEALTHY_MEMBERS = 10
_MARKS = {"ok": "ok", "warning": "WARN", "broken": "FAIL"}


def _condensed(lines: "list[Line]") -> "list[Line]":
    """A large fleet would push the findings off the screen."""
    healthy = [line for line in lines if (line.area, line.level) == ("Members", "ok")]
    if len(healthy) <= _MOST_HEALTHY_MEMBERS:
        return lines
    summary = healthy[0]._replace(
        subject=f"{len(healthy)} members", text=(f"Ready; `{advised('members list')}` has each")
    )
    hidden = set(healthy[:-1])
    return [summary if line is healthy[-1] else line for line in lines if line not in hidden]


def _print_report(result: "Status") -> None:
    print(f"Karmada {result.karmada_version} in the namespace {result.namespace}, at {result.server}")
    lines, area = _condensed(result.findings), ""
    width = min(max(len(line.subject) for line in lines), 36)
    for line in lines:
        if line.area != area:
            print(area := line.area)
        print(f"  {_MARKS[line.level]:4}  {line.subject:{width}}  {' '.join(line.text.split())}")
        if line.next_step:
            print(f"        Next: {line.next_step}")


def _print_metrics(result: "Status") -> None:
    print(result.metrics, end="")


def status(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    wait: Annotated[bool, boolean_flag("--wait", help="Check again until nothing is broken.")] = False,
    timeout: Annotated[
        str, text("--timeout", metavar="DURATION", help="For --wait; 0 for none. Default: 5m.")
    ] = "5m",
    output: Annotated[
        str, text("--output", "-o", metavar="FORMAT", help="text, json or prometheus.")
    ] = "text",
) -> None:
    """Show how the control plane and its members are doing, and fail if something is broken. It changes nothing."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form, seconds = (
        options.output_format(output, "prometheus"),
        member_options.seconds_of("--timeout", timeout),
    )

    def call(reporter: "Lines") -> "Status":
        if not wait and invocation.current().wait_seconds is not None:
            reporter.warn("--timeout has no effect without --wait")
        reporter.start_clock("status")
        return api.status(
            api.Host(kubeconfig, context, namespace), wait=wait, timeout=seconds, reporter=reporter
        )

    result = present(call, _print_metrics if form == "prometheus" else _print_report, form)
    if broken := result.broken:
        raise FedctlError(
            f"{len(broken)} broken; the first is {broken[0].subject}: {broken[0].text}",
            next_step=broken[0].next_step,
        )


def verify(
    kubeconfig: member_options.PlaneKubeconfig = "",
    context: member_options.PlaneContext = "",
    namespace: options.Namespace = "",
    wait: Annotated[str, member_options.waiting("1m")] = "1m",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Send a ConfigMap to every member, time its arrival, and delete it again."""
    from fedctl import api
    from fedctl.cli.ui.output import print_changes
    from fedctl.cli.ui.presenting import present
    from fedctl.cli.ui.table import print_table

    def show(result: api.Report[None]) -> None:
        if dry_run:
            print_changes(result.changes or (), dry_run=True)
        elif arrivals := result.facts["members"]:
            rows = [
                [one["name"], one["problem"] or f"arrived after {one['seconds']:.1f} s"] for one in arrivals
            ]
            print_table(["MEMBER", "RESULT"], rows)

    form, timeout = options.output_format(output), member_options.seconds_of("--wait", wait)
    call = partial(api.verify, api.Host(kubeconfig, context, namespace), timeout=timeout, dry_run=dry_run)
    present(lambda reporter: call(reporter=reporter), show, form, dry_run=dry_run)


def support_bundle(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Default: fedctl-support-TIME.tar.gz.", show_default=False)
    ] = "",
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Write the status, logs, events and objects into one archive, with no secret in it."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    def show(result: api.Report[None]) -> None:
        verb, count = "Would write" if dry_run else "Wrote", len(result.facts["contents"])
        print(f"{verb} {result.facts['file']} with {count} files.")

    call = partial(api.support_bundle, file, api.Host(kubeconfig, context, namespace), dry_run=dry_run)
    present(
        lambda reporter: call(reporter=reporter),
        show,
        options.output_format(output),
        dry_run=dry_run,
        warns=False,
    )


def add_to(app: typer.Typer) -> None:
    options.command(app, "status", "\n  fedctl status --wait --timeout 2m")(status)
    options.command(app, "verify")(verify)
    options.command(app, "support-bundle")(support_bundle)
