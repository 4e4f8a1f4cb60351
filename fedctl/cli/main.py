"""The entry point, and the one place where an error becomes text and an exit code."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from fedctl import __version__
from fedctl.base.errors import FedctlError
from fedctl.cli import commands, options

INTERRUPTED = 130

app = options.group("Install and look after a Karmada multi-cluster control plane.")
commands.add_all(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from fedctl.config.releases import DEFAULT_RELEASE

        print(f"fedctl {__version__} (installs Karmada {DEFAULT_RELEASE.karmada})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@options.command(app, "version")
def _version() -> None:
    """Print fedctl's version, and that of the Karmada it installs."""
    _print_version(True)


def _report(error: Exception) -> int:
    if options.debugging:
        import traceback

        traceback.print_exception(error)
    if isinstance(error, FedctlError):
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code
    if isinstance(error, OSError):
        print(f"Error: {error}", file=sys.stderr)
    else:
        # The text of an unforeseen error could quote a key.
        print(f"Error: a fault in fedctl ({type(error).__name__}); --debug shows where", file=sys.stderr)
    return 1


def run() -> NoReturn:
    # A job runner's SIGTERM releases the lock, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code: int | str | None = 0
    try:
        app(prog_name="fedctl", max_content_width=110, help_option_names=["--help", "-h"])
    except SystemExit as ending:
        code = ending.code
    except Exception as error:
        code = _report(error)
    if code == INTERRUPTED:
        print("Interrupted. Nothing is lost: run the same command again to resume.", file=sys.stderr)
        sys.stdout.flush()
        # Threads that are in the middle of a request would delay an ordinary exit.
        os._exit(INTERRUPTED)
    sys.exit(code)
