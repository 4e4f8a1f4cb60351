"""The entry point, and the one place where an error becomes text and an exit code."""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from fedctl import __version__
from fedctl.base.errors import FedctlError
from fedctl.cli import commands
from fedctl.cli.args import options

INTERRUPTED = 130

DIFF_FAILED = 5
"""In place of 1, which from `diff` means that there are differences."""

_RUN_UNTIL_INTERRUPTED = ("get", "logs")


def _print_version() -> None:
    from fedctl.config.releases import DEFAULT_RELEASE

    print(f"fedctl {__version__} (installs Karmada {DEFAULT_RELEASE.karmada})")


def _completion() -> Any:
    return importlib.import_module("fedctl.cli.commands.completion")


def _instead_of_a_command(flag: str, work: Callable[[], None], help: str) -> Any:
    """A flag that does `work` in place of any command."""

    def on_parsing(ctx: typer.Context, wanted: bool) -> None:
        if wanted and not ctx.resilient_parsing:
            work()
            raise typer.Exit

    return typer.Option(flag, callback=on_parsing, is_eager=True, help=help)


_VERSION = _instead_of_a_command("--version", _print_version, "Print the version.")
_INSTALL = _instead_of_a_command(
    "--install-completion", lambda: _completion().install(), "Install completion for the current shell."
)
_SHOW = _instead_of_a_command(
    "--show-completion", lambda: _completion().show(), "Print the completion script for the current shell."
)


def _root(
    version: Annotated[bool, _VERSION] = False,
    install_completion: Annotated[bool, _INSTALL] = False,
    show_completion: Annotated[bool, _SHOW] = False,
) -> None:
    pass


def _version() -> None:
    """Print fedctl's version, and that of the Karmada it installs."""
    _print_version()


def build_app(first_word: str = "") -> typer.Typer:
    """Building every command's flags takes Typer a tenth of a second, so a command line gets only its own."""
    app = options.group("Install and look after a Karmada multi-cluster control plane.")
    app.callback()(_root)
    own = [module for module, names in commands.MODULES.items() if first_word in names]
    commands.add_all(app, own or commands.MODULES)
    options.command(app, "version")(_version)
    return app


def _app_for(words: list[str]) -> typer.Typer:
    if words in (["--help"], ["-h"], ["help"]):
        with options.names_only():
            return build_app()
    return build_app("".join(words[:1]))


def __getattr__(name: str) -> typer.Typer:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, build_app())  # type: ignore[no-any-return]


def _report(error: Exception) -> int:
    if options.is_debugging():
        import traceback

        traceback.print_exception(error)
    if isinstance(error, FedctlError):
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code
    if isinstance(error, OSError):
        print(f"Error: {error}", file=sys.stderr)
    else:
        # The text of an unforeseen error could quote a key.
        print(
            f"Error: an internal error in fedctl ({type(error).__name__}); --debug shows where",
            file=sys.stderr,
        )
    return 1


def run() -> NoReturn:
    # A job runner's SIGTERM releases the lock, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if "_FEDCTL_COMPLETE" in os.environ:
        # Asking for its completion flags is what makes Typer answer the shells.
        typer.main.get_install_completion_arguments()
    code: int | str | None = 0
    started: list[str] = []  # It gets the name of the command.
    try:
        _app_for(sys.argv[1:])(
            prog_name="fedctl", max_content_width=110, help_option_names=["--help", "-h"], obj=started
        )
    except SystemExit as ending:
        code = ending.code
    except Exception as error:
        code = _report(error)
        code = DIFF_FAILED if (started, code) == (["diff"], 1) else code
    if code == INTERRUPTED:
        if not any(name in _RUN_UNTIL_INTERRUPTED for name in started):
            print("Interrupted. Nothing is lost: run the same command again to resume.", file=sys.stderr)
        sys.stdout.flush()
        # Threads that are in the middle of a request would delay an ordinary exit.
        os._exit(INTERRUPTED)
    sys.exit(code)
