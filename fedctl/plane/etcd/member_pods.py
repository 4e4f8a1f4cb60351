"""The Pods and PVCs of etcd's members, while the members change."""

import copy
from collections.abc import Callable

from fedctl.base.objects import Obj, Ref, dig, labels_of
from fedctl.check import pods
from fedctl.check.rollout import is_observed
from fedctl.config.components import ETCD, etcd_members
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll, wait_for
from fedctl.manifests.arguments import peer_url
from fedctl.manifests.host import claim_of
from fedctl.manifests.install import Install
from fedctl.plane.etcd import rollout
from fedctl.plane.etcd.members import ordinal_of


class MemberPods:
    def __init__(self, gate: Gate, install: Install, workload: Obj, timeout: float | None) -> None:
        """`workload` is the StatefulSet as it is to be in the end."""
        self._gate, self._host, self._install = gate, gate.cluster, install
        self._workload, self._ref, self._timeout = workload, Ref.of(workload), timeout

    def _pod(self, member: str) -> Ref:
        return Ref("v1", "Pod", member, self._install.namespace)

    def _names(self, start: int = 0) -> list[str]:
        change = self._install.state.etcd_change
        assert change is not None
        return etcd_members(change.most_members)[start:]

    def _observed(self) -> Obj:
        (live,) = wait_for(
            self._host,
            self._ref,
            lambda found: any(map(is_observed, found)),
            timeout=self._timeout,
            what=f"the cluster to act on the {self._ref}",
        )
        return live

    def _joining(self, members: list[str], replicas: int) -> Obj:
        """A member without data needs exactly the present members. One that has data ignores both arguments."""
        workload = copy.deepcopy(self._workload)
        workload["spec"].pop("updateStrategy", None)
        workload["spec"]["replicas"] = replicas
        container = next(
            c for c in workload["spec"]["template"]["spec"]["containers"] if c["name"] == ETCD.name
        )
        joining = {
            "--initial-cluster": ",".join(f"{name}={peer_url(self._install, name)}" for name in members),
            "--initial-cluster-state": "existing",
        }
        container["command"] = [
            f"{flag}={joining[flag]}" if (flag := word.partition("=")[0]) in joining else word
            for word in container["command"]
        ]
        return workload

    def start_if_stopped(self, apply_certificates: Callable[[], None]) -> None:
        """As after a restore that began in the middle of the change, and was rolled back."""
        if self._host.get(self._ref) is None:
            apply_certificates()
            members = [name for name in self._names() if self._host.get(claim_of(self._install, name))]
            self._gate.ensure(self._joining(members, max(map(ordinal_of, members), default=0) + 1))

    def offer_to_join(self, member: str, members: list[str]) -> None:
        """Only Pods that are created from now on get this template."""
        replicas = max(self._observed()["spec"]["replicas"], ordinal_of(member) + 1)
        self._gate.patch(self._ref, {"spec": {"updateStrategy": rollout.ON_DELETE}})
        self._gate.ensure(self._joining(members, replicas))
        self._observed()

    def _delete_at_once(self, pod: Obj) -> None:
        """Its node may be gone. And it has no vote, so it does no harm if it keeps running there."""
        self._gate.guard()
        if self._host.delete(Ref.of(pod), uid=pod["metadata"]["uid"], grace_seconds=0):
            self._gate.record("deleted", Ref.of(pod))

    def restart_if_outdated(self, member: str) -> None:
        revision, pod = dig(self._observed(), "status", "updateRevision"), self._host.get(self._pod(member))
        if pod and labels_of(pod).get("controller-revision-hash") != revision:
            self._delete_at_once(pod)

    def wipe(self, member: str) -> None:
        """Deletes its PVC, which stays for as long as a Pod uses it, and its Pod."""
        claim = claim_of(self._install, member)
        uid = dig(self._host.get(claim), "metadata", "uid")
        if uid:
            self._gate.delete(claim, uid=uid)

        def attempt() -> bool | None:
            pod = self._host.get(self._pod(member))
            if dig(self._host.get(claim), "metadata", "uid", default="") != uid:
                return True
            if pod:
                self._delete_at_once(pod)
            return None

        poll(self._host, attempt, timeout=self._timeout, what=f"the {claim} to be deleted", interval=0.5)

    def delete_surplus(self) -> None:
        replicas = self._workload["spec"]["replicas"]
        if self._observed()["spec"]["replicas"] > replicas:
            self._gate.patch(self._ref, {"spec": {"replicas": replicas}})
            self._observed()
        for member in self._names(replicas):
            self.wipe(member)

    def hand_back(self) -> None:
        """The rollout of several members sets its own pace. That of a single one sets nothing."""
        if (
            self._workload["spec"]["replicas"] == 1
            and self._observed()["spec"]["updateStrategy"]["type"] == "OnDelete"
        ):
            self._gate.patch(self._ref, {"spec": {"updateStrategy": rollout.from_member(0)}})

    def describe(self, member: str) -> str:
        pod = self._host.get(self._pod(member))
        return str(pods.trouble_of(pod) or "it is running") if pod else "it has no Pod yet"
