"""What a drain writes on a binding: a label, the placement from before, and eviction tasks that hold the old copies.

Karmada ends its own tasks once the new copies look healthy, or after ten minutes whatever they look like.
A held task never ends by itself.
"""

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref, annotation, dig
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import Shares

FORMAT = 1
_PRODUCER = "fedctl"
_NO_TIMEOUT = 2**31 - 1

Stage = Literal["moving", "moved"]


class Before(NamedTuple):
    shares: Shares
    term: str


def key_of(member: str) -> str:
    """Of both the label and the annotation."""
    return f"drain.fedctl.io/{member}"


def before_of(binding: Obj, member: str) -> Before:
    try:
        stored = json.loads(annotation(binding, key_of(member)))
        if stored["format"] > FORMAT:
            raise RefusedError(
                f"a newer fedctl drained {Ref.of(binding)} off {member}",
                next_step="use that version of fedctl",
            )
        return Before(dict(stored["replicas"]), stored["group"])
    except (ValueError, LookupError, TypeError):
        # Someone has removed the annotation, and the tasks are all there is to go by.
        held = {task["fromCluster"]: task.get("replicas", 0) for task in _holds(binding, member)}
        return Before(held, bindings.term_of(binding))


def with_entry(binding: Obj, section: str, key: str, value: str | None) -> Obj:
    """Among the labels or the annotations. None removes it."""
    entries = dig(binding, "metadata", section, default={}) | {key: value}
    return binding | {
        "metadata": binding["metadata"] | {section: {k: v for k, v in entries.items() if v is not None}}
    }


def at_stage(binding: Obj, member: str, stage: Stage) -> Obj:
    return with_entry(binding, "labels", key_of(member), stage)


def unmarked(binding: Obj, member: str) -> Obj:
    return with_entry(
        with_entry(binding, "labels", key_of(member), None), "annotations", key_of(member), None
    )


def _message(member: str) -> str:
    return f"fedctl drain {member}"


def _holds(binding: Obj, member: str) -> list[Obj]:
    tasks = bindings.evictions_of(binding)
    return [
        task for task in tasks if (task["producer"], task.get("message")) == (_PRODUCER, _message(member))
    ]


def held_members(binding: Obj, member: str) -> list[str]:
    """Those whose copies the drain of `member` holds."""
    return [task["fromCluster"] for task in _holds(binding, member)]


def is_held(binding: Obj, member: str) -> bool:
    return member in held_members(binding, member)


def _evicted(binding: Obj, names: Iterable[str], **fields: object) -> Obj:
    shares, tasks = bindings.shares_of(binding), bindings.evictions_of(binding)
    common = {
        "producer": _PRODUCER,
        "purgeMode": "Gracefully",
        "creationTimestamp": advice.timestamp(),
    } | fields
    for name in sorted(names):
        count = shares.pop(name, 0)
        tasks.append({"fromCluster": name} | common | ({"replicas": count} if count else {}))
    return bindings.with_spec(bindings.with_shares(binding, shares), gracefulEvictionTasks=tasks)


def holding(binding: Obj, member: str, others: Iterable[str] = ()) -> Obj:
    """Off the member, and off `others` that the scheduler would drop along with it, with all those copies held."""
    before = {"format": FORMAT, "replicas": bindings.shares_of(binding), "group": bindings.term_of(binding)}
    marked = with_entry(
        at_stage(binding, member, "moving"), "annotations", key_of(member), json.dumps(before)
    )
    return _evicted(
        marked, {member, *others}, reason="Drain", message=_message(member), suppressDeletion=True
    )


def without_holds(binding: Obj, member: str) -> Obj:
    holds = _holds(binding, member)
    return bindings.with_spec(
        binding, gracefulEvictionTasks=[t for t in bindings.evictions_of(binding) if t not in holds]
    )


def return_key_of(member: str) -> str:
    """A label. Its value is the format."""
    return f"return.fedctl.io/{member}"


def sending_ahead(binding: Obj, member: str, shares: Shares) -> Obj:
    """With copies on those members that take no replica from the others. No shares take such copies back.

    Karmada sends an object wherever a binding in `requiredBy` runs, and the scheduler does not count those.
    """
    own = Ref.of(binding)
    named = {"name": own.name} | ({"namespace": own.namespace} if own.namespace else {})
    users = [
        entry
        for entry in dig(binding, "spec", "requiredBy", default=[])
        if (entry["name"], entry.get("namespace", "")) != own[2:]
    ]
    ahead = [named | {"clusters": bindings.entries_of(shares)}] if shares else []
    marked = with_entry(binding, "labels", return_key_of(member), str(FORMAT) if shares else None)
    return bindings.with_spec(marked, requiredBy=users + ahead)


def retiring(binding: Obj, names: Iterable[str]) -> Obj:
    """Karmada deletes these copies once the others are healthy, and not before."""
    return _evicted(binding, names, reason="Return", gracePeriodSeconds=_NO_TIMEOUT)


def without_retirements(binding: Obj) -> Obj:
    """With those copies in service again."""
    tasks = bindings.evictions_of(binding)
    retired = {
        t["fromCluster"]: t.get("replicas", 0)
        for t in tasks
        if (t["producer"], t["reason"]) == (_PRODUCER, "Return")
    }
    if not retired:
        return binding
    serving = bindings.with_shares(binding, retired | bindings.shares_of(binding))
    return bindings.with_spec(
        serving, gracefulEvictionTasks=[task for task in tasks if task["fromCluster"] not in retired]
    )


def is_dependency(binding: Obj, member: str) -> bool:
    """It is on the member only because another object needs it there."""
    if is_held(binding, member):
        return member not in before_of(binding, member).shares
    return member in bindings.targets_of(binding) and member not in bindings.shares_of(binding)
