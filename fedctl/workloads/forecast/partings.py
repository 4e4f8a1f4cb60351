"""Whether an object is parted from something that it needs, or that needs it."""

from collections.abc import Iterable, Iterator, Sequence

from fedctl.base.objects import Obj, Ref
from fedctl.base.text import some_of
from fedctl.workloads import pods
from fedctl.workloads.forecast.aftermath import Aftermath
from fedctl.workloads.forecast.copies import Copy, Step
from fedctl.workloads.forecast.proposal import Shift
from fedctl.workloads.forecast.result import Loss


def _staying(candidates: Iterable[Obj], member: str, world: Aftermath) -> list[Obj]:
    return [obj for obj in candidates if not world.goes(member, obj)]


def _unmet_on(shift: Shift, step: Step, world: Aftermath, had: Sequence[str]) -> Iterator[Loss]:
    """What it lacks now too, it does not lose."""
    member, namespace = step.member, Ref("v1", "Namespace", shift.ref.namespace)
    needs = [namespace] * bool(namespace.name) + pods.needs_of(step.manifest)
    known = {namespace, *pods.needs_of(step.old.obj)} if step.old else set()
    missing = [
        str(need)
        for need in needs
        if need not in known
        and world.will_have(member, need) is False
        and (step.old or any(world.has_now(name, need) is not False for name in had))
    ]
    if world.loses_the_kind_of(member, shift.ref):
        missing.append(f"the CRD of {shift.ref.kind}")
    if missing:
        yield Loss("parted", f"it needs {some_of(missing)}, which {member} will not have", member)


def _abandoned_services(step: Step, old: Copy, homes: Sequence[str], world: Aftermath) -> Iterator[Loss]:
    """A Service that is also wherever the workload goes on running has not lost it."""
    member, sight = step.member, world.sights[step.member]
    for service in sight.services_before(old.pods):
        ref, is_its_own = Ref.of(service), any(link is old.obj for link in sight.objects.lineage(service))
        if is_its_own or any(world.will_have(home, ref) for home in homes):
            continue
        if not world.goes(member, service):
            if not _staying(sight.pods_behind(service), member, world):
                yield Loss("parted", f"{ref} on {member} is left with no endpoints", member)
        elif homes:
            yield Loss("parted", f"it runs on {some_of(homes)} without its {ref}", member)
        elif others := world.keepers_of(ref):
            yield Loss("parted", f"{ref} stays on {some_of(others)}, and has endpoints nowhere", member)


def _abandoned_users(shift: Shift, step: Step, old: Copy, world: Aftermath) -> Iterator[Loss]:
    member, sight = step.member, world.sights[step.member]
    users = [*sight.users.get(shift.ref, []), *sight.pods_behind(old.obj)]
    if names := sorted({str(sight.top_of(user)) for user in _staying(users, member, world)}):
        yield Loss("parted", f"{some_of(names)} stays on {member}, and needs it", member)


def unmet_needs(shift: Shift, steps: Sequence[Step], world: Aftermath) -> Iterator[Loss]:
    """A new copy that cannot start takes nothing away, unless an old one stops."""
    had = [step.member for step in steps if step.stops]
    for step in steps:
        if step.action != "unchanged" and step.manifest and (step.old or had):
            yield from _unmet_on(shift, step, world, had)


def left_behind(shift: Shift, steps: Sequence[Step], world: Aftermath) -> Iterator[Loss]:
    homes = [step.member for step in steps if step.after is not None]
    for step in steps:
        if step.action == "deleted" and step.old and step.old.is_seen:
            yield from _abandoned_services(step, step.old, homes, world)
            yield from _abandoned_users(shift, step, step.old, world)
