"""A workload's Pod for trying out: as its controller would create it, or made harmless so that it can run."""

from collections.abc import Collection

from fedctl.base.objects import Obj, dig, labels_of, name_of
from fedctl.manifests import helpers, member_filter, resources
from fedctl.manifests.install import Install

# These would keep a trial off the node of the running Pod, let it preempt others or hold it back.
_LEFT_OUT = ("priorityClassName", "topologySpreadConstraints", "initContainers", "readinessGates")
FOR_SERVING = ("ports", "startupProbe", "readinessProbe", "livenessProbe", "lifecycle")


def pod_of(workload: Obj) -> Obj:
    """For a dry run."""
    template, name = workload["spec"]["template"], name_of(workload)
    claims = [
        {"name": name_of(claim), "persistentVolumeClaim": {"claimName": f"{name_of(claim)}-{name}-0"}}
        for claim in dig(workload, "spec", "volumeClaimTemplates", default=[])
    ]
    place = {"name": f"{name}-trial", "namespace": workload["metadata"]["namespace"]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | place,
        "spec": template["spec"] | {"volumes": [*template["spec"]["volumes"], *claims]},
    }


def harmless_volume(volume: Obj, own_secrets: Collection[str] = ()) -> Obj:
    """fedctl's Secrets may not exist yet, and a PVC may be in use on another node."""
    is_claim = "persistentVolumeClaim" in volume or "ephemeral" in volume
    if is_claim or dig(volume, "secret", "secretName") in own_secrets:
        return {"name": volume["name"], "emptyDir": {}}
    return volume


def starter(install: Install, objects: list[Obj], sidecar: str = "") -> Obj:
    """Runs the component's binary with its image, arguments, user and mounts, and then --help.

    The program reads all of its flags, prints its help and exits. `objects` are the component's.
    With the name of its `sidecar`, that is tried instead.
    """
    workload = objects[-1]
    real, name = pod_of(workload), sidecar or name_of(workload)
    main = next(entry for entry in real["spec"]["containers"] if entry["name"] == name)
    container: Obj = {key: value for key, value in main.items() if key not in FOR_SERVING} | {
        "command": member_filter.TRIAL_COMMAND if sidecar else [*main["command"], "--help"],
        "volumeMounts": [mount | {"readOnly": True} for mount in main["volumeMounts"]],
        "resources": {},
    }
    limits = dig(main, "resources", "limits", default={})
    own_secrets = {name_of(obj) for obj in objects if obj["kind"] == "Secret"}
    spec = {key: value for key, value in real["spec"].items() if key not in _LEFT_OUT} | {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "containers": [resources.completed(container, resources.HELPER, limits)],
        "volumes": [harmless_volume(volume, own_secrets) for volume in real["spec"]["volumes"]],
        "affinity": {"nodeAffinity": dig(real, "spec", "affinity", "nodeAffinity", default={})},
    }
    helper = helpers.running_once(install, main["image"], [])["metadata"]
    # With a helper's `app` label, no Service routes to it and no controller counts it.
    metadata = helper | {
        "generateName": f"fedctl-trial-{name}"[:50] + "-",
        "labels": labels_of(real) | helper["labels"],
        "annotations": dig(real, "metadata", "annotations", default={}) | helper["annotations"],
    }
    return real | {"metadata": metadata, "spec": spec}
