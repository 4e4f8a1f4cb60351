"""`fedctl certs rotate-ca`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError, not_one_of
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.flags import only

if TYPE_CHECKING:
    from fedctl.lifecycle.rotation.loose_ends import LooseEnd
    from fedctl.lifecycle.rotation.stages import Report

EXAMPLES = """
  # After a leak: all three stages
  fedctl certs rotate-ca

  # As planned work: hand out new kubeconfigs while the old ones still work
  fedctl certs rotate-ca --until trust
  fedctl kubeconfig --user alice > alice.config
  fedctl certs rotate-ca
"""
_QUESTION = (
    "Every kubeconfig and ServiceAccount token from before the rotation stops working, "
    "and every component restarts. Rotate the CAs?"
)
_AFTER = {
    "trust": "Both the old and the new CAs are trusted. A kubeconfig that you issue from now on outlasts the rotation. "
    "To continue: fedctl certs rotate-ca",
    "reissue": "Every certificate is from the new CAs. An old kubeconfig no longer trusts the API server, "
    "but its credential is still accepted. To end that: fedctl certs rotate-ca",
    "drop": "The old CAs and the old ServiceAccount key are no longer trusted. "
    "Earlier backups hold the old keys, so take a new one: fedctl backup FILE",
}


def _print_list(heading: str, entries: "list[LooseEnd]") -> None:
    from fedctl.cli.ui import advice

    if entries:
        print(f"\n{heading}\n")
        print("\n".join(advice.in_detail(str(entry)) for entry in entries))


def _show(report: "Report", form: str, warnings: list[str], *, abort: bool, dry_run: bool) -> None:
    from fedctl.cli.ui import advice
    from fedctl.cli.ui.output import changes_json, print_changes, print_json

    assert report.outcome is not None
    rotation, last = report.outcome.install.state.rotation, report.stages[-1]
    if form == "json":
        about = {
            "stages": list(report.stages),
            "finished": rotation is None,
            "caCertHash": None
            if dry_run
            else rotation.targets["ca"]
            if rotation
            else report.outcome.install.pki.ca_hash,
            "kubeconfigs": sorted(report.kubeconfigs),
            "dependents": [entry.as_json() for entry in report.dependents],
            "exposed": [entry.as_json() for entry in report.exposed],
        }
        print_json(changes_json(report.outcome.changes, warnings, dry_run=dry_run) | about)
        return
    if dry_run:
        print(f"Stages to run: {', '.join(report.stages)}. The first would change:")
        print_changes(report.outcome.changes, dry_run=True)
    else:
        print(
            "The rotation is undone, and only the old CAs are trusted."
            if abort
            else advice.in_prose(_AFTER[last])
        )
        for path in sorted(report.kubeconfigs):
            print(f"{path} is up to date.")
    _print_list(
        "These were cut off:" if last == "drop" else "These still depend on the old keys:", report.dependents
    )
    _print_list("A rotation does not replace these. After a leak, deal with each:", report.exposed)


def rotate_ca(
    typed: dict[str, list[str]],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    until: Annotated[
        str,
        text("--until", metavar="STAGE", help="Stop after trust, reissue or drop. Default: drop, the last."),
    ] = "",
    abort: Annotated[
        bool, boolean_flag("--abort", help="Go back to the old CAs, until the last stage begins.")
    ] = False,
    force: Annotated[
        bool,
        boolean_flag("--force", help="Continue although members or tokens still depend on the old keys."),
    ] = False,
    yes: options.Yes = False,
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Replace the CAs and the ServiceAccount key, which ends every credential that they have signed.

    It has three stages: trust both the old and the new CAs, reissue every certificate, and drop the old CAs.
    """
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.rotation import stages
    from fedctl.plane import operations
    from fedctl.plane.access.host import open_host
    from fedctl.plane.plan.request import read_request

    form = options.output_format(output)
    purpose = operations.ABORT_ROTATION if abort else operations.ROTATE_CA
    chosen = parsing.run_options(purpose, skip, ignore, dry_run=dry_run)
    last = next((stage for stage in stages.STAGES if stage == (until or "drop")), None)
    if last is None:
        raise InputError(f"--until: {not_one_of(until, stages.STAGES)}")
    asked = read_request(typed)
    if abort and (until or asked.supplied):
        raise InputError("--abort cannot be combined with --until or --ca-cert-file")
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        gate = Gate(host, dry_run=dry_run)
        request = stages.prepare(gate, store, asked, chosen, reporter)
        report = stages.Report(stages.stages_of(request, last))
        with reporter.paused():
            confirm(_QUESTION, yes=yes or dry_run or abort or not {"trust", "reissue"} <= {*report.stages})
        stages.rotate(gate, store, request, report, chosen, reporter, force=force)
    _show(report, form, reporter.warnings, abort=abort, dry_run=dry_run)


def add_to_group(certs: typer.Typer) -> None:
    settings = only(
        "certificates.caCertFile", "certificates.caKeyFile", "karmadaDataPath", "waitComponentReadyTimeout"
    )
    options.command(certs, "rotate-ca", EXAMPLES, topics=settings)(rotate_ca)
