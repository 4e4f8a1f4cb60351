"""`fedctl status`, `verify` and `support-bundle`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base import invocation
from fedctl.base.errors import FedctlError
from fedctl.cli.args import member_options, options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.ui import advice

if TYPE_CHECKING:
    from fedctl.api import Status
    from fedctl.health.lines import Line

_MOST_HEALTHY_MEMBERS = 10
_MARKS = {"ok": "ok", "warning": "WARN", "broken": "FAIL"}


def _condensed(lines: "list[Line]") -> "list[Line]":
    """A large fleet would push the findings off the screen."""
    healthy = [line for line in lines if (line.area, line.level) == ("Members", "ok")]
    if len(healthy) <= _MOST_HEALTHY_MEMBERS:
        return lines
    summary = healthy[0]._replace(
        subject=f"{len(healthy)} members", text=advice.in_prose("Ready; `fedctl members list` has each")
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
            print(f"        Next: {advice.in_step(line.next_step)}")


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
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import Lines

    form, progress = options.output_format(output, "prometheus"), Lines()
    seconds = member_options.seconds_of("--timeout", timeout)
    if not wait and invocation.current().wait_seconds is not None:
        progress.warn("--timeout has no effect without --wait")
    progress.begin("status")
    result = api.status(
        api.Host(kubeconfig, context, namespace), wait=wait, timeout=seconds, reporter=progress
    )
    if form == "json":
        print_json(
            {
                "namespace": result.namespace,
                "karmadaVersion": result.karmada_version,
                "server": result.server,
                "healthy": result.healthy,
                "findings": [line.as_json() for line in result.findings],
                "certificates": [entry.as_json() for entry in result.certificates],
                "members": result.members,
                "workloads": result.workloads,
                "maintenance": result.maintenance,
            }
        )
    elif form == "prometheus":
        print(result.metrics, end="")
    else:
        _print_report(result)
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
    from fedctl.cli.ui.output import changes_json, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.cli.ui.table import print_table
    from fedctl.health import canary
    from fedctl.kube.gate import Gate

    form, timeout = options.output_format(output), member_options.seconds_of("--wait", wait)
    with (
        reporting() as reporter,
        member_options.opened_plane(kubeconfig, context, namespace, reporter) as plane,
    ):
        gate = Gate(plane.cluster, dry_run=dry_run)
        arrivals = canary.verify(gate, timeout, reporter)
    if form == "json":
        members = [{"name": a.member, "seconds": a.seconds, "problem": a.problem or None} for a in arrivals]
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=dry_run) | {"members": members})
    elif dry_run:
        print_changes(gate.changes, dry_run=True)
    elif arrivals:
        print_table(
            ["MEMBER", "RESULT"],
            [[a.member, a.problem or f"arrived after {a.seconds:.1f} s"] for a in arrivals],
        )
    if not (arrivals or gate.changes):
        raise FedctlError(
            "there is no member to send a test workload to",
            next_step="add one: fedctl register, or fedctl join",
        )
    if (failed := [a.member for a in arrivals if a.problem]) and not dry_run:
        raise FedctlError(f"the canary did not reach {', '.join(failed)}", next_step="fedctl status")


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
    from fedctl.base.files import user_path
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.health import bundle
    from fedctl.lifecycle.backup.create import check_target
    from fedctl.plane.access.host import open_host

    form = options.output_format(output)
    path = user_path(file or time.strftime("fedctl-support-%Y%m%dT%H%M%SZ.tar.gz", time.gmtime()))
    check_target(path, overwrite=False)
    with (
        open_host(kubeconfig, context, namespace) as (host, store),
        reporting() as reporter,
        reporter.task("collect"),
    ):
        files = bundle.collect(host, store.install(), reporter)
    if not dry_run:
        bundle.write(path, files)
    if form == "json":
        print_json({"dryRun": dry_run, "file": str(path), "contents": sorted(files)})
    else:
        print(f"{'Would write' if dry_run else 'Wrote'} {path} with {len(files)} files.")


def add_to(app: typer.Typer) -> None:
    options.command(app, "status", "\n  fedctl status --wait --timeout 2m")(status)
    options.command(app, "verify")(verify)
    options.command(app, "support-bundle")(support_bundle)
