"""Changing which workloads a member accepts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.api.consent import Consent, is_harmless
from fedctl.base.advice import advised
from fedctl.base.objects import Obj, name_of
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.member.cluster.plane import Plane
    from fedctl.workloads.forecast.result import Forecast


@checked
def cordon(
    names: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    *,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> dict[str, bool]:
    """For each member, whether it changed."""
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.member.cluster.lookup import find_members

    with opened_plane(host, reporter or Reporter()) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        return {
            name_of(cluster): taints.write(gate, cluster, taints.cordon_edit(cluster, cordoned=True))
            for cluster in find_members(plane.cluster, several(names))
        }


@dataclass(frozen=True)
class Tainting:
    changed: dict[str, bool]
    forecast: "Forecast"

    def as_json(self) -> Obj:
        members = [{"name": name, "changed": changed} for name, changed in self.changed.items()]
        return {"members": members, "forecast": self.forecast.as_json()}


def _warn_if_nothing_is_evicted(plane: "Plane", name: str, added: Sequence[Obj], reporter: Reporter) -> None:
    from fedctl.config.taints import taint_text
    from fedctl.workloads import behaviour

    for entry in added:
        if entry["effect"] == "NoExecute" and behaviour.evicts(plane) is False:
            reporter.warn(
                f"{taint_text(entry)} will evict nothing, because failover is off; "
                f"to move workloads now: {advised(f'drain {name}')}"
            )


@checked
def taint(
    names: str | Sequence[str],
    changes: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    *,
    overwrite: bool = False,
    approve: Callable[[Tainting], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Tainting:
    """KEY[=VALUE]:EFFECT adds a taint, and KEY[:EFFECT]- removes it."""
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.member.cluster.lookup import find_members
    from fedctl.member.cluster.taint_syntax import parse_changes
    from fedctl.workloads.forecast.members import of_members

    reporter, edit = reporter or Reporter(), parse_changes(several(changes), overwrite=overwrite)
    with opened_plane(host, reporter) as plane:
        with reporter.reading():
            clusters = {name_of(found): found for found in find_members(plane.cluster, several(names))}
        # All are worked out first, so that an edit which one member refuses reaches none.
        wanted = {name: taints.edited(cluster, edit) for name, cluster in clusters.items()}
        forecast = Consent(approve, delete_volume_data, dry_run, reporter).obtain(
            partial(of_members, plane, list(clusters.values()), wanted),
            partial(Tainting, {name: wanted[name] != cluster for name, cluster in clusters.items()}),
        )
        if clusters and not forecast.objects:
            _warn_if_nothing_is_evicted(plane, next(iter(clusters)), edit.add, reporter)
        gate = Gate(plane.cluster, dry_run=dry_run)
        return Tainting(
            {name: taints.write(gate, cluster, edit) for name, cluster in clusters.items()}, forecast
        )
