"""`fedctl token create | list | delete`."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.advice import advised
from fedctl.base.errors import InputError
from fedctl.base.text import split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.args.parsing import parsed_or_noted
from fedctl.cli.ui.table import print_table

if TYPE_CHECKING:
    from fedctl.api.parts import Token
    from fedctl.cli.ui.reporting import Lines

CREATE_EXAMPLES = """
  # The whole line to run against a new member
  fedctl token create --print-register-command

  fedctl token create --ttl 15m --description "for the site in Lyon"
"""
_COLUMNS = ("TOKEN", "TTL", "EXPIRES", "USAGES", "DESCRIPTION", "EXTRA GROUPS")
_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def create(
    ttl: Annotated[
        str, text("--ttl", metavar="DURATION", help="The lifetime; 0 never expires. Default: 24h.")
    ] = "24h",
    usages: Annotated[
        list[str] | None, text("--usages", metavar="USAGES", help="Default: signing,authentication.")
    ] = None,
    groups: Annotated[
        list[str] | None,
        text(
            "--groups",
            metavar="GROUPS",
            help="The groups of the token's user. Default: the group that may register.",
        ),
    ] = None,
    description: Annotated[str, text("--description", metavar="TEXT", help="What the token is for.")] = "",
    print_line: Annotated[
        bool, boolean_flag("--print-register-command", help="Print the whole `fedctl register` line.")
    ] = False,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    wait: Annotated[str, shared.waiting("1m")] = "1m",
    output: options.Output = "text",
) -> None:
    """Create a bootstrap token, and print it once a member can register with it."""
    from fedctl import api
    from fedctl.api.admitting import token_problems
    from fedctl.base.durations import parse_duration
    from fedctl.cli.ui.presenting import present

    form, timeout, problems = options.output_format(output), shared.seconds_of("--wait", wait), list[str]()
    lifetime = parsed_or_noted("--ttl", parse_duration, ttl, problems)
    uses, extra = split_commas(usages) if usages else None, split_commas(groups) if groups else None
    if problems := problems + token_problems(uses, extra, with_register_command=print_line):
        raise InputError.of(problems)

    def call(reporter: "Lines") -> api.NewToken:
        return api.create_token(
            api.Host(kubeconfig, context, namespace),
            ttl=lifetime or timedelta(),
            usages=uses,
            groups=extra,
            description=description,
            with_register_command=print_line,
            timeout=timeout,
            reporter=reporter,
        )

    present(call, lambda made: print(made.register_command or made.token.text), form, warns=True)


def _time_left(token: "Token") -> str:
    """As karmadactl words it."""
    if token.expires is None:
        return "<forever>"
    seconds = int((token.expires - datetime.now(UTC)).total_seconds())
    return next((f"{seconds // length}{unit}" for unit, length in _UNITS if seconds >= length), "<invalid>")


def _row(token: "Token") -> list[str]:
    described = (",".join(sorted(token.usages)), token.description, ",".join(sorted(token.groups)))
    return [
        token.text,
        _time_left(token),
        token.expiry_text or "<never>",
        *(c or "<none>" for c in described),
    ]


def list_tokens(
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    output: options.Output = "text",
) -> None:
    """List the bootstrap tokens. The list shows their secret parts."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form = options.output_format(output)

    def call(reporter: "Lines") -> "list[Token]":
        found = api.list_tokens(api.Host(kubeconfig, context, namespace), reporter=reporter)
        if not found and form == "text":
            reporter.note(f"there are no tokens; `{advised('token create')}` makes one")
        return found

    def show(found: "list[Token]") -> None:
        if found:
            print_table(_COLUMNS, map(_row, found))

    present(call, show, form, as_json=lambda found: {"tokens": [token.as_json() for token in found]})


def delete(
    given: Annotated[
        list[str], typer.Argument(metavar="TOKEN...", help="Whole tokens, or their IDs.", show_default=False)
    ],
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
) -> None:
    """Delete bootstrap tokens. Members that registered with them stay."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    def show(deleted: list[str]) -> None:
        for token_id in deleted:
            print(f'bootstrap token "{token_id}" deleted' + (" (dry run)" if dry_run else ""))

    host = api.Host(kubeconfig, context, namespace)
    present(lambda reporter: api.delete_tokens(given, host, dry_run=dry_run, reporter=reporter), show)


def add_to(app: typer.Typer) -> None:
    group = options.group("Manage the bootstrap tokens with which members register.")
    options.command(group, "create", CREATE_EXAMPLES)(create)
    options.command(group, "list")(list_tokens)
    options.command(group, "delete")(delete)
    app.add_typer(group, name="token")
