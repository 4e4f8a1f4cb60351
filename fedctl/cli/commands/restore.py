"""`fedctl restore`."""

import sys
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.advice import advised
from fedctl.base.durations import format_duration
from fedctl.base.errors import InputError
from fedctl.cli.args import member_options, options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.flags import TOPICS, only

if TYPE_CHECKING:
    from fedctl.api import Report, Restoration, RestorePlan
    from fedctl.api.parts import Effect, Forecast
    from fedctl.cli.ui.reporting import Lines

RESTORE_EXAMPLES = """
  fedctl restore karmada.tar.gz

  # Onto three PVCs; it takes every setting of init
  fedctl restore karmada.tar.gz --etcd-storage-mode PVC --storage-classes-name fast --etcd-replicas 3

  # Prove that the newest backup in a bucket can be restored; nothing changes
  fedctl restore --drill s3://backups/karmada/ --identity key.txt

  # Put back the Secret fedctl-state or fedctl-pki, and keep the live data
  fedctl restore --keep-data karmada.tar.gz

  # Roll back a restore that is under way
  fedctl restore --abort
"""


def _age_text(age: timedelta | None) -> str:
    return "and its age is not known" if age is None else f"and is {format_duration(age)} old"


def _chooses_an_image(path: str) -> bool:
    return path.startswith("images.") or path in ("etcd.local.image", "components.karmadaAPIServer.image")


def _show_drill(result: "Report[tuple[str, timedelta | None]]", *, dry_run: bool) -> None:
    from fedctl.cli.ui.table import print_table

    (namespace, age), source, counts = (
        result.detail,
        result.facts["backup"]["source"],
        result.facts["objects"],
    )
    if dry_run:
        print(f"{source} is whole, {_age_text(age)}. A drill would read it in the namespace {namespace}.")
    else:
        print_table(["RESOURCE", "OBJECTS"], [[name, str(count)] for name, count in counts.items()])
        print(f"Read all {sum(counts.values())} objects. {source} can be restored, {_age_text(age)}.")


def _summary(plan: "RestorePlan") -> str:
    lines = [
        f"The backup of {plan.created} (Karmada {plan.karmada_version}) is restored into "
        f"the namespace {plan.namespace} of {plan.host_server}, with {plan.storage} storage.",
        f"It comes from {plan.source}, {_age_text(plan.age)}. Changes made since then are not in it.",
    ]
    if plan.replaces_control_plane:
        other = " That one has another CA than the backup." * plan.replaces_ca
        lines.append(
            f"It replaces all the data of the control plane there, which is stopped meanwhile.{other}"
        )
    if plan.new_server:
        lines.append(
            f"The address changes from {plan.old_server} to {plan.new_server}: "
            "pull members need `fedctl register --replace`."
        )
    return "\n".join(lines)


def _show(result: "Restoration", *, dry_run: bool) -> None:
    from fedctl.cli.ui.output import print_changes

    if dry_run:
        print_changes(result.changes, dry_run=True)
        print("The forecast for the workloads needs the restored data. The real run shows it, and then asks.")
    else:
        print(
            f"Restored.{f' The kubeconfig is {result.kubeconfig}.' if result.kubeconfig else ''}",
            (f"`{advised('status --wait')}` shows the members coming back."),
        )


def restore(
    typed: dict[str, list[str]],
    file: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A file, s3://BUCKET/KEY, or - for stdin. Of a directory or a prefix, the newest backup.",
            show_default=False,
        ),
    ] = "",
    identities: Annotated[
        list[str] | None,
        text("--identity", "-i", metavar="FILE", help="The age or SSH key that decrypts the backup."),
    ] = None,
    yes: Annotated[
        bool,
        boolean_flag("--yes", "-y", help="Do not ask for confirmation, not even before dispatching resumes."),
    ] = False,
    deletes_data: member_options.DeleteVolumeData = False,
    abort: Annotated[bool, boolean_flag("--abort", help="Roll back an unfinished restore.")] = False,
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    drill: Annotated[
        bool,
        boolean_flag(
            "--drill", help="Only restore into a scratch Pod, read every object there, and delete it."
        ),
    ] = False,
    keep_data: Annotated[
        bool,
        boolean_flag(
            "--keep-data", help="Only put back the Secret fedctl-state or fedctl-pki, if it is gone."
        ),
    ] = False,
    without: Annotated[
        list[str] | None,
        text(
            "--without-admission-rule",
            metavar="NAME",
            help="Leave this webhook configuration or policy binding out of the restored data.",
        ),
    ] = None,
) -> None:
    """Bring a control plane back from a backup, onto its own host or an empty one.

    Members get nothing until you have seen what would change in them, and agreed.
    """
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui import consent
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import approving, present, present_change

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)
    request, keys = read_flags(typed), identities or ()
    if abort == bool(file):
        raise InputError("name a backup to restore, or pass --abort")
    if abort + drill + keep_data > 1:
        raise InputError("--abort, --drill and --keep-data exclude one another")
    if without and (abort or keep_data):
        raise InputError("--without-admission-rule has no effect with --abort or --keep-data")
    if drill:
        # A drill needs other images where the nodes cannot get the backup's.
        others = {path: texts for path, texts in typed.items() if not _chooses_an_image(path)}
        parsing.refuse_unused("--drill", others, skip_phases=skip, ignore_preflight_errors=ignore)
        trial = partial(
            api.drill,
            file,
            settings=request,
            identity_files=keys,
            without_admission_rules=without or (),
            dry_run=dry_run,
        )
        present(
            lambda reporter: trial(reporter=reporter),
            partial(_show_drill, dry_run=dry_run),
            form,
            dry_run=dry_run,
        )
        return
    if keep_data:
        parsing.refuse_unused("--keep-data", typed, skip_phases=skip, ignore_preflight_errors=ignore)
        present_change(
            partial(api.restore_secrets, file, settings=request, identity_files=keys),
            form,
            None,
            dry_run=dry_run,
        )
        return
    if file == "-" and not (yes or dry_run):
        raise InputError(
            "with the backup on standard input, no question can be answered", next_step="pass --yes"
        )
    if abort:
        parsing.refuse_unused("--abort", typed, identity=identities)
        question = "Discard the restored data, and return to what it replaced?"
        present_change(
            partial(api.abort_restore, settings=request, **chosen),
            form,
            lambda _: "The restore is rolled back.",
            dry_run=dry_run,
            ask=lambda _: confirm(question, yes=yes or dry_run),
        )
        return

    def ask_about(plan: "RestorePlan") -> None:
        print(_summary(plan), file=sys.stderr if form == "json" else sys.stdout, flush=True)
        confirm("Replace it?", yes=yes or dry_run or not plan.replaces_control_plane)

    shown: list[Forecast] = []

    def note(forecast: "Forecast") -> bool:
        shown.append(forecast)
        return True

    def call(reporter: "Lines") -> "Restoration":
        def approve_effects(effects: "list[Effect]") -> bool:
            question = "Resume dispatching to member clusters?" * bool(effects)
            asking = consent.Asking(question, yes, deletes_data, dry_run, form == "json", "insist")
            return consent.show_and_ask(asking, reporter, shown[-1])

        return api.restore(
            file,
            settings=request,
            identity_files=keys,
            approve_plan=approving(ask_about, reporter),
            approve_effects=approve_effects,
            approve_forecast=note,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            without_admission_rules=without or (),
            reporter=reporter,
            **chosen,
        )

    present(call, partial(_show, dry_run=dry_run), form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    settings = {topic: flags for topic, flags in TOPICS.items() if topic != "Version"} | only(
        "etcd.local.replicas"
    )
    settings["Component etcd"] = [
        flag for flag in settings["Component etcd"] if flag.path != "etcd.local.replicas"
    ]
    shown = ["Settings", "Host cluster", "Address", "etcd storage", "Local files"]
    options.command(app, "restore", RESTORE_EXAMPLES, shown, settings)(restore)
