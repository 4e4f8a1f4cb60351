"""What fedctl would make of another installer's control plane. Nothing is written."""

import contextlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, digest, name_of, uid_of
from fedctl.base.progress import Reporter
from fedctl.cert.pki import found_pki
from fedctl.check import versions
from fedctl.check.admission import assigns_ids
from fedctl.check.checks import Finding, enforce
from fedctl.check.cluster import Permission, stream_permissions
from fedctl.config import evictions
from fedctl.config.components import ETCD, etcd_members
from fedctl.config.load import rules
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.config.load.validation import validate
from fedctl.config.models.config import Config
from fedctl.config.models.state import LATEST_DEFAULTS, Adaptations, Adoption, State
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.lifecycle.adopt import installers, survey
from fedctl.lifecycle.adopt.found import Found, look, selector_of
from fedctl.lifecycle.adopt.unkept import unkept
from fedctl.lifecycle.restore import checks
from fedctl.lifecycle.restore.plan import with_storage_asked_for
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.decide import refuse_failover
from fedctl.plane.plan.request import Request, Scope
from fedctl.plane.store import Current, Store, Stored

COMMAND = "adopt"
SCOPE = Scope(
    may_switch_encryption=False,
    advises_restore_for_more_members=False,
    has_foreign_settings=True,
)
_LABELLING = Permission("patch", "", "persistentvolumeclaims")


@dataclass(frozen=True)
class AdoptionPlan:
    install: Install
    estimators: Sequence[str] = ()
    """Members whose estimator is deleted, as it holds an operator's kubeconfig."""
    unkept: Sequence[str] = ()
    is_new: bool = False
    """Nothing is stored yet, and all of the installer's workloads are there."""


def _scope(state: State) -> Scope:
    if state.adoption:
        return replace(SCOPE, brings_data=not state.holds_data)
    # The objects are karmadactl's, which is the point.
    return replace(SCOPE, waived_checks=frozenset({"Ownership"})) if state.adopting else SCOPE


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
    labelling = [_LABELLING._replace(namespace=install.namespace)] * len(manifests.claims(install))
    if install.state.adoption_is_at("copying"):
        return [*labelling, *checks.rights(host, install, has_snapshot=True)]
    return [*labelling, *_port_forward_permissions(host, install)]


def _settings_for_a_copy(host: Cluster, settings: Settings, request: Request) -> Settings:
    """Several members need PVCs, which those on a directory or an emptyDir have no class for."""
    asked = {path: explicit.get(request.settings, path) for path in (rules.MODE, rules.CLASS)}
    needs_class = explicit.get(settings, rules.MODE) == "PVC" and asked[rules.MODE] in (None, "PVC")
    if needs_class and not (explicit.get(settings, rules.CLASS) or asked[rules.CLASS]):
        explicit.put(settings, rules.CLASS, preflight.default_class(host, or_the_only_one=True))
    config = with_storage_asked_for(settings, request, has_snapshot=True)
    if evictions.evicts_more(validate(settings).config, config):
        raise refuse_failover(COMMAND)
    return explicit.without(config.explicit(), explicit.NOT_STORED)


def _adoption(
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


def _first_state(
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


def _with_storage_settled(install: Install, first: State, found: Found) -> Install:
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


def _plan_anew(
    gate: Gate, store: Store, request: Request, options: Options, reporter: Reporter
) -> AdoptionPlan:
    host, namespace = gate.cluster, store.namespace
    found = look(host, namespace)
    holders = installers.holders(host, namespace, found)
    enforce(installers.findings(found, holders), options.ignored, reporter)
    release, keys = survey.release_of(found, request.config.karmada_version), survey.keys_of(found)
    as_found = survey.settings_of(found, release)
    settings = (
        _settings_for_a_copy(host, as_found, replace(request, scope=SCOPE)) if found.is_copied else as_found
    )
    config = replace(request, scope=SCOPE).on_top_of(settings)
    state = _first_state(host, store, found, config, _adoption(host, found, config, namespace, holders)).on(
        release
    )
    # The plan starts from what was found, so that a flag which would lose the data is refused as in `init`.
    current = Current(namespace, Stored(settings, state, b""), found_pki(config, keys) | keys)
    request = replace(request, scope=_scope(state))
    install = preflight.prepare(
        gate, current, request, options, reporter, partial(_permissions, host)
    ).install
    if found.is_copied:
        install = _with_storage_settled(install, state, found)
        steps = versions.minor_steps(replace(install, config=validate(as_found).config), install)
        enforce([Finding(versions.CHECK, problem) for problem in steps], options.ignored, reporter)
    budgets = [ref.name for ref in state.adopting if ref.kind == "PodDisruptionBudget"]
    return AdoptionPlan(install, found.estimators, unkept(found, install.config, budgets), is_new=True)


def plan_adoption(
    gate: Gate, store: Store, request: Request, options: Options, reporter: Reporter
) -> AdoptionPlan:
    options = replace(options, purpose=COMMAND)
    if store.stored is None:
        return _plan_anew(gate, store, request, options, reporter)
    adaptations = _resumed(gate.cluster, store.install()).state.adaptations
    request = replace(request, scope=_scope(store.stored.state), state={"adaptations": adaptations})
    return AdoptionPlan(preflight.prepare(gate, store, request, options, reporter).install)
