"""Finding another installer's control plane in its host. Nothing is written."""

import contextlib
import posixpath
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref, annotation, dig, labels_of, name_of, secret_text
from fedctl.base.text import some_of
from fedctl.cert.supplied import EXTERNAL_ETCD_CA, EXTERNAL_ETCD_CLIENT
from fedctl.check import nodes
from fedctl.config.components import (
    ADDONS,
    API_SERVER,
    COMPONENTS,
    CONTROLLER_MANAGER,
    ESTIMATOR,
    ETCD,
    Component,
)
from fedctl.config.extra_args import is_repeatable
from fedctl.config.models.values import host_port
from fedctl.config.well_known import CLUSTER_INFO
from fedctl.kube.auth.kubeconfig import parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import is_ours
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.paths import path_of
from fedctl.lifecycle.adopt import originals
from fedctl.lifecycle.adopt.layouts import KARMADACTL, KARMADACTL_LABEL, Layout, layout_of

HELM_RELEASE = "meta.helm.sh/release-name"
_EXTERNAL_ETCD_FILES = {
    "etcd-cafile": f"{EXTERNAL_ETCD_CA}.crt",
    "etcd-certfile": f"{EXTERNAL_ETCD_CLIENT}.crt",
    "etcd-keyfile": f"{EXTERNAL_ETCD_CLIENT}.key",
}


def pod_of(workload: Obj) -> Obj:
    spec: Obj = workload["spec"]["template"]["spec"]
    return spec


def selector_of(workload: Obj) -> str:
    return ",".join(f"{key}={value}" for key, value in workload["spec"]["selector"]["matchLabels"].items())


def words_of(container: Obj) -> list[str]:
    return [*container.get("command", []), *container.get("args", [])]


def secret_behind(pod: Obj, flag: str) -> tuple[str, str] | None:
    """The name of the Secret, and its key, that hold the file which the flag names."""
    container = pod["containers"][0]
    given = [word.partition("=")[2] for word in words_of(container) if word.startswith(f"--{flag}=")]
    directory, file = posixpath.split(given[-1] if given else "")
    volumes = {volume["name"]: dig(volume, "secret", "secretName") for volume in pod.get("volumes", [])}
    mounts = [
        mount for mount in container.get("volumeMounts", []) if mount["mountPath"].rstrip("/") == directory
    ]
    return next(((name, file) for mount in mounts if (name := volumes.get(mount["name"]))), None)


@dataclass(frozen=True)
class Found:
    workloads: dict[str, Obj]
    """By fedctl's name for each."""
    service: Obj
    files: dict[str, str] = field(repr=False)
    """Under karmadactl's names, and an external etcd's under fedctl's."""
    node_addresses: list[str]
    published: str = ""
    """The host in its cluster-info, if that could be read."""
    layout: Layout = KARMADACTL
    etcd_pods: list[Obj] = field(default_factory=list)
    claims: list[Obj] = field(default_factory=list)
    """etcd's."""

    def pod(self, component: Component) -> Obj:
        return pod_of(self.workloads[component.name])

    def container(self, component: Component) -> Obj:
        containers: list[Obj] = self.pod(component)["containers"]
        return next((entry for entry in containers if entry["name"] == component.name), containers[0])

    def argument_values(self, component: Component) -> dict[str, list[str | None]]:
        """The values that count: all of a repeatable flag's, and the last of any other's."""
        given: dict[str, list[str | None]] = {}
        for word in words_of(self.container(component)):
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                given.setdefault(name, []).append(value if equals else None)
        return {name: values if is_repeatable(name) else values[-1:] for name, values in given.items()}

    def arguments(self, component: Component) -> dict[str, str | None]:
        return {name: values[-1] for name, values in self.argument_values(component).items()}

    @property
    def is_external(self) -> bool:
        return ETCD.name not in self.workloads

    @property
    def present(self) -> list[Component]:
        return [entry for entry in (*COMPONENTS, *ADDONS) if entry.name in self.workloads]

    @property
    def estimators(self) -> list[str]:
        """The members that have one."""
        prefix = f"{ESTIMATOR.name}-"
        return [name.removeprefix(prefix) for name in self.workloads if name.startswith(prefix)]

    @property
    def domain(self) -> str:
        issuers = self.argument_values(API_SERVER).get("service-account-issuer", [])
        domains = ((issuer or "").partition("kubernetes.default.svc.")[2] for issuer in issuers)
        return next(filter(None, domains), "cluster.local")

    @property
    def etcd_members(self) -> int:
        return int(self.workloads[ETCD.name]["spec"].get("replicas", 1))

    @property
    def etcd_volume(self) -> Obj:
        """Empty if its StatefulSet has a template for PVCs."""
        if self.workloads[ETCD.name]["spec"].get("volumeClaimTemplates"):
            return {}
        return next((entry for entry in self.pod(ETCD)["volumes"] if entry["name"] == "etcd-data"), {})

    @property
    def is_copied(self) -> bool:
        """fedctl's etcd can start on karmadactl's directory or PVC, if that has one member. Others go by a snapshot."""
        if self.is_external:
            return False
        is_lasting = "hostPath" in self.etcd_volume or not self.etcd_volume
        return not (self.layout.installer == "karmadactl" and self.etcd_members <= 1 and is_lasting)


def namespace_of(host: Cluster, namespace: str) -> str:
    """Empty if the host has nothing to adopt."""
    if namespace:
        return namespace
    deployments, _ = host.list_with_version(Ref("apps/v1", "Deployment"), accept=METADATA_ONLY)
    signs = [
        obj for obj in deployments if name_of(obj).endswith("-aggregated-apiserver") and not is_ours(obj)
    ]
    signs += host.list(Ref("v1", "Secret"), fields=f"metadata.name={originals.NAME}")
    namespaces = sorted({obj["metadata"]["namespace"] for obj in signs})
    if len(namespaces) > 1:
        raise InputError(
            f"there are control planes to adopt in {', '.join(namespaces)}",
            next_step="name one with --namespace",
        )
    return namespaces[0] if namespaces else ""


def _published(host: Cluster, service: Obj, addresses: list[str]) -> str:
    """Read unverified, as the certificate may have expired; only a name in that certificate is then believed."""
    port = service["spec"]["ports"][0].get("nodePort")
    if not (port and addresses):
        return ""
    target = Target(f"https://{host_port(addresses[0], port)}", insecure=True)
    with (
        contextlib.suppress(ApiError, UnreachableError, InputError),
        Cluster(target, cancel=host.cancel) as anonymous,
    ):
        info = anonymous.request("GET", path_of(CLUSTER_INFO), timeout=3, retry_for=TRANSIENT_SECONDS).json()
        server = parse_target(dig(info, "data", "kubeconfig", default=""), "cluster-info").server
        return urlsplit(server).hostname or ""
    return ""


def _runs(workload: Obj, component: Component) -> bool:
    words = words_of(pod_of(workload)["containers"][0])
    return bool(words) and posixpath.basename(words[0]) == posixpath.basename(component.program)


def _by_component(layout: Layout, workloads: list[Obj]) -> dict[str, Obj]:
    by_name = {name_of(obj): obj for obj in workloads}
    found = {
        entry.name: by_name[name]
        for entry in (*COMPONENTS, *ADDONS)
        if (name := layout.name_of(entry)) in by_name
    }
    # The chart also installs an add-on as a release of its own.
    found |= {
        entry.name: obj
        for entry in ADDONS
        for obj in workloads
        if entry is not ESTIMATOR and annotation(obj, HELM_RELEASE) and _runs(obj, entry)
    }
    # An etcd of that name may be someone else's, beside a control plane with an external one.
    etcd = found.get(ETCD.name)
    if layout.installer == "karmadactl":
        is_its_own = KARMADACTL_LABEL in labels_of(etcd)
    else:
        volumes = pod_of(etcd).get("volumes", []) if etcd else []
        is_its_own = any(
            dig(entry, "secret", "secretName") in (layout.keys, *layout.secrets) for entry in volumes
        )
    estimators = {name: obj for name, obj in by_name.items() if name.startswith(f"{ESTIMATOR.name}-")}
    return {name: obj for name, obj in found.items() if is_its_own or name != ETCD.name} | estimators


def _external_etcd_files(host: Cluster, namespace: str, api_server: Obj) -> dict[str, str]:
    places = {name: secret_behind(pod_of(api_server), flag) for flag, name in _EXTERNAL_ETCD_FILES.items()}
    return {
        name: text
        for name, place in places.items()
        if place and (text := secret_text(host.get(Ref("v1", "Secret", place[0], namespace))).get(place[1]))
    }


def _with_etcds_objects(host: Cluster, namespace: str, found: Found) -> Found:
    pods = host.list(Ref("v1", "Pod", "", namespace), labels=selector_of(found.workloads[ETCD.name]))
    volumes = [volume for pod in sorted(pods, key=name_of) for volume in pod["spec"].get("volumes", [])]
    names = [name for volume in volumes if (name := dig(volume, "persistentVolumeClaim", "claimName"))]
    claims = [host.get(Ref("v1", "PersistentVolumeClaim", name, namespace)) for name in names]
    return replace(found, etcd_pods=sorted(pods, key=name_of), claims=list(filter(None, claims)))


def look(host: Cluster, namespace: str) -> Found:
    workloads = [
        obj for kind in originals.WORKLOADS for obj in host.list(Ref("apps/v1", kind, "", namespace))
    ]
    servers = [obj for obj in workloads if name_of(obj).endswith("-apiserver") and _runs(obj, API_SERVER)]
    if len(servers) > 1:
        raise RefusedError(
            f"the namespace {namespace} has several control planes ({some_of(map(name_of, servers))}), "
            "and fedctl runs only one in a namespace"
        )
    layout = layout_of(servers[0]) if servers else KARMADACTL
    own = _by_component(layout, workloads)
    service = host.get(Ref("v1", "Service", layout.name_of(API_SERVER), namespace))
    files = secret_text(host.get(Ref("v1", "Secret", layout.keys, namespace)))
    if not (servers and service and files and CONTROLLER_MANAGER.name in own):
        raise RefusedError(
            f"the namespace {namespace} has no whole control plane that karmadactl, Helm or the operator made",
            next_step="check --kubeconfig, --context and --namespace",
        )
    files |= {name: files.get(alias, "") for name, alias in layout.aliases.items()}
    files |= {} if ETCD.name in own else _external_etcd_files(host, namespace, servers[0])
    addresses = nodes.addresses(host.list(nodes.NODES))
    found = Found(own, service, files, addresses, _published(host, service, addresses), layout)
    return found if found.is_external else _with_etcds_objects(host, namespace, found)
