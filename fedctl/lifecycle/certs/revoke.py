"""`fedctl kubeconfig --revoke`."""

from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.durations import parse_duration
from fedctl.base.errors import RefusedError
from fedctl.base.progress import Reporter
from fedctl.cert import admin_group
from fedctl.cert.pki import with_new_handed_out
from fedctl.cert.table import ADMIN_GROUP, handed_out
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests import control_plane
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations
from fedctl.plane.access import local_files
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import Operation, Outcome, Step, running_install
from fedctl.plane.options import Options
from fedctl.plane.store import Store


def _with_a_new_admin(install: Install) -> Install:
    """No other certificate is touched, so no Pod needs to restart."""
    pki = admin_group.replaced(install.pki, admin_group.new_group())
    lifetime = parse_duration(install.config.certificates.validity_period)
    return replace(install, pki=with_new_handed_out(pki, install.config, install.state, lifetime))


def _bind(run: Run) -> None:
    """The control plane is reached first, so that one that is down keeps a kubeconfig that works."""
    gate = run.control_plane()
    run.store.save_keys(run.host, run.install)
    gate.ensure_all(control_plane.admin_rbac(run.install))


def _await_effect(run: Run) -> None:
    """The binding has one subject, so once the new group has its permissions, the old one has lost them."""
    own, pki, name = run.control_plane().cluster, run.install.pki, handed_out(run.install.pki).name
    target = replace(own.target, cert_pem=pki[f"{name}.crt"], key_pem=pki[f"{name}.key"])
    with Cluster(target, own.name, own.cancel) as admin:
        poll(
            admin,
            lambda: admin.get(control_plane.ADMIN_BINDING),
            timeout=run.timeout,
            what="the new binding to take effect",
        )


def _write(run: Run) -> None:
    local_files.write(run.install, run.reporter)
    for path in local_files.refresh(run.install, run.reporter):
        run.reporter.note(f"rewrote {path}")


_REVOKE = Operation(
    operations.REVOKE,
    (
        Step("bind a new group", _bind),
        Step("await the binding", _await_effect, in_dry_run=False),
        Step("write the kubeconfigs", _write, in_dry_run=False),
    ),
)


def revoke(gate: Gate, store: Store, reporter: Reporter) -> Outcome:
    """It runs no preflight check, since nothing should stand between a leak and its end."""
    install = running_install(store, operations.REVOKE)
    if ADMIN_GROUP not in install.pki:
        raise RefusedError(
            "this control plane's kubeconfig is in system:masters, which only a new CA can end",
            next_step=f"{advised('init --revocable-admin')}, then {advised('certs rotate-ca')}",
        )
    return engine.perform(_REVOKE, gate, store, _with_a_new_admin(install), Options(), reporter)
