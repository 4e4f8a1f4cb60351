"""What Karmada once sent to members and no longer knows of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.api.consent import Consent, is_harmless
from fedctl.base.advice import advised
from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj, Ref
from fedctl.base.progress import Reporter
from fedctl.base.text import counted

if TYPE_CHECKING:
    from fedctl.workloads.forecast.result import Forecast
    from fedctl.workloads.orphans.finding import Search
    from fedctl.workloads.orphans.settling import Choice


@dataclass(frozen=True)
class Orphans:
    found: list[tuple[str, Ref]]
    unseen: dict[str, str]
    searched: int
    forecast: "Forecast | None" = None
    changes: list[Change] = field(default_factory=list)

    def rows(self) -> list[tuple[str, str, str]]:
        """Each one's namespace, its KIND/NAME, and its member."""
        from fedctl.workloads.advice import kind_word

        return [(ref.namespace or "-", f"{kind_word(ref)}/{ref.name}", member) for member, ref in self.found]

    def as_json(self) -> Obj:
        from fedctl.workloads.bindings import ref_json

        listed: Obj = {
            "orphans": [{"member": member, "object": ref_json(ref)} for member, ref in self.found],
            "unseen": [{"member": member, "cause": cause} for member, cause in self.unseen.items()],
        }
        if self.forecast is None:
            return listed
        return listed | {
            "changes": [change.as_json() for change in self.changes],
            "forecast": self.forecast.as_json(),
        }


def _orphans(search: "Search", forecast: "Forecast | None" = None, changes: Sequence[Change] = ()) -> Orphans:
    found = [(member, Ref.of(obj)) for member, obj in search.orphans]
    return Orphans(found, search.unseen, search.searched, forecast, real_changes(changes))


def _whole(result: Orphans) -> Orphans:
    if result.unseen:
        raise FedctlError(
            f"{counted(len(result.unseen), 'member')} could not be searched:",
            result=result,
            details=[f"- {member}: {cause}" for member, cause in result.unseen.items()],
            left=None if result.forecast is None else "any orphans on those are as they were",
            next_step=f"see which are Ready: {advised('members list')}",
        )
    return result


def _choice(objects: Sequence[str], namespace: str, members: Sequence[str], *, every: bool) -> "Choice":
    from fedctl.workloads.orphans.settling import Choice
    from fedctl.workloads.reading.get import parse_words

    if every == bool(objects):
        raise InputError("name the orphans as KIND/NAME, or pass --all")
    return Choice(parse_words(objects) if objects else [], namespace, several(members))


@checked
def list_orphans(
    host: Host = CURRENT_CONTEXT,
    *,
    namespace: str = "",
    members: Sequence[str] = (),
    reporter: Reporter | None = None,
) -> Orphans:
    """It raises, with the result, if a member cannot be searched."""
    reporter, choice = reporter or Reporter(), _choice((), namespace, members, every=True)
    with opened_plane(host, reporter, changes=False) as plane, reporter.reading():
        return _whole(_orphans(choice.among(plane.cluster)))


@checked
def settle_orphans(
    action: str,
    host: Host = CURRENT_CONTEXT,
    *,
    objects: Sequence[str] = (),
    every: bool = False,
    namespace: str = "",
    members: Sequence[str] = (),
    approve: Callable[[Orphans], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Orphans:
    """The action is "adopt" or "delete"."""
    from fedctl.kube.gate import Gate
    from fedctl.workloads.orphans.settling import Adoption, Deletion

    if action not in ("adopt", "delete"):
        raise InputError(f"action: {action!r} is neither adopt nor delete")
    reporter, choice = reporter or Reporter(), _choice(objects, namespace, members, every=every)
    with opened_plane(host, reporter, is_destructive=action == "delete") as plane:
        with reporter.reading():
            search, gate = choice.among(plane.cluster), Gate(plane.cluster, dry_run=dry_run)
        run = (Adoption if action == "adopt" else Deletion)(plane, search.orphans)
        consent = Consent(approve, delete_volume_data, dry_run, reporter)
        forecast = consent.obtain(run.plan, partial(_orphans, search))
        run.carry_out(gate)
        return _whole(_orphans(search, forecast, gate.changes))
