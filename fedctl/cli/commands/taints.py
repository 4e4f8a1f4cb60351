"""`fedctl cordon`, `uncordon` and `taint`. Their lines are karmadactl's, which scripts may read."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag

if TYPE_CHECKING:
    from fedctl.base.progress import Reporter
    from fedctl.kube.gate import Gate
    from fedctl.workloads.drain.returning import Return

TAINT_EXAMPLES = """
  fedctl taint clusters east west dedicated=gpu:NoSchedule
  fedctl taint cluster/east dedicated=batch:NoSchedule --overwrite

  # Remove one effect of a key, or all of them
  fedctl taint clusters east dedicated:NoSchedule-
  fedctl taint clusters east dedicated-
"""
Names = Annotated[list[str], typer.Argument(metavar="NAME...", help="The members.", show_default=False)]


def _say(line: str, *, dry_run: bool) -> None:
    print(f"{line} (dry run)" if dry_run else line)


def cordon(
    names: Names,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
) -> None:
    """Send a member no new workloads. Those that it has stay."""
    from fedctl.base.objects import name_of
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints

    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        for cluster in taints.find_members(plane.cluster, list(dict.fromkeys(names))):
            changed = taints.write(gate, cluster, taints.cordon_edit(cluster, cordoned=True))
            _say(
                f"{name_of(cluster)} cluster {'cordoned' if changed else 'already cordoned'}", dry_run=dry_run
            )


def _returns_of(gate: "Gate", name: str, reporter: "Reporter", *, rebalance: bool) -> "list[Return]":
    from fedctl.kube.errors import ApiError
    from fedctl.workloads.drain import returning

    try:
        returned = returning.undo(gate, name)
    except ApiError as error:
        # Permission to change Clusters is enough to lift a cordon.
        if error.status not in (403, 404) or rebalance:
            raise
        reporter.note(f"any unfinished drain of {name} was not taken back: {error.message}")
        return []
    return returned + (returning.rebalance(gate, name) if rebalance else [])


def uncordon(
    names: Names,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
    rebalance: Annotated[
        bool,
        boolean_flag(
            "--rebalance", help="Also bring back what a drain moved, and its share of weighted workloads."
        ),
    ] = False,
    output: options.Output = "text",
) -> None:
    """Let a cordoned member take new workloads again. It takes back the moves of a drain that did not finish."""
    from fedctl.base.objects import name_of
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.workloads.bindings import ref_json, shares_text

    form, members = options.output_format(output), []
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        for cluster in taints.find_members(plane.cluster, list(dict.fromkeys(names))):
            name, changed = (
                name_of(cluster),
                taints.write(gate, cluster, taints.cordon_edit(cluster, cordoned=False)),
            )
            if form == "text":
                _say(f"{name} cluster {'uncordoned' if changed else 'already uncordoned'}", dry_run=dry_run)
            returned = _returns_of(gate, name, reporter, rebalance=rebalance)
            for ref, before, after in returned if form == "text" else ():
                _say(f"{ref} returns: {shares_text(before)} -> {shares_text(after)}", dry_run=dry_run)
            objects = [
                {"object": ref_json(ref), "before": before, "after": after} for ref, before, after in returned
            ]
            members.append({"name": name, "changed": changed, "objects": objects})
    if form == "json":
        print_json({"dryRun": dry_run, "members": members})


def taint(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="clusters NAME... TAINT...",
            help="KEY[=VALUE]:EFFECT adds a taint, KEY[:EFFECT]- removes it. EFFECT is NoSchedule or NoExecute.",
            show_default=False,
        ),
    ],
    overwrite: Annotated[bool, boolean_flag("--overwrite", help="Let a taint's value change.")] = False,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
) -> None:
    """Add taints to members, or remove them."""
    from fedctl.base.objects import name_of
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.workloads import eviction

    names, edit = taints.parse_arguments(words, overwrite=overwrite)
    done = "modified" if overwrite or (edit.add and edit.remove) else "tainted" if edit.add else "untainted"
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        gate, clusters = Gate(plane.cluster, dry_run=dry_run), taints.find_members(plane.cluster, names)
        taints.check(edit, clusters)
        for added in (entry for entry in edit.add if entry["effect"] == "NoExecute"):
            for warning in eviction.warnings(plane, names, added):
                reporter.warn(warning)
        for cluster in clusters:
            changed = taints.write(gate, cluster, edit)
            _say(f"cluster/{name_of(cluster)} {done if changed else 'unchanged'}", dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "cordon")(cordon)
    options.command(app, "uncordon")(uncordon)
    options.command(app, "taint", TAINT_EXAMPLES)(taint)
