"""One line of an explanation, and finding the first broken one."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from fedctl.base.objects import Obj
from fedctl.base.secrecy import redacted

LinkName = Literal["object", "policy", "binding", "scheduling", "target", "overrides", "work", "member"]
"""A target is one member, and holds the three links after it."""
Level = Literal["ok", "note", "warning", "stale", "broken"]
Source = Literal["karmada", "member", "inferred"]
"""Karmada reported it; fedctl read it on the member; or fedctl worked it out."""


class Step(NamedTuple):
    link: LinkName
    level: Level
    source: Source
    text: str
    cause: str = ""
    """A key of `causes.CAUSES`, for anything that may need action."""
    next_step: str = ""
    member: str = ""
    children: "tuple[Step, ...]" = ()

    @property
    def has_fault(self) -> bool:
        return first_broken([self]) is not None

    def over(self, children: "Iterable[Step]") -> "Step":
        return self._replace(children=(*self.children, *children))

    def on(self, member: str) -> "Step":
        return self._replace(member=member, children=tuple(child.on(member) for child in self.children))

    def as_json(self) -> Obj:
        return {
            "link": self.link,
            "level": self.level,
            "source": self.source,
            "text": self.text,
            "cause": self.cause or None,
            "member": self.member or None,
            "next": self.next_step or None,
            "steps": [child.as_json() for child in self.children],
        }


class Link(NamedTuple):
    """Makes the steps of one link."""

    name: LinkName

    def reported(self, level: Level, text: str, cause: str = "", next_step: str = "") -> Step:
        return Step(self.name, level, "karmada", redacted(text), cause, next_step)

    def seen(self, level: Level, text: str, cause: str = "", next_step: str = "") -> Step:
        return Step(self.name, level, "member", redacted(text), cause, next_step)

    def inferred(self, level: Level, text: str, cause: str = "", next_step: str = "") -> Step:
        return Step(self.name, level, "inferred", text, cause, next_step)


def at_level(level: Level, steps: Iterable[Step]) -> Iterator[Step]:
    """In the order of the chain. A step's children come before it, since they are more exact."""
    for step in steps:
        yield from at_level(level, step.children)
        if step.level == level:
            yield step


def first_broken(steps: Iterable[Step]) -> Step | None:
    return next(at_level("broken", steps), None)
