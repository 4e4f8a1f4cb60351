"""Reading another installer's objects back into settings, state and keys. No cluster is needed."""

import re
from collections.abc import Iterator

from fedctl.base.errors import RefusedError
from fedctl.base.objects import dig
from fedctl.cert import pem
from fedctl.config import components, releases
from fedctl.config.components import Component
from fedctl.config.flags import ADVERTISE_ADDRESS, NETWORKING, PORT
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.config.models.values import certificate_name, is_ip
from fedctl.config.releases import KARMADA_REGISTRY, KUBE_MIRRORS, Release
from fedctl.lifecycle.adopt.found import Found
from fedctl.manifests.arguments import PKI

# Where keys are, where to listen and what to connect to: fedctl sets these for its own Pods.
_WIRING = re.compile(
    r"name|data-dir|secure-port|cert-dir|apiserver-count|.*kubeconfig|.*bind-address|.*-urls|initial-cluster.*"
    r"|etcd-(servers|prefix|cafile|certfile|keyfile)|.*client-cert-auth|leader-elect-resource-namespace"
    r"|enable-scheduler-estimator|scheduler-estimator-service-namespace|cipher-suites|force-new-cluster"
)
_INSTALLERS_VARIABLES = re.compile(r"(KARMADA_ETCD_)?(POD_IP|POD_NAME|NAME)|INITIAL_CLUSTER")
_STANDARD_NAMES = re.compile(
    r"localhost|kubernetes(\..*)?|karmada-[a-z-]+(\..*\.svc.*)?|\*\..*\.svc.*|127\.0\.0\.1|10\.254\.0\.1"
)


def _cannot(cause: str, next_step: str | None = None) -> RefusedError:
    return RefusedError(f"this control plane cannot be adopted: {cause}", next_step=next_step)


def _split_image(image: str) -> tuple[str, str, str]:
    """Registry, name and tag."""
    registry, _, rest = image.partition("@")[0].rpartition("/")
    name, _, tag = rest.partition(":")
    return registry, name, tag


def release_of(found: Found, given: str) -> Release:
    """The versions that run, so that adopting changes none."""
    tag = given or _split_image(found.container(components.CONTROLLER_MANAGER)["image"])[2]
    try:
        usual = releases.release_of(tag)
    except ValueError as error:
        raise _cannot(str(error), "if the image's tag is not its version, pass --karmada-version") from None
    if not releases.has_bundled_crds(usual.karmada):
        raise _cannot(
            f"this fedctl knows Karmada {releases.KNOWN}, not {usual.karmada}", "install a newer fedctl"
        )
    etcd = usual.etcd if found.is_external else _split_image(found.container(components.ETCD)["image"])[2]
    return Release(
        usual.karmada,
        _split_image(found.container(components.API_SERVER)["image"])[2] or usual.kubernetes,
        etcd or usual.etcd,
    )


def _image_settings(found: Found, release: Release) -> Settings:
    own = _split_image(found.container(components.CONTROLLER_MANAGER)["image"])[0]
    kube = _split_image(found.container(components.API_SERVER)["image"])[0]
    private = "" if own == KARMADA_REGISTRY else own
    images = {
        "privateRegistry": {"registry": private} if private else None,
        "kubeImageRegistry": "" if kube == (private or KUBE_MIRRORS["global"]) else kube,
        "imagePullSecrets": [
            entry["name"] for entry in found.pod(components.API_SERVER).get("imagePullSecrets", [])
        ],
        "imagePullPolicy": found.container(components.CONTROLLER_MANAGER).get("imagePullPolicy"),
    }
    settings: Settings = {"images": {k: v for k, v in images.items() if v and v != "IfNotPresent"}}
    versions = {
        "karmada": (own, release.karmada),
        "kubernetes": (kube, release.kubernetes),
        "etcd": (kube, release.etcd),
    }
    for component in found.present:
        registry, tag = versions[component.origin]
        image, plain = (
            found.container(component)["image"],
            f"{registry}/{component.program.rpartition('/')[2]}",
        )
        # The chart's own default is `latest`. The user has named the version that it stands for.
        if image not in (f"{plain}:{tag}", f"{plain}:latest" if component.origin == "karmada" else ""):
            explicit.put(settings, f"{component.setting}.image", image)
    return settings


def _is_users_own(found: Found, component: Component, name: str, value: str | None) -> bool:
    usual = {f"service-account-issuer=https://kubernetes.default.svc.{found.domain}", *found.layout.defaults}
    if component.apis:
        usual.add("audit-log-path=-")
    return not (
        _WIRING.fullmatch(name)
        or f"{name}={value}" in usual
        or (value or "").startswith(found.layout.directories)
    )


def _users_arguments(found: Found, component: Component) -> Iterator[tuple[str, str | None]]:
    """Extra arguments replace all of fedctl's values of a name, so the installer's stay beside the user's."""
    for name, values in found.argument_values(component).items():
        if not any(_is_users_own(found, component, name, value) for value in values):
            continue
        for value in values:
            if name == "service-account-key-file" and (value or "").endswith("/pki/karmada.key"):
                yield name, f"{PKI}/sa.pub"
            elif not (value or "").startswith(found.layout.directories):
                yield name, value


def _workload_settings(found: Found, component: Component) -> Settings:
    pod, container = found.pod(component), found.container(component)
    if len(pod["containers"]) > 1:
        raise _cannot(
            f"{component.name} has a container that was added by hand",
            "remove it, and add it again afterwards as a `patch`",
        )
    if pod.get("hostNetwork") and component is components.API_SERVER:
        raise _cannot(
            "its API server is on the node's network, and fedctl cannot keep that address",
            "expose it through its Service, turn hostNetwork off, and give the members the new address",
        )
    # karmadactl's only finds the node that it has labelled.
    is_pinned = component is components.ETCD and found.layout.installer == "karmadactl"
    volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
    settings = {
        "extraArgs": [
            {"name": name} | ({} if value is None else {"value": value.replace("$$", "$")})
            for name, value in _users_arguments(found, component)
        ],
        "resources": {key: value for key, value in container.get("resources", {}).items() if key != "claims"},
        "nodeSelector": {} if is_pinned else pod.get("nodeSelector"),
        # karmadactl's own tolerates every NoExecute taint, which keeps a Pod on a dead node.
        "tolerations": [
            entry
            for entry in pod.get("tolerations", [])
            if entry != {"effect": "NoExecute", "operator": "Exists"}
        ],
        "affinity": {
            key: value for key, value in pod.get("affinity", {}).items() if key != "podAntiAffinity"
        },
        "env": [
            entry for entry in container.get("env", []) if not _INSTALLERS_VARIABLES.fullmatch(entry["name"])
        ],
        "extraMounts": [
            volumes[mount["name"]]
            | {key: mount[key] for key in ("mountPath", "subPath", "readOnly") if key in mount}
            for mount in container.get("volumeMounts", [])
            if mount["name"] in volumes and not mount["mountPath"].startswith(found.layout.directories)
        ],
        "securityContext": pod.get("securityContext"),
        "enabled": component.is_addon,
    }
    replicas, priority = (
        found.workloads[component.name]["spec"].get("replicas", 1),
        pod.get("priorityClassName", ""),
    )
    return (
        {key: value for key, value in settings.items() if value}
        | ({"replicas": replicas} if replicas > 1 else {})
        | ({} if priority == "system-node-critical" else {"priorityClass": priority})
    )


def _storage(found: Found) -> Settings:
    if found.is_external:
        server = found.arguments(components.API_SERVER)
        prefix = {"keyPrefix": server["etcd-prefix"]} if server.get("etcd-prefix") else {}
        servers = filter(None, found.argument_values(components.API_SERVER).get("etcd-servers", []))
        return {"external": {"endpoints": ",".join(servers).split(","), **prefix}}
    spec = found.workloads[components.ETCD.name]["spec"]
    if dig(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
        raise _cannot(
            "deleting etcd's StatefulSet would delete its PVCs",
            "set its persistentVolumeClaimRetentionPolicy.whenDeleted to Retain",
        )
    templates = spec.get("volumeClaimTemplates", [])
    # A template may leave the class to the cluster's default.
    if claims := [claim["spec"] for claim in (*found.claims, *templates)]:
        size = (templates[0]["spec"] if templates else claims[0])["resources"]["requests"]["storage"]
        return {
            "local": {
                "storageMode": "PVC",
                "storageClassesName": claims[0].get("storageClassName"),
                "pvcSize": size,
            }
        }
    if found.etcd_members > 1:
        return {"local": {"storageMode": "PVC"}}
    path = dig(found.etcd_volume, "hostPath", "path")
    return {"local": {"storageMode": "hostPath", "dataPath": path} if path else {}}


def _is_a_name(text: str) -> bool:
    """karmadactl checks none, and adds an empty one when it is given none."""
    try:
        return bool(certificate_name(text))
    except ValueError:
        return False


def _advertised(found: Found, in_certificate: list[str]) -> str:
    """Nothing, where the node's address that fedctl would publish anyway is the one in use."""
    usual = [address for address in found.node_addresses[:1] if address in in_certificate]
    known = [address for address in (found.published, *found.node_addresses) if address in in_certificate]
    chosen = next(iter([*known, *in_certificate]), "")
    return "" if chosen in usual else chosen


def _address_settings(found: Found) -> Settings:
    """Every name in the certificate stays, since some member or kubeconfig may be connecting to it."""
    names = [
        name
        for name in pem.names_in(pem.load_certificate(found.files["apiserver.crt"]))
        if _is_a_name(name) and not _STANDARD_NAMES.fullmatch(name)
    ]
    addresses, spec = list(filter(is_ip, names)), found.service["spec"]
    settings: Settings = {}
    values = {
        "certificates.externalDNS": [name for name in names if not is_ip(name)],
        "certificates.externalIP": addresses,
        ADVERTISE_ADDRESS: _advertised(found, addresses),
        PORT: spec["ports"][0].get("nodePort"),
        f"{NETWORKING}.serviceType": "" if spec["type"] == "NodePort" else spec["type"],
        "components.karmadaAPIServer.serviceAnnotations": {
            k: v
            for k, v in dig(found.service, "metadata", "annotations", default={}).items()
            if not k.startswith(("kubectl.", "meta.helm.sh/"))
        },
    }
    for path, value in values.items():
        if value:
            explicit.put(settings, path, value)
    return settings


def settings_of(found: Found, release: Release) -> Settings:
    settings = explicit.merge(
        _image_settings(found, release), _address_settings(found) | {"etcd": _storage(found)}
    )
    for component in found.present:
        for key, value in _workload_settings(found, component).items():
            explicit.put(settings, f"{component.setting}.{key}", value)
    return settings


def keys_of(found: Found) -> dict[str, str]:
    """What must not change: the CAs, and the key that has signed ServiceAccounts' tokens."""
    files = found.files
    names = [name for name in found.layout.authorities if name != "etcd-ca" or not found.is_external]
    needed = ["karmada.key", "apiserver.crt", *(file for name in names for file in components.pair(name))]
    if missing := [file for file in needed if not files.get(file)]:
        lacking = ", ".join(found.layout.aliases.get(file, file) for file in missing)
        raise _cannot(f"the Secret {found.layout.keys} lacks {lacking}")
    kept = {file: files[file] for name in names for file in components.pair(name)} | {
        "sa.key": files["karmada.key"]
    }
    return kept | {name: text for name, text in files.items() if name.startswith("external-etcd-")}
