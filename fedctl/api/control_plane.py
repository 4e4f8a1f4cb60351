"""Installing a control plane, checking its health, and getting a kubeconfig for it."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, Settings, as_one_command, options_of, request_of
from fedctl.base.advice import advised
from fedctl.base.changes import Change, ChangedField, masked, real_changes
from fedctl.base.errors import InputError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.cert.expiry import Lifetime
    from fedctl.health.lines import Line
    from fedctl.plane.engine import Outcome
    from fedctl.workloads.forecast.result import Forecast

_A_DAY = timedelta(hours=24)
_LOOK_AGAIN_SECONDS = 2


@dataclass(frozen=True)
class Installation:
    namespace: str
    karmada_version: str
    server: str
    certificate_names: list[str]
    ca_cert_hash: str | None
    kubeconfig: Path | None
    token: str | None = field(repr=False)
    token_expires: str | None
    register_command: str | None = field(repr=False)
    changes: list[Change]
    changed_settings: list[ChangedField]
    host_objects: list[Obj] = field(repr=False)
    """With the data of Secrets masked."""
    takes_tokens: bool = True
    forecast: "Forecast | None" = None
    """Only if the run turns failover on."""

    @property
    def is_new(self) -> bool:
        from fedctl.config.well_known import STATE_SECRET

        return any(change.action == "created" and change.ref.name == STATE_SECRET for change in self.changes)


def installation_of(outcome: "Outcome", *, dry_run: bool) -> Installation:
    from fedctl.cert import pem
    from fedctl.plane.access.tokens import register_command

    plane, token = outcome.install, outcome.token
    return Installation(
        plane.namespace,
        plane.state.karmada_version,
        plane.server,
        pem.names_in(pem.load_certificate(plane.pki["apiserver.crt"])),
        None if dry_run else plane.pki.ca_hash,
        None if dry_run else outcome.kubeconfig,
        token.text if token else None,
        token.expiry_text if token else None,
        register_command(plane.endpoint, token.text, ",".join(plane.pki.trusted_hashes)) if token else None,
        real_changes(outcome.changes),
        list(outcome.settings),
        list(map(masked, outcome.host_objects)),
        plane.config.bootstrap_tokens,
    )


@checked
def install(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    config_file: str | Path = "",
    unset: Collection[str] = (),
    dry_run: bool = False,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    token_ttl: timedelta | None = None,
    approve_forecast: "Callable[[Forecast], bool]" = lambda forecast: not forecast.losses,
    delete_volume_data: bool = False,
    reporter: Reporter | None = None,
) -> Installation:
    """`settings` add to the stored ones, as flags do. A `config_file` replaces them.

    A first install issues a token. A later run does so only if it is given a `token_ttl`.
    """
    forecasts: list[Forecast] = []

    def agree(foresee: "Callable[[], Forecast]") -> None:
        from fedctl.workloads.forecast.approval import approved

        forecasts.append(
            foresee() if dry_run else approved(foresee, approve_forecast, deletes_data=delete_volume_data)
        )

    with as_one_command(reporter, is_destructive=True):
        options = replace(options_of(skip_phases, ignore_checks, dry_run=dry_run), token_ttl=token_ttl)
        request = request_of(host, settings, str(config_file), unset)
        if token_ttl and token_ttl < timedelta():
            raise InputError("token_ttl cannot be negative")

        from fedctl.lifecycle.install import initialise

        outcome = initialise(request, options, reporter or Reporter(), agree)
        return replace(installation_of(outcome, dry_run=dry_run), forecast=next(iter(forecasts), None))


@dataclass(frozen=True)
class Status:
    namespace: str
    karmada_version: str
    server: str
    findings: "list[Line]"
    certificates: "list[Lifetime]"
    members: list[Obj]
    workloads: dict[str, int] | None = None
    """The total, and how many are unscheduled, unapplied, unhealthy, unseen and orphaned. None if not counted."""
    maintenance: list[Obj] = field(default_factory=list)
    """For each scheduled task, its last success and its last failure."""
    metrics: str = field(default="", repr=False)
    """In Prometheus' text format."""

    @property
    def broken(self) -> "list[Line]":
        return [finding for finding in self.findings if finding.level == "broken"]

    @property
    def healthy(self) -> bool:
        return not self.broken

    def as_json(self) -> Obj:
        return {
            "namespace": self.namespace,
            "karmadaVersion": self.karmada_version,
            "server": self.server,
            "healthy": self.healthy,
            "findings": [line.as_json() for line in self.findings],
            "certificates": [entry.as_json() for entry in self.certificates],
            "members": self.members,
            "workloads": self.workloads,
            "maintenance": self.maintenance,
        }


@checked
def status(
    host: Host = CURRENT_CONTEXT,
    *,
    wait: bool = False,
    timeout: float | None = 300,
    reporter: Reporter | None = None,
) -> Status:
    """With `wait`, it checks again until nothing is broken or `timeout` seconds have passed."""
    from fedctl.health import metrics
    from fedctl.health.report import examine
    from fedctl.kube.waiting import Wait
    from fedctl.plane.access.host import open_host
    from fedctl.plane.store import Store

    limit = Wait(timeout if wait else None)
    with (
        as_one_command(changes=False),
        limit.bounding_calls(),
        open_host(host.kubeconfig, host.context, host.namespace) as (cluster, store),
    ):
        report = examine(cluster, plane := store.install())
        while wait and report.broken and not limit.is_over:
            (reporter or Reporter()).detail("status", f"{report.broken[0].subject}: {report.broken[0].text}")
            time.sleep(max(min(_LOOK_AGAIN_SECONDS, limit.deadline - time.monotonic()), 0))
            report = examine(cluster, plane := Store(cluster, store.namespace).install())
        samples = [
            metrics.Sample("fedctl_healthy", int(not report.broken)),
            *metrics.of_host(plane, report.backups, report.jobs),
            *metrics.of_members(report.members),
        ]
    return Status(
        plane.namespace,
        plane.state.karmada_version,
        plane.server,
        report.lines,
        report.certificates,
        report.members,
        report.workloads,
        [entry.as_json() for entry in report.jobs],
        metrics.exposition(samples),
    )


@checked
def kubeconfig(
    host: Host = CURRENT_CONTEXT,
    *,
    user: str | None = None,
    groups: Sequence[str] = (),
    ttl: timedelta | None = None,
    oidc: bool = False,
    reporter: Reporter | None = None,
) -> str:
    """The administrator's, or with `user` that user's. With `ttl` it lasts that long; a user's, by default a day.

    With `oidc` it holds no credential, and has kubelogin get one.
    """
    from fedctl.cert.kubeconfig import CONTEXT
    from fedctl.kube.auth.writing import kubeconfig_of
    from fedctl.lifecycle.certs import credential
    from fedctl.member.cluster.hosted import made_by_karmadactl
    from fedctl.plane import operations
    from fedctl.plane.access.admin import with_valid_admin
    from fedctl.plane.access.host import open_host

    reporter = reporter or Reporter()
    credential.check_names(user, groups)
    if ttl is not None and ttl <= timedelta():
        raise InputError("ttl must be longer than zero")
    if oidc and (user or ttl):
        raise InputError("--oidc cannot be combined with --user or --ttl, since the provider decides those")
    with (
        as_one_command(changes=False),
        open_host(host.kubeconfig, host.context, host.namespace) as (cluster, store),
    ):
        if not (store.stored or user or oidc or ttl) and (
            stock := made_by_karmadactl(cluster, host.namespace)
        ):
            return kubeconfig_of(stock[1], CONTEXT)
        plane = store.install()
    if "system:masters" in groups:
        reporter.warn(
            "system:masters may do everything, and nothing can revoke that before the certificate expires"
        )
    if plane.state.operation:
        reporter.warn(f"this control plane is not running; next: {operations.how_to_repair(plane.state)}")
    if oidc:
        return credential.oidc_kubeconfig(plane)
    if user:
        return credential.personal_kubeconfig(plane, user, groups, ttl or _A_DAY)
    if ttl:
        return credential.short_lived_admin(plane, ttl)
    if (usable := with_valid_admin(plane)) is not plane:
        reporter.warn(
            f"the stored certificate has expired, so this one lasts a day; `{advised('certs renew')}` issues new ones"
        )
    return usable.admin_kubeconfig()
