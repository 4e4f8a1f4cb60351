"""The care of a control plane's own etcd."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, Settings, few_settings, opened_host, options_of
from fedctl.api.results import Report, always, report, require
from fedctl.base.objects import Obj, dig
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.plane.etcd.survey import Member


def _as_json(member: "Member") -> Obj:
    return {
        "name": member.name,
        "node": dig(member.pod, "spec", "nodeName"),
        "role": member.role or None,
        "version": member.status.get("version"),
        "bytes": member.size if member.status else None,
        "bytesInUse": member.size_in_use if member.status else None,
        "alarms": member.alarms,
        "problem": member.problem or None,
    }


def etcd_status(host: Host = CURRENT_CONTEXT, *, reporter: Reporter | None = None) -> Report[None]:
    """A member in trouble is a result, not an exception."""
    from fedctl.health import etcd as health
    from fedctl.lifecycle.etcd_care import with_own_etcd
    from fedctl.plane.etcd import survey

    with opened_host(host, reporter, changes=False) as (cluster, store):
        members = survey.survey(cluster, install := with_own_etcd(store))
    facts = {
        "quorum": survey.has_quorum(members),
        "quotaBytes": survey.quota_of(install),
        "members": list(map(_as_json, members)),
        "findings": [line.as_json() for line in health.lines(members, install)],
    }
    return Report(facts, None)


@checked
def defragment_etcd(
    host: Host = CURRENT_CONTEXT, *, dry_run: bool = False, reporter: Reporter | None = None
) -> Report[dict[str, int]]:
    """The detail is each member's bytes in use."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.etcd_care import defragment

    with opened_host(host, reporter := reporter or Reporter()) as (cluster, store):
        before, after = defragment(Gate(cluster, dry_run=dry_run), store, reporter)
    sizes, done = {member.name: member.size for member in after}, [m for m in before if m.is_working]
    cleared = {name for m in before for name in m.alarms} - {name for m in after for name in m.alarms}
    members = [
        {"name": m.name, "bytesBefore": m.size, "bytesAfter": None if dry_run else sizes[m.name]}
        for m in done
    ]
    return Report(
        {"members": members, "clearedAlarms": sorted(cleared)}, {m.name: m.size_in_use for m in done}
    )


@checked
def replace_etcd_members(
    names: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    approve: Callable[[Report[None]], bool] = always,
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import etcd_care
    from fedctl.plane import engine

    options = options_of((), ignore_checks, dry_run=dry_run, purpose=etcd_care.REPLACE)
    asked = few_settings(options.purpose, settings).settings
    with opened_host(host, reporter := reporter or Reporter()) as (cluster, store):
        gate = Gate(cluster, dry_run=dry_run)
        plan = etcd_care.plan_replacement(gate, store, several(names), asked, options, reporter)
        require(approve, Report({}, None), dry_run=dry_run)
        engine.apply(plan, gate, reporter)
    return report(gate.changes)
