"""`fedctl addons`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.base.text import split_commas
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.components import ADDONS, Component

if TYPE_CHECKING:
    from fedctl.api.parts import Request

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


def _settings(
    typed: dict[str, list[str]], addons: tuple[Component, ...], registry: str, waits: list[str]
) -> "Request":
    from fedctl.api.calls import as_given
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
    return as_given(given)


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
    from fedctl import api
    from fedctl.api.addons import addons_named
    from fedctl.cli.ui.presenting import present_change

    form, words = options.output_format(output), split_commas(names)
    settings = _settings(typed, addons_named(words, member, enabling=True), registry, waits or [])
    call = partial(
        api.enable_addons,
        words,
        api.Host(kubeconfig, context, namespace),
        settings,
        member=member,
        member_kubeconfig=member_kubeconfig,
        member_context=member_context,
    )
    present_change(call, form, None, dry_run=dry_run)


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
    from fedctl import api
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import present_change

    def ask(planned: api.Report[None]) -> None:
        if not (yes or dry_run):
            print(
                f"This removes {', '.join(planned.facts['addons'])} from {planned.facts['namespace']}.",
                file=sys.stderr,
            )
            confirm("Continue?")

    form, settings = options.output_format(output), _settings({}, (), "", waits or [])
    call = partial(
        api.disable_addons,
        split_commas(names),
        api.Host(kubeconfig, context, namespace),
        settings,
        member=member,
        member_kubeconfig=member_kubeconfig,
        member_context=member_context,
    )
    present_change(call, form, None, dry_run=dry_run, ask=ask)


def list_addons(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    member: Member = "",
    unneeded: Unneeded = None,
    output: options.Output = "text",
) -> None:
    """Show each add-on as enabled, disabled, unhealthy or unknown."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present
    from fedctl.cli.ui.table import print_table

    def show(result: api.Report[None]) -> None:
        rows = [
            [entry[key] for key in ("name", "state", "cluster", "reason")] for entry in result.facts["addons"]
        ]
        print_table(["NAME", "STATUS", "CLUSTER", "REASON"], rows)

    form, host = options.output_format(output), api.Host(kubeconfig, context, namespace)
    present(lambda reporter: api.list_addons(host, member=member, reporter=reporter), show, form)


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
