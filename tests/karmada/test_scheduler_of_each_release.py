"""Where the schedulers of Karmada's releases differ, fedctl foresees each one's decision. The members are imitated."""

from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.member.cluster.plane import open_plane
from fedctl.workloads import advice, bindings
from fedctl.workloads.forecast.federation import Federation
from tests.lab.waiting import eventually
from tests.support import releases
from tests.support.placing import BY_ROOM, deployment, policy, prefers
from tests.support.planes import Plane
from tests.support.stand_in_federation import gpu_member, gpu_workload

# The detector still runs. The status controllers would overwrite what the members pretend to have.
IMITATING = "--karmada-controller-manager-extra-args=--controllers=namespace"


def add(api, member):
    status = member["status"] | {"conditions": []}
    api.replace(api.create(member) | {"status": status}, subresource="status")


def assert_foreseen(opened, obj, change, shares, *, afresh=False):
    """The forecast for a change of the binding, and then the scheduler's own decision."""
    api, ref = opened.cluster, bindings.binding_ref(Ref.of(obj))
    changed = bindings.with_spec(api.get(ref), **change)
    assert Federation(opened).scheduler().settle(changed, afresh=afresh).shares == shares
    generation = api.patch(ref, {"spec": change})["metadata"]["generation"]

    def answer():
        binding = api.get(ref)
        has_answered = binding["status"]["schedulerObservedGeneration"] >= generation
        return (has_answered or bindings.scheduling_failure(binding)) and bindings.shares_of(
            binding
        ) == shares

    eventually(answer, 90)
    return bindings.scheduling_failure(api.get(ref))


@releases.needs("v1.17")
def test_a_gpu_workload_cannot_grow_after_the_upgrade_to_v1_18_and_the_plan_says_so(lab, fedctl):
    with lab.up("graded") as host:
        releases.load_images("v1.17", host)
        plane, web = Plane(fedctl, host, karmada=True), gpu_workload("default")
        plane.install("--karmada-version=v1.17", IMITATING)
        with open_plane(load_target(str(host.kubeconfig)), Reporter()) as opened:
            add(opened.cluster, gpu_member("a"))
            plane.api.apply(policy(web, {"replicaScheduling": BY_ROOM}), web)
            eventually(
                lambda: bindings.shares_of(opened.cluster.get(bindings.binding_ref(Ref.of(web)))) == {"a": 2}
            )
            assert Federation(opened).behaviour.series.falls_back_to_totals
            planned = plane.run("upgrade", "plan")
            said = planned.stdout + planned.stderr
            assert "Deployment default/web asks for nvidia.com/gpu" in said
            plane.run("upgrade", "apply", "--yes", timeout=600)
            plane.api.kubectl("scale", "deployment/web", "--replicas=3")
            assert eventually(
                lambda: "Unschedulable" in assert_foreseen(opened, web, {"replicas": 3}, {"a": 2})
            )
            plane.init(said[said.index("--karmada-scheduler-extra-args") :].split()[0])
            eventually(
                lambda: bindings.shares_of(opened.cluster.get(bindings.binding_ref(Ref.of(web)))) == {"a": 3},
                120,
            )


@releases.needs("v1.19")
def test_v1_19_goes_back_to_the_first_group_when_asked_to_decide_afresh(lab, fedctl):
    with lab.up("returning") as host:
        releases.load_images("v1.19", host)
        plane, web = Plane(fedctl, host, karmada=True), deployment("default")
        plane.install("--karmada-version=v1.19", IMITATING)
        with open_plane(load_target(str(plane.kubeconfig)), Reporter()) as opened:
            api, ref = opened.cluster, bindings.binding_ref(Ref.of(web))
            add(api, gpu_member("b"))
            plane.api.apply(policy(web, prefers("a", "b")), web)
            eventually(lambda: bindings.term_of(api.get(ref)) == "b")
            add(api, gpu_member("a"))
            assert_foreseen(opened, web, advice.rescheduling(api.get(ref)), {"a": 1}, afresh=True)
