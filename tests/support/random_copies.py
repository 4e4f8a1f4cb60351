"""Seeded objects of which two members have differing copies, and what a member has of a namespace."""

import json

from fedctl.base.objects import Ref, dig
from fedctl.base.parallel import map_at_once
from tests.support import placing as make
from tests.support.stand_in_operator import WIDGETS, widget

KINDS = (
    *(
        Ref("apps/v1", kind)
        for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision")
    ),
    *(
        Ref("v1", kind)
        for kind in ("Service", "Secret", "ConfigMap", "PersistentVolumeClaim", "ServiceAccount", "Pod")
    ),
    Ref("batch/v1", "CronJob"),
    Ref("autoscaling/v2", "HorizontalPodAutoscaler"),
    Ref("networking.k8s.io/v1", "Ingress"),
    WIDGETS,
)


def _some(chance, choices, share=0.6):
    return [choice for choice in choices if chance.random() < share]


def _texts(chance, keys):
    return {key: chance.choice(["a", "b", "", "1.10", "no", "x: y\nz"]) for key in _some(chance, keys)}


def _container(chance, name):
    container = {
        "name": name,
        "image": chance.choice(["", "one.test/", "two.test:5000/"])
        + chance.choice(["app:1", "app:1", "team/app:2"]),
        "args": _some(chance, ["--a", "--b=1", "c"]),
        "env": [{"name": key, "value": value} for key, value in _texts(chance, "ABCD").items() if value],
        "ports": [{"containerPort": port} for port in _some(chance, [80, 443])],
        "resources": {"requests": {"cpu": chance.choice(["1m", "2m"])}} if chance.random() < 0.5 else {},
        "readinessProbe": chance.choice([{}, {"exec": {"command": ["true"]}}, {"tcpSocket": {"port": 80}}]),
    }
    return {key: value for key, value in container.items() if value}


def _pod(chance):
    """No node takes it."""
    containers = [_container(chance, name) for name in ("main", *_some(chance, ["proxy", "logs"], 0.4))]
    return {
        "containers": containers[::-1] if chance.random() < 0.2 else containers,
        "nodeSelector": {"nowhere": "true"}
        | dict.fromkeys(_some(chance, ["zone", "example.test/pool"]), "a"),
    }


def _workload(chance, kind, namespace, name):
    obj = make.deployment(namespace, name, chance.choice([0, 1, 1, 2, 3]), pod=_pod(chance)) | {"kind": kind}
    if kind == "DaemonSet":
        del obj["spec"]["replicas"]
    elif kind == "Deployment":
        obj["spec"] |= {"paused": True, "strategy": {"type": chance.choice(["Recreate", "RollingUpdate"])}}
    return obj


def _service(chance, namespace, name):
    ports = [{"name": f"p{port}", "port": port} for port in (80, *_some(chance, [443, 8080], 0.4))]
    shape = chance.choice([{}, {}, {"type": "NodePort"}, {"type": "NodePort"}, {"clusterIP": "None"}])
    return make.thing(
        "v1", "Service", name, namespace, spec={"selector": {"app": name}, "ports": ports} | shape
    )


def _tree(chance, depth=0):
    if depth > 2 or chance.random() < 0.3:
        return chance.choice([0, 1, True, False, "text", "", 1.5, [], [1, 2], ["a"], [{"name": "x", "v": 1}]])
    return {key: _tree(chance, depth + 1) for key in _some(chance, ["a", "b/c", "d~e", "data", "env"])}


def _copy(chance, kind, namespace, name):
    if kind == "ConfigMap":
        return make.config_map(namespace, name) | {"data": _texts(chance, ["a", "b.conf", "c_d"])}
    if kind == "Service":
        return _service(chance, namespace, name)
    if kind == "CronJob":
        return make.cron_job(namespace, name, f"{chance.randint(0, 2)} 0 29 2 *", **_pod(chance))
    if kind == "Widget":
        return widget(namespace, name) | {"spec": {"size": "small", "more": _tree(chance)}}
    if kind == "ServiceAccount":
        pulling = [{"name": secret} for secret in _some(chance, ["one", "two"])]
        return make.thing("v1", kind, name, namespace, imagePullSecrets=pulling)
    return _workload(chance, kind, namespace, name)


def pair_of(chance, namespace, name):
    kind = chance.choice(
        ["Deployment"] * 4
        + ["StatefulSet", "DaemonSet", "CronJob", "ServiceAccount"]
        + ["ConfigMap", "Service", "Widget"] * 2
    )
    pair = [_copy(chance, kind, namespace, name) for _ in "ab"]
    for obj in pair:
        obj["metadata"]["labels"] = {
            key: chance.choice("ab") for key in _some(chance, ["team", "example.test/tier"])
        }
        obj["metadata"]["annotations"] = _texts(chance, ["note", "example.test/owner"])
    return pair if pair[0] != pair[1] else pair_of(chance, namespace, name)


def objects_in(cluster, *namespaces):
    lists = map_at_once(cluster.list, KINDS, 4)
    return {Ref.of(obj): obj for found in lists for obj in found if Ref.of(obj).namespace in namespaces}


def essence(objects):
    """All that a promotion must leave as it is. This does not use the code under test."""

    def of(obj):
        metadata = obj["metadata"]
        marks = {
            key: value
            for section in ("labels", "annotations")
            for key, value in metadata.get(section, {}).items()
            # Karmada passes kubectl's record of the template on.
            if "karmada.io/" not in key and key != "kubectl.kubernetes.io/last-applied-configuration"
        }
        restarts = [status["restartCount"] for status in dig(obj, "status", "containerStatuses", default=[])]
        rest = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
        return metadata["uid"], "deletionTimestamp" in metadata, marks, sum(restarts), rest

    return {ref: of(obj) for ref, obj in objects.items()}


def managed_among(objects):
    return {
        f"{ref.kind}/{ref.name}"
        for ref, obj in objects.items()
        if "work.karmada.io/name" in obj["metadata"].get("annotations", {})
        and "ownerReferences" not in obj["metadata"]
    }


def marked_among(objects):
    return [str(ref) for ref, obj in objects.items() if "karmada" in json.dumps(obj)]
