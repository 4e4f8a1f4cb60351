"""Objects that use a value which the next minor version's CRDs reject, and its controllers do not know."""

import json
import shlex
from collections.abc import Iterator, Mapping

from fedctl.base.advice import advised_kubectl
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check.checks import Finding, Problem
from fedctl.config.releases import Series
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.plane.access import admin

CHECK = "RemovedValues"
_KINDS = (
    *(Ref("policy.karmada.io/v1alpha1", kind) for kind in ("PropagationPolicy", "ClusterPropagationPolicy")),
    *(Ref("work.karmada.io/v1alpha2", kind) for kind in ("ResourceBinding", "ClusterResourceBinding")),
)


def _purge_modes(obj: Obj) -> Iterator[tuple[str, str]]:
    yield "/spec/failover/application/purgeMode", dig(obj, "spec", "failover", "application", "purgeMode")
    for index, task in enumerate(dig(obj, "spec", "gracefulEvictionTasks", default=[])):
        yield f"/spec/gracefulEvictionTasks/{index}/purgeMode", task.get("purgeMode")


def patch_command(obj: Obj, renamed: Mapping[str, str]) -> str:
    """Empty if the object needs none."""
    steps = [
        {"op": "replace", "path": path, "value": renamed[mode]}
        for path, mode in _purge_modes(obj)
        if mode in renamed
    ]
    ref = Ref.of(obj)
    place = ["-n", ref.namespace] if ref.namespace else []
    words = [*place, "patch", ref.kind.lower(), ref.name, "--type=json", "-p", json.dumps(steps)]
    return advised_kubectl(shlex.join(words), "control plane") if steps else ""


def findings(host: Cluster, install: Install, series: Series) -> list[Finding]:
    if not (renamed := series.renamed_purge_modes):
        return []
    try:
        with admin.connect(host, install, Reporter()) as control_plane:
            objects = [obj for found in map_at_once(control_plane.list, _KINDS) for obj in found]
    except CancelledError:
        raise
    except FedctlError as error:
        return [Finding(CHECK, Problem(f"not checked: {error.cause}", error.next_step or ""))]
    if not (commands := list(filter(None, (patch_command(obj, renamed) for obj in objects)))):
        return []
    changes = ", and ".join(f"{old} must become {new}" for old, new in renamed.items())
    cause = f"objects use a purgeMode that Karmada {series.latest.karmada} has removed; {changes}"
    fix = "run these commands, and change the files that the policies come from"
    return [Finding(CHECK, Problem(cause, fix, commands))]
