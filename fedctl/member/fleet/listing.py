"""A fleet file that says what the members are now."""

import contextlib

from fedctl.base.documents import dump_yaml
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, annotation, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.models.fleet import API_VERSION, KIND
from fedctl.config.models.member import CLUSTER_NAMESPACE, Agent
from fedctl.config.taints import taint_text
from fedctl.kube.client import Cluster
from fedctl.member.cluster import inspection, record, taints
from fedctl.member.cluster.installed import find_agent
from fedctl.member.cluster.lookup import list_members

_HEADING = (
    "# Set each member's `context`, or its `kubeconfig`. Then: fedctl members apply -f FILE --dry-run\n"
)
_PASSING_TAINTS = ("cluster.karmada.io/", "fedctl.io/")
"""A cordon and a failure come and go, and the file would bring them back."""


def _agent_of(plane: Cluster, cluster: Obj) -> Obj | None:
    """Only the member has its agent's settings. None if it cannot be read."""
    with contextlib.suppress(FedctlError), inspection.view_of(plane, cluster) as view:
        if view:
            agent = find_agent(view, annotation(cluster, record.AGENT_NAMESPACE) or Agent().namespace)
            return {"namespace": agent.namespace} | agent.settings
    return None


def _entry(plane: Cluster, cluster: Obj) -> str:
    name, spec = name_of(cluster), cluster["spec"]
    namespace, is_pulled = dig(spec, "secretRef", "namespace"), spec["syncMode"] == "Pull"
    agent = _agent_of(plane, cluster) if is_pulled else {}
    entry = {
        "name": name,
        "mode": spec["syncMode"],
        # Without one, the file is refused until someone has looked at this entry.
        "context": name if agent is not None else "",
        "endpoint": annotation(cluster, record.CHOSEN_ENDPOINT) and spec.get("apiEndpoint"),
        "proxy": spec.get("proxyURL"),
        "clusterNamespace": namespace != CLUSTER_NAMESPACE and namespace,
        **{key: spec.get(key) for key in ("provider", "region", "zones")},
        "labels": labels_of(cluster),
        "taints": [
            taint_text(t) for t in taints.taints_of(cluster) if not t["key"].startswith(_PASSING_TAINTS)
        ],
        "agent": agent,
    }
    remark = f"# fedctl cannot read the agent of {name}. Add its context, and under `agent` any settings that it has.\n"
    return remark * (agent is None) + dump_yaml([{key: value for key, value in entry.items() if value}])


def fleet_file(plane: Cluster) -> str:
    entries = map_at_once(
        lambda cluster: _entry(plane, cluster), sorted(list_members(plane), key=name_of), 16
    )
    members = "".join(["members:\n", *entries]) if entries else "members: []\n"
    return _HEADING + dump_yaml({"apiVersion": API_VERSION, "kind": KIND}) + members
