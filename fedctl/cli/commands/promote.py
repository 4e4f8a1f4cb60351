"""`fedctl promote` and `fedctl demote`."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.advice import advised, in_the_control_plane
from fedctl.base.text import counted, split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.args.parsing import parsed

if TYPE_CHECKING:
    from fedctl.api.parts import Transfer
    from fedctl.cli.ui.reporting import Lines

PROMOTING = """
  fedctl promote deployment web -n shop -C east
  fedctl promote --all -n shop -C east,west --dry-run
  fedctl promote -l app=web -n shop -C east,west --to apps
"""
DEMOTING = """
  fedctl demote deployment web -n shop
  fedctl demote --all -n shop
"""
Named = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KIND NAME... | KIND/NAME...]", help="The objects.", show_default=False),
]
Every = Annotated[bool, boolean_flag("--all", help="Every object in the namespace, or every one of KIND.")]
Selector = Annotated[str, text("--selector", "-l", metavar="LABELS", help="The objects with these labels.")]
Timeout = Annotated[str, shared.waiting("5m")]


def _show(result: "Transfer", verb: str, where: str = "") -> None:
    alone = f" {counted(len(result.left), 'other')} stayed as before." * bool(result.left)
    print(*result.lines(), f"{verb} {counted(len(result.moved), 'object')}{where}.{alone}", sep="\n")


def _ask(planned: "Transfer", reporter: "Lines") -> bool:
    from fedctl.cli.ui.output import confirm, is_attended

    if planned.moved and is_attended():
        reporter.say("\n".join(planned.lines()))
        with reporter.paused():
            confirm(f"Promote {counted(len(planned.moved), 'object')}?")
    return True


def promote(
    words: Named = None,
    members: Annotated[
        list[str] | None,
        text(
            "--cluster",
            "--clusters",
            "-C",
            metavar="NAMES",
            help="The members that run them, separated by commas.",
        ),
    ] = None,
    every: Every = False,
    selector: Selector = "",
    object_namespace: shared.ObjectNamespace = "",
    dependencies: Annotated[
        bool,
        boolean_flag(
            "--dependencies/--no-dependencies",
            "-d",
            help="Bring what they use, their Services and their HPAs.",
        ),
    ] = True,
    create_policies: Annotated[
        bool,
        boolean_flag("--auto-create-policy/--no-auto-create-policy", help="Write a policy for each object."),
    ] = True,
    policy_name: Annotated[
        str, text("--policy-name", metavar="NAME", help="For the policy of one named object.")
    ] = "",
    to: Annotated[str, text("--to", metavar="DIR", help="Write files for Git, and change no cluster.")] = "",
    with_secrets: Annotated[
        bool, boolean_flag("--with-secrets", help="With --to, write the Secrets too.")
    ] = False,
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    output: Annotated[
        str,
        text(
            "--output",
            "-o",
            metavar="FORMAT",
            help="text, json or yaml. yaml, and json without --yes, change nothing.",
        ),
    ] = "text",
    timeout: Timeout = "5m",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    member_kubeconfig: shared.ClusterKubeconfig = "",
    member_context: shared.ClusterContext = "",
) -> None:
    """Put objects that members run under Karmada. Each member keeps exactly what it has."""
    from fedctl import api
    from fedctl.base.documents import dump_yaml
    from fedctl.cli.ui.presenting import present
    from fedctl.config.models.values import dns_label

    form, names = options.output_format(output, "yaml"), split_commas(members or [])
    # karmadactl only prints when it is given a format, so nobody expects that to write.
    only_prints = not to and (form == "yaml" or (form == "json" and not yes))

    def call(reporter: "Lines") -> "Transfer":
        if only_prints and form == "json" and not dry_run:
            reporter.note("as with karmadactl, -o json alone changes nothing; add --yes to promote")
        return api.promote(
            names,
            api.Host(kubeconfig, context, namespace),
            objects=words or (),
            every=every,
            selector=selector,
            namespace=shared.checked_namespace(object_namespace),
            dependencies=dependencies,
            create_policies=create_policies,
            policy_name=policy_name and parsed("--policy-name", dns_label, policy_name),
            to=to,
            with_secrets=with_secrets,
            member_kubeconfig=member_kubeconfig,
            member_context=member_context,
            timeout=shared.seconds_of("--timeout", timeout),
            approve=lambda planned: bool(yes or dry_run or only_prints or to) or _ask(planned, reporter),
            dry_run=dry_run or only_prints,
            reporter=reporter,
        )

    def show(result: "Transfer") -> None:
        if form == "yaml":
            remarks = [*replace(result, objects=()).lines(), "Secrets are left out."]
            print(
                *(f"# {line}" for line in remarks),
                dump_yaml(*result.manifests, as_blocks=True),
                sep="\n",
                end="",
            )
        elif to and result.files and not dry_run:
            _show(result, "Wrote the files of", f" to {to}")
            chosen = [*(words or ()), *["--all"] * every, *["-l", selector] * bool(selector)]
            chosen += [
                *["-n", object_namespace] * bool(object_namespace),
                *["--no-dependencies"] * (not dependencies),
            ]
            applying = in_the_control_plane(f"apply -f {shlex.quote(to)}")
            print(f"Next: apply them from Git, or {applying}")
            print(
                f"Next: hand the members' objects over: {advised('promote', shlex.join(chosen), '-C', ','.join(names))}"
            )
        else:
            _show(result, "Would promote" if dry_run else "Promoted")

    present(call, show, form, dry_run=dry_run or only_prints)


def demote(
    words: Named = None,
    every: Every = False,
    selector: Selector = "",
    object_namespace: shared.ObjectNamespace = "",
    yes: options.Yes = False,
    deletes_data: shared.DeleteVolumeData = False,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    timeout: Timeout = "5m",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    member_kubeconfig: shared.ClusterKubeconfig = "",
    member_context: shared.ClusterContext = "",
) -> None:
    """Give objects back to their members, still running, and delete their templates."""
    from fedctl import api
    from fedctl.cli.ui.consent import Asking, show_and_ask
    from fedctl.cli.ui.presenting import present

    form = options.output_format(output)

    def call(reporter: "Lines") -> "Transfer":
        def approve(planned: "Transfer") -> bool:
            question = f"Demote {counted(len(planned.moved), 'object')}?" * bool(planned.moved)
            asking = Asking(question, yes, deletes_data, dry_run, form == "json", "ask")
            return planned.forecast is None or show_and_ask(asking, reporter, planned.forecast)

        return api.demote(
            api.Host(kubeconfig, context, namespace),
            objects=words or (),
            every=every,
            selector=selector,
            namespace=shared.checked_namespace(object_namespace),
            member_kubeconfig=member_kubeconfig,
            member_context=member_context,
            timeout=shared.seconds_of("--timeout", timeout),
            approve=approve,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            reporter=reporter,
        )

    present(
        call, lambda result: _show(result, "Would demote" if dry_run else "Demoted"), form, dry_run=dry_run
    )


def add_to(app: typer.Typer) -> None:
    options.command(app, "promote", PROMOTING)(promote)
    options.command(app, "demote", DEMOTING)(demote)
