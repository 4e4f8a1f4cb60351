"""`fedctl restore`."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.durations import format_duration
from fedctl.base.errors import InputError
from fedctl.cli.args import member_options, options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.ui import advice
from fedctl.config.flags import TOPICS, only

if TYPE_CHECKING:
    from fedctl.api import RestorePlan
    from fedctl.lifecycle.restore.resuming import Effect
    from fedctl.plane.options import Options
    from fedctl.plane.plan.request import Request
    from fedctl.workloads.forecast.result import Forecast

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


def _backup_json(source: object, created: object, age: timedelta | None) -> dict[str, object]:
    return {"source": str(source), "created": created, "ageSeconds": age and round(age.total_seconds())}


def _chooses_an_image(path: str) -> bool:
    return path.startswith("images.") or path in ("etcd.local.image", "components.karmadaAPIServer.image")


def _drill(
    file: str, identities: list[str], request: "Request", form: str, without: list[str], *, dry_run: bool
) -> None:
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.cli.ui.table import print_table
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.restore.drill import drill
    from fedctl.lifecycle.restore.source import opened

    with opened(file, identities, request) as (backup, host, store), reporting() as reporter:
        counts = drill(Gate(host, dry_run=dry_run), store, backup, request, reporter, without)
    if form == "json":
        about = _backup_json(backup.path, backup.manifest.get("created"), backup.age)
        print_json({"dryRun": dry_run, "backup": about, "objects": counts, "warnings": reporter.warnings})
    elif dry_run:
        print(
            f"{backup.path} is whole, {_age_text(backup.age)}. "
            f"A drill would read it in the namespace {store.namespace}."
        )
    else:
        print_table(["RESOURCE", "OBJECTS"], [[name, str(count)] for name, count in counts.items()])
        print(
            f"Read all {sum(counts.values())} objects. {backup.path} can be restored, {_age_text(backup.age)}."
        )


def _keep_data(file: str, identities: list[str], request: "Request", form: str, *, dry_run: bool) -> None:
    from fedctl.cli.ui.output import changes_json, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.restore.keep_data import put_back
    from fedctl.lifecycle.restore.source import opened

    with opened(file, identities, request) as (backup, host, store), reporting() as reporter:
        gate = Gate(host, dry_run=dry_run)
        install = put_back(gate, store, backup, reporter)
        if install.state.operation == "removed" and not dry_run:
            reporter.warn(
                "the control plane is not running. To start it on the data that it left: fedctl init"
            )
    if form == "json":
        about = _backup_json(backup.path, backup.manifest.get("created"), backup.age)
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=dry_run) | {"backup": about})
    else:
        print_changes(gate.changes, dry_run=dry_run)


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


def _abort(request: "Request", chosen: "Options", form: str, *, yes: bool) -> None:
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.restore.abort import abort, under_way
    from fedctl.plane.access.host import open_requested_host

    with open_requested_host(request) as (host, store), reporting() as reporter:
        gate = Gate(host, dry_run=chosen.dry_run)
        under_way(store)
        confirm("Discard the restored data, and return to what it replaced?", yes=yes or chosen.dry_run)
        abort(gate, store, chosen, reporter)
    if form == "json":
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=chosen.dry_run))
    elif chosen.dry_run:
        print_changes(gate.changes, dry_run=True)
    else:
        print("The restore is rolled back.")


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
    from fedctl.cli.ui import consent
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.plane.plan.request import read_request

    form, chosen = (
        options.output_format(output),
        parsing.run_options("restore", skip, ignore, dry_run=dry_run),
    )
    request = read_request(typed)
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
        return _drill(file, identities or [], request, form, without or [], dry_run=dry_run)
    if keep_data:
        parsing.refuse_unused("--keep-data", typed, skip_phases=skip, ignore_preflight_errors=ignore)
        return _keep_data(file, identities or [], request, form, dry_run=dry_run)
    if file == "-" and not (yes or dry_run):
        raise InputError(
            "with the backup on standard input, no question can be answered", next_step="pass --yes"
        )
    if abort:
        parsing.refuse_unused("--abort", typed, identity=identities)
        return _abort(request, chosen, form, yes=yes)

    def approve_plan(plan: "RestorePlan") -> bool:
        print(_summary(plan), file=sys.stderr if form == "json" else sys.stdout, flush=True)
        confirm("Replace it?", yes=yes or dry_run or not plan.replaces_control_plane)
        return True

    shown: list[Forecast] = []

    def approve_effects(effects: "list[Effect]") -> bool:
        question = "Resume dispatching to member clusters?" * bool(effects)
        asking = consent.Asking(question, yes, deletes_data, dry_run, form == "json", "insist")
        return consent.show_and_ask(asking, reporter, shown[-1])

    def note(forecast: "Forecast") -> bool:
        shown.append(forecast)
        return True

    with reporting() as reporter:
        result = api.restore(
            file,
            settings=request,
            identity_files=identities or (),
            approve_plan=approve_plan,
            approve_effects=approve_effects,
            approve_forecast=note,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            skip_phases=chosen.skipped,
            ignore_checks=chosen.ignored,
            without_admission_rules=without or (),
            reporter=reporter,
        )
    path = result.kubeconfig and str(result.kubeconfig)
    if form == "json":
        members = [effect.as_json() for effect in result.members]
        about = {
            "namespace": result.namespace,
            "server": result.server,
            "kubeconfig": path,
            "members": members,
            "forecast": result.forecast and result.forecast.as_json(),
            "backup": result.plan and _backup_json(result.plan.source, result.plan.created, result.plan.age),
        }
        print_json(changes_json(result.changes, reporter.warnings, dry_run=dry_run) | about)
    elif dry_run:
        print_changes(result.changes, dry_run=True)
        print("The forecast for the workloads needs the restored data. The real run shows it, and then asks.")
    else:
        print(
            f"Restored.{f' The kubeconfig is {path}.' if path else ''}",
            advice.in_prose("`fedctl status --wait` shows the members coming back."),
        )
    return None


def add_to(app: typer.Typer) -> None:
    settings = {topic: flags for topic, flags in TOPICS.items() if topic != "Version"} | only(
        "etcd.local.replicas"
    )
    settings["Component etcd"] = [
        flag for flag in settings["Component etcd"] if flag.path != "etcd.local.replicas"
    ]
    shown = ["Settings", "Host cluster", "Address", "etcd storage", "Local files"]
    options.command(app, "restore", RESTORE_EXAMPLES, shown, settings)(restore)
