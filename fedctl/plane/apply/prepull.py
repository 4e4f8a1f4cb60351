"""Pulling the images of a first install while its earlier components start.

Otherwise each is pulled only when its component's turn comes, and the node's link is idle in between.
"""

import contextlib
from collections.abc import Iterator

from fedctl.base.objects import Obj, Ref, dig
from fedctl.check.nodes import NODES
from fedctl.config import components
from fedctl.config.components import Component
from fedctl.config.phases import phase_of
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import path_of
from fedctl.manifests import helpers, images
from fedctl.manifests.install import Install
from fedctl.plane import helper_pods
from fedctl.plane.apply.run import Run

# In the order of need, and last those that are ready soonest after their pull.
# The Pods of etcd and the webhook are created at once, and pull for themselves.
_STARTED_LATER = (
    components.API_SERVER,
    components.AGGREGATED_API_SERVER,
    components.MEMBER_FILTER,
    components.KUBE_CONTROLLER_MANAGER,
    components.CONTROLLER_MANAGER,
    components.SCHEDULER,
)


def worth_pulling(install: Install, nodes: list[Obj]) -> list[Component]:
    """With several nodes, nobody can tell yet which of them will need an image."""
    if len(nodes) != 1 or install.config.images.image_pull_policy == "Never":
        return []
    present = {
        name for image in dig(nodes[0], "status", "images", default=[]) for name in image.get("names") or []
    }
    return [
        entry
        for entry in _STARTED_LATER
        if images.image_of(entry, install.config, install.state.release) not in present
    ]


def _pod(run: Run) -> Obj | None:
    host, install = run.host.cluster, run.install
    nodes = host.request("GET", path_of(NODES), query={"limit": "2"}).json()["items"]
    wanted = [entry for entry in worth_pulling(install, nodes) if phase_of(entry) not in run.options.skipped]
    # It must not take the room that a quota has for the real Pods.
    if not wanted or host.list(Ref("v1", "ResourceQuota", "", install.namespace)):
        return None
    return helpers.puller(install, wanted)


@contextlib.contextmanager
def meanwhile(run: Run) -> Iterator[None]:
    """It only saves time, so a host that refuses it is no obstacle."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ApiError):
            if not run.install.state.holds_data and (pod := _pod(run)):
                stack.enter_context(helper_pods.running(run.host, pod))
        yield
