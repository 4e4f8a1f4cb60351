"""Reading objects and logs across the members. What is read goes to the caller's functions as it arrives."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fedctl.api.calls import Host, opened_plane
from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.api.parts import Row, Source
    from fedctl.workloads.orphans.claims import Claims
    from fedctl.workloads.reading.get import Query
    from fedctl.workloads.reading.places import Places


class Where(NamedTuple):
    host: Host
    members: Sequence[str]
    """Empty for all."""
    namespace: str
    """Empty for the context's."""
    request_timeout: float


class Printer(Protocol):
    sort_by: str

    def know_orphans_by(self, is_orphan: Callable[[str, Obj], bool]) -> None: ...

    @property
    def needs_server_table(self) -> bool: ...

    def print_all(self, rows: "list[Row]", unanswered: list[Obj], *, is_one_object: bool) -> None: ...

    def print_more(self, rows: "list[Row]") -> None: ...


def _list(
    places: "Places", query: "Query", printer: Printer, claims: "Claims", *, may_be_absent: bool
) -> str:
    from fedctl.member.cluster.proxy import failure_text
    from fedctl.workloads.reading.get import read

    answers = read(places, query)
    rows = {w: [row for found in answers.results.values() for row in found.get(w, [])] for w in query.wanted}
    every = [row for found in rows.values() for row in found]
    unanswered = [
        {"member": name, "cause": failure_text(error)} for name, error in answers.unanswered.items()
    ]
    if printer.needs_server_table:
        claims.read([(row.place, row.obj) for row in every])
    if answers.results or unanswered or not len(places):
        is_one_object = len(places) == len(query.wanted) == 1 and bool(query.wanted[0].name)
        with invocation.current().without_spinners():
            printer.print_all(every, unanswered, is_one_object=is_one_object)
    answers.raise_failures()
    for wanted in query.wanted if answers.results else ():
        if not any(wanted in found for found in answers.results.values()):
            raise InputError(f"there is no kind {wanted.word!r}")
    within = f" in the namespace {query.namespace}" if query.namespace else ""
    hint = "" if places.members else "; --operation-scope members looks in the members"
    absent = [f"{wanted.word}/{wanted.name}" for wanted, found in rows.items() if wanted.name and not found]
    if absent and not may_be_absent:
        raise FedctlError(f"found no {', '.join(absent)}{within}{hint}")
    if every or may_be_absent or not printer.needs_server_table:
        return ""
    return f"No resources found{within}{hint}." if len(places) else "There are no members."


def get_problems(words: Sequence[str], *, watches: bool, selects: bool) -> list[str]:
    from fedctl.workloads.reading.get import parse_words

    wanted = parse_words(words)
    return ["--watch takes one kind, and at most one name"] * (watches and len(wanted) > 1) + [
        "a name cannot be combined with a selector"
    ] * (selects and bool(wanted[0].name))


def get(
    words: Sequence[str],
    where: Where,
    printer: Printer,
    reporter: Reporter,
    *,
    scope: str,
    all_namespaces: bool,
    labels: str,
    fields: str,
    watches: bool,
    lists_first: bool,
    may_be_absent: bool,
) -> str:
    """The result is what to say in place of an empty table."""
    from fedctl.member.cluster.proxy import failure_text
    from fedctl.workloads.orphans.claims import Claims
    from fedctl.workloads.reading.get import Query, parse_words, watch
    from fedctl.workloads.reading.places import Places

    def warn(place: str, error: FedctlError) -> None:
        reporter.warn(f"{place} is no longer watched: {failure_text(error)}")

    with opened_plane(where.host, reporter, changes=False) as plane:
        members = [] if scope == "karmada" else where.members or None
        places = Places(plane.cluster, members, where.request_timeout, with_control_plane=scope != "members")
        within = "" if all_namespaces else where.namespace or plane.default_namespace
        query = Query(
            parse_words(words), within, labels, fields, printer.needs_server_table, bool(printer.sort_by)
        )
        printer.know_orphans_by((claims := Claims(plane.cluster)).is_orphan)
        if not watches:
            return _list(places, query, printer, claims, may_be_absent=may_be_absent)
        watch(places, query, printer.print_more, warn, lists_first=lists_first).raise_failures()
        return ""


def logs(
    named: str,
    where: Where,
    write: "Callable[[Source, list[bytes]], None]",
    reporter: Reporter,
    *,
    labels: str,
    container: str,
    all_pods: bool,
    all_containers: bool,
    parameters: Mapping[str, str],
    most_followed: int,
    wait_seconds: float,
    ignores_errors: bool,
) -> None:
    """`named` is a Pod or a KIND/NAME, unless there are `labels`. `parameters` are those of the Pod's log API."""
    from fedctl.member.cluster.proxy import failure_text
    from fedctl.workloads.reading.get import parse_words
    from fedctl.workloads.reading.logs import LogQuery, read
    from fedctl.workloads.reading.places import Places

    def warn(subject: str, error: FedctlError) -> None:
        reporter.warn(f"{subject}: {failure_text(error)}")

    wanted = None if labels else parse_words([named if "/" in named else f"pod/{named}"])[0]
    with opened_plane(where.host, reporter, changes=False) as plane:
        within = where.namespace or plane.default_namespace
        query = LogQuery(
            within,
            wanted,
            labels,
            container,
            all_pods,
            all_containers,
            parameters,
            most_followed,
            wait_seconds,
            ignores_errors,
        )
        answers = read(
            Places(plane.cluster, where.members or None, where.request_timeout), query, write, warn
        )
    answers.raise_failures()
    if not any(answers.results.values()):
        raise FedctlError(
            f"found no Pod for {labels or named} in the namespace {within} "
            f"of {', '.join(where.members) or 'any member'}",
            next_step=f"see which there are: {advised(f'get pods -s members -n {within}')}",
        )
