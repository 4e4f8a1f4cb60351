"""A control plane's certificates and keys: checking, renewing, rotating and revoking them."""

from collections.abc import Callable, Collection
from datetime import timedelta
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, Settings, few_settings, opened_host, options_of
from fedctl.api.results import Report, always, report, require
from fedctl.base.changes import real_changes
from fedctl.base.errors import InputError, not_one_of
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.api.parts import Lifetime, Rotation


def certificates(host: Host = CURRENT_CONTEXT, *, reporter: Reporter | None = None) -> "list[Lifetime]":
    from fedctl.cert.expiry import lifetimes

    with opened_host(host, reporter, changes=False) as (_, store):
        install = store.install()
    install.pki.authority()
    return lifetimes(install.pki, install.config)


@checked
def renew_certificates(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    if_expiring_within: timedelta | None = None,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> "Report[list[Lifetime]]":
    from fedctl.cert.expiry import lifetimes
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.certs.renew import renew

    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose="certs renew")
    asked = few_settings(options.purpose, settings).settings
    with opened_host(host, reporter := reporter or Reporter()) as (cluster, store):
        outcome = renew(Gate(cluster, dry_run=dry_run), store, asked, if_expiring_within, options, reporter)
    found = lifetimes(outcome.install.pki, outcome.install.config)
    facts = {
        "renewed": outcome.install.pki != store.pki,
        "certificates": [entry.as_json() for entry in found],
    }
    return Report(facts, found, real_changes(outcome.changes))


@checked
def rotate_ca(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    until: str = "",
    abort: bool = False,
    force: bool = False,
    approve: "Callable[[Report[Rotation]], bool]" = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> "Report[Rotation]":
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.rotation import stages
    from fedctl.plane import operations

    purpose = operations.ABORT_ROTATION if abort else operations.ROTATE_CA
    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose=purpose)
    if (last := next((stage for stage in stages.STAGES if stage == (until or "drop")), None)) is None:
        raise InputError(f"--until: {not_one_of(until, stages.STAGES)}")
    asked = few_settings("certs rotate-ca", settings)
    if abort and (until or asked.supplied):
        raise InputError("--abort cannot be combined with --until or --ca-cert-file")
    with opened_host(host, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        gate = Gate(cluster, dry_run=dry_run)
        request = stages.prepare(gate, store, asked, options, reporter)
        done = stages.Report(stages.stages_of(request, last))
        require(approve, Report({"stages": list(done.stages)}, done), dry_run=dry_run)
        stages.rotate(gate, store, request, done, options, reporter, force=force)
    assert done.outcome is not None
    install, rotation = done.outcome.install, done.outcome.install.state.rotation
    facts = {
        "stages": list(done.stages),
        "finished": rotation is None,
        "caCertHash": None if dry_run else rotation.targets["ca"] if rotation else install.pki.ca_hash,
        "kubeconfigs": sorted(done.kubeconfigs),
        "dependents": [entry.as_json() for entry in done.dependents],
        "exposed": [entry.as_json() for entry in done.exposed],
    }
    return Report(facts, done, real_changes(done.outcome.changes))


@checked
def rotate_storage_key(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.cert import storage_keys
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import storage_key

    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose=storage_key.COMMAND)
    asked = few_settings(options.purpose, settings).settings
    with opened_host(host, reporter := reporter or Reporter()) as (cluster, store):
        outcome = storage_key.rotate(Gate(cluster, dry_run=dry_run), store, asked, options, reporter)
    return report(outcome.changes, key=None if dry_run else storage_keys.writer(outcome.install.pki))


@checked
def revoke_kubeconfig(
    host: Host = CURRENT_CONTEXT, *, dry_run: bool = False, reporter: Reporter | None = None
) -> Report[None]:
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.certs.revoke import revoke
    from fedctl.plane.access.local_files import KUBECONFIG, data_directory

    with opened_host(host, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        outcome = revoke(Gate(cluster, dry_run=dry_run), store, reporter)
    return report(
        outcome.changes, kubeconfig=None if dry_run else str(data_directory(outcome.install) / KUBECONFIG)
    )
