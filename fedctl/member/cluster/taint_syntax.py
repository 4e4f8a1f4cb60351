"""Reading changes of taints, in the syntax of `karmadactl taint`."""

from collections.abc import Sequence

from pydantic import ValidationError

from fedctl.base.errors import InputError
from fedctl.base.objects import Obj
from fedctl.config.load.validation import explain
from fedctl.config.models.member import Taint
from fedctl.config.taints import is_taint_change
from fedctl.member.cluster.taints import Edit, Removal


def _parse_change(word: str) -> Obj | Removal:
    if not word.endswith("-"):
        return {key: value for key, value in Taint.model_validate(word).explicit().items() if value}
    if ":" in word:
        taint = Taint.model_validate(word[:-1])
        return Removal(taint.key, taint.effect)
    return Removal(Taint.model_validate({"key": word[:-1], "effect": "NoSchedule"}).key)


def parse_changes(words: Sequence[str], *, overwrite: bool) -> Edit:
    problems = [] if words else ["pass at least one KEY=VALUE:EFFECT, KEY:EFFECT- or KEY-"]
    add: list[Obj] = []
    remove: list[Removal] = []
    for word in dict.fromkeys(words):
        if not is_taint_change(word):
            problems.append(f"{word}: a taint needs an effect, and members are named before the taints")
            continue
        try:
            change = _parse_change(word)
        except ValidationError as error:
            problems += [f"{word}: {explain(entry)}" for entry in error.errors()]
            continue
        if isinstance(change, Removal):
            remove.append(change)
        else:
            add.append(change)
    for index, taint in enumerate(add):
        slot = Removal(taint["key"], taint["effect"])
        if any(map(slot.matches, add[:index])):
            problems.append(f"the taint {slot} is given twice")
        if any(removal.matches(taint) for removal in remove):
            problems.append(f"the taint {slot} is both added and removed")
    if problems:
        raise InputError.of(problems)
    return Edit(tuple(add), tuple(remove), overwrite)
