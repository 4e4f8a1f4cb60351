"""A rendered workload with the user's settings for it, last of all the patch."""

from typing import Any
from urllib.parse import urlsplit

from fedctl.base.errors import InputError
from fedctl.base.objects import Obj, dig
from fedctl.config.components import ETCD, SIDECARS, Component
from fedctl.config.models.pod import Proxy
from fedctl.config.models.workload import Workload
from fedctl.manifests import pod, resources
from fedctl.manifests.install import Install
from fedctl.manifests.patch import patched

_CONTAINER_ONLY = (
    "allowPrivilegeEscalation",
    "capabilities",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _without_empty(mapping: Obj) -> Obj:
    return {key: value for key, value in mapping.items() if value}


def _affinity(settings: Workload, rendered: Obj) -> Obj:
    affinity = rendered | settings.affinity.explicit()
    # A hostPath etcd stays on the node of its data, whatever else is asked of that node.
    pinned = dig(rendered, "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    if pinned and settings.affinity.node_affinity:
        wanted = dig(affinity, "nodeAffinity", _REQUIRED, "nodeSelectorTerms") or [{}]
        terms = [
            term | {"matchFields": term.get("matchFields", []) + pinned[0]["matchFields"]} for term in wanted
        ]
        affinity["nodeAffinity"] = affinity["nodeAffinity"] | {_REQUIRED: {"nodeSelectorTerms": terms}}
    return affinity | {"$patch": "replace"}


def _environment(component: Component, install: Install) -> list[Obj]:
    config = install.config
    etcd_hosts = [urlsplit(url).hostname or "" for url in config.etcd.external.endpoints]
    # etcd connects only to its peers.
    proxy = Proxy() if component is ETCD else config.proxy
    entries = pod.environment(
        config.workload(component).env, proxy, [f".{install.state.domain}", *etcd_hosts]
    )
    return [entry | {"$patch": "replace"} for entry in entries]


def _settings_as_patch(workload: Obj, component: Component, install: Install) -> Obj:
    settings = install.config.workload(component)
    security = settings.security_context.explicit()
    if security.get("runAsUser") is not None:
        security.setdefault("runAsNonRoot", security["runAsUser"] != 0)
    mounts, volumes = pod.mounts_and_volumes(settings.extra_mounts)
    container = {
        "name": component.name,
        "resources": settings.resources.explicit(),
        "env": _environment(component, install),
        "volumeMounts": mounts,
        "securityContext": {key: value for key, value in security.items() if key in _CONTAINER_ONLY},
    }
    spec = {
        "nodeSelector": settings.node_selector,
        "affinity": _affinity(settings, workload["spec"]["template"]["spec"]["affinity"]),
        "securityContext": {key: value for key, value in security.items() if key not in _CONTAINER_ONLY},
        "containers": [_without_empty(container)],
        "volumes": volumes,
    }
    metadata = _without_empty({"labels": settings.labels, "annotations": settings.annotations})
    return {"metadata": metadata, "spec": {"template": {"metadata": metadata, "spec": _without_empty(spec)}}}


def _entries(obj: Any, *path: str) -> list[Obj]:
    found = dig(obj, *path)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _essentials(workload: Obj, rendered: Obj) -> dict[str, Any]:
    """What a customised workload must share with the rendered one, by how to name it in a message."""
    spec, own_spec = dig(workload, "spec", "template", "spec"), rendered["spec"]["template"]["spec"]
    own = own_spec["containers"][0]
    main = next((entry for entry in _entries(spec, "containers") if entry.get("name") == own["name"]), {})
    own_volumes = [volume["name"] for volume in own_spec["volumes"]]
    own_paths = [mount["mountPath"] for mount in own["volumeMounts"]]
    terms = _entries(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    pin = dig(own_spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms", default=[{}])[0].get(
        "matchFields"
    )
    labels = rendered["spec"]["template"]["metadata"]["labels"]
    return {
        "its kind, name or namespace": [
            workload.get("apiVersion"),
            workload.get("kind"),
            *(dig(workload, "metadata", k) for k in ("name", "namespace")),
        ],
        "its labels or annotations into something other than a mapping": [
            isinstance(dig(workload, "metadata", key, default={}), dict) for key in ("labels", "annotations")
        ],
        "the number of replicas (set `replicas`)": dig(workload, "spec", "replicas"),
        "the command (set `extraArgs`)": [main.get("command"), main.get("args")],
        "how its sidecar runs": [
            [entry.get(key) for key in ("image", "command", "args", "volumeMounts")]
            for entry in _entries(spec, "containers")
            if entry.get("name") in [sidecar["name"] for sidecar in own_spec["containers"][1:]]
        ],
        "the labels that select its Pods": [
            dig(workload, "spec", "selector"),
            [dig(workload, "spec", "template", "metadata", "labels", key) for key in labels],
        ],
        "the volumes that fedctl mounts": [
            [volume for volume in _entries(spec, "volumes") if volume.get("name") in own_volumes],
            # A mount inside one of these would hide keys or data, as one in its place would.
            [
                m
                for m in _entries(main, "volumeMounts")
                if f"{m.get('mountPath')}/".startswith(tuple(f"{p}/" for p in own_paths))
            ],
            dig(workload, "spec", "volumeClaimTemplates"),
            dig(workload, "spec", "persistentVolumeClaimRetentionPolicy"),
        ],
        "the node that holds its data": pin
        and [
            bool(terms),
            dig(spec, "nodeName"),
            all(pin[0] in _entries(term, "matchFields") for term in terms),
        ],
    }


def _with_file_capabilities(workload: Obj, component: Component) -> Obj:
    """A user's list of capabilities replaces fedctl's, so these are added last."""
    containers = _entries(workload, "spec", "template", "spec", "containers")
    main = next(entry for entry in containers if entry.get("name") == component.name)
    added = dig(main, "securityContext", "capabilities", "add", default=[])
    if not isinstance(added, list) or not (missing := [c for c in component.capabilities if c not in added]):
        return workload
    container = {"name": component.name, "securityContext": {"capabilities": {"add": [*added, *missing]}}}
    result: Obj = patched(workload, {"spec": {"template": {"spec": {"containers": [container]}}}})
    return result


def _with_resources(workload: Obj, component: Component, install: Install) -> Obj:
    """For the containers that a patch adds too, since a quota refuses a Pod if any one lacks them."""
    state, limits = install.state, install.config.resource_limits
    # With a limit and no request, Kubernetes would reserve the whole limit.
    if not (state.defaults >= 3 or state.adaptations.needs_requests or limits):
        return workload
    spec = workload["spec"]["template"]["spec"]
    usual = {entry.name: entry.requests for entry in (component, *SIDECARS.values())}
    completed = {
        field: [
            resources.completed(entry, usual.get(str(entry.get("name")), resources.HELPER), limits)
            for entry in entries
        ]
        for field in ("initContainers", "containers")
        if (entries := _entries(spec, field)) and entries == spec[field]
    }
    template = workload["spec"]["template"] | {"spec": spec | completed}
    return workload | {"spec": workload["spec"] | {"template": template}}


def customised(rendered: Obj, component: Component, install: Install) -> Obj:
    workload = patched(rendered, _settings_as_patch(rendered, component, install))
    workload = patched(workload, install.config.workload(component).patch)
    before, after = _essentials(rendered, rendered), _essentials(workload, rendered)
    if lost := [what for what in before if before[what] != after[what]]:
        raise InputError.of(
            [f"{component.setting}: its patch or extraMounts would change {what}" for what in lost]
        )
    return _with_resources(_with_file_capabilities(workload, component), component, install)
