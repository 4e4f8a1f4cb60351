"""`fedctl addons`."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import CancelledError, FedctlError, InputError, not_one_of
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.components import ADDONS, ESTIMATOR, Component

if TYPE_CHECKING:
    from fedctl.base.changes import Change
    from fedctl.kube.auth.target import Target

ENABLE_EXAMPLES = """
  fedctl addons enable karmada-search karmada-metrics-adapter

  # The descheduler needs an estimator for each member that it is to act on
  fedctl addons enable karmada-descheduler karmada-scheduler-estimator -C east

  # Scrape targets, alerts and a dashboard
  fedctl addons enable monitoring --fedctl-image registry.example.com/fedctl:1
"""

_MONITORING = "monitoring"
Names = Annotated[
    list[str],
    typer.Argument(
        metavar="NAME...",
        help=f"{', '.join(a.name for a in ADDONS)}, or all for those; {_MONITORING}.",
        show_default=False,
    ),
]
Member = Annotated[str, text("--cluster", "-C", metavar="MEMBER", help="The member, for an estimator.")]
MemberKubeconfig = Annotated[
    str,
    text(
        "--member-kubeconfig",
        metavar="FILE",
        help="To set up the estimator's account. Default: Karmada's proxy.",
    ),
]
MemberContext = Annotated[
    str, text("--member-context", metavar="NAME", help="The context to use in that kubeconfig.")
]
Waits = Annotated[
    list[str] | None,
    text(
        "--timeout",
        "--pod-timeout",
        "--apiservice-timeout",
        metavar="DURATION",
        help="The longest wait. Default: 300.",
    ),
]
# karmadactl needs these; fedctl finds the control plane in its host.
Unneeded = Annotated[
    list[str] | None,
    text(
        "--karmada-kubeconfig", "--karmada-context", "--host-cluster-domain", metavar="", help="", hidden=True
    ),
]


def _chosen(names: list[str], member: str, *, enabling: bool) -> tuple[Component, ...]:
    known = {addon.name: addon for addon in ADDONS}
    short = {name.removeprefix("karmada-"): name for name in known} | {"estimator": ESTIMATOR.name}
    full = {short.get(word, word) for name in names for word in name.split(",")}
    choices = ["all", *known, _MONITORING]
    if problems := [not_one_of(name, choices) for name in sorted(full - {*choices})]:
        raise InputError.of(problems)
    if ESTIMATOR.name in full and not member:
        raise InputError(f"{ESTIMATOR.name} needs --cluster")
    if member and not full & {"all", ESTIMATOR.name}:
        print(f"Warning: --cluster has no effect: it is for {ESTIMATOR.name}", file=sys.stderr)
    every = [addon for addon in ADDONS if addon is not ESTIMATOR or member or not enabling]
    return tuple(every) if "all" in full else tuple(addon for addon in ADDONS if addon.name in full)


def _has_monitoring(names: list[str]) -> bool:
    return any(_MONITORING in name.split(",") for name in names)


def _member_target(kubeconfig: str, context: str) -> "Target | None":
    from fedctl.kube.auth.kubeconfig import load_target

    return load_target(kubeconfig or None, context or None) if kubeconfig or context else None


def _show(changes: "list[Change]", warnings: list[str], form: str, *, dry_run: bool) -> None:
    from fedctl.cli.ui.output import changes_json, print_changes, print_json

    if form == "json":
        print_json(changes_json(changes, warnings, dry_run=dry_run))
    else:
        print_changes(changes, dry_run=dry_run)


def _settings(
    typed: dict[str, list[str]], addons: tuple[Component, ...], registry: str, waits: list[str]
) -> Any:
    from fedctl.config.load import settings
    from fedctl.config.load.validation import validate
    from fedctl.config.models import values

    given, problems = settings.from_flags(typed)
    try:
        if waits:
            limits = list(map(values.seconds, waits))
            given["waitComponentReadyTimeout"] = max(limits) if all(limits) else 0
    except ValueError as error:
        problems.append(f"--timeout, --pod-timeout or --apiservice-timeout: {error}")
    try:
        for addon in addons if registry else ():
            settings.put(given, f"{addon.setting}.repository", f"{values.registry(registry)}/{addon.name}")
    except ValueError as error:
        problems.append(f"--private-image-registry: {error}")
    if problems := problems + validate(given).wrong_values:
        raise InputError.of(problems)
    return given


def enable(
    names: Names,
    typed: dict[str, list[str]],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    member: Member = "",
    member_kubeconfig: MemberKubeconfig = "",
    member_context: MemberContext = "",
    registry: Annotated[
        str, text("--private-image-registry", metavar="REGISTRY", help="Default: the control plane's.")
    ] = "",
    waits: Waits = None,
    unneeded: Unneeded = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Start add-ons, each with an identity of its own, and keep them in the stored settings."""
    from fedctl.cli.ui.reporting import reporting
    from fedctl.lifecycle import addons
    from fedctl.plane.access.host import open_host

    form, chosen = options.output_format(output), _chosen(names, member, enabling=True)
    settings = _settings(typed, chosen, registry, waits or [])
    choice = addons.Choice(
        chosen,
        member,
        _member_target(member_kubeconfig, member_context),
        settings,
        dry_run,
        _has_monitoring(names),
    )
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        changes = addons.enable(host, store, choice, reporter)
    _show(changes, reporter.warnings, form, dry_run=dry_run)


def disable(
    names: Names,
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    member: Member = "",
    member_kubeconfig: MemberKubeconfig = "",
    member_context: MemberContext = "",
    yes: Annotated[
        bool, boolean_flag("--yes", "-y", "--force", "-f", help="Do not ask for confirmation.")
    ] = False,
    unneeded: Unneeded = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    waits: Waits = None,
) -> None:
    """Remove add-ons with their APIs, roles and keys. `all` without --cluster takes every estimator too."""
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.reporting import reporting
    from fedctl.lifecycle import addons
    from fedctl.plane.access.host import open_host

    form, chosen = options.output_format(output), _chosen(names, member, enabling=False)
    settings = _settings({}, chosen, "", waits or [])
    choice = addons.Choice(
        chosen,
        member,
        _member_target(member_kubeconfig, member_context),
        settings,
        dry_run,
        _has_monitoring(names),
    )
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        if store.stored and not (yes or dry_run):
            removed = [*(addon.name for addon in chosen), *[_MONITORING] * choice.monitoring]
            print(
                f"This removes {', '.join(removed)} from {store.namespace}.",
                file=sys.stderr,
            )
            confirm("Continue?")
        changes = addons.disable(host, store, choice, reporter)
    _show(changes, reporter.warnings, form, dry_run=dry_run)


def list_addons(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    member: Member = "",
    unneeded: Unneeded = None,
    output: options.Output = "text",
) -> None:
    """Show each add-on as enabled, disabled, unhealthy or unknown."""
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import Lines
    from fedctl.cli.ui.table import print_table
    from fedctl.lifecycle import addons
    from fedctl.plane.access import admin
    from fedctl.plane.access.host import open_host

    form = options.output_format(output)
    with open_host(kubeconfig, context, namespace) as (host, store), contextlib.ExitStack() as stack:
        install, control_plane = store.install(), None
        try:
            control_plane = stack.enter_context(admin.connect(host, install, Lines()))
        except CancelledError:
            raise
        except FedctlError as error:
            Lines().warn(error.cause)
        found = list(addons.states(host, control_plane, install, member))
    if form == "json":
        print_json({"addons": [state._asdict() for state in found]})
    else:
        print_table(
            ["NAME", "STATUS", "CLUSTER", "REASON"], [[s.name, s.state, s.cluster, s.reason] for s in found]
        )


def add_to(app: typer.Typer) -> None:
    from fedctl.config.flags import ADDON_TOPICS, only

    addons = options.group(
        "The descheduler, search, the metrics adapter, scheduler estimators and monitoring."
    )
    options.command(addons, "enable", ENABLE_EXAMPLES, topics=ADDON_TOPICS | only("images.fedctlImage"))(
        enable
    )
    options.command(addons, "disable")(disable)
    options.command(addons, "list")(list_addons)
    app.add_typer(addons, name="addons")
