"""`fedctl get`."""

import sys
import threading
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import FedctlError, InputError, not_one_of
from fedctl.base.text import split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.ui.output import ending_if_unread

if TYPE_CHECKING:
    from fedctl.cli.ui.objects import Printer
    from fedctl.workloads.orphans.claims import Claims
    from fedctl.workloads.reading.get import Query, Row
    from fedctl.workloads.reading.places import Places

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


def _list(
    places: "Places", query: "Query", printer: "Printer", claims: "Claims", *, may_be_absent: bool
) -> None:
    from fedctl.member.cluster.proxy import failure_text
    from fedctl.workloads.reading import get

    answers = get.read(places, query)
    rows = {
        wanted: [row for found in answers.results.values() for row in found.get(wanted, [])]
        for wanted in query.wanted
    }
    unanswered = [
        {"member": name, "cause": failure_text(error)} for name, error in answers.unanswered.items()
    ]
    if printer.needs_server_table:
        claims.read([(row.place, row.obj) for found in rows.values() for row in found])
    is_one_object = len(places) == len(query.wanted) == 1 and bool(query.wanted[0].name)
    if answers.results or unanswered or not len(places):
        printer.print_all(
            [row for found in rows.values() for row in found], unanswered, is_one_object=is_one_object
        )
    sys.stdout.flush()
    answers.raise_failures()
    if unknown := [
        w.word
        for w in query.wanted
        if answers.results and not any(w in found for found in answers.results.values())
    ]:
        raise InputError(f"there is no kind {unknown[0]!r}")
    within = f" in the namespace {query.namespace}" if query.namespace else ""
    hint = "" if places.members else "; --operation-scope members looks in the members"
    if (
        absent := [f"{w.word}/{w.name}" for w, found in rows.items() if w.name and not found]
    ) and not may_be_absent:
        raise FedctlError(f"found no {', '.join(absent)}{within}{hint}")
    if not (any(rows.values()) or may_be_absent) and printer.needs_server_table:
        print(
            f"No resources found{within}{hint}." if len(places) else "There are no members.", file=sys.stderr
        )


def _watch(places: "Places", query: "Query", printer: "Printer", *, lists_first: bool) -> None:
    from fedctl.member.cluster.proxy import failure_text
    from fedctl.workloads.reading import get

    turn = threading.Lock()

    def show(rows: "list[Row]") -> None:
        with turn, ending_if_unread():
            printer.print_more(rows)

    def warn(place: str, error: FedctlError) -> None:
        print(f"Warning: {place} is no longer watched: {failure_text(error)}", file=sys.stderr)

    get.watch(places, query, show, warn, lists_first=lists_first).raise_failures()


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
    from fedctl.cli.ui.objects import Printer
    from fedctl.cli.ui.reporting import Lines
    from fedctl.workloads.orphans.claims import Claims
    from fedctl.workloads.reading.get import Query, parse_words
    from fedctl.workloads.reading.places import Places

    wanted, names = parse_words(words), list(dict.fromkeys(split_commas(clusters or [])))
    scope, seconds, within = (
        _scope(scope, names),
        shared.request_seconds(request_timeout),
        shared.checked_namespace(object_namespace),
    )
    watching = watch or watch_only
    conflicts = {
        "--clusters needs at least one name": clusters is not None and not names,
        "--watch takes one kind, and at most one name": watching and len(wanted) > 1,
        "--sort-by cannot be combined with --watch": watching and sort_by,
        "--output-watch-events needs --watch or --watch-only": show_events and not watching,
        "a name cannot be combined with a selector": (labels or fields) and wanted[0].name,
        "--template needs -o jsonpath; for a Go template, use kubectl with `fedctl kubeconfig --member`": template
        and output != "jsonpath",
    }
    if problems := [problem for problem, is_there in conflicts.items() if is_there]:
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
    with shared.opened_plane(kubeconfig, context, namespace, Lines()) as plane:
        places = Places(
            plane.cluster,
            [] if scope == "karmada" else names or None,
            seconds,
            with_control_plane=scope != "members",
        )
        within = "" if all_namespaces else within or plane.default_namespace
        query = Query(
            wanted, within, labels, fields, printer.needs_server_table, needs_whole_objects=bool(sort_by)
        )
        printer.is_orphan = (claims := Claims(plane.cluster)).is_orphan
        if watching:
            _watch(places, query, printer, lists_first=not watch_only)
        else:
            _list(places, query, printer, claims, may_be_absent=may_be_absent)


def add_to(app: typer.Typer) -> None:
    options.command(app, "get", EXAMPLES)(get)
