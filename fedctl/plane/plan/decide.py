"""From what is stored and what was asked to the control plane that should be. Nothing is written."""

import contextlib
import secrets
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from fedctl.base.advice import advised
from fedctl.base.durations import parse_duration
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, name_of
from fedctl.cert import admin_group, pem, rotating_keys, storage_keys
from fedctl.cert.pki import Pki, found_pki, with_leaves
from fedctl.check import nodes as node_facts
from fedctl.config import evictions, releases
from fedctl.config.components import ESTIMATOR, estimator_kubeconfig
from fedctl.config.load import rules
from fedctl.config.load import settings as explicit
from fedctl.config.load.validation import validate
from fedctl.config.models.config import Config
from fedctl.config.models.state import LATEST_DEFAULTS, State
from fedctl.config.models.values import reachable_address
from fedctl.manifests.host import etcd_placement
from fedctl.manifests.install import Install
from fedctl.plane import operations
from fedctl.plane.plan import etcd_changes
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Current, pack_crds

_ELSEWHERE = "install a second control plane in another --namespace"


def refuse_changes(changes: list[str], way: str = "") -> RefusedError:
    """`way` has the commands that make the change safely."""
    return RefusedError(
        "this change would lose the federation's data or lock its members out:",
        details=[f"- {change}" for change in changes],
        next_step=f"move the data: {way}" if way else f"leave the setting as it is, or {_ELSEWHERE}",
    )


def refuse_failover(command: str) -> RefusedError:
    return RefusedError(
        f"`fedctl {command}` cannot turn failover on, since it cannot show what that would evict",
        next_step="leave that setting as it is, and change it afterwards with init",
    )


def _unsafe_changes(stored: Install, config: Config, nodes: list[Obj], *, can_resize: bool) -> list[str]:
    changes = rules.unsafe_changes(stored.config, config, can_resize=can_resize)
    placement, pinned = etcd_placement(config), stored.state.etcd_node
    if pinned and placement != etcd_placement(stored.config):
        node = next((node for node in nodes if name_of(node) == pinned), {"metadata": {"name": pinned}})
        before = set(node_facts.objections(node, *etcd_placement(stored.config)))
        if new := [reason for reason in node_facts.objections(node, *placement) if reason not in before]:
            flag = (
                "--etcd-node-selector-labels"
                if config.etcd.local.node_selector_labels
                else "etcd's placement"
            )
            changes.append(f"{flag} would move etcd away from its data on {pinned}, which {new[0]}")
    wanted_class = config.etcd.local.storage_classes_name
    if (
        config.storage == "PVC"
        and not stored.config.etcd.local.storage_classes_name
        and wanted_class not in ("", stored.state.storage_class)
    ):
        changes.append(
            f"--storage-classes-name would change from {stored.state.storage_class} to {wanted_class}"
        )
    if config.host_cluster.domain not in ("", stored.state.domain) and config.etcd.local.replicas > 1:
        changes.append("--host-cluster-domain would rename etcd's members")
    return changes


def _is_same_authority(first: str, second: str) -> bool:
    """A CA certificate that was issued again for the same name and key changes nothing for members."""
    one, other = pem.load_certificate(first), pem.load_certificate(second)
    return (one.subject, pem.pin(one)) == (other.subject, pem.pin(other))


def _addresses(nodes: list[Obj], host_server: str) -> tuple[str, ...]:
    found = node_facts.addresses(nodes)
    with contextlib.suppress(ValueError):
        # Members may reach the node at the address at which the operator does.
        found += [reachable_address(urlsplit(host_server).hostname or "")] if found else []
    return tuple(dict.fromkeys(found))


def _state(earlier: State, config: Config, nodes: list[Obj], found_domain: str, host_server: str) -> State:
    """Once there is data, no choice changes any more."""
    state = earlier.replace(operation="", members_at_removal=())
    if config.host_cluster.domain or not state.holds_data:
        state = state.replace(domain=config.host_cluster.domain or found_domain or state.domain)
    if not (state.holds_data and state.addresses):
        state = state.replace(addresses=_addresses(nodes, host_server))
    if not state.holds_data:
        selector, tolerations, terms = etcd_placement(config)
        node = node_facts.choose(nodes, selector, tolerations, state.etcd_node, terms)
        node = node if config.storage == "hostPath" else ""
        state = state.replace(
            etcd_node=node, etcd_folder=state.etcd_folder if node == state.etcd_node else ""
        )
    return state


def _on_claims_unless_told(config: Config, earlier: State, default_class: Callable[[], str]) -> Config:
    """For a host that forbids hostPath, or replaces its nodes. Without a class to take, preflight says what to pass."""
    local = config.etcd.local
    is_open = config.storage == "hostPath" and not local.asks_for_a_node
    if not is_open or (earlier.holds_data and not earlier.storage_class):
        return config
    try:
        name = local.storage_classes_name or (
            earlier.storage_class if earlier.holds_data else default_class()
        )
    except InputError:
        return config
    claims = {"etcd": {"local": {"storageMode": "PVC", "storageClassesName": name}}}
    return validate(explicit.merge(config.explicit(), claims)).config


def _with_chosen_registries(config: Config, stored: Install | None, request: Request) -> Config:
    """What fedctl found out about the mirrors is in no config file, and holds for as long as it is to look."""
    if not (stored and stored.config.images.looks_for_mirrors):
        return config
    settings = config.explicit()
    for path in ("images.karmadaImageRegistry", "images.nginxImageRegistry"):
        if explicit.get(request.settings, path) or not (found := stored.config.at(path)):
            continue
        if config.images.looks_for_mirrors and path not in request.unset:
            explicit.put(settings, path, found)
        else:
            settings = explicit.without(settings, [path])
    return validate(settings).config


def decide(
    request: Request,
    store: Current,
    nodes: list[Obj],
    found_domain: str,
    host_server: str,
    *,
    issue: bool,
    default_class: Callable[[], str] = str,
    command: str,
) -> Install:
    """`command` is for the table of unfinished operations, and for refusals."""
    stored, scope = store.install() if store.stored else None, request.scope
    with_data = stored if stored and stored.state.holds_data else None
    if with_data and scope.advises_restore_for_more_members:
        etcd_changes.refuse_more_members_on_a_node(with_data, request, default_class)
    config = request.on_top_of(store.stored.settings if store.stored else {})
    config = _with_chosen_registries(config, stored, request)
    if stored:
        operations.require_allowed(stored.state, command)
        # It refuses a release that a newer fedctl installed.
        _ = stored.series
    install_id = store.keys_install_id or secrets.token_hex(4)
    first = State(
        install_id=install_id, defaults=LATEST_DEFAULTS, is_first_install=True, takes_plain_names=True
    )
    earlier = stored.state if stored else first
    if earlier.replace(**request.state).adaptations.avoids_host_path:
        config = _on_claims_unless_told(config, earlier, default_class)
    can_resize = scope.may_resize_etcd and not (earlier.upgrade or earlier.operation)
    if with_data and not scope.may_turn_on_failover and evictions.evicts_more(with_data.config, config):
        raise refuse_failover(command)
    if with_data and (changes := _unsafe_changes(with_data, config, nodes, can_resize=can_resize)):
        raise refuse_changes(changes, etcd_changes.way_to(with_data.config, config, default_class))

    state = _state(_versioned(earlier, request, config), config, nodes, found_domain, host_server)
    if with_data:
        state = etcd_changes.with_resize(with_data, config, state)
    if config.storage == "PVC":
        kept = state.storage_class if state.holds_data else ""
        state = state.replace(storage_class=config.etcd.local.storage_classes_name or kept or default_class())
    keys = store.pki or Pki()
    was_encrypting = (
        stored is not None and storage_keys.is_wanted(keys, stored.config) and not scope.has_foreign_settings
    )
    if not scope.may_switch_encryption and storage_keys.is_wanted(keys, config) != was_encrypting:
        raise RefusedError(
            f"`fedctl {command}` cannot change the encryption of Secrets, since a rollback could not undo that",
            next_step="leave that setting as it is, and change it afterwards with init",
        )
    is_new = store.stored is None and store.pki is None
    pki = rotating_keys.fitted(_keys(request, store, config), state.rotation)
    pki = storage_keys.fitted(pki, config, state, is_new=is_new, rotate=scope.adds_storage_key)
    if storage_keys.FILE in pki and config.has_own_encryption:
        raise RefusedError(
            "fedctl encrypts the Secrets in etcd, and your own --encryption-provider-config could not read them",
            next_step=f"decrypt them first: {advised('init --encrypt-secrets=false')}",
        )
    if not state.holds_data:
        # Nothing is stored yet, so there is nothing to rewrite.
        state = state.replace(encrypted_with=storage_keys.writer(pki))
    pki = admin_group.fitted(pki, config, is_new=is_new)
    _require_estimator_accounts(config, pki)
    if issue:
        renew = request.renew or (
            stored is not None and leaf_settings(stored.config) != leaf_settings(config)
        )
        pki = with_leaves(pki, config, state, store.namespace, renew=renew)
    elif with_leaves(pki, config, state, store.namespace).keys() != pki.keys() or pki != store.pki:
        raise RefusedError("the certs phase cannot be skipped while certificates are missing or new")
    wanted = Install(store.namespace, config, state, pki, _packed_crds(request, stored, config))
    return with_untested_noted(wanted, stored, request)


def begins_untested(wanted: Install, stored: Install | None) -> bool:
    version = wanted.state.karmada_version
    runs_it = stored and releases.minor_of(stored.state.karmada_version) == releases.minor_of(version)
    return not (releases.has_bundled_crds(version) or runs_it)


def with_untested_noted(wanted: Install, stored: Install | None, request: Request) -> Install:
    version = wanted.state.karmada_version
    if releases.has_bundled_crds(version):
        return wanted
    if not (request.crds if begins_untested(wanted, stored) else wanted.packed_crds):
        raise InputError(
            f"this fedctl knows Karmada {releases.KNOWN}, and has no CRDs for {version}",
            next_step="install a newer fedctl, or pass --crds with that release's crds.tar.gz",
        )
    return replace(wanted, state=wanted.state.replace(untested_series=releases.minor_of(version)))


def _packed_crds(request: Request, stored: Install | None, config: Config) -> bytes:
    """Those that an adoption found have no setting, so they stay until an upgrade or --unset."""
    if request.crds:
        return pack_crds(request.crds)
    if request.packed_crds is not None:
        return request.packed_crds
    if stored is None or "karmadaCRDs" in request.unset or (stored.config.crds and not config.crds):
        return b""
    return stored.packed_crds


def _versioned(state: State, request: Request, config: Config) -> State:
    """Once there is data, only an upgrade moves the version."""
    state = state.replace(**request.state)
    wanted = releases.release_of(config.karmada_version) if config.karmada_version else state.release
    if wanted.karmada != state.karmada_version and state.holds_data:
        raise RefusedError(
            f"this control plane runs Karmada {state.karmada_version}, and only an upgrade changes that",
            next_step=advised(f"upgrade apply --to {wanted.karmada}"),
        )
    return state if wanted.karmada == state.karmada_version else state.on(wanted)


def _require_estimator_accounts(config: Config, pki: Pki) -> None:
    if missing := [name for name in config.estimated if estimator_kubeconfig(name) not in pki]:
        raise RefusedError(
            f"the estimator for {missing[0]} has no account in that member yet",
            next_step=f"leave it out of the file, then: {advised(f'addons enable {ESTIMATOR.name} -C {missing[0]}')}",
        )


def leaf_settings(config: Config) -> object:
    return parse_duration(config.certificates.validity_period), config.certificates.key_algorithm


def _keys(request: Request, store: Current, config: Config) -> Pki:
    if store.pki is None and store.stored is None:
        return found_pki(config, request.supplied)
    supplied_ca, stored_ca = request.supplied.get("ca.crt"), (store.pki or Pki()).get("ca.crt")
    unused = store.stored is not None and not (store.stored.state.holds_data or request.scope.brings_data)
    if supplied_ca and stored_ca and not unused and not _is_same_authority(supplied_ca, stored_ca):
        refusal = refuse_changes(["--ca-cert-file is not the CA that this control plane has"])
        refusal.details.append(
            f"To change to that CA, pass the same two files to `{advised('certs rotate-ca')}`."
        )
        raise refusal
    return (store.pki or Pki()) | request.supplied
