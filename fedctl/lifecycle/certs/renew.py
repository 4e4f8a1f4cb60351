"""`fedctl certs renew`."""

from dataclasses import replace
from datetime import timedelta

from fedctl.base.progress import Reporter
from fedctl.cert.expiry import SOON, lifetimes
from fedctl.cert.pki import with_leaves
from fedctl.config.load.settings import Settings
from fedctl.init.steps import UPDATE
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle.certs import as_they_are, certificates_only
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.plane import engine
from fedctl.plane.access import local_files
from fedctl.plane.engine import STORE, Operation, Outcome, Step, running_install
from fedctl.plane.options import Options
from fedctl.plane.plan.decide import leaf_settings
from fedctl.plane.plan.request import request_for
from fedctl.plane.store import Store

PURPOSE = "certs renew"
_STORE_KEYS = Step("store the keys", lambda run: run.store.save_keys(run.host, run.install))
_HAND_OUT = Step("certificates", certificates_only.apply, is_shown=True)


def _expires_within(install: Install, within: timedelta) -> bool:
    return any(entry.signer and entry.left <= within for entry in lifetimes(install.pki, install.config))


def is_due(install: Install, within: timedelta) -> bool:
    """Also if a certificate is missing, or names the wrong hosts."""
    if _expires_within(install, within):
        return True
    return with_leaves(install.pki, install.config, install.state, install.namespace) != install.pki


def has_work(host: Cluster, install: Install, within: timedelta) -> bool:
    return is_due(install, within) or certificates_only.is_unfinished(host, Blueprint(install))


def renew_certificates_only(
    gate: Gate, store: Store, install: Install, options: Options, reporter: Reporter, *, reissue: bool
) -> Outcome:
    """It repairs nothing, so it needs no preflight, and no permission outside the namespace."""
    pki = with_leaves(install.pki, install.config, install.state, install.namespace, renew=reissue)
    operation = Operation(PURPOSE, (_STORE_KEYS, _HAND_OUT))
    return engine.perform(operation, gate, store, replace(install, pki=pki), options, reporter)


def _renew_as_they_are(
    gate: Gate, store: Store, install: Install, within: timedelta | None, options: Options, reporter: Reporter
) -> Outcome:
    if within is None or _expires_within(install, within):
        install = replace(install, pki=as_they_are.extended(install))
    operation = Operation(PURPOSE, (_STORE_KEYS, Step("certificates", as_they_are.hand_out, is_shown=True)))
    return engine.perform(operation, gate, store, install, options, reporter)


def renew(
    gate: Gate,
    store: Store,
    settings: Settings,
    within: timedelta | None,
    options: Options,
    reporter: Reporter,
) -> Outcome:
    """With nothing due it writes nothing, unless an earlier renewal was interrupted."""
    install, request = running_install(store, PURPOSE), request_for(settings)
    wanted = replace(install, config=request.on_top_of(install.config.explicit()))
    if not install.is_of_a_known_release:
        outcome = _renew_as_they_are(gate, store, wanted, within, options, reporter)
    elif (
        within is None
        or is_due(install, within)
        or leaf_settings(wanted.config) != leaf_settings(install.config)
    ):
        # Applying everything would roll out an unfinished upgrade's images, with no rollback.
        last = _HAND_OUT if install.state.upgrade else UPDATE
        operation = Operation(PURPOSE, (STORE, last))
        outcome = engine.perform(operation, gate, store, replace(request, renew=True), options, reporter)
    elif certificates_only.is_unfinished(gate.cluster, Blueprint(install)):
        outcome = renew_certificates_only(gate, store, wanted, options, reporter, reissue=False)
    else:
        outcome = Outcome(wanted, [], [], None, None)
    if not gate.dry_run:
        for path in local_files.refresh(outcome.install, reporter):
            reporter.note(f"rewrote {path}")
    for entry in lifetimes(outcome.install.pki, outcome.install.config):
        if not entry.signer and entry.left < SOON:
            reporter.warn(
                f"a renewal does not replace {entry.name}, which has {entry.left_text} left: {entry.remedy}"
            )
    return outcome
