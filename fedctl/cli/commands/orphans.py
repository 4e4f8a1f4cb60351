"""`fedctl orphans list | adopt | delete`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import FedctlError, InputError
from fedctl.base.text import counted, split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.workloads.orphans.finding import Search
    from fedctl.workloads.orphans.settling import Choice

EXAMPLES = """
  fedctl orphans list
  fedctl orphans adopt deployment/web -n shop
  fedctl orphans delete --all -C east --dry-run
"""
Named = Annotated[
    list[str] | None, typer.Argument(metavar="[KIND/NAME...]", help="Orphans, as listed.", show_default=False)
]
Every = Annotated[bool, boolean_flag("--all", help="Every orphan, within -n and -C.")]
Within = Annotated[str, text("--namespace", "-n", metavar="NAME", help="Only in this namespace.")]
Members = Annotated[
    list[str] | None,
    text("--clusters", "-C", metavar="NAMES", help="Only on these members, separated by commas."),
]


def _choice(words: list[str] | None, namespace: str, members: list[str] | None, *, every: bool) -> "Choice":
    if every == bool(words):
        raise InputError("name the orphans as KIND/NAME, or pass --all")
    within = shared.checked_namespace(namespace)

    from fedctl.workloads.orphans.settling import Choice
    from fedctl.workloads.reading.get import parse_words

    return Choice(
        parse_words(words) if words else [], within, list(dict.fromkeys(split_commas(members or [])))
    )


def _as_json(search: "Search") -> dict[str, Any]:
    from fedctl.base.objects import Ref
    from fedctl.workloads.bindings import ref_json

    return {
        "orphans": [{"member": member, "object": ref_json(Ref.of(obj))} for member, obj in search.orphans],
        "unseen": [{"member": member, "cause": cause} for member, cause in search.unseen.items()],
    }


def _raise_if_any_is_unseen(search: "Search", *, left: str | None = None) -> None:
    if search.unseen:
        sys.stdout.flush()
        raise FedctlError(
            f"{counted(len(search.unseen), 'member')} could not be searched:",
            details=[f"- {member}: {cause}" for member, cause in search.unseen.items()],
            left=left,
            next_step="see which are Ready: fedctl members list",
        )


def list_orphans(
    object_namespace: Within = "",
    members: Members = None,
    output: options.Output = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """List what Karmada once sent to members and no longer knows of."""
    form, choice = options.output_format(output), _choice(None, object_namespace, members, every=True)

    from fedctl.base.objects import Ref
    from fedctl.cli.ui.consent import showing_progress
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.cli.ui.table import print_table
    from fedctl.workloads.advice import kind_word

    with (
        reporting() as reporter,
        shared.opened_plane(kubeconfig, context, namespace, reporter) as plane,
        showing_progress(reporter),
    ):
        search = choice.among(plane.cluster)
    refs = [(member, Ref.of(obj)) for member, obj in search.orphans]
    if form == "json":
        print_json(_as_json(search))
    elif refs:
        rows = ([ref.namespace or "-", f"{kind_word(ref)}/{ref.name}", member] for member, ref in refs)
        print_table(("NAMESPACE", "NAME", "CLUSTER"), rows)
    else:
        print(f"No orphan on {counted(search.searched, 'member')}.")
    _raise_if_any_is_unseen(search)


def _settling(verb: str, summary: str) -> options.Function:
    def settle(
        words: Named = None,
        every: Every = False,
        object_namespace: Within = "",
        members: Members = None,
        yes: options.Yes = False,
        deletes_data: shared.DeleteVolumeData = False,
        dry_run: options.DryRun = False,
        output: options.Output = "text",
        kubeconfig: shared.PlaneKubeconfig = "",
        context: shared.PlaneContext = "",
        namespace: shared.PlaneNamespace = "",
        _timeout: shared.ShorterWaits = "",
    ) -> None:
        form, choice = options.output_format(output), _choice(words, object_namespace, members, every=every)

        from fedctl.cli.ui import consent
        from fedctl.cli.ui.output import changes_json, print_changes, print_json
        from fedctl.cli.ui.reporting import reporting
        from fedctl.kube.gate import Gate
        from fedctl.workloads.orphans.settling import Adoption, Deletion

        with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
            with consent.showing_progress(reporter):
                search, gate = choice.among(plane.cluster), Gate(plane.cluster, dry_run=dry_run)
            run = (Adoption if verb == "Adopt" else Deletion)(plane, search.orphans)
            question = f"{verb} {counted(len(search.orphans), 'orphan')}?" * bool(search.orphans)
            asking = consent.Asking(question, yes, deletes_data, dry_run, form == "json", "ask")
            forecast = consent.obtain(run.plan, asking, reporter)
            run.carry_out(gate)
        if form == "json":
            about = _as_json(search) | {"forecast": forecast.as_json()}
            print_json(changes_json(gate.changes, reporter.warnings, dry_run=dry_run) | about)
        else:
            print_changes(gate.changes, dry_run=dry_run)
        _raise_if_any_is_unseen(search, left="any orphans on those are as they were")

    settle.__doc__ = summary
    return settle


def add_to(app: typer.Typer) -> None:
    group = options.group(
        "List the objects that members run and Karmada has forgotten; take them back, or delete them."
    )
    options.command(group, "list", EXAMPLES)(list_orphans)
    adopting = "Give orphans a template and a policy, so that Karmada manages them again as they are."
    options.command(group, "adopt", EXAMPLES)(_settling("Adopt", adopting))
    options.command(group, "delete", EXAMPLES)(_settling("Delete", "Delete orphans from their members."))
    app.add_typer(group, name="orphans")
