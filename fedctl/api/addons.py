"""Enabling, disabling and listing add-ons."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, Settings, few_settings, opened_host
from fedctl.api.results import Report, always, report, require
from fedctl.base.errors import CancelledError, FedctlError, InputError, not_one_of
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.config.components import Component
    from fedctl.lifecycle.addons import Choice

MONITORING = "monitoring"


def addons_named(names: Sequence[str], member: str, *, enabling: bool) -> "tuple[Component, ...]":
    from fedctl.config.components import ADDONS, ESTIMATOR

    known = {addon.name: addon for addon in ADDONS}
    short = {name.removeprefix("karmada-"): name for name in known} | {"estimator": ESTIMATOR.name}
    full, choices = {short.get(name, name) for name in names}, ["all", *known, MONITORING]
    if problems := [not_one_of(name, choices) for name in sorted(full - {*choices})]:
        raise InputError.of(problems)
    if ESTIMATOR.name in full and not member:
        raise InputError(f"{ESTIMATOR.name} needs --cluster")
    every = [addon for addon in ADDONS if addon is not ESTIMATOR or member or not enabling]
    return tuple(every) if "all" in full else tuple(addon for addon in ADDONS if addon.name in full)


def _choice(
    names: list[str],
    settings: Settings,
    member: str,
    way_in: tuple[str, str],
    reporter: Reporter,
    *,
    enabling: bool,
    dry_run: bool,
) -> "Choice":
    from fedctl.config.components import ESTIMATOR
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.lifecycle.addons import Choice

    chosen, asked = addons_named(names, member, enabling=enabling), few_settings("addons", settings).settings
    if member and ESTIMATOR not in chosen:
        reporter.warn(f"--cluster has no effect: it is for {ESTIMATOR.name}")
    target = load_target(way_in[0], way_in[1]) if any(way_in) else None
    return Choice(chosen, member, target, asked, dry_run, MONITORING in names)


@checked
def enable_addons(
    names: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    member: str = "",
    member_kubeconfig: str = "",
    member_context: str = "",
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.lifecycle import addons

    reporter, way_in = reporter or Reporter(), (member_kubeconfig, member_context)
    choice = _choice(several(names), settings, member, way_in, reporter, enabling=True, dry_run=dry_run)
    with opened_host(host, reporter) as (cluster, store):
        return report(addons.enable(cluster, store, choice, reporter))


@checked
def disable_addons(
    names: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    member: str = "",
    member_kubeconfig: str = "",
    member_context: str = "",
    approve: Callable[[Report[None]], bool] = always,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.lifecycle import addons

    reporter, way_in = reporter or Reporter(), (member_kubeconfig, member_context)
    choice = _choice(several(names), settings, member, way_in, reporter, enabling=False, dry_run=dry_run)
    with opened_host(host, reporter, is_destructive=True) as (cluster, store):
        if store.stored:
            removed = [*(addon.name for addon in choice.addons), *[MONITORING] * choice.monitoring]
            require(approve, Report({"namespace": store.namespace, "addons": removed}, None), dry_run=dry_run)
        return report(addons.disable(cluster, store, choice, reporter))


def list_addons(
    host: Host = CURRENT_CONTEXT, *, member: str = "", reporter: Reporter | None = None
) -> Report[None]:
    from fedctl.lifecycle import addons
    from fedctl.plane.access import admin

    with (
        opened_host(host, reporter := reporter or Reporter(), changes=False) as (cluster, store),
        contextlib.ExitStack() as stack,
    ):
        install, control_plane = store.install(), None
        try:
            control_plane = stack.enter_context(admin.connect(cluster, install, reporter))
        except CancelledError:
            raise
        except FedctlError as error:
            reporter.warn(error.cause)
        states = addons.states(cluster, control_plane, install, member)
        return Report({"addons": [state._asdict() for state in states]}, None)
