"""`fedctl certs rotate-ca`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.advice import advised
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.flags import FEW_SETTINGS, only

if TYPE_CHECKING:
    from fedctl.api import Report
    from fedctl.api.parts import LooseEnd, Rotation
    from fedctl.cli.ui.reporting import Lines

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
    "To continue",
    "reissue": "Every certificate is from the new CAs. An old kubeconfig no longer trusts the API server, "
    "but its credential is still accepted. To end that",
    "drop": "The old CAs and the old ServiceAccount key are no longer trusted. "
    "Earlier backups hold the old keys, so take a new one",
}


def _print_list(heading: str, entries: "list[LooseEnd]") -> None:

    if entries:
        print(f"\n{heading}\n")
        print("\n".join(map(str, entries)))


def _show(result: "Report[Rotation]", *, abort: bool, dry_run: bool) -> None:
    from fedctl.cli.ui.output import print_changes

    report, last = result.detail, result.detail.stages[-1]
    if dry_run:
        print(f"Stages to run: {', '.join(report.stages)}. The first would change:")
        print_changes(result.changes or (), dry_run=True)
    else:
        print(
            "The rotation is undone, and only the old CAs are trusted."
            if abort
            else f"{_AFTER[last]}: {advised('backup FILE' if last == 'drop' else 'certs rotate-ca')}"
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
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import approving, present

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)

    def ask(planned: "Report[Rotation]") -> None:
        confirm(
            _QUESTION, yes=yes or dry_run or abort or not {"trust", "reissue"} <= {*planned.detail.stages}
        )

    def call(reporter: "Lines") -> "Report[Rotation]":
        return api.rotate_ca(
            api.Host(kubeconfig, context, namespace),
            read_flags(typed),
            until=until,
            abort=abort,
            force=force,
            approve=approving(ask, reporter),
            dry_run=dry_run,
            reporter=reporter,
            **chosen,
        )

    present(call, lambda result: _show(result, abort=abort, dry_run=dry_run), form, dry_run=dry_run)


def add_to_group(certs: typer.Typer) -> None:
    options.command(certs, "rotate-ca", EXAMPLES, topics=only(*FEW_SETTINGS["certs rotate-ca"]))(rotate_ca)
