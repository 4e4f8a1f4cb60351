"""Putting karmadactl's objects back, after an adoption that failed or is given up."""

from functools import partial

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check import pods, versions
from fedctl.check.rollout import RolloutError, wait_for_rollout
from fedctl.config import skew
from fedctl.config.components import API_SERVER, ETCD
from fedctl.config.well_known import PKI_SECRET, STATE_SECRET
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.lifecycle.adopt import originals
from fedctl.manifests import member_filter
from fedctl.manifests.control_plane import AGENT_DEFAULTS
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations
from fedctl.plane.access import admin, local_files
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import stop_workloads
from fedctl.plane.engine import Operation, Step
from fedctl.plane.options import Options
from fedctl.plane.store import Store

UNFINISHED = "the adoption is not finished; the keys and settings are stored, and etcd's data is kept"
ROLLED_BACK = "the adoption is rolled back, and karmadactl's workloads are in place again"
# A later adoption deletes only the objects that are not fedctl's.
_MANAGER = "karmadactl"


def _obstacle(host: Cluster, install: Install, copies: list[Obj]) -> str:
    if not copies:
        return "there are no copies of karmadactl's objects"
    if originals.has_expired(host, install.namespace):
        return "karmadactl's certificates have expired, so its Pods could not start again"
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
    stop_workloads(run.host, run.install)
    service = Ref("v1", "Service", API_SERVER.name, run.install.namespace)
    map_at_once(run.host.delete_own, [ref for ref in run.install.state.host_objects if ref != service])


def _put_back(gate: Gate, obj: Obj) -> None:
    ref = Ref.of(obj)
    live = gate.cluster.get(ref)
    if ref.kind == "PersistentVolumeClaim":
        gate.patch(ref, {"metadata": {"labels": dict.fromkeys(labels_of(live)) | labels_of(obj)}})
    elif live and ref.kind == "Service":
        annotations = dig(obj, "metadata", "annotations", default={})
        gate.replace(live, obj | {"metadata": obj["metadata"] | {"annotations": annotations}})
    elif live is None or gate.dry_run:
        # The server gives a new Service a free cluster IP.
        is_routed = ref.kind == "Service" and obj["spec"].get("clusterIP") != "None"
        spec = (
            {"spec": {k: v for k, v in obj["spec"].items() if not k.startswith("clusterIP")}}
            if is_routed
            else {}
        )
        gate.create(obj | spec, manager=_MANAGER)


def _start_karmadactls(copies: list[Obj], run: Run) -> None:
    def start(copy: Obj) -> None:
        _put_back(run.host, copy["object"])
        if copy["wasReady"] and (live := run.host.cluster.get(Ref.of(copy["object"]))):
            try:
                wait_for_rollout(run.host, live, run.timeout, progress.listener())
            except RolloutError as error:
                # The others are still worth putting back.
                run.reporter.warn(str(error))

    def turn(copy: Obj) -> int:
        obj = copy["object"]
        return (
            {ETCD.name: 1, API_SERVER.name: 2}.get(name_of(obj), 3)
            if obj["kind"] in originals.WORKLOADS
            else 0
        )

    for now in range(4):
        map_at_once(start, [copy for copy in copies if turn(copy) == now])


def _remove_filter_webhook(run: Run) -> None:
    """karmadactl's aggregated API server has no filter to answer it, so it would refuse every new member."""
    webhook = Ref.of(member_filter.webhook(run.install))
    try:
        with admin.connect(run.host.cluster, run.install, Reporter()) as cluster:
            gate = run.host.to(cluster)
            if gate.delete(webhook):
                gate.delete(AGENT_DEFAULTS)
    except (ApiError, UnreachableError) as error:
        run.reporter.warn(
            f"if the control plane has the {webhook}, delete it; fedctl could not: {error.cause}"
        )


def _forget(run: Run) -> None:
    """Without the state, the control plane is karmadactl's again."""
    install = run.install
    for name in (STATE_SECRET, PKI_SECRET):
        run.host.delete(Ref("v1", "Secret", name, install.namespace))
    originals.drop(run.host, install.namespace)
    for directory in [] if run.host.dry_run else local_files.known_directories(install):
        local_files.remove(install, directory)


def _advise_to_repeat(_: Run, error: FedctlError) -> None:
    error.then(f"continue with: {advised(operations.ABORT_ADOPTION)}")


def plan_abort(host: Cluster, store: Store, options: Options) -> engine.Plan:
    install = store.install() if store.stored else None
    if install:
        operations.require_allowed(install.state, operations.ABORT_ADOPTION)
    if not (install and install.state.adopting):
        raise RefusedError("no adoption is under way")
    copies = originals.read(host, install.namespace)
    if obstacle := _obstacle(host, install, copies):
        raise RefusedError(f"this adoption cannot be rolled back: {obstacle}", next_step=advised("adopt"))
    steps = [
        Step("stop", _delete_ours, is_shown=True),
        Step("rollback", partial(_start_karmadactls, copies), is_shown=True),
        Step("delete the filter's webhook", _remove_filter_webhook, in_dry_run=False),
        Step("delete the stored values", _forget),
    ]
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
