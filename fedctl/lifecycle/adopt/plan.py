"""Finding a karmadactl install in its host, and what fedctl would make of it. Nothing is written."""

import contextlib
import secrets
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of, secret_text
from fedctl.base.progress import Reporter
from fedctl.cert.pki import found_pki
from fedctl.check import nodes
from fedctl.check.admission import assigns_ids
from fedctl.check.cluster import Permission, stream_permissions
from fedctl.config import components
from fedctl.config.components import ADDONS, API_SERVER, COMPONENTS, ESTIMATOR, ETCD
from fedctl.config.models.config import Config
from fedctl.config.models.state import LATEST_DEFAULTS, Adaptations, State
from fedctl.config.models.values import host_port
from fedctl.kube.auth.kubeconfig import parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.paths import path_of
from fedctl.lifecycle.adopt import survey
from fedctl.manifests import host as manifests
from fedctl.manifests.control_plane import CLUSTER_INFO
from fedctl.manifests.install import Install
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.request import Request, Scope
from fedctl.plane.store import Current, Store, Stored

KARMADACTL_LABEL = "karmada.io/bootstrapping"
KEYS = "karmada-cert"
COMMAND = "adopt"
SCOPE = Scope(
    may_switch_encryption=False,
    advises_restore_for_more_members=False,
    has_foreign_settings=True,
    # The objects are karmadactl's, which is the point.
    waived_checks=frozenset({"Ownership"}),
)


@dataclass(frozen=True)
class AdoptionPlan:
    install: Install
    estimators: list[str]
    """Members whose estimator is deleted, as it holds an operator's kubeconfig."""
    is_new: bool = False
    """Nothing is stored yet, and all of karmadactl's workloads are there."""


def locate_stock(host: Cluster, namespace: str) -> str:
    if namespace:
        return namespace
    found = host.list(Ref("v1", "Secret"), fields=f"metadata.name={KEYS}")
    namespaces = sorted(obj["metadata"]["namespace"] for obj in found)
    if len(namespaces) > 1:
        raise InputError(
            f"karmadactl has control planes in {', '.join(namespaces)}", next_step="name one with --namespace"
        )
    return namespaces[0] if namespaces else ""


def _published(host: Cluster, service: Obj, addresses: list[str]) -> str:
    """Read unverified, as the certificate may have expired; only a name in that certificate is then believed."""
    port = service["spec"]["ports"][0].get("nodePort")
    if not (port and addresses):
        return ""
    with (
        contextlib.suppress(ApiError, UnreachableError, InputError),
        Cluster(
            Target(f"https://{host_port(addresses[0], port)}", insecure=True), cancel=host.cancel
        ) as anonymous,
    ):
        info = anonymous.request("GET", path_of(CLUSTER_INFO), timeout=3, retry_for=TRANSIENT_SECONDS).json()
        return (
            urlsplit(
                parse_target(dig(info, "data", "kubeconfig", default=""), "cluster-info").server
            ).hostname
            or ""
        )
    return ""


def _look(host: Cluster, namespace: str) -> survey.Found:
    workloads = [
        obj
        for kind in ("Deployment", "StatefulSet")
        for obj in host.list(Ref("apps/v1", kind, "", namespace))
    ]
    by_name = {name_of(obj): obj for obj in workloads}
    service = host.get(Ref("v1", "Service", API_SERVER.name, namespace))
    files = secret_text(host.get(Ref("v1", "Secret", KEYS, namespace)))
    made_by_karmadactl = KARMADACTL_LABEL in labels_of(by_name.get(API_SERVER.name))
    if not (service and files and made_by_karmadactl and components.CONTROLLER_MANAGER.name in by_name):
        raise RefusedError(
            f"the namespace {namespace} has no whole control plane that `karmadactl init` made",
            next_step="check --kubeconfig, --context and --namespace",
        )
    addresses = nodes.addresses(host.list(nodes.NODES))
    found = survey.Found(by_name, service, files, addresses, _published(host, service, addresses))
    # An etcd of that name may be someone else's, beside a control plane with an external one.
    if KARMADACTL_LABEL not in labels_of(by_name.get(ETCD.name)):
        by_name.pop(ETCD.name, None)
    return found


def _etcd_node(host: Cluster, namespace: str) -> str:
    node = dig(host.get(Ref("v1", "Pod", "etcd-0", namespace)), "spec", "nodeName")
    if not node:
        raise RefusedError(
            "etcd-0 is on no node, so where its data is cannot be told", next_step="get it scheduled first"
        )
    return str(node)


def _replaced(found: survey.Found, namespace: str) -> tuple[Ref, ...]:
    """karmadactl's objects, the Secret with its keys last. The API server's Service stays, with its port."""
    estimators = [name for name in found.workloads if name.startswith(f"{ESTIMATOR.name}-")]
    names = [*(component.name for component in found.present), *estimators]
    configs = [f"{component.name}-config" for component in (*COMPONENTS, *ADDONS) if component.identity]
    kubeconfigs = [f"{name.removeprefix(f'{ESTIMATOR.name}-')}-kubeconfig" for name in estimators]
    return (
        *(Ref.of(found.workloads[name]) for name in names),
        *(Ref("v1", "Service", name, namespace) for name in names if name != API_SERVER.name),
        *(
            Ref("v1", "Secret", name, namespace)
            for name in (*configs, *kubeconfigs, "etcd-cert", "karmada-webhook-cert", KEYS)
        ),
    )


def _adaptations(host: Cluster, namespace: str, config: Config) -> Adaptations:
    """karmadactl's etcd is root, unless the host or the user has given it another user."""
    spec = dig(host.get(Ref("v1", "Pod", "etcd-0", namespace)), "spec", default={})
    parts = (spec, *spec.get("containers", [])[-1:])
    has_user = any(dig(part, "securityContext", "runAsUser") for part in parts)
    assigned = assigns_ids(host)
    is_root = config.storage == "PVC" and not (has_user or (assigned and not spec))
    return Adaptations(assigned_ids=assigned, etcd_runs_as_root=is_root)


def _resumed(host: Cluster, install: Install) -> Install:
    """An earlier fedctl ran an adopted etcd as a user who may be unable to open its files."""
    is_stuck = install.state.adopting and install.state.defaults < 3 and install.config.storage == "PVC"
    if not is_stuck or assigns_ids(host):
        return install
    return replace(install, state=install.state.adapted(etcd_runs_as_root=True))


def _answers_directly(host: Cluster, install: Install) -> bool:
    """Nothing secret is sent and nothing is believed, so the certificate does not matter."""
    with Cluster(Target(install.server, insecure=True), cancel=host.cancel) as direct:
        try:
            with contextlib.suppress(ApiError):
                direct.request("GET", "/version", timeout=3, retry_for=0)
        except UnreachableError:
            return False
    return True


def _port_forward_permissions(host: Cluster, install: Install) -> list[Permission]:
    """Those that are missing. There is no need for them where this machine reaches the published address."""
    needed = stream_permissions(host, "pods/portforward", install.namespace)
    missing = [right for right in needed if not host.allowed(*right)]
    return [] if not missing or _answers_directly(host, install) else missing


def _permissions(host: Cluster, install: Install) -> list[Permission]:
    labelling = [Permission("patch", "", "persistentvolumeclaims", install.namespace)]
    return [*labelling * len(manifests.claims(install)), *_port_forward_permissions(host, install)]


def plan_adoption(
    gate: Gate, store: Store, request: Request, options: Options, reporter: Reporter
) -> AdoptionPlan:
    host, namespace = gate.cluster, store.namespace
    is_finished = store.stored and not store.stored.state.adopting
    scope = replace(SCOPE, waived_checks=frozenset()) if is_finished else SCOPE
    request, options = replace(request, scope=scope), replace(options, purpose=COMMAND)
    if store.stored:
        request = replace(request, state={"adaptations": _resumed(host, store.install()).state.adaptations})
        return AdoptionPlan(preflight.prepare(gate, store, request, options, reporter).install, [])
    found = _look(host, namespace)
    release, keys = survey.release_of(found, request.config.karmada_version), survey.keys_of(found)
    settings = survey.settings_of(found, release)
    config = request.on_top_of(settings)
    on_a_node = config.storage == "hostPath"
    state = State(
        defaults=LATEST_DEFAULTS,
        install_id=store.keys_install_id or secrets.token_hex(4),
        domain=found.domain,
        etcd_node=_etcd_node(host, namespace) if on_a_node else "",
        etcd_folder=config.etcd.local.data_path if on_a_node else "",
        holds_data=True,
        served_clusters=True,
        adopting=_replaced(found, namespace),
        adaptations=_adaptations(host, namespace, config),
    ).on(release)
    # The plan starts from what was found, so that a flag which would lose the data is refused as in `init`.
    current = Current(namespace, Stored(settings, state, b""), found_pki(config, keys) | keys)
    install = preflight.prepare(
        gate, current, request, options, reporter, partial(_permissions, host)
    ).install
    prefix = f"{ESTIMATOR.name}-"
    estimators = [name.removeprefix(prefix) for name in found.workloads if name.startswith(prefix)]
    return AdoptionPlan(install, estimators, is_new=True)
