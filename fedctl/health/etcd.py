"""The lines of a health report about the data: etcd's members, its encryption and its backups."""

import contextlib
from collections.abc import Collection, Iterator

from fedctl.base.advice import advised
from fedctl.base.durations import format_duration
from fedctl.base.objects import dig, name_of
from fedctl.cert import storage_keys
from fedctl.check.nodes import NODES, objections
from fedctl.health.lines import Line
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests.host import etcd_placement
from fedctl.manifests.install import Install
from fedctl.plane import backup_record
from fedctl.plane.etcd import room, survey
from fedctl.plane.etcd.survey import Member


def _in_trouble(member: Member, members: list[Member], install: Install) -> Line:
    if member.is_off_limits:
        return Line("etcd", member.name, "warning", member.problem.replace("does not answer", "not asked", 1))
    if install.state.etcd_change:
        step = advised("init")
    elif member.is_lost:
        step = (
            survey.how_to_replace(members)
            or f"bring its data or its node back; or: {advised('restore FILE')}"
        )
    else:
        step = (
            f"start the other members; if their data is lost, bring a backup back: {advised('restore FILE')}"
            if member.status and not survey.has_quorum(members)
            else advised("init")
        )
    return Line("etcd", member.name, "broken", member.problem, step)


def _line(member: Member, members: list[Member], install: Install) -> Line:
    if member.problem:
        return _in_trouble(member, members, install)
    quota, is_tight = survey.quota_of(install), room.is_tight([member], install)
    text = f"{member.size / 2**20:.1f} MiB of {quota / 2**20:.0f} MiB"
    is_mostly_free = member.size_in_use < min(member.size, quota) / 2
    text += f", of which {member.size_in_use / 2**20:.1f} MiB hold data" * (is_mostly_free and is_tight)
    # The file never shrinks by itself.
    needs_quota = is_tight and not is_mostly_free
    more_room = (
        advised(f"init {room.larger_quota(members, install)}") if needs_quota else advised("etcd defrag")
    )
    if room.NO_SPACE in member.alarms:
        return Line(
            "etcd", member.name, "broken", f"full, and takes no writes (alarm NOSPACE); {text}", more_room
        )
    if member.alarms:
        step = f"bring a backup back: {advised('restore FILE')}"
        return Line(
            "etcd", member.name, "broken", f"takes no writes (alarm {', '.join(member.alarms)})", step
        )
    if is_tight:
        return Line("etcd", member.name, "warning", f"nearly full: {text}", more_room)
    return Line("etcd", member.name, "ok", f"healthy, {member.role}, {text}")


def lines(members: list[Member], install: Install) -> list[Line]:
    return [_line(member, members, install) for member in members]


def sharing_a_node(members: list[Member], usable_nodes: Collection[str]) -> Iterator[Line]:
    """A replaced member goes to a node without another, if there is one."""
    by_node: dict[str, list[str]] = {}
    for member in members:
        by_node.setdefault(dig(member.pod, "spec", "nodeName", default=""), []).append(member.name)
    has_room = bool(set(usable_nodes) - by_node.keys())
    for node, names in by_node.items():
        if node and len(names) > 1 and len(members) - len(names) < survey.quorum_of(len(members)):
            step = "add a node, or bring one back. Then: " * (not has_room) + advised(
                "etcd replace", names[-1]
            )
            text = f"{' and '.join(names)} share the node {node}, so etcd loses its quorum with that node"
            yield Line("etcd", "placement", "warning", text, step)


def _usable_nodes(host: Cluster, install: Install) -> list[str]:
    with contextlib.suppress(ApiError):
        placement = etcd_placement(install.config)
        return [name_of(node) for node in host.list(NODES) if not any(objections(node, *placement))]
    return []


def etcd(host: Cluster, install: Install) -> list[Line]:
    """Why a Pod is missing or does not run is the components' matter, unless its member is lost."""
    members = survey.survey(host, install)
    placement = sharing_a_node(members, _usable_nodes(host, install)) if len(members) > 1 else ()
    own = [
        line
        for member, line in zip(members, lines(members, install), strict=True)
        if member.status or member.is_lost or member.problem.startswith("does not answer")
    ]
    return [*own, *placement]


def encryption(install: Install) -> Iterator[Line]:
    if not storage_keys.is_settled(install.pki, install.config, install.state):
        yield Line(
            "etcd", "encryption", "warning", "not all Secrets and Works are rewritten yet", advised("init")
        )
    elif key := storage_keys.writer(install.pki):
        yield Line("etcd", "encryption", "ok", f"Secrets and Works are encrypted with {key}")


def backups(records: backup_record.Records, install: Install) -> Iterator[Line]:
    """How old a backup may be is the user's decision, so no age is a warning."""
    backup, drill = records["backup"], records["drill"]
    is_external = install.config.storage == "external"
    if backup is None:
        step = advised(f"backup FILE{' --without-data' * is_external}")
        yield Line("Backups", "last backup", "warning", "none is recorded", step)
    for subject, record in (("last backup", backup), ("last drill", drill)):
        if record:
            yield Line(
                "Backups",
                subject,
                "ok",
                ", ".join(filter(None, [f"{format_duration(record.age)} ago", record.place])),
            )
    if backup and not (drill or is_external):
        yield Line("Backups", "last drill", "warning", "none is recorded", advised("restore --drill FILE"))
