"""Removing a control plane from its host."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_host
from fedctl.api.results import Report, always, require
from fedctl.base.errors import InputError
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.api.parts import RemovalPlan


class Removal(NamedTuple):
    host_server: str
    plan: "RemovalPlan | None"
    """None if there is no control plane."""


@checked
def uninstall(
    host: Host = CURRENT_CONTEXT,
    *,
    purge_data: bool = False,
    purge_namespace: bool = False,
    keep_members: bool = False,
    helper_image: str = "",
    directories: Sequence[str] = (),
    approve: Callable[[Report[Removal]], bool] = always,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[Removal]:
    from fedctl.config.models.values import image
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.remove import RemovalOptions, plan_removal, remove

    try:
        helper_image = helper_image and image(helper_image)
    except ValueError as error:
        raise InputError(f"--helper-image: {error}") from None
    options = RemovalOptions(
        purge_data, purge_namespace, keep_members, helper_image, tuple(map(str, directories))
    )
    with opened_host(host, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        if (helper_image or directories) and not purge_data:
            reporter.warn(
                "--helper-image, --karmada-data and --karmada-pki have no effect without --purge-data"
            )
        plan = plan_removal(cluster, store, options, reporter)
        refs = plan.deletions if plan else []
        facts = {
            "namespace": store.namespace,
            "deleted": [{"kind": ref.kind, "namespace": ref.namespace, "name": ref.name} for ref in refs],
            "erased": [*filter(None, [plan.erased_folder]), *map(str, plan.local_files)] if plan else [],
            "kept": plan.kept if plan else [],
            "members": list(plan.members) if plan else [],
        }
        require(approve, result := Report(facts, Removal(cluster.target.server, plan)), dry_run=dry_run)
        if plan:
            remove(Gate(cluster, dry_run=dry_run), store, plan, options, reporter)
    return result
