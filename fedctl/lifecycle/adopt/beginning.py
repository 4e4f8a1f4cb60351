"""The state with which an adoption begins."""

import secrets
from dataclasses import replace

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, digest, name_of, uid_of
from fedctl.check.admission import assigns_ids
from fedctl.config.components import ETCD, etcd_members
from fedctl.config.models.config import Config
from fedctl.config.models.state import LATEST_DEFAULTS, Adaptations, Adoption, State
from fedctl.kube.client import Cluster
from fedctl.lifecycle.adopt import installers
from fedctl.lifecycle.adopt.found import Found, selector_of
from fedctl.manifests.install import Install
from fedctl.plane.store import Store


def _etcd_node(found: Found) -> str:
    node = dig(found.etcd_pods[0], "spec", "nodeName") if found.etcd_pods else ""
    if not node:
        raise RefusedError(
            f"{found.layout.etcd}-0 is on no node, so where its data is cannot be told",
            next_step="get it scheduled first",
        )
    return str(node)


def _objects(found: Found, namespace: str) -> list[Ref]:
    """The installer's, apart from the Secret with its keys. The API server's Service stays, with its port."""
    layout, names = found.layout, list(map(name_of, found.workloads.values()))
    etcd_client = [f"{layout.etcd}-client"] * (layout.installer != "karmadactl" and not found.is_external)
    own = [*layout.secrets, *(f"{member}-kubeconfig" for member in found.estimators)]
    return [
        *map(Ref.of, found.workloads.values()),
        *(
            Ref("v1", "Service", name, namespace)
            for name in (*names, *etcd_client)
            if name != name_of(found.service)
        ),
        *(Ref("v1", "Secret", name, namespace) for name in own),
    ]


def _budgets(host: Cluster, found: Found, namespace: str) -> list[Ref]:
    if found.layout.installer == "karmadactl":
        return []
    names = list(map(name_of, found.workloads.values()))
    listed = host.list(Ref("policy/v1", "PodDisruptionBudget", "", namespace))
    return [Ref.of(budget) for budget in listed if name_of(budget) in names]


def _reused_claims(found: Found, config: Config) -> tuple[Ref, ...]:
    if config.storage != "PVC":
        return ()
    local = config.etcd.local
    names = [f"etcd-data-{member}" for member in etcd_members(local.replicas)]
    reused = [claim for claim in found.claims if name_of(claim) in names]
    for claim in reused:
        if claim["spec"].get("storageClassName") not in (None, "", local.storage_classes_name):
            raise InputError(
                f"--storage-classes-name: etcd stays on {Ref.of(claim)}, which has another class"
            )
    return tuple(map(Ref.of, reused))


def _adaptations(host: Cluster, found: Found, *, keeps_claims: bool) -> Adaptations:
    """The old etcd is root, unless the host or the user has given it another user."""
    spec = found.etcd_pods[0]["spec"] if found.etcd_pods else {}
    parts = (spec, *spec.get("containers", [])[-1:])
    has_user = any(dig(part, "securityContext", "runAsUser") for part in parts)
    assigned = assigns_ids(host)
    return Adaptations(
        assigned_ids=assigned, etcd_runs_as_root=keeps_claims and not (has_user or (assigned and not spec))
    )


def adoption_for(
    host: Cluster, found: Found, config: Config, namespace: str, holders: list[Obj]
) -> Adoption | None:
    if found.layout.installer == "karmadactl" and not found.is_copied:
        return None
    return Adoption(
        installer=found.layout.installer,
        stage="copying" if found.is_copied else "in-place",
        mark=secrets.token_hex(4),
        holders=tuple(map(Ref.of, holders)),
        leftovers=tuple(installers.hook_objects(host, namespace, found)),
        claims=_reused_claims(found, config),
        etcd_selector=selector_of(found.workloads[ETCD.name]) if found.is_copied else "",
        etcd_signer=found.layout.etcd_signer,
    )


def first_state(
    host: Cluster, store: Store, found: Found, config: Config, adoption: Adoption | None
) -> State:
    namespace, is_on_a_node = store.namespace, not found.is_external and "hostPath" in found.etcd_volume
    keeps_claims = bool(adoption.claims) if adoption else config.storage == "PVC"
    is_renamed = found.layout.installer != "karmadactl"
    return State(
        defaults=LATEST_DEFAULTS,
        # A run that was killed before it stored anything may have left PVCs with this ID.
        install_id=store.keys_install_id or digest(uid_of(found.service))[:8],
        domain=found.domain,
        etcd_node=_etcd_node(found) if is_on_a_node else "",
        etcd_folder=found.etcd_volume["hostPath"]["path"] if is_on_a_node else "",
        # For a copy, the storage is chosen as for a first install.
        holds_data=not found.is_copied,
        served_clusters=True,
        adopting=(
            *_objects(found, namespace),
            *_budgets(host, found, namespace),
            Ref("v1", "Secret", found.layout.keys, namespace),
        ),
        adoption=adoption,
        api_service_name=name_of(found.service) if is_renamed else "",
        api_port_name=found.service["spec"]["ports"][0].get("name", "") if is_renamed else "",
        adaptations=_adaptations(host, found, keeps_claims=keeps_claims),
    )


def with_storage_settled(install: Install, first: State, found: Found) -> Install:
    """From here on, the storage that was chosen must not change."""
    state, config, adoption = install.state, install.config, first.adoption
    assert adoption is not None
    folder = config.etcd.local.data_path if config.storage == "hostPath" else ""
    same_folder = bool(folder) and (state.etcd_node, folder) == (first.etcd_node, first.etcd_folder)
    directories = [
        f"{first.etcd_folder} on the node {pod['spec'].get('nodeName')}" for pod in found.etcd_pods
    ]
    unused = [str(Ref.of(claim)) for claim in found.claims if Ref.of(claim) not in adoption.claims]
    unused += directories[int(same_folder) :] if first.etcd_folder else []
    adoption = adoption.replace(
        reuses_volumes=same_folder or bool(adoption.claims), old_volumes=tuple(unused)
    )
    return replace(install, state=state.replace(holds_data=True, etcd_folder=folder, adoption=adoption))
