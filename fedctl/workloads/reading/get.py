"""Listing and watching objects, whole or as the rows of the server's own table."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj, dig
from fedctl.kube.client import PAGE_SIZE, Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.limits import pause
from fedctl.kube.kinds import Kind, UnknownKindError
from fedctl.kube.paths import segment, selectors
from fedctl.workloads.reading.places import CONTROL_PLANE, Answers, Places, fetch

_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
_WATCH_SECONDS = 30
_REOPEN_SECONDS = 0.2


class Wanted(NamedTuple):
    word: str
    name: str = ""


def parse_words(words: Sequence[str]) -> list[Wanted]:
    """KIND[,KIND...] [NAME...], or KIND/NAME..."""
    if any("/" in word for word in words):
        wanted = [Wanted(*word.partition("/")[::2]) for word in words]
        is_complete = all(entry.name for entry in wanted)
    else:
        wanted = [Wanted(word, name) for word in words[0].split(",") for name in words[1:] or [""]]
        is_complete = all(words)
    if not (is_complete and all(entry.word for entry in wanted)):
        raise InputError("name what to get as KIND, as KIND NAME... or as KIND/NAME...")
    for entry in wanted:
        segment(entry.name)
    return list(dict.fromkeys(wanted))


@dataclass(frozen=True)
class Query:
    wanted: list[Wanted]
    namespace: str
    """Empty for all."""
    labels: str = ""
    fields: str = ""
    as_table: bool = True
    needs_whole_objects: bool = False


class Row(NamedTuple):
    place: str
    kind: Kind
    obj: Obj
    """With a table, this may be only the metadata."""
    columns: Sequence[Obj] = ()
    cells: Sequence[object] = ()
    event: str = "ADDED"

    @property
    def is_on_a_member(self) -> bool:
        return self.place != CONTROL_PLANE


class Listing(NamedTuple):
    kind: Kind
    rows: list[Row]
    version: str
    columns: Sequence[Obj]


def _rows(place: str, kind: Kind, answer: Obj, columns: Sequence[Obj]) -> Iterator[Row]:
    if answer.get("kind") == "Table":
        for row in answer.get("rows") or []:
            yield Row(place, kind, row["object"], answer.get("columnDefinitions") or columns, row["cells"])
    else:
        is_list = answer.get("kind") != kind.kind and "items" in answer
        for obj in (answer["items"] or []) if is_list else [answer]:
            yield Row(place, kind, {"apiVersion": kind.api_version, "kind": kind.kind} | obj)


def _accept(query: Query) -> str:
    return _TABLE if query.as_table else "application/json"


def _parameters(query: Query, kind: Kind, name: str = "") -> dict[str, str]:
    whole = {"includeObject": "Object"} if query.as_table and query.needs_whole_objects else {}
    return selectors(kind.ref(name=name), query.labels, query.fields) | whole


def _list(
    place: str, cluster: Cluster, kind: Kind, name: str, query: Query, *, to_watch: bool = False
) -> Listing:
    """A watch follows on from a list, even if that is of one name."""
    if name and not query.namespace and kind.is_namespaced:
        raise InputError("a name needs one namespace, so it cannot be combined with --all-namespaces")
    is_one = bool(name) and not to_watch
    path = kind.path(query.namespace, name if is_one else "")
    parameters = (
        _parameters(query, kind) if is_one else _parameters(query, kind, name) | {"limit": str(PAGE_SIZE)}
    )
    listing = Listing(kind, [], "", ())
    while page := fetch(cluster, kind, path, query=parameters, accept=_accept(query)):
        listing.rows.extend(_rows(place, kind, page, listing.columns))
        listing = listing._replace(
            version=dig(page, "metadata", "resourceVersion"),
            columns=page.get("columnDefinitions") or listing.columns,
        )
        if not (position := dig(page, "metadata", "continue")):
            break
        parameters["continue"] = position
    return listing


def read(places: Places, query: Query) -> Answers[dict[Wanted, list[Row]]]:
    def rows_of(place: str, cluster: Cluster, wanted: Wanted) -> list[Row]:
        listings = places.with_kinds(
            cluster, wanted.word, lambda kind: _list(place, cluster, kind, wanted.name, query)
        )
        return [row for listing in listings for row in listing.rows]

    def in_one(place: str, cluster: Cluster) -> dict[Wanted, list[Row]]:
        found, unknown = {}, []
        for wanted in query.wanted:
            try:
                found[wanted] = rows_of(place, cluster, wanted)
            except UnknownKindError as error:
                unknown.append(error)
        if not found:
            raise unknown[0]
        return found

    return places.ask(in_one)


class _Watch:
    def __init__(
        self,
        place: str,
        cluster: Cluster,
        query: Query,
        listing: Listing,
        on_rows: Callable[[list[Row]], None],
    ) -> None:
        self._place, self._cluster, self._query, self._listing, self._on_rows = (
            place,
            cluster,
            query,
            listing,
            on_rows,
        )
        self._version = listing.version

    def _take(self, lines: list[bytes]) -> None:
        for event in map(json.loads, filter(bytes.strip, lines)):
            obj = event["object"]
            if event["type"] == "ERROR":
                raise ApiError(
                    obj.get("code", 500),
                    obj.get("reason", ""),
                    obj.get("message", ""),
                    cluster=self._cluster.name,
                    action="watch",
                )
            self._version = dig(obj, "metadata", "resourceVersion", default=self._version)
            if event["type"] != "BOOKMARK":
                rows = _rows(self._place, self._listing.kind, obj, self._listing.columns)
                self._on_rows([row._replace(event=event["type"]) for row in rows])

    def follow(self, seconds: float) -> None:
        """The server is asked to end each watch soon, so that a member that has died is noticed."""
        kind, query = self._listing.kind, self._query
        while True:
            parameters = _parameters(query, kind, query.wanted[0].name) | {
                "watch": "true",
                "allowWatchBookmarks": "true",
                "resourceVersion": self._version,
                "timeoutSeconds": str(_WATCH_SECONDS),
            }
            self._cluster.stream(
                kind.path(query.namespace),
                parameters,
                self._take,
                timeout=_WATCH_SECONDS + seconds,
                action=f"watch {kind.plural}",
                accept=_accept(query),
            )
            pause(_REOPEN_SECONDS, self._cluster.cancel)


def watch(
    places: Places,
    query: Query,
    on_rows: Callable[[list[Row]], None],
    on_failure: Callable[[str, FedctlError], None],
    *,
    lists_first: bool,
) -> Answers[None]:
    """It returns only when every cluster has failed."""

    def in_one(place: str, cluster: Cluster) -> None:
        (wanted,) = query.wanted
        try:
            listing, *others = places.with_kinds(
                cluster,
                wanted.word,
                lambda kind: _list(place, cluster, kind, wanted.name, query, to_watch=True),
            )
            if others:
                raise InputError(f"--watch takes one kind, and {wanted.word} is several")
            on_rows(listing.rows if lists_first else [])
            _Watch(place, cluster, query, listing, on_rows).follow(places.seconds)
        except (ApiError, UnreachableError) as error:
            on_failure(place, error)
            raise

    return places.ask(in_one, all_at_once=True)
