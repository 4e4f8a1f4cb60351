"""A pull and a push member that run one propagated Deployment, which nothing may disturb."""

import contextlib

from tests.lab.waiting import eventually
from tests.support.enrolment import Line, await_replicas, pod_uids, workload


def await_health(plane):
    plane.run("status", "--wait", "--timeout=6m", timeout=420)


class Federation:
    def __init__(self, api, *members):
        """`api` gives a kubectl on the control plane, whose kubeconfig may move."""
        self._api, self.members = api, members
        self.names = [member.name for member in members]
        self.propagate("steady")
        self._steady = self._steady_pods()

    def propagate(self, name):
        self._api().apply(*workload(name, self.names))
        for member in self.members:
            await_replicas(member, name, 1, timeout=240)

    def _steady_pods(self):
        restarts = "--output=jsonpath={.items[*].status.containerStatuses[*].restartCount}"
        return [
            (pod_uids(member, "steady"), member.kubectl("get", "pods", "--selector=app=steady", restarts))
            for member in self.members
        ]

    def assert_undisturbed(self):
        assert self._steady_pods() == self._steady

    def assert_propagates(self, name):
        """Something new arrives everywhere, while the old Pods are the same as ever."""
        self.propagate(name)
        self._api().kubectl("delete", "deployment,propagationpolicy", name)
        for member in self.members:
            eventually(
                lambda member=member: name not in member.kubectl("get", "deployments", "--output=name")
            )
        self.assert_undisturbed()


@contextlib.contextmanager
def with_two_members(lab, plane, *flags, registering=(), **options):
    """It installs the control plane with these flags, and gives its Federation."""
    with lab.up("pulling") as pulling, lab.up("pushed-to", preload=False) as pushed:
        plane.line = Line.printed_in(plane.install(*flags, **options).stdout)
        plane.fedctl(*plane.line.words, *registering, cluster=pulling)
        plane.fedctl("join", "pushed-to", "--cluster-kubeconfig", pushed.kubeconfig, cluster=plane.host)
        yield Federation(lambda: plane.api, pulling, pushed)
