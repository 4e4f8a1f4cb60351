"""The flags that several commands share, and how a command gets them."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Annotated, Any

import typer

from fedctl.base.errors import InputError, not_one_of
from fedctl.cli.args.syntax import Command, Group
from fedctl.config.flags import TOPICS, Flag

Function = Callable[..., None]


def text(*names: str, help: str, metavar: str, topic: str | None = None, hidden: bool = False) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=topic, show_default=False, hidden=hidden
    )


def boolean_flag(*names: str, help: str, topic: str | None = None) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=topic)


Kubeconfig = Annotated[
    str,
    text(
        "--kubeconfig",
        metavar="FILE",
        help="Path to the host cluster's kubeconfig. Default: $KUBECONFIG, then ~/.kube/config.",
    ),
]
Context = Annotated[str, text("--context", metavar="NAME", help="The kubeconfig's context.")]
Namespace = Annotated[
    str,
    text(
        "--namespace", "-n", metavar="NAME", help="The control plane's namespace. Default: found in the host."
    ),
]
ConfigFile = Annotated[
    str,
    text(
        "--config",
        metavar="FILE",
        help="A KarmadaInitConfig, or - for stdin. It replaces stored settings; flags beat it.",
    ),
]
DryRun = Annotated[bool, boolean_flag("--dry-run", help="Show what would change, and change nothing.")]
Yes = Annotated[bool, boolean_flag("--yes", "-y", help="Do not ask for confirmation.")]
Output = Annotated[str, text("--output", "-o", metavar="FORMAT", help="text or json.")]

_DEBUG = Annotated[
    bool, boolean_flag("--debug", help="Log each request, and show a traceback with an error.")
]
_VERBOSITY = Annotated[int, text("--v", "-v", metavar="N", help="From 4 on, as --debug.", hidden=True)]

_NEEDLESS_YES = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]

_NAMES_ONLY = ContextVar("names_only", default=False)


def output_format(given: str, *others: str) -> str:
    choices = ("text", "json", *others)
    if given.lower() not in choices:
        raise InputError(f"--output: {not_one_of(given, choices)}")
    return given.lower()


def group(help: str) -> typer.Typer:
    return typer.Typer(
        cls=Group, help=help, no_args_is_help=True, rich_markup_mode=None, add_completion=False
    )


def is_debugging() -> bool:
    return logging.getLogger("fedctl").level == logging.DEBUG


def _start_debugging() -> None:
    # Only our own logger: the libraries' would print headers and bodies.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("debug %(relativeCreated)6d ms %(message)s"))
    logging.getLogger("fedctl").addHandler(handler)
    logging.getLogger("fedctl").setLevel(logging.DEBUG)


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _setting(name: str, flag: Flag, topic: str, *, hidden: bool) -> inspect.Parameter:
    if flag.shape == "boolean":
        both = f"{flag.name}/--no-{flag.name.removeprefix('--')}"
        option = typer.Option(both, help=flag.help, rich_help_panel=topic, show_default=False, hidden=hidden)
        return _keyword(name, Annotated[bool | None, option], None)
    option = text(*flag.spellings.split(), help=flag.help, metavar=flag.metavar, topic=topic, hidden=hidden)
    return _keyword(name, Annotated[list[str] | None, option], None)


def _texts(given: list[str] | bool | None) -> list[str] | None:
    return [str(given).lower()] if isinstance(given, bool) else given


def _with_flags(function: Function, shown: set[str], topics: dict[str, list[Flag]]) -> Function:
    """`function` under a signature that has every flag of its command."""
    parameters = dict(inspect.signature(function).parameters)
    takes_settings = parameters.pop("typed", None) is not None
    flags = [(topic, flag) for topic in topics for flag in topics[topic]] if takes_settings else []
    if "timeout" in parameters:
        flags = [
            (topic, flag._replace(spellings=flag.spellings.removesuffix(" --timeout")))
            for topic, flag in flags
        ]
    names = {f"setting_{index}": entry for index, entry in enumerate(flags)}

    @functools.wraps(function)
    def invoke(*, debug: bool, verbosity: int, needless_yes: bool = False, **values: Any) -> None:
        if debug or verbosity >= 4:
            _start_debugging()
        given = {flag.path: _texts(values.pop(key)) for key, (_, flag) in names.items()}
        function(**values, **({"typed": {k: v for k, v in given.items() if v}} if takes_settings else {}))

    declared = [
        *(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters.values()),
        # A script may pass --yes to any command, whether or not that has a question.
        *([] if "yes" in parameters else [_keyword("needless_yes", _NEEDLESS_YES, False)]),
        _keyword("debug", _DEBUG, False),
        _keyword("verbosity", _VERBOSITY, 0),
        *(_setting(key, flag, topic, hidden=topic not in shown) for key, (topic, flag) in names.items()),
    ]
    invoke.__signature__ = inspect.Signature(declared)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in declared}
    return invoke


@contextlib.contextmanager
def names_only() -> Iterator[None]:
    """Commands that are added meanwhile can be listed, but have no flags and do nothing."""
    token = _NAMES_ONLY.set(True)
    try:
        yield
    finally:
        _NAMES_ONLY.reset(token)


def command(
    app: typer.Typer,
    name: str,
    examples: str = "",
    shown_settings: Iterable[str] | None = None,
    topics: dict[str, list[Flag]] = TOPICS,
) -> Callable[[Function], Function]:
    """Add a command. One with a `typed` parameter takes the flags of `topics`, and gets their texts by path."""

    def add(function: Function) -> Function:
        shown = set(topics if shown_settings is None else shown_settings)
        epilog = f"Examples:\n{examples.strip(chr(10))}" if examples else None
        app.command(name, cls=Command, help=inspect.getdoc(function), epilog=epilog)(
            (lambda: None) if _NAMES_ONLY.get() else _with_flags(function, shown, topics)
        )
        return function

    return add
