"""`fedctl backup`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.cli.args import member_options, options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.commands import restore as restoring

if TYPE_CHECKING:
    from fedctl.api import BackupFile

BACKUP_EXAMPLES = """
  fedctl backup karmada.tar.gz

  # It holds every key, so encrypt one that leaves your machine
  fedctl backup karmada.tar.gz.age --recipients-file ~/.ssh/id_ed25519.pub

  # Under a generated name in a bucket, where the newest seven stay
  fedctl backup s3://backups/karmada/ --keep 7 --recipients-file team.txt
"""


def backup(
    file: Annotated[
        str,
        typer.Argument(
            metavar="DESTINATION",
            help="A file, a directory, s3://BUCKET/PREFIX/, or - for stdout.",
            show_default=False,
        ),
    ],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    recipients: parsing.Recipients = None,
    recipient_files: parsing.RecipientFiles = None,
    overwrite: Annotated[
        bool, boolean_flag("--overwrite", help="Replace the file, once the new one is verified.")
    ] = False,
    without_data: Annotated[
        bool, boolean_flag("--without-data", help="Keys and settings only, for an external etcd.")
    ] = False,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    keep: Annotated[
        int | None,
        text(
            "--keep",
            metavar="N",
            help="Then delete this control plane's backups there, but for the newest N.",
        ),
    ] = None,
    allow_unencrypted: Annotated[
        bool,
        boolean_flag(
            "--allow-unencrypted", help="Send it to S3 without a recipient, with every key readable."
        ),
    ] = False,
    _timeout: member_options.ShorterWaits = "",
) -> None:
    """Write etcd's data, the keys, the settings and the state into one archive."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form = options.output_format(output)
    if file == "-" and form == "json":
        raise InputError("--output json cannot be used while the backup itself goes to standard output")
    call = partial(
        api.backup,
        file,
        api.Host(kubeconfig, context, namespace),
        recipients=recipients or (),
        recipient_files=recipient_files or (),
        overwrite=overwrite,
        with_data=not without_data,
        keep=keep,
        allow_unencrypted=allow_unencrypted,
        dry_run=dry_run,
    )
    present(
        lambda reporter: call(reporter=reporter), partial(_show, file), form, dry_run=dry_run, warns=False
    )


def _show(file: str, made: "BackupFile") -> None:
    place = "a backup to standard output" if file == "-" else made.path
    if made.size is None:
        lines = [f"Would write {place}.", *(f"Would delete {older}." for older in made.deleted)]
    else:
        secrecy = "It is encrypted." if made.encrypted else "It holds every key, unencrypted."
        lines = [f"Wrote and verified {place} ({made.size / 2**20:.1f} MiB). {secrecy}"]
        lines += [f"Deleted {older}." for older in made.deleted]
    print(*lines, sep="\n", file=sys.stderr if file == "-" else sys.stdout)


def add_to(app: typer.Typer) -> None:
    options.command(app, "backup", BACKUP_EXAMPLES)(backup)
    restoring.add_to(app)
