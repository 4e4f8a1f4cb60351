"""Adding, removing and replacing the members of a running etcd, one at a time.

Each step follows from etcd's own list of members, so a later run continues from wherever a killed one stopped.
A new member joins as a learner, which has no vote, and is promoted once it has all the data.
"""

import contextlib
import posixpath
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from fedctl.base import progress
from fedctl.base.advice import advised, advised_kubectl
from fedctl.base.objects import Obj
from fedctl.check import cluster as cluster_checks
from fedctl.check.checks import Problem
from fedctl.config.components import ETCD, etcd_members
from fedctl.config.well_known import MARKER
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests.arguments import peer_url, storage_root
from fedctl.manifests.host import claim_of
from fedctl.manifests.install import Install
from fedctl.plane.etcd import survey
from fedctl.plane.etcd.member_pods import MemberPods
from fedctl.plane.etcd.members import ordinal_of, visit
from fedctl.plane.options import Options

if TYPE_CHECKING:
    from fedctl.kube.stream.etcd import Etcd


class _Peer(NamedTuple):
    id: str
    urls: list[str]
    is_learner: bool


def _peers(etcd: "Etcd") -> dict[str, _Peer]:
    """By name. One that has never started has none yet, but its URL begins with it."""
    listed = etcd.call("cluster/member/list", {"linearizable": True})["members"]
    return {
        entry.get("name") or str(urlsplit(entry["peerURLs"][0]).hostname).partition(".")[0]: _Peer(
            entry["ID"], entry["peerURLs"], bool(entry.get("isLearner"))
        )
        for entry in listed
    }


def _wanted(install: Install) -> list[str]:
    return etcd_members(install.config.etcd.local.replicas)


def _holds_the_federation(host: Cluster, install: Install, members: list[survey.Member]) -> bool:
    """Two members that have both lost their data form a quorum of their own, and the third has the only copy."""
    if not survey.has_quorum(members):
        return False
    config_maps = posixpath.join(storage_root(install), "configmaps", MARKER.namespace, "")
    with visit(host, install, survey.working_pod(members)) as etcd:
        return any(key == config_maps + MARKER.name for key, _ in etcd.revisions(config_maps))


def _problems_of_those_that_stay(host: Cluster, stored: Install, names: set[str]) -> Iterator[Problem]:
    members = survey.survey(host, stored)
    staying = [member for member in members if member.name in names]
    if down := [member for member in staying if member.problem]:
        yield Problem(
            "etcd's members can change only while all those that stay are healthy",
            survey.how_to_replace(members) or advised("etcd status"),
            [f"{member.name}: {member.problem}" for member in down],
        )
    elif not _holds_the_federation(host, stored, staying):
        yield Problem(
            "the members that would stay do not hold this control plane's data; they may have started empty",
            f"save the data of the member that has it: {advised('backup FILE')}, then {advised('restore FILE')}",
        )


def problems(host: Cluster, stored: Install | None, install: Install, options: Options) -> Iterator[Problem]:
    """Before a change begins. One that is under way checks the quorum at each step."""
    change = install.state.etcd_change
    if stored is None or change is None:
        return
    if ETCD.name in options.skipped:
        yield Problem("the phase etcd cannot be skipped while etcd's members change", "do not skip it")
    needed = cluster_checks.stream_permissions(host, "pods/portforward", install.namespace)
    needed.append(cluster_checks.Permission("delete", "", "persistentvolumeclaims", install.namespace))
    if denied := list(cluster_checks.rights(host, needed)):
        yield from denied
        return
    earlier = stored.state.etcd_change
    known = earlier.most_members if earlier else stored.config.etcd.local.replicas
    for name in _wanted(install)[known:]:
        if host.get(claim := claim_of(install, name)):
            yield Problem(
                f"the {claim} is left from earlier, and a new member must start empty",
                "if you no longer need its data: "
                + advised_kubectl(f"-n {claim.namespace} delete pvc {claim.name}"),
            )
    if not (earlier and set(change.to_wipe) <= set(earlier.to_wipe)):
        yield from _problems_of_those_that_stay(host, stored, set(_wanted(install)) - set(change.to_wipe))


class _Change:
    def __init__(self, gate: Gate, install: Install, workload: Obj, timeout: float | None) -> None:
        assert install.state.etcd_change is not None
        self._gate, self._install, self._timeout = gate, install, timeout
        self.to_wipe = list(install.state.etcd_change.to_wipe)
        self.pods = MemberPods(gate, install, workload, timeout)

    def _until(
        self, attempt: Callable[[], object], what: str, state: Callable[[], str] | None = None
    ) -> None:
        """etcd refuses a change for five seconds after a member has connected, so every call is repeated."""
        poll(self._gate.cluster, attempt, timeout=self._timeout, what=what, interval=0.5, state=state)

    @contextlib.contextmanager
    def through_a_member_that_stays(self) -> Iterator[tuple["Etcd", str]]:
        """With that member's name."""
        staying = set(_wanted(self._install)) - set(self.to_wipe)

        def find() -> survey.Member | None:
            members = survey.survey(self._gate.cluster, self._install)
            return next((m for m in members if m.is_working and m.name in staying), None)

        member = poll(self._gate.cluster, find, timeout=self._timeout, what="etcd's quorum", interval=1)
        assert member.pod is not None
        with visit(self._gate.cluster, self._install, member.pod) as etcd:
            yield etcd, member.name

    def _call(self, etcd: "Etcd", path: str, body: Obj) -> None:
        self._gate.guard()
        etcd.call(path, body, timeout=15)

    def _remove(self, etcd: "Etcd", name: str, successor: str) -> None:
        def attempt() -> bool | None:
            peers = _peers(etcd)
            if name not in peers:
                return True
            members = {member.name: member for member in survey.survey(self._gate.cluster, self._install)}
            voters = [other for other, peer in peers.items() if other != name and not peer.is_learner]
            working = [other for other in voters if other in members and members[other].is_working]
            if len(working) < survey.quorum_of(len(voters)):
                return None
            if (
                (leaving := members.get(name))
                and leaving.pod
                and leaving.is_working
                and leaving.role == "leader"
            ):
                # Writes would otherwise wait for an election.
                with visit(self._gate.cluster, self._install, leaving.pod) as leader:
                    self._call(leader, "maintenance/transfer-leadership", {"targetID": peers[successor].id})
            self._call(etcd, "cluster/member/remove", {"ID": peers[name].id})
            return True

        self._until(attempt, f"etcd to be able to do without {name}")

    def remove_leaving(self, etcd: "Etcd", successor: str) -> None:
        """Those that are down go first, since each removal of one that works leaves fewer to make the quorum."""
        working = {m.name for m in survey.survey(self._gate.cluster, self._install) if m.is_working}
        leaving = [
            name for name in _peers(etcd) if name in self.to_wipe or name not in _wanted(self._install)
        ]
        for name in sorted(leaving, key=lambda name: (name in working, -ordinal_of(name))):
            progress.tell(f"removing {name}")
            self._remove(etcd, name, successor)

    def correct_urls(self, etcd: "Etcd") -> None:
        """An adopted member is still listed under the plain HTTP address that karmadactl gave it."""
        for name, peer in _peers(etcd).items():
            if peer.urls != (urls := [peer_url(self._install, name)]):
                self._call(etcd, "cluster/member/update", {"ID": peer.id, "peerURLs": urls})

    def to_join(self, etcd: "Etcd") -> list[str]:
        """etcd takes one learner at a time, so one that an earlier run has added comes first."""
        peers = _peers(etcd)
        names = [name for name in _wanted(self._install) if name not in peers or peers[name].is_learner]
        return sorted(names, key=lambda name: name not in peers)

    def add_learner(self, etcd: "Etcd", name: str) -> None:
        def attempt() -> bool:
            if name not in _peers(etcd):
                body = {"peerURLs": [peer_url(self._install, name)], "isLearner": True}
                self._call(etcd, "cluster/member/add", body)
            return True

        self._until(attempt, f"etcd to accept {name} as a learner")
        self.pods.offer_to_join(name, sorted(_peers(etcd), key=ordinal_of))

    def promote(self, etcd: "Etcd", name: str) -> None:
        def attempt() -> bool | None:
            if not (peer := _peers(etcd)[name]).is_learner:
                return True
            # An etcd with little data would take a learner that has not started for one that has caught up.
            if not any(
                m.name == name and not m.problem for m in survey.survey(self._gate.cluster, self._install)
            ):
                return None
            self._call(etcd, "cluster/member/promote", {"ID": peer.id})
            return True

        self._until(attempt, f"{name} to catch up", lambda: self.pods.describe(name))


def converge(
    gate: Gate,
    install: Install,
    workload: Obj,
    timeout: float | None,
    apply_certificates: Callable[[], None],
    record_wiped: Callable[[tuple[str, ...]], None],
) -> None:
    """Makes etcd's members those of the settings. `record_wiped` gets the names that are still to be wiped."""
    change = _Change(gate, install, workload, timeout)
    change.pods.start_if_stopped(apply_certificates)
    with change.through_a_member_that_stays() as (etcd, own_name):
        change.remove_leaving(etcd, own_name)
        change.pods.delete_surplus()
        # Not earlier: the new certificates no longer name the members that leave.
        apply_certificates()
        change.correct_urls(etcd)
        for name in change.to_join(etcd):
            progress.tell(f"adding {name}")
            change.add_learner(etcd, name)
            if name in change.to_wipe:
                change.pods.wipe(name)
                change.to_wipe.remove(name)
                record_wiped(tuple(change.to_wipe))
            change.pods.restart_if_outdated(name)
            change.promote(etcd, name)
    change.pods.hand_back()
