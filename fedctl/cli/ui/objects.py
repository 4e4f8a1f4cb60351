"""Printing what `fedctl get` found, in karmadactl's columns or in another of kubectl's formats."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fedctl.base.documents import dump_yaml
from fedctl.base.errors import InputError, not_one_of
from fedctl.base.objects import Obj, dig, labels_of, name_of
from fedctl.cli.ui import field_paths
from fedctl.cli.ui.output import ending_if_unread
from fedctl.cli.ui.table import Table

if TYPE_CHECKING:
    from fedctl.api.parts import Row

MEMBER_ANNOTATION = "fedctl.io/member"
_TABLES = ("text", "wide")
_FORMS = (*_TABLES, "json", "yaml", "name", "jsonpath", "custom-columns")
_NONE = "<none>"


def _cell(value: Any) -> str:
    return _NONE if value is None else field_paths.as_text(value)


def _custom_columns(text: str) -> list[tuple[str, field_paths.Finder]]:
    columns = [entry.partition(":") for entry in text.split(",")]
    if not all(title and path for title, _, path in columns):
        raise InputError(
            "--output: write custom-columns=TITLE:PATH,..., such as custom-columns=NODE:.spec.nodeName"
        )
    return [(title, field_paths.finder(path)) for title, _, path in columns]


def qualified_name(row: Row) -> str:
    return f"{row.kind.kind.lower()}{row.kind.group and '.'}{row.kind.group}/{name_of(row.obj)}"


@dataclass
class Printer:
    output: str
    sort_by: str = ""
    label_columns: Sequence[str] = ()
    shows_labels: bool = False
    shows_kind: bool = False
    shows_namespace: bool = False
    shows_events: bool = False
    shows_managed_fields: bool = False
    has_header: bool = True
    is_orphan: Callable[[str, Obj], bool] = lambda _member, _obj: False
    _table: Table = field(default_factory=Table)
    _titles: list[str] = field(default_factory=list)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        form, _, argument = self.output.partition("=")
        self.form = form.lower() or "text"
        if self.form not in _FORMS:
            raise InputError(f"--output: {not_one_of(form, _FORMS)}")
        if bool(argument) != (self.form in ("jsonpath", "custom-columns")):
            raise InputError(
                f"--output: {form} {'takes nothing after =' if argument else 'needs =, and then what to print'}"
            )
        if (self.shows_labels or self.label_columns) and not self.needs_server_table:
            raise InputError(f"--show-labels and --label-columns cannot be combined with -o {form}")
        self._template: Callable[[Any], str] = field_paths.template(
            argument if self.form == "jsonpath" else ""
        )
        self._custom = _custom_columns(argument) if self.form == "custom-columns" else []
        self._sort_key = field_paths.finder(self.sort_by)

    @property
    def needs_server_table(self) -> bool:
        return self.form in _TABLES

    def _sorted(self, rows: list[Row]) -> list[Row]:
        def key(row: Row) -> tuple[int, float, str]:
            value = next(iter(self._sort_key(row.obj)), None)
            return (
                (0, 0, "")
                if value is None
                else (1, value, "")
                if isinstance(value, int | float)
                else (2, 0, _cell(value))
            )

        return sorted(rows, key=key) if self.sort_by else rows

    def _whole(self, row: Row) -> Obj:
        metadata = {
            k: v for k, v in row.obj["metadata"].items() if k != "managedFields" or self.shows_managed_fields
        }
        if row.is_on_a_member:
            metadata["annotations"] = dig(metadata, "annotations", default={}) | {
                MEMBER_ANNOTATION: row.place
            }
        return row.obj | {"metadata": metadata}

    def _adoption(self, row: Row) -> str:
        if not row.is_on_a_member:
            return "-"
        if labels_of(row.obj).get("karmada.io/managed") != "true":
            return "N"
        return "orphan" if self.is_orphan(row.place, row.obj) else "Y"

    def _cells(self, row: Row, *, with_kind: bool) -> dict[str, str]:
        """By title, since members of different versions may have different columns."""
        cells = {"EVENT": row.event} if self.shows_events else {}
        if self._custom:
            found = {
                title: ",".join(map(_cell, find(self._whole(row)))) or _NONE for title, find in self._custom
            }
            return cells | found | ({} if not row.is_on_a_member else {"CLUSTER": row.place})
        if self.shows_namespace and row.kind.is_namespaced:
            cells["NAMESPACE"] = row.obj["metadata"]["namespace"]
        served = [
            (
                column["name"].upper(),
                qualified_name(row) if with_kind and column.get("format") == "name" else _cell(value),
            )
            for column, value in zip(row.columns, row.cells, strict=False)
            if self.form == "wide" or not column.get("priority")
        ] or [("NAME", name_of(row.obj))]
        labels = labels_of(row.obj)
        cells |= dict(
            [
                served[0],
                ("CLUSTER", row.place),
                *((f"{title}*" if title == "CLUSTER" else title, value) for title, value in served[1:]),
            ]
        )
        if row.kind.kind != "Pod" or self.form == "wide":
            cells["ADOPTION"] = self._adoption(row)
        # The space keeps a label apart from a server's column of the same title.
        cells |= {f"{key.rpartition('/')[2].upper()} ": labels.get(key, "") for key in self.label_columns}
        return cells | (
            {"LABELS": ",".join(f"{k}={v}" for k, v in sorted(labels.items())) or _NONE}
            if self.shows_labels
            else {}
        )

    def _print_rows(self, rows: list[Row], *, with_kind: bool) -> None:
        lines = [self._cells(row, with_kind=with_kind) for row in rows]
        is_first = not self._titles
        self._titles = self._titles or list(dict.fromkeys(title for line in lines for title in line))
        header = [[title.strip() for title in self._titles]] if is_first and lines and self.has_header else []
        self._table.print([*header, *([line.get(title, "") for title in self._titles] for line in lines)])

    def _print_document(self, document: Obj) -> None:
        if self.form == "json":
            print(json.dumps(document, indent=2))
        else:
            print(dump_yaml(document) if self.form == "yaml" else self._template(document), end="")

    def know_orphans_by(self, is_orphan: Callable[[str, Obj], bool]) -> None:
        self.is_orphan = is_orphan

    def print_all(self, rows: list[Row], unanswered: list[Obj], *, is_one_object: bool) -> None:
        rows = self._sorted(rows)
        if self.form == "name":
            print(*(f"{qualified_name(row)}\n" for row in rows), sep="", end="")
        elif self.needs_server_table or self._custom:
            kinds = list(dict.fromkeys((row.kind.group, row.kind.kind) for row in rows))
            for at, kind in enumerate(kinds):
                print(end="\n" if at and self.has_header else "")
                self._table, self._titles = Table(), []
                self._print_rows(
                    [row for row in rows if (row.kind.group, row.kind.kind) == kind],
                    with_kind=self.shows_kind or len(kinds) > 1,
                )
        elif not is_one_object:
            items = list(map(self._whole, rows))
            self._print_document(
                {"apiVersion": "v1", "kind": "List", "items": items}
                | ({"unanswered": unanswered} if unanswered else {})
            )
        elif rows:
            self._print_document(self._whole(rows[0]))
        sys.stdout.flush()

    def print_more(self, rows: list[Row]) -> None:
        """For a watch, from any thread."""
        with self._turn, ending_if_unread():
            self._print_changed(rows)

    def _print_changed(self, rows: list[Row]) -> None:
        if self.needs_server_table or self._custom:
            self._print_rows(rows, with_kind=self.shows_kind)
        elif self.form == "name":
            print(*(f"{qualified_name(row)}\n" for row in rows), sep="", end="")
        else:
            for row in rows:
                print(end="---\n" if self.form == "yaml" else "")
                self._print_document(
                    {"type": row.event, "object": self._whole(row)} if self.shows_events else self._whole(row)
                )
        sys.stdout.flush()
