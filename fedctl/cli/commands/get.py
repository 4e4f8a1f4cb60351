"""`fedctl get`."""

import contextlib
import sys
from typing import Annotated

import typer

from fedctl.base.errors import InputError, not_one_of
from fedctl.base.text import split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

EXAMPLES = """
  fedctl get pods -s members -n shop
  fedctl get deploy/web -s all
  fedctl get nodes -C east,west -o wide
"""
_SCOPES = ("karmada", "members", "all")
_SHOWING = "Output"


def _scope(given: str, clusters: list[str]) -> str:
    scope = given.lower() or ("members" if clusters else "karmada")
    if scope not in _SCOPES:
        raise InputError(f"--operation-scope: {not_one_of(given, _SCOPES)}")
    if clusters and scope == "karmada":
        raise InputError("--clusters needs --operation-scope members or all")
    return scope


def get(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND [NAME...]",
            help="Also KIND,KIND or KIND/NAME..., with kubectl's short names.",
            show_default=False,
        ),
    ],
    scope: Annotated[
        str,
        text(
            "--operation-scope",
            "-s",
            metavar="SCOPE",
            help="karmada, members or all. Default: karmada, or members with -C.",
        ),
    ] = "",
    clusters: Annotated[
        list[str] | None,
        text("--clusters", "-C", metavar="NAMES", help="Only these members, separated by commas."),
    ] = None,
    object_namespace: shared.ObjectNamespace = "",
    all_namespaces: Annotated[
        bool, boolean_flag("--all-namespaces", "-A", help="In every namespace.")
    ] = False,
    labels: Annotated[
        str, text("--labels", "--selector", "-l", metavar="SELECTOR", help="Only objects with these labels.")
    ] = "",
    fields: Annotated[
        str, text("--field-selector", metavar="SELECTOR", help="Only objects with these fields.")
    ] = "",
    may_be_absent: Annotated[
        bool, boolean_flag("--ignore-not-found", help="A named object may be absent.")
    ] = False,
    watch: Annotated[
        bool, boolean_flag("--watch", "-w", help="Keep running, and print each change.")
    ] = False,
    watch_only: Annotated[bool, boolean_flag("--watch-only", help="Print only the changes.")] = False,
    request_timeout: shared.RequestTimeout = "5s",
    output: Annotated[
        str,
        text(
            "--output",
            "-o",
            metavar="FORMAT",
            topic=_SHOWING,
            help="wide, json, yaml, name, jsonpath=... or custom-columns=...",
        ),
    ] = "",
    template: Annotated[
        str, text("--template", metavar="TEXT", topic=_SHOWING, help="What follows the = of -o jsonpath.")
    ] = "",
    sort_by: Annotated[
        str, text("--sort-by", metavar="PATH", topic=_SHOWING, help="A field, such as .metadata.name.")
    ] = "",
    label_columns: Annotated[
        list[str] | None,
        text("--label-columns", "-L", metavar="KEYS", topic=_SHOWING, help="Labels to show as columns."),
    ] = None,
    show_labels: Annotated[
        bool, boolean_flag("--show-labels", topic=_SHOWING, help="Add a column of all labels.")
    ] = False,
    show_kind: Annotated[
        bool, boolean_flag("--show-kind", topic=_SHOWING, help="Put the kind before each name.")
    ] = False,
    no_headers: Annotated[
        bool, boolean_flag("--no-headers", topic=_SHOWING, help="Leave out the titles.")
    ] = False,
    show_managed_fields: Annotated[
        bool, boolean_flag("--show-managed-fields", topic=_SHOWING, help="Keep managedFields.")
    ] = False,
    show_events: Annotated[
        bool,
        boolean_flag(
            "--output-watch-events",
            topic=_SHOWING,
            help="Say whether each object was added, modified or deleted.",
        ),
    ] = False,
    _missing_keys: Annotated[bool, typer.Option("--allow-missing-template-keys", hidden=True)] = False,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """Show objects of the control plane or of the members, which it reads in parallel."""
    from fedctl.api import Host, reading
    from fedctl.cli.ui.objects import Printer
    from fedctl.cli.ui.reporting import Lines, reporting

    names = list(dict.fromkeys(split_commas(clusters or [])))
    scope, seconds, within = (
        _scope(scope, names),
        shared.request_seconds(request_timeout),
        shared.checked_namespace(object_namespace),
    )
    watching = watch or watch_only
    conflicts = {
        "--clusters needs at least one name": clusters is not None and not names,
        "--sort-by cannot be combined with --watch": watching and sort_by,
        "--output-watch-events needs --watch or --watch-only": show_events and not watching,
        "--template needs -o jsonpath; for a Go template, use kubectl with `fedctl kubeconfig --member`": template
        and output != "jsonpath",
    }
    problems = reading.get_problems(words, watches=watching, selects=bool(labels or fields))
    if problems := problems + [problem for problem, is_there in conflicts.items() if is_there]:
        raise InputError.of(problems)
    printer = Printer(
        f"{output}={template}" if template else output,
        sort_by,
        split_commas(label_columns or []),
        shows_labels=show_labels,
        shows_kind=show_kind,
        shows_namespace=all_namespaces,
        shows_events=show_events,
        shows_managed_fields=show_managed_fields,
        has_header=not no_headers,
    )
    where = reading.Where(Host(kubeconfig, context, namespace), names, within, seconds)
    # A spinner would draw over the rows of a watch.
    with contextlib.nullcontext(Lines()) if watching else reporting() as reporter:
        remark = reading.get(
            words,
            where,
            printer,
            reporter,
            scope=scope,
            all_namespaces=all_namespaces,
            labels=labels,
            fields=fields,
            watches=watching,
            lists_first=not watch_only,
            may_be_absent=may_be_absent,
        )
    if remark:
        print(remark, file=sys.stderr)


def add_to(app: typer.Typer) -> None:
    options.command(app, "get", EXAMPLES)(get)
