"""A forecast, and the one form in which every command prints it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fedctl.base.changes import ChangedField
from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.base.text import counted, one_line, some_of
from fedctl.workloads.bindings import Shares, ref_json, shares_text

WITH_DATA = "--delete-volume-data"
_MOST_HARMLESS = 20
_MOST_FIELDS = 4
_LONGEST_VALUE = 60
_DECIDERS = {"scheduler": " [the scheduler decides]", "fedctl": " [fedctl moves it]", "works": ""}
_REMARKS = {
    "released": "it keeps running on {}, unmanaged",
    "blocked": "it is not sent to {}, where an unmanaged object has its name",
    "unknown": "it is sent to {}, where fedctl cannot see what that replaces",
}

Kind = Literal[
    "last-copy", "copy", "replicas", "budget", "data", "empty-volume", "data-left",
    "run", "repeat", "parted", "contents", "overwrite", "unseen",
]  # fmt: skip
NEED_THEIR_OWN_FLAG: tuple[Kind, ...] = ("data", "empty-volume")


class Loss(NamedTuple):
    kind: Kind
    text: str
    member: str = ""
    is_certain: bool = True
    when: str = ""
    """The event on which it depends. Empty if the change itself causes it."""

    def __str__(self) -> str:
        heading = "LOSS" if self.is_certain else "POSSIBLE LOSS"
        return f"{heading}{self.when and ' '}{self.when}: {self.text}"

    def as_json(self) -> Obj:
        return {
            "kind": self.kind,
            "member": self.member or None,
            "certain": self.is_certain,
            "when": self.when or None,
            "text": self.text,
        }


class OnMember(NamedTuple):
    member: str
    action: str
    fields: Sequence[ChangedField] = ()


def _value_text(value: object) -> str:
    text = "(none)" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _fields_text(fields: Sequence[ChangedField]) -> str:
    shown = [f"{path}: {_value_text(path.old)} -> {_value_text(path.new)}" for path in fields[:_MOST_FIELDS]]
    return "; ".join(shown + [f"and {len(fields) - _MOST_FIELDS} more"] * (len(fields) > _MOST_FIELDS))


@dataclass(frozen=True)
class Outcome:
    ref: Ref
    before: Shares
    after: Shares
    """The replicas that each member runs, under Karmada. An object without replicas has 0."""
    decider: str
    """scheduler, fedctl, works, or unknown."""
    cause: str = ""
    """Why the decider is unknown, or why the object gets less than it asks for."""
    members: Sequence[OnMember] = ()
    losses: Sequence[Loss] = ()

    def lines(self, *, with_fields: bool = True) -> Iterator[str]:
        before, after = shares_text(self.before), shares_text(self.after)
        decider = _DECIDERS.get(self.decider, " [fedctl cannot tell]")
        is_still = self.before == self.after
        yield f"{self.ref}: {f'stays on {before}' if is_still else f'{before} -> {after}{decider}'}"
        if self.cause:
            yield f"  {self.cause}"
        for action, remark in _REMARKS.items():
            if names := [entry.member for entry in self.members if entry.action == action]:
                yield f"  {remark.format(some_of(names))}"
        by_change: dict[str, list[str]] = {}
        for entry in (entry for entry in self.members if entry.fields and with_fields):
            by_change.setdefault(_fields_text(entry.fields), []).append(entry.member)
        yield from (f"  on {some_of(names)}: {text}" for text, names in by_change.items())
        yield from (f"  {loss}" for loss in self.losses)

    def as_json(self) -> Obj:
        return {
            "object": ref_json(self.ref),
            "before": self.before,
            "after": self.after,
            "decidedBy": self.decider,
            "cause": self.cause or None,
            "members": [
                {"member": member, "action": action, "fields": [path.as_json() for path in fields]}
                for member, action, fields in self.members
            ],
            "losses": [loss.as_json() for loss in self.losses],
        }


@dataclass(frozen=True)
class Forecast:
    edits: Mapping[str, Sequence[ChangedField]] = field(default_factory=dict)
    """By member, the labels, taints and location that change."""
    objects: Sequence[Outcome] = ()
    """Those with a loss come first."""
    unseen: Mapping[str, str] = field(default_factory=dict)
    """The members that fedctl could not look into, with the reason."""

    @property
    def losses(self) -> list[tuple[Ref, Loss]]:
        return [(outcome.ref, loss) for outcome in self.objects for loss in outcome.losses]

    @property
    def loses_data(self) -> bool:
        return any(loss.kind in NEED_THEIR_OWN_FLAG for _, loss in self.losses)

    def refuse_to_lose_data(self) -> None:
        """No yes is enough for that."""
        if refs := list(dict.fromkeys(ref for ref, loss in self.losses if loss.kind in NEED_THEIR_OWN_FLAG)):
            raise RefusedError(
                f"this could lose the data in the volumes of {some_of(map(str, refs))}",
                next_step=f"copy the data if you need it, then run this again with {WITH_DATA}",
            )

    def _heading(self) -> str:
        harmed = sum(bool(outcome.losses) for outcome in self.objects)
        if not self.objects:
            return "Forecast: no workload is affected."
        some = f"{harmed:,}" if harmed else "none"
        return f"Forecast: {counted(len(self.objects), 'object')} affected, {some} with a loss."

    def unseen_lines(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for member, reason in self.unseen.items():
            by_reason.setdefault(reason, []).append(member)
        return [f"fedctl cannot see into {some_of(names)}: {reason}" for reason, names in by_reason.items()]

    def lines(self) -> list[str]:
        """Every loss is shown, however many there are."""
        harmless = [outcome for outcome in self.objects if not outcome.losses]
        shown = [*(outcome for outcome in self.objects if outcome.losses), *harmless[:_MOST_HARMLESS]]
        by_edit: dict[str, list[str]] = {}
        for member, fields in self.edits.items():
            by_edit.setdefault(_fields_text(fields), []).append(member)
        body = [
            *(f"Cluster {some_of(names)}: {text}" for text, names in by_edit.items()),
            *(line for outcome in shown for line in outcome.lines()),
            *[f"and {len(harmless) - _MOST_HARMLESS:,} more without a loss"]
            * (len(harmless) > _MOST_HARMLESS),
            *self.unseen_lines(),
        ]
        return [self._heading(), *(one_line(f"  {line}") for line in body)]

    def as_json(self) -> Obj:
        return {
            "edits": [
                {"member": member, **path.as_json()}
                for member, fields in self.edits.items()
                for path in fields
            ],
            "objects": [outcome.as_json() for outcome in self.objects],
            "unseen": [{"member": member, "cause": cause} for member, cause in self.unseen.items()],
            "losses": len(self.losses),
            "losesData": self.loses_data,
        }
