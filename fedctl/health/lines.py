"""One line of a health report."""

from typing import Literal, NamedTuple

from fedctl.base.objects import Obj


class Line(NamedTuple):
    area: str
    subject: str
    level: Literal["ok", "warning", "broken"]
    text: str
    next_step: str = ""

    def as_json(self) -> Obj:
        return {
            "area": self.area,
            "subject": self.subject,
            "level": self.level,
            "text": self.text,
            "next": self.next_step or None,
        }
