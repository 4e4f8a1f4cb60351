"""Putting the other installer's objects back, after an adoption that failed or is given up."""

from functools import partial

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.text import some_of
from fedctl.check import pods, versions
from fedctl.check.rollout import RolloutError, wait_for_rollout
from fedctl.config import skew
from fedctl.config.components import API_SERVER, ETCD
from fedctl.config.well_known import PKI_SECRET, STATE_SECRET
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.lifecycle.adopt import copying, installers, originals, revival, shared_data
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations
from fedctl.plane.access import local_files
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import deployments_of, stop_etcd, stop_quickly
from fedctl.plane.engine import Operation, Step
from fedctl.plane.options import Options
from fedctl.plane.store import Store

UNFINISHED = "the adoption is not finished; the keys and settings are stored, and etcd's data is kept"
ROLLED_BACK = "the adoption is rolled back, and the old workloads are in place again"
# A later adoption deletes only the objects that are not fedctl's.
_MANAGERS = {"karmadactl": "karmadactl", "Helm": "helm", "the operator": "karmada-operator"}


def _takes_our_data(host: Cluster, install: Install, copies: list[Obj]) -> bool:
    """Whether the old workloads will start on data that ours may have used."""
    return (
        not install.state.adoption
        or install.state.adoption_is_at("in-place")
        or revival.is_needed(host, copies)
    )


def _obstacle(host: Cluster, install: Install, copies: list[Obj]) -> str:
    if install.state.adoption_is_at("switched", "open"):
        return "the new control plane has taken writes, which the old data lacks"
    if not copies:
        return "there are no copies of the old objects"
    if originals.has_expired(host, install):
        return "the old certificates have expired, so the old Pods could not start again"
    if not _takes_our_data(host, install, copies):
        edited = copying.members_edited_since_the_copy(host, install)
        return f"the Cluster {some_of(edited)} has changed, which the old data lacks" if edited else ""
    workloads = {
        name_of(obj): obj for copy in copies if (obj := copy["object"])["kind"] in originals.WORKLOADS
    }
    for component in (entry for entry in (ETCD, API_SERVER) if entry.name in workloads):
        old = workloads[component.name]["spec"]["template"]["spec"]["containers"][0]["image"]
        new = versions.image_in(install, component)
        own = host.list(Ref("v1", "Pod", "", install.namespace), labels=install.pod_selector(component))
        old_minor, new_minor = ((skew.version_in(image) or (0, 0))[:2] for image in (old, new))
        if old_minor != new_minor and any(map(pods.has_run, own)):
            return f"{new} has run on the data, which {old} may now be unable to read"
    return ""


def _delete_ours(run: Run) -> None:
    """The API server's Service stays, and so keeps its addresses."""
    stop_quickly(run.host, run.install, deployments_of(run.install))
    stop_etcd(run.host, run.install)
    kept = originals.kept_refs(run.install)
    map_at_once(run.host.delete_own, [ref for ref in run.install.state.host_objects if ref not in kept])


def _undo_copy(run: Run) -> None:
    adoption = copying.adoption_of(run)
    copying.swap_back(run)
    map_at_once(
        run.host.delete_own, [ref for ref in manifests.claims(run.install) if ref not in adoption.claims]
    )


def _put_back(gate: Gate, obj: Obj, manager: str, *, has_peers: bool) -> None:
    ref = Ref.of(obj)
    live = gate.cluster.get(ref)
    if ref.kind == "PersistentVolumeClaim":
        gate.patch(ref, {"metadata": {"labels": dict.fromkeys(labels_of(live)) | labels_of(obj)}})
    elif live and ref.kind == "Service":
        annotations = dig(obj, "metadata", "annotations", default={})
        gate.replace(live, obj | {"metadata": obj["metadata"] | {"annotations": annotations}})
    elif live is None or gate.dry_run:
        if ref.kind == "Service" and obj["spec"].get("clusterIP") == "None":
            # Several etcd members must find one another before any of them can be ready.
            obj = obj | {"spec": obj["spec"] | ({"publishNotReadyAddresses": True} if has_peers else {})}
        # The server gives a new Service a free cluster IP.
        is_routed = ref.kind == "Service" and obj["spec"].get("clusterIP") != "None"
        spec = (
            {"spec": {k: v for k, v in obj["spec"].items() if not k.startswith("clusterIP")}}
            if is_routed
            else {}
        )
        gate.create(obj | spec, manager=manager)


def _outlast(run: Run, pod: Ref) -> None:
    """A Pod whose StatefulSet a killed run has deleted may still be there."""
    host = run.host.cluster
    if not host.get(Ref("apps/v1", "StatefulSet", pod.name.rpartition("-")[0], pod.namespace)):
        wait_for(
            host,
            pod,
            lambda left: not any(dig(live, "metadata", "ownerReferences") for live in left),
            timeout=run.timeout,
            what=f"{pod.name} to stop",
        )


def _start_theirs(copies: list[Obj], run: Run) -> None:
    adoption = run.install.state.adoption
    manager = _MANAGERS[adoption.installer if adoption else "karmadactl"]
    has_peers = sum(copy["object"]["kind"] == "Pod" for copy in copies) > 1

    def start(copy: Obj) -> None:
        if copy["object"]["kind"] == "Pod" and not run.host.dry_run:
            _outlast(run, Ref.of(copy["object"]))
        _put_back(run.host, copy["object"], manager, has_peers=has_peers)
        if copy["wasReady"] and (live := run.host.cluster.get(Ref.of(copy["object"]))):
            try:
                wait_for_rollout(run.host, live, run.timeout, progress.listener())
            except RolloutError as error:
                # The others are still worth putting back.
                run.reporter.warn(str(error))

    def turn(copy: Obj) -> int:
        """etcd's StatefulSet takes over the Pods that it finds, each on the node that it was on."""
        ref = Ref.of(copy["object"])
        if ref.kind == "Deployment":
            return 3 if ref.name == run.install.state.api_service else 4
        return {"Pod": 1, "StatefulSet": 2, installers.OPERATORS_OBJECT.kind: 5}.get(ref.kind, 0)

    for now in range(6):
        map_at_once(start, [copy for copy in copies if turn(copy) == now])
    if adoption:
        installers.rearm(run.host, adoption)


def _forget(run: Run) -> None:
    """Without the state, the control plane is the installer's again."""
    install = run.install
    for name in (STATE_SECRET, PKI_SECRET):
        run.host.delete(Ref("v1", "Secret", name, install.namespace))
    originals.drop(run.host, install.namespace)
    for directory in [] if run.host.dry_run else local_files.known_directories(install):
        local_files.remove(install, directory)


def _advise_to_repeat(_: Run, error: FedctlError) -> None:
    error.then(f"continue with: {advised(operations.ABORT_ADOPTION)}")


def _steps(host: Cluster, install: Install, copies: list[Obj]) -> list[Step]:
    adoption, stop = install.state.adoption, Step("stop", _delete_ours, is_shown=True)
    undo = Step("undo our changes in the control plane", shared_data.undo, in_dry_run=False)
    forget = Step("delete the stored values", _forget)

    def start(some: list[Obj]) -> Step:
        return Step("rollback", partial(_start_theirs, some), is_shown=True)

    if adoption is None:
        return [stop, start(copies), undo, forget]
    if adoption.stage == "in-place":
        # The old API server may refuse every write until its webhook has its name back.
        return [undo, stop, start(copies), forget]
    if revival.is_needed(host, copies):
        load = Step("load", copying.swap_in, in_dry_run=False)
        return [stop, load, start(revival.on_our_volume(install, copies)), undo, forget]
    # A repeated adoption must not take the volumes for loaded once they are not.
    again = Step("record copying", lambda run: run.record(adoption=adoption.replace(stage="copying")))
    return [stop, again, Step("put the old data back", _undo_copy, in_dry_run=False), start(copies), forget]


def plan_abort(host: Cluster, store: Store, options: Options) -> engine.Plan:
    install = store.install() if store.stored else None
    if install:
        operations.require_allowed(install.state, operations.ABORT_ADOPTION)
    if not (install and install.state.adopting):
        raise RefusedError("no adoption is under way")
    copies = originals.read(host, install.namespace)
    if obstacle := _obstacle(host, install, copies):
        raise RefusedError(f"this adoption cannot be rolled back: {obstacle}", next_step=advised("adopt"))
    steps = _steps(host, install, copies)
    operation = Operation(operations.ABORT_ADOPTION, steps, on_failure=_advise_to_repeat)
    return engine.Plan(operation, store, install, options)


def after_failure(run: Run) -> str:
    """What state the rollback leaves."""
    host = run.host.cluster
    try:
        plan = plan_abort(host, Store(host, run.install.namespace), run.options)
    except FedctlError as error:
        return f"{UNFINISHED} ({error.cause})"
    run.reporter.warn("the adoption failed, so fedctl rolls it back")
    try:
        engine.apply(plan, run.host, run.reporter)
    except FedctlError as error:
        return f"the rollback failed too ({error.cause}); `{advised(operations.ABORT_ADOPTION)}` continues it"
    return ROLLED_BACK
