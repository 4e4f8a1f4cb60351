"""A member's manifest before and after, with nothing secret in either."""

import difflib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fedctl.base.changes import MASK, differences, without_secrets
from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Obj, Ref, dig
from fedctl.workloads.bindings import ref_json
from fedctl.workloads.templates import as_a_template


def _masked(obj: Obj) -> Obj:
    if Ref.of(obj)[:2] != ("v1", "Secret"):
        return dict(without_secrets(obj))
    # Some tools copy a Secret's data into an annotation.
    hidden = {key: dict.fromkeys(obj[key], MASK) for key in ("data", "stringData") if obj.get(key)}
    notes = dict.fromkeys(dig(obj, "metadata", "annotations", default={}), MASK)
    return obj | hidden | {"metadata": obj["metadata"] | ({"annotations": notes} if notes else {})}


def _telling_changes(shown: Any, shown_before: Any, after: Any, before: Any) -> Any:
    """Two masks look alike, though what they hide may not."""
    if before == after or type(before) is not type(after) or type(shown) is not type(shown_before):
        return shown
    if isinstance(shown, dict):
        return {
            key: _telling_changes(value, shown_before.get(key), after.get(key), before.get(key))
            for key, value in shown.items()
        }
    if isinstance(shown, list):
        return [*map(_telling_changes, shown, shown_before, after, before), *shown[len(before) :]]
    return f"{shown} (changed)" if shown == shown_before else shown


def _in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    return list(map(_in_order, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Diff:
    ref: Ref
    members: Sequence[str]
    _before: Obj | None = field(repr=False)
    _after: Obj = field(repr=False)

    @functools.cached_property
    def sides(self) -> tuple[Obj | None, Obj]:
        """The first is None for a new copy."""
        after = as_a_template(self._after)
        if self._before is None:
            return None, _masked(after)
        shown_before = _masked(before := as_a_template(self._before))
        return shown_before, _telling_changes(_masked(after), shown_before, after, before)

    def lines(self) -> list[str]:
        before, after = (
            dump_yaml(_in_order(side), as_blocks=True).splitlines() if side else [] for side in self.sides
        )
        found = list(difflib.unified_diff(before, after, lineterm=""))[3:]
        return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in found]

    def as_json(self) -> Obj:
        before, after = self.sides
        return {
            "object": ref_json(self.ref),
            "members": list(self.members),
            "before": before,
            "after": after,
            "fields": list(map(str, differences(before, after))) if before else [],
        }
