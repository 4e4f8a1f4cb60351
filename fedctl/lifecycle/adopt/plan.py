"""What fedctl would make of another installer's control plane. Nothing is written."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from fedctl.base.progress import Reporter
from fedctl.cert.pki import found_pki
from fedctl.check import versions
from fedctl.check.admission import assigns_ids
from fedctl.check.checks import Finding, enforce
from fedctl.check.cluster import Permission, stream_permissions
from fedctl.config import evictions
from fedctl.config.load import rules
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.config.load.validation import validate
from fedctl.config.models.state import State
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.lifecycle.adopt import installers, survey
from fedctl.lifecycle.adopt.beginning import adoption_for, first_state, with_storage_settled
from fedctl.lifecycle.adopt.found import look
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
    state = first_state(host, store, found, config, adoption_for(host, found, config, namespace, holders)).on(
        release
    )
    # The plan starts from what was found, so that a flag which would lose the data is refused as in `init`.
    current = Current(namespace, Stored(settings, state, b""), found_pki(config, keys) | keys)
    request = replace(request, scope=_scope(state))
    install = preflight.prepare(
        gate, current, request, options, reporter, partial(_permissions, host)
    ).install
    if found.is_copied:
        install = with_storage_settled(install, state, found)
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
