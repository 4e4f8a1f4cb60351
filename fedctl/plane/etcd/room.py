"""Giving etcd room again: dropping old revisions, shrinking its files, and clearing the alarm that stops writes."""

from fedctl.base import invocation, progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests.install import Install
from fedctl.plane.etcd import survey
from fedctl.plane.etcd.members import visit
from fedctl.plane.etcd.survey import Member

NO_SPACE = "NOSPACE"
NEARLY_FULL = 0.8
# Closer to the quota, the next few writes would raise the alarm again.
_HAS_ROOM = 0.95
_DEFRAGMENT_SECONDS = 600
_RECOVERY_SECONDS = 60


def larger_quota(members: list[Member], install: Install) -> str:
    """The flag that gives room."""
    size = max(survey.quota_of(install), *(member.size for member in members))
    return f"--etcd-extra-args=--quota-backend-bytes={2 * size}"


def is_tight(members: list[Member], install: Install, share: float = NEARLY_FULL) -> bool:
    return any(member.size > survey.quota_of(install) * share for member in members)


def require_spare(members: list[Member]) -> None:
    """A member answers nothing while it is defragmented."""
    down = [member for member in members if not member.is_working]
    if down and len(members) - len(down) <= survey.quorum_of(len(members)):
        raise RefusedError(
            "etcd cannot be defragmented now, since it has no member to spare",
            details=[f"{member.name}: {member.problem or 'it is a learner'}" for member in down],
            next_step=survey.how_to_replace(members) or advised("etcd status"),
        )


def _call(gate: Gate, install: Install, member: Member, path: str, body: Obj) -> None:
    assert member.pod is not None
    gate.guard()
    with visit(gate.cluster, install, member.pod) as etcd:
        etcd.call(path, body, timeout=_DEFRAGMENT_SECONDS)


def _compact(gate: Gate, install: Install, members: list[Member]) -> None:
    member = next(member for member in members if member.is_working)
    progress.tell("dropping old revisions")
    try:
        body = {"revision": member.revision, "physical": True}
        _call(gate, install, member, "kv/compaction", body)
    except ApiError as error:
        if "has been compacted" not in error.message:
            raise


def _await_working(gate: Gate, install: Install, names: set[str]) -> list[Member]:
    def look() -> list[Member] | None:
        members = survey.survey(gate.cluster, install)
        return members if names <= {member.name for member in members if member.is_working} else None

    timeout = invocation.wait_limit(_RECOVERY_SECONDS)
    return poll(gate.cluster, look, timeout=timeout, what="etcd's members to answer again", interval=0.5)


def defragment(gate: Gate, install: Install, members: list[Member], *, compact: bool) -> list[Member]:
    """One member at a time, the leader last. Returns the members as they are afterwards."""
    require_spare(members)
    working = sorted((member for member in members if member.is_working), key=lambda m: m.role == "leader")
    if compact:
        _compact(gate, install, members)
    for member in working:
        progress.tell(f"defragmenting {member.name}")
        _call(gate, install, member, "maintenance/defragment", {})
        members = _await_working(gate, install, {member.name for member in working})
    return members


def has_alarm(members: list[Member]) -> bool:
    return any(NO_SPACE in member.alarms for member in members)


def disarm(gate: Gate, install: Install, members: list[Member]) -> None:
    if is_tight(members, install, _HAS_ROOM):
        size, flag = max(member.size for member in members), larger_quota(members, install)
        raise FedctlError(
            f"etcd is full, and takes no writes: its data needs {size / 2**20:.1f} MiB "
            f"of a quota of {survey.quota_of(install) / 2**20:.0f} MiB",
            details=[f"Deleting objects still works, and `{advised('etcd defrag')}` then frees their space."],
            next_step=f"pass {flag}" if install.state.restore else advised(f"init {flag}"),
        )
    gate.guard()
    with visit(gate.cluster, install, survey.working_pod(members)) as etcd:
        for alarm in etcd.call("maintenance/alarm", {"action": "GET"}).get("alarms", []):
            if alarm["alarm"] == NO_SPACE:
                etcd.call("maintenance/alarm", alarm | {"action": "DEACTIVATE"})


def clear_alarm(gate: Gate, install: Install, reporter: Reporter) -> None:
    """Raises if etcd stays full. The alarm outlasts its cause, and a snapshot carries it along."""
    members = survey.survey(gate.cluster, install)
    # Under a quota that was just lowered, the alarm comes only with the next write.
    is_full = has_alarm(members) or is_tight(members, install, _HAS_ROOM)
    if not (is_full and survey.has_quorum(members)):
        return
    if is_tight(members, install, _HAS_ROOM):
        members = defragment(gate, install, members, compact=True)
        reporter.note("etcd was close to its quota or over it, so fedctl has defragmented it")
    if has_alarm(members) or is_tight(members, install, 1):
        disarm(gate, install, members)
        reporter.note("etcd's alarm is cleared, and it takes writes again")
