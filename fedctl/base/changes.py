"""What a run changed, or would change."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, Self

from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.secrecy import Scrubber

Action = Literal["created", "updated", "repaired", "deleted", "unchanged"]

MASK = "<masked>"
"""Not base64, so that a cluster refuses the Secret instead of overwriting a real key with it."""
_Keys = tuple[str | int, ...]


def _hidden(value: Any, scrubber: Scrubber) -> Any:
    if isinstance(value, dict):
        return {key: _hidden(entry, scrubber) for key, entry in value.items()}
    if isinstance(value, list):
        return [_hidden(entry, scrubber) for entry in value]
    return scrubber.text(value) if isinstance(value, str) else value


def without_secrets(value: Any) -> Any:
    scrubber = Scrubber(for_strangers=False)
    return _hidden(scrubber.value(value), scrubber)


def _shown_value(whole: Any, keys: _Keys) -> Any:
    scrubber = Scrubber(for_strangers=False)
    value = scrubber.value(whole)
    for key in keys:
        if isinstance(value, dict | list):
            value = value.get(key) if isinstance(value, dict) else value[int(key)]
    return _hidden(value, scrubber)


class ChangedField(str):
    """A field's path. It also knows the old and the new value, and gives them only with secrets masked."""

    _sides: tuple[Any, Any]
    _keys: _Keys

    @classmethod
    def at(cls, keys: _Keys, before: Any, after: Any, prefix: str = "") -> Self:
        steps = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        field = cls(prefix + steps if prefix else steps.removeprefix("."))
        field._keys, field._sides = keys, (before, after)
        return field

    def _value(self, whole: Any) -> Any:
        is_secret = any(dig(side, "kind") == "Secret" for side in self._sides)
        if is_secret and self._keys[:2] not in (("metadata", "labels"), ("type",)):
            return None if dig(whole, *map(str, self._keys)) is None else MASK
        return _shown_value(whole, self._keys)

    @property
    def old(self) -> Any:
        return self._value(self._sides[0])

    @property
    def new(self) -> Any:
        return self._value(self._sides[1])

    def as_json(self) -> Obj:
        return {"field": str(self), "old": self.old, "new": self.new}


class Change(NamedTuple):
    cluster: str
    action: Action
    ref: Ref
    fields: tuple[str, ...] = ()

    @property
    def values(self) -> list[ChangedField]:
        return [field for field in self.fields if isinstance(field, ChangedField)]

    def as_json(self) -> Obj:
        ref = self.ref
        return {
            "cluster": self.cluster,
            "action": self.action,
            "apiVersion": ref.api_version,
            "kind": ref.kind,
            "namespace": ref.namespace,
            "name": ref.name,
            "fields": list(self.fields),
        }


class Replacement(Change):
    """An object that is deleted and then created again. To a script, its action is the first of the two."""


def contains(live: Any, wanted: Any) -> bool:
    """Whether `live` has all that `wanted` says. A server adds defaults and drops empty values.

    It drops some `false` and `0` too and keeps others, so only its dry run can judge one that is missing.
    """
    if live == wanted:
        return True
    if live is None:
        return not wanted and isinstance(wanted, str | list | dict)
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(contains(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    return False


def differences(before: Any, after: Any, path: str = "") -> Iterator[ChangedField]:
    return (ChangedField.at(keys, before, after, path) for keys in _differing(before, after, ()))


def _differing(before: Any, after: Any, keys: _Keys) -> Iterator[_Keys]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from _differing(before.get(key), after.get(key), (*keys, key))
    elif _are_parallel_objects(before, after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _differing(old, new, (*keys, index))
    elif before != after:
        yield keys


def _are_parallel_objects(before: Any, after: Any) -> bool:
    same_length = isinstance(before, list) and isinstance(after, list) and len(before) == len(after)
    return same_length and all(isinstance(entry, dict) for entry in before)


def real_changes(changes: Iterable[Change]) -> list[Change]:
    """Each object once, with the first thing that happened to it, in an order that does not vary."""
    first: dict[object, Change] = {}
    for change in changes:
        earlier = first.get(key := (change.cluster, change.ref))
        if earlier and (earlier.action, change.action) == ("deleted", "created"):
            first[key] = Replacement(*earlier)
        elif change.action != "unchanged":
            first.setdefault(key, change)
    return sorted(first.values(), key=lambda c: (c.cluster != "host cluster", c.cluster, c.ref.kind, c.ref))


def masked(obj: Obj) -> Obj:
    if obj["kind"] != "Secret":
        return obj
    public = (".crt", ".pub", "format")
    return obj | {
        "data": {name: value if name.endswith(public) else MASK for name, value in obj["data"].items()}
    }
