"""A preview, as text, as Markdown and as JSON."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fedctl.base.objects import Obj, Ref
from fedctl.base.text import counted, one_line, some_of
from fedctl.workloads.bindings import ref_json
from fedctl.workloads.forecast.result import Forecast, Outcome
from fedctl.workloads.preview.diffs import Diff

_MOST_IN_FULL = 50
_LONGEST_COMMENT = 60_000
"""GitHub takes 65,536 characters."""


class Claim(NamedTuple):
    before: Ref | None
    after: Ref | None

    def __str__(self) -> str:
        if self.after is None:
            return f"{self.before} lets it go, and no policy claims it"
        return f"{self.after} claims it" + (
            f", in place of {self.before}" * (self.before not in (None, self.after))
        )


def _fenced(lines: Sequence[str], language: str, room: int) -> list[str]:
    """No text can end the block, and so become Markdown."""
    text = "\n".join(lines)
    if len(text) > room:
        text = text[: max(room, 0)].rpartition("\n")[0] + "\n... and more, which `-o json` has"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return ["", f"{fence}{language}", text, fence]


@dataclass(frozen=True)
class Preview:
    inputs: Mapping[Ref, str]
    """What becomes of each in the control plane: created, updated, unchanged, deleted or absent."""
    findings: Sequence[tuple[Ref, str]]
    claims: Mapping[Ref, Claim]
    manifests: Mapping[Ref, Sequence[Diff]] = field(repr=False)
    forecast: Forecast
    outcomes: Sequence[Outcome] = field(repr=False)
    """The forecast's, then those of the objects that only get another policy or other metadata."""

    def _heading(self) -> str:
        harmed = len({ref for ref, _ in self.forecast.losses})
        if not self.outcomes:
            return "Nothing changes on any member."
        return f"{counted(len(self.outcomes), 'object')} affected, {f'{harmed:,}' if harmed else 'none'} with a loss."

    def _inputs_line(self) -> str:
        counts = ", ".join(
            f"{count:,} {action}" for action, count in sorted(Counter(self.inputs.values()).items())
        )
        return f"In the control plane: {counts}."

    def _warnings(self) -> list[str]:
        edits = (f"Cluster {name} changes in {some_of(paths)}" for name, paths in self.forecast.edits.items())
        found = (f"Warning: {ref}: {text}" for ref, text in self.findings)
        return list(map(one_line, (*edits, *found, *self.forecast.unseen_lines())))

    def _object_lines(self, outcome: Outcome, *, with_diffs: bool) -> Iterator[str]:
        heading, *rest = outcome.lines(with_fields=False)
        claim = [f"  {self.claims[outcome.ref]}"] if outcome.ref in self.claims else []
        yield from (heading, *claim, *rest)
        for diff in self.manifests.get(outcome.ref, ()) if with_diffs else ():
            yield from (f"  on {some_of(diff.members)}:", *diff.lines())

    def _details(self) -> list[str]:
        """Every loss is shown, however many there are."""
        shown = [outcome for at, outcome in enumerate(self.outcomes) if outcome.losses or at < _MOST_IN_FULL]
        lines = [
            one_line(line)
            for at, outcome in enumerate(shown)
            for line in ("", *self._object_lines(outcome, with_diffs=at < _MOST_IN_FULL))
        ]
        more = len(self.outcomes) - len(shown)
        return lines + ["", f"And {more:,} more without a loss, which `-o json` has."] * bool(more)

    def lines(self) -> list[str]:
        return [self._inputs_line(), *self._warnings(), *self._details(), "", self._heading()]

    def markdown(self) -> str:
        lines = [f"### Karmada: {self._heading()}", "", self._inputs_line()]
        if urgent := [*(one_line(f"{ref}: {loss}") for ref, loss in self.forecast.losses), *self._warnings()]:
            lines += _fenced(urgent, "text", _LONGEST_COMMENT // 2)
        if self.outcomes:
            details = _fenced(self._details()[1:], "diff", _LONGEST_COMMENT - len("\n".join(lines)))
            lines += ["", "<details><summary>What each member gets</summary>", *details, "", "</details>"]
        return "\n".join(lines)

    def as_json(self) -> Obj:
        def named(ref: Ref | None) -> Obj | None:
            return ref_json(ref) if ref else None

        return {
            "inputs": [{"object": named(ref), "action": action} for ref, action in self.inputs.items()],
            "findings": [{"object": named(ref), "text": text} for ref, text in self.findings],
            "claims": [
                {"object": named(ref), "before": named(claim.before), "after": named(claim.after)}
                for ref, claim in self.claims.items()
            ],
            "manifests": [diff.as_json() for diffs in self.manifests.values() for diff in diffs],
            "forecast": self.forecast.as_json(),
        }
