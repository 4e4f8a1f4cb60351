"""What a promotion or a demotion comes to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from fedctl.base.changes import Change
from fedctl.base.objects import Obj, Ref
from fedctl.base.text import one_line, some_of
from fedctl.workloads.bindings import Shares, ref_json, shares_text
from fedctl.workloads.forecast.result import Forecast


class Moved(NamedTuple):
    ref: Ref
    members: Shares
    action: Literal["promoted", "copied", "unchanged", "demoted"] = "promoted"
    """One that is copied gets a template and no policy, so each member keeps its own."""
    overrides: Mapping[str, Sequence[str]] = {}
    """By member, the paths at which its copy differs from the template."""

    def lines(self) -> Iterator[str]:
        remark = {
            "copied": "; the control plane gets a copy, and manages none",
            "unchanged": "; managed already",
        }
        yield f"{self.ref}: {shares_text(self.members)}{remark.get(self.action, '')}"
        yield from (f"  overrides for {member}: {some_of(paths)}" for member, paths in self.overrides.items())


class Left(NamedTuple):
    ref: Ref
    reason: str
    next_step: str = ""
    level: Literal["left", "refused", "failed"] = "left"
    """An object that was asked for by name is never just left."""

    def lines(self) -> Iterator[str]:
        verb = {"left": "is left alone", "refused": "is refused", "failed": "failed"}[self.level]
        yield f"{self.ref} {verb}: {self.reason}"
        yield from [f"  Next: {self.next_step}"] * bool(self.next_step)


@dataclass(frozen=True)
class Transfer:
    objects: Sequence[Moved]
    left: Sequence[Left]
    manifests: Sequence[Obj] = field(default=(), repr=False)
    """What a promotion creates in the control plane, apart from Secrets."""
    files: Sequence[Path] = ()
    changes: Sequence[Change] = ()
    forecast: Forecast | None = None

    @property
    def moved(self) -> list[Moved]:
        return [entry for entry in self.objects if entry.action != "unchanged"]

    def lines(self) -> list[str]:
        entries: list[Moved | Left] = [*self.objects, *self.left]
        return [one_line(line) for entry in entries for line in entry.lines()]

    def as_json(self) -> Obj:
        return {
            "objects": [
                {"object": ref_json(ref), "action": action, "members": members, "overrides": dict(overrides)}
                for ref, members, action, overrides in self.objects
            ],
            "left": [
                {"object": ref_json(ref), "level": level, "cause": reason, "next": next_step or None}
                for ref, reason, next_step, level in self.left
            ],
            "files": list(map(str, self.files)),
            "changes": [change.as_json() for change in self.changes],
            "forecast": self.forecast and self.forecast.as_json(),
        }
