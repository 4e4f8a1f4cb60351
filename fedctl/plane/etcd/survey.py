"""What each etcd member says of itself, and what follows for the quorum."""

import contextlib
import re
from dataclasses import dataclass, field, replace

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, condition, dig, holds, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.check import pods
from fedctl.config.components import ETCD, etcd_members
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.manifests.arguments import arguments_of
from fedctl.manifests.install import Install
from fedctl.plane.etcd.members import etcd_pods, visit

_DEFAULT_QUOTA = 2 * 2**30
_POD_REVISION = "controller-revision-hash"
# What etcd says as it exits, if its data is gone or damaged, or if it is no longer a member.
_SIGNS_OF_LOST_DATA = re.compile(
    r"already been bootstrapped|permanently removed|cluster ID mismatch|raft log corrupted|crc mismatch"
    r"|failed to (open database|recover v3 backend|read WAL)|invalid database|data corruption"
)
# The scheduler's words, before Kubernetes 1.33 and since.
_VOLUME_IS_ELSEWHERE = re.compile(r"volume node affinity|PersistentVolume's node affinity")
_STARTED_EMPTY = "it has started empty, as a member of another cluster"
_CANNOT_START = "its data is gone or damaged, so it cannot start"


@dataclass(frozen=True)
class Member:
    name: str
    pod: Obj | None = field(repr=False)
    status: Obj = field(default_factory=dict)
    """Empty if it did not answer."""
    problem: str = ""
    """Why it is no part of the quorum."""
    is_lost: bool = False
    """It will not come back by itself."""

    @property
    def id(self) -> str:
        return str(dig(self.status, "header", "member_id", default=""))

    @property
    def cluster_id(self) -> str:
        return str(dig(self.status, "header", "cluster_id", default=""))

    @property
    def revision(self) -> int:
        """It rises with every write."""
        return int(dig(self.status, "header", "revision", default=0))

    @property
    def has_leader(self) -> bool:
        return bool(int(self.status.get("leader", 0)))

    @property
    def role(self) -> str:
        if self.status.get("isLearner"):
            return "learner"
        return "" if not self.has_leader else "leader" if self.status["leader"] == self.id else "follower"

    @property
    def is_working(self) -> bool:
        return not self.problem and self.role != "learner"

    @property
    def is_off_limits(self) -> bool:
        """This user may not forward a port to it, so only its Pod's readiness tells how it is."""
        return "forbidden" in self.problem.lower()

    @property
    def size(self) -> int:
        return int(self.status.get("dbSize", 0))

    @property
    def size_in_use(self) -> int:
        return int(self.status.get("dbSizeInUse", self.size))

    @property
    def alarms(self) -> list[str]:
        return sorted(set(re.findall(r"alarm:\s*(\w+)", " ".join(self.status.get("errors", [])))))


def quota_of(install: Install) -> int:
    given = arguments_of(ETCD, install).get("quota-backend-bytes") or ""
    return (int(given) if given.isdigit() else 0) or _DEFAULT_QUOTA


def quorum_of(count: int) -> int:
    return count // 2 + 1


def _is_on_a_lost_node(pod: Obj) -> bool:
    """The node controller marks the Pod as not ready, while its containers keep the status that they last had."""
    is_stale = holds(pod, "ContainersReady") and not holds(pod, "Ready")
    return is_stale or bool(_VOLUME_IS_ELSEWHERE.search(condition(pod, "PodScheduled").get("message", "")))


def _has_lost_its_data(pod: Obj) -> bool:
    endings = [
        dig(status, key, "terminated") for status in pods.containers(pod) for key in ("state", "lastState")
    ]
    return not holds(pod, "Ready") and any(
        _SIGNS_OF_LOST_DATA.search(dig(ended, "message", default="")) for ended in endings
    )


def _logs_lost_data(host: Cluster, pod: Obj) -> bool:
    """A member that its peers reject keeps running, and serves no client until it has a leader."""
    if any(status.get("started") for status in pods.containers(pod) if status["name"] == ETCD.name):
        return False
    with contextlib.suppress(ApiError, UnreachableError):
        log = host.logs(pod["metadata"]["namespace"], name_of(pod), ETCD.name, tail=100)
        return bool(_SIGNS_OF_LOST_DATA.search(log))
    return False


def _ask(host: Cluster, install: Install, name: str, pod: Obj | None) -> Member:
    if pod is None:
        return Member(name, None, problem="it has no Pod")
    if _is_on_a_lost_node(pod):
        return Member(name, pod, problem="the node with its data is down or gone", is_lost=True)
    if _has_lost_its_data(pod):
        return Member(name, pod, problem=_CANNOT_START, is_lost=True)
    if not any(dig(status, "state", "running") for status in pods.containers(pod)):
        return Member(name, pod, problem=f"it is not running ({pods.trouble_of(pod) or 'stopped'})")
    try:
        with visit(host, install, pod) as etcd:
            member = Member(name, pod, etcd.call("maintenance/status"))
    except CancelledError:
        raise
    except FedctlError as error:
        if pod["metadata"].get("deletionTimestamp"):
            return Member(name, pod, problem="its Pod is stopping")
        if _logs_lost_data(host, pod):
            return Member(name, pod, problem=_STARTED_EMPTY, is_lost=True)
        return Member(name, pod, problem=f"does not answer: {error.cause}")
    return member if member.has_leader else replace(member, problem="it has no leader")


def _keeps_crashing(pod: Obj) -> bool:
    endings = [dig(status, "lastState", "terminated", default={}) for status in pods.containers(pod)]
    return pods.restarts(pod) > 1 and any(ended.get("reason") == "Error" for ended in endings)


def _compared(member: Member, working: list[Member]) -> Member:
    """What the members that work show about one that does not."""
    if not working or member.pod is None or member.is_lost:
        return member
    if member.status:
        # If it has more data than they have, then they are the ones that started empty.
        is_stranger = member.cluster_id != working[0].cluster_id and member.revision < working[0].revision
        return replace(member, problem=_STARTED_EMPTY, is_lost=True) if is_stranger else member
    revision = labels_of(member.pod).get(_POD_REVISION)
    # A panic's stack trace can push its cause out of the Pod's status. The same settings work for another member.
    if _keeps_crashing(member.pod) and any(
        labels_of(other.pod).get(_POD_REVISION) == revision for other in working
    ):
        return replace(member, problem=_CANNOT_START, is_lost=True)
    return member


def survey(host: Cluster, install: Install) -> list[Member]:
    """Those that the settings call for, and any other that has a Pod."""
    found = {name_of(pod): pod for pod in etcd_pods(host, install)}
    wanted = [] if install.config.storage == "external" else etcd_members(install.config.etcd.local.replicas)
    names = list(dict.fromkeys([*wanted, *found]))
    members = map_at_once(lambda name: _ask(host, install, name, found.get(name)), names)
    working = [member for member in members if member.is_working]
    return [member if member.is_working else _compared(member, working) for member in members]


def has_quorum(members: list[Member]) -> bool:
    """A member knows a leader only while a majority follows that leader."""
    return any(member.is_working for member in members)


def working_pod(members: list[Member]) -> Obj:
    """For a caller that has seen a quorum."""
    return next(member.pod for member in members if member.pod and member.is_working)


def how_to_replace(members: list[Member]) -> str:
    """Empty unless a member is lost and the others can do without it."""
    lost = [member.name for member in members if member.is_lost]
    is_possible = lost and len(members) - len(lost) >= quorum_of(len(members)) and has_quorum(members)
    return advised(f"etcd replace {' '.join(lost)}") if is_possible else ""
