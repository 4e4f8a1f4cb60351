"""Karmada's CRDs, each until it is served."""

from fedctl.base.objects import Obj, Ref, holds
from fedctl.config.components import API_SERVER
from fedctl.config.phases import phase_of
from fedctl.init.phases import Phase
from fedctl.kube.client import Cluster
from fedctl.kube.watch import poll
from fedctl.manifests import control_plane
from fedctl.plane.apply.run import Run
from fedctl.plane.store import crds_of


def await_served(cluster: Cluster, definition: Obj, timeout: float | None) -> None:
    """Until discovery shows the kind, which follows its being established, and it can be listed."""
    spec, plural = definition["spec"], definition["spec"]["names"]["plural"]
    served = [version for version in spec["versions"] if version["served"]]
    if not served:
        return
    path = f"/apis/{spec['group']}/{max(served, key=lambda version: bool(version['storage']))['name']}"

    def attempt() -> object:
        if plural not in (
            entry["name"] for entry in cluster.request("GET", path, retry_for=0).json()["resources"]
        ):
            return None
        # The first list starts the server's cache of the kind; a controller that had to would wait for a second.
        return cluster.request("GET", f"{path}/{plural}", query={"limit": "1"}, retry_for=0)

    poll(
        cluster,
        attempt,
        timeout=timeout,
        what=f"{Ref.of(definition)} to be established",
        about=Ref.of(definition),
    )


def _install(run: Run) -> None:
    # For five seconds after a kind is established the server holds back its objects, and `verify` makes one.
    tried = control_plane.dry_run_policy()["kind"]
    definitions = control_plane.definitions(run.install, crds_of(run.install))
    applied = run.ensure_inside([entry for entry in definitions if entry["spec"]["names"]["kind"] == tried])
    applied += run.ensure_inside([entry for entry in definitions if entry["spec"]["names"]["kind"] != tried])
    if run.host.dry_run:
        return
    cluster = run.control_plane().cluster
    for definition in applied:
        if not holds(definition, "Established"):
            await_served(cluster, definition, run.timeout)


PHASE = Phase("crds", _install, needs=(phase_of(API_SERVER),))
