"""The API server, which is held back until DNS gives etcd's address. It exits if it has not reached etcd in 20 s."""

from functools import partial

from fedctl.base import invocation, progress
from fedctl.base.objects import Obj, Ref, dig, holds
from fedctl.config.components import API_SERVER, ETCD
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase
from fedctl.kube.http.limits import pause
from fedctl.kube.watch import wait_for
from fedctl.plane.apply.run import Run
from fedctl.plane.etcd.rollout import PAUSE_SECONDS


def _has_started(pod: Obj) -> bool:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return any(dig(status, "state", "running") for status in statuses) and bool(dig(pod, "status", "podIP"))


def _await_quorum(run: Run) -> None:
    """Earlier, DNS would say that etcd's name does not exist, and caches would remember it."""
    replicas = run.install.config.etcd.local.replicas

    def counts(pod: Obj) -> bool:
        # Several members look one another up too early, so their quorum takes as long as DNS caches a miss.
        is_there = holds(pod, "Ready") if replicas > 1 else _has_started(pod)
        return is_there and not pod["metadata"].get("deletionTimestamp")

    # etcd's own phase has the time limit, and can say what is wrong.
    wait_for(
        run.host.cluster,
        Ref("v1", "Pod", "", run.install.namespace),
        lambda pods: sum(map(counts, pods)) > replicas // 2,
        timeout=None,
        what="etcd",
        labels=run.install.pod_selector(ETCD),
        state=lambda: "",
    )


def _outlast_caches(run: Run) -> None:
    """A running API server asks for etcd's name while etcd's Pod is replaced, and caches keep that answer."""
    run.unblocked[phase_of(ETCD)].wait()
    etcd = Ref.of(run.blueprint.workloads[ETCD])
    was_replaced = any(
        change.action == "created" or any(field.startswith("spec.template") for field in change.fields)
        for change in run.own_changes
        if change.ref == etcd
    )
    if was_replaced and not run.install.state.has_etcd_client_service:
        seconds = invocation.at_most(PAUSE_SECONDS)
        progress.tell(f"pausing {seconds:g} s, until DNS caches know etcd's new address")
        pause(seconds, run.host.cluster.cancel)


def _await_etcd(run: Run) -> None:
    install = run.install
    if run.host.dry_run or install.config.storage == "external" or phase_of(ETCD) in run.left_out:
        return
    if install.state.etcd_change:
        # A learner refuses requests, and the API server's new list of members would name it.
        run.unblocked[phase_of(ETCD)].wait()
    # Of several members, the others answer while one is replaced.
    is_alone = install.config.etcd.local.replicas == 1
    if is_alone and run.host.cluster.get(Ref.of(run.blueprint.workloads[API_SERVER])):
        _outlast_caches(run)
    else:
        _await_quorum(run)


def _start(run: Run) -> None:
    starting.start_server(
        run,
        API_SERVER,
        once=partial(_await_etcd, run),
        then=run.control_plane_if_running,
    )


PHASE = Phase(phase_of(API_SERVER), _start)
