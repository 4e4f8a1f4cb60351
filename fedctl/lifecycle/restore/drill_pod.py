"""The Pod of a drill: a backup's snapshot in an etcd of its own, behind the API server that its settings describe.

Both listen on the Pod's loopback address only, and mount only copies of the backup's Secrets and ConfigMaps.
"""

import secrets
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.config.components import API_SERVER, ETCD
from fedctl.lifecycle.backup import referenced
from fedctl.lifecycle.backup.archive import MAX_SNAPSHOT_BYTES, Backup
from fedctl.manifests import arguments, helpers, images, restore
from fedctl.manifests.host import component_objects
from fedctl.manifests.install import Install
from fedctl.manifests.references import references
from fedctl.manifests.trial import FOR_SERVING, harmless_volume

_ETCD_URL = "https://127.0.0.1:2379"
_DATA, _ETCD_KEYS = "fedctl-drill-data", "fedctl-drill-etcd"
# A killed run leaves the Pod until the next run deletes it, and it holds all the data.
_LIFETIME_SECONDS = 2 * 3600
_FOR_THE_REAL_POD = ("priorityClassName", "topologySpreadConstraints", "readinessGates", "hostNetwork")


class DrillPod(NamedTuple):
    pod: Obj
    copies: list[Obj]
    """The Secrets and ConfigMaps that it mounts."""


def _etcd_containers(install: Install) -> tuple[list[Obj], Obj]:
    """Those that load the snapshot, and etcd itself."""
    image = images.image_of(ETCD, install.config, install.state.release)
    (usual,) = helpers.running_once(install, image, [])["spec"]["containers"]
    usual |= {"volumeMounts": [{"name": _DATA, "mountPath": "/data"}]}
    own, pki = arguments.arguments_of(ETCD, install), arguments.PKI
    serving = {
        name: own[name] for name in ("client-cert-auth", "trusted-ca-file", "cert-file", "key-file")
    } | {
        "data-dir": restore.UNPACKED,
        "listen-client-urls": _ETCD_URL,
        "advertise-client-urls": _ETCD_URL,
        "quota-backend-bytes": str(MAX_SNAPSHOT_BYTES),
    }
    # The kubelet starts the API server only after this hook, which waits for etcd. A snapshot may carry an alarm.
    disarm = [
        *(
            "/usr/local/bin/etcdctl",
            f"--endpoints={_ETCD_URL}",
            "--dial-timeout=10m",
            "--command-timeout=10m",
        ),
        *(f"--cacert={pki}/etcd-ca.crt", f"--cert={pki}/etcd-server.crt", f"--key={pki}/etcd-server.key"),
        *("alarm", "disarm"),
    ]
    etcd = usual | {
        "name": ETCD.name,
        "command": arguments.command_line(ETCD.program, serving),
        "volumeMounts": [*usual["volumeMounts"], {"name": _ETCD_KEYS, "mountPath": pki, "readOnly": True}],
        "lifecycle": {"postStart": {"exec": {"command": disarm}}},
    }
    shell = images.helper_image(install.config, install.state.release)
    return restore.unpacking(usual | {"image": shell}, image), etcd


def _api_server(real: Obj) -> Obj:
    """Of a repeated flag the last one counts."""
    kept = [word for word in real["command"] if not word.startswith(("--etcd-servers", "--audit-"))]
    scratch = [f"--etcd-servers={_ETCD_URL}", "--bind-address=127.0.0.1", "--watch-cache=false"]
    return {key: value for key, value in real.items() if key not in FOR_SERVING} | {
        "command": [*kept, *scratch]
    }


def _with_copies(pod: Obj, available: list[Obj], backup: Backup) -> DrillPod:
    metadata = pod["metadata"]
    by_ref, copies = {Ref.of(obj): obj for obj in available}, dict[Ref, Obj]()
    for reference in list(references(pod["spec"])):
        ref = Ref("v1", reference.kind, reference.name, metadata["namespace"])
        if ref in by_ref:
            name = f"{metadata['name']}-{len(copies)}"
            own = {"name": name, "namespace": ref.namespace, "labels": metadata["labels"]}
            reference.source[reference.field] = name_of(
                copies.setdefault(ref, by_ref[ref] | {"metadata": own})
            )
        elif not (reference.is_optional or reference.source in pod["spec"].get("imagePullSecrets", [])):
            raise FedctlError(
                f"{backup.path} lacks the {ref.kind} {ref.name}, which its settings refer to",
                next_step=f"take a new backup: {advised('backup FILE')}",
            )
    return DrillPod(pod, list(copies.values()))


def drill_pod(install: Install, backup: Backup) -> DrillPod:
    *own_objects, workload = component_objects(API_SERVER, install)
    etcd_secret = component_objects(ETCD, install)[0]
    template, (loading, etcd) = workload["spec"]["template"], _etcd_containers(install)
    real = {key: value for key, value in template["spec"].items() if key not in _FOR_THE_REAL_POD}
    spec = real | {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "activeDeadlineSeconds": _LIFETIME_SECONDS,
        "affinity": {"nodeAffinity": dig(real, "affinity", "nodeAffinity", default={})},
        "initContainers": [*loading, *real.get("initContainers", [])],
        "containers": [
            etcd,
            *(
                _api_server(entry) if entry["name"] == API_SERVER.name else entry
                for entry in real["containers"]
            ),
        ],
        "volumes": [
            *map(harmless_volume, real["volumes"]),
            {"name": _DATA, "emptyDir": {}},
            {"name": _ETCD_KEYS, "secret": {"secretName": name_of(etcd_secret), "defaultMode": 0o440}},
        ],
    }
    helper = helpers.running_once(install, "", [])["metadata"]
    # With a helper's `app` label, no Service routes to it.
    metadata = {
        "name": f"fedctl-drill-{secrets.token_hex(4)}",
        "namespace": install.namespace,
        "labels": labels_of(template) | helper["labels"],
        "annotations": dig(template, "metadata", "annotations", default={}) | helper["annotations"],
    }
    available = [*own_objects, etcd_secret, *referenced.in_namespace(backup.referenced, install.namespace)]
    return _with_copies(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, available, backup
    )
