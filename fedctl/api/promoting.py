"""Putting what members run under the federation, and giving it back."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, named_or_current, opened_plane
from fedctl.api.consent import Consent, is_harmless
from fedctl.api.results import always
from fedctl.base.changes import real_changes
from fedctl.base.errors import FedctlError, InputError, RefusedError
from fedctl.base.files import user_path
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.base.text import counted

if TYPE_CHECKING:
    from fedctl.kube.client import Cluster
    from fedctl.member.cluster.plane import Plane
    from fedctl.workloads.promotion.choosing import Choice
    from fedctl.workloads.promotion.result import Transfer


def _choice(objects: Sequence[str], selector: str, namespace: str, *, every: bool) -> "Choice":
    from fedctl.workloads.promotion.choosing import Choice
    from fedctl.workloads.reading.get import parse_words

    named = parse_words(objects) if objects else []
    has_names = any(entry.name for entry in named)
    if has_names and (every or selector):
        raise InputError("a name cannot be combined with --all or --selector")
    if not (has_names or every or selector):
        raise InputError("name the objects as KIND NAME or KIND/NAME, or pass --all or --selector")
    return Choice(named, namespace, selector)


@contextlib.contextmanager
def _members(
    plane: "Plane", names: Collection[str], way_in: tuple[str | Path, str], *, to_write: bool
) -> Iterator[dict[str, "Cluster"]]:
    from fedctl.member.cluster import inspection
    from fedctl.member.cluster.lookup import find_members

    with contextlib.ExitStack() as stack:
        views = {}
        for name, cluster in zip(names, find_members(plane.cluster, list(names)), strict=True):
            given = named_or_current(*way_in, name) if any(way_in) else None
            view = stack.enter_context(inspection.view_of(plane.cluster, cluster, given))
            if view is None or (to_write and not view.allowed("patch", "*", "*")):
                why = "you may not change its objects" if view else inspection.why_unseen(cluster)
                raise RefusedError(
                    f"fedctl cannot work on {name}: {why}",
                    next_step=f"pass --cluster-kubeconfig with an administrator's context named {name}",
                )
            views[name] = view
        yield views


def _whole(result: "Transfer", verb: str) -> "Transfer":
    if failed := {entry.ref for entry in result.left if entry.level == "failed"}:
        left = "nothing on a member was changed, apart from Karmada's marks"
        raise FedctlError(f"{counted(len(failed), 'object')} could not be {verb}", left=left, result=result)
    if refused := {entry.ref for entry in result.left if entry.level == "refused"}:
        raise RefusedError(f"{counted(len(refused), 'object')} cannot be {verb}", result=result)
    return result


@checked
def promote(
    members: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    *,
    objects: Sequence[str] = (),
    every: bool = False,
    selector: str = "",
    namespace: str = "",
    dependencies: bool = True,
    create_policies: bool = True,
    policy_name: str = "",
    to: str | Path = "",
    with_secrets: bool = False,
    member_kubeconfig: str | Path = "",
    member_context: str = "",
    timeout: float | None = 300,
    approve: "Callable[[Transfer], bool]" = always,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> "Transfer":
    """It raises, with the result, if an object is refused or fails."""
    from fedctl.kube.gate import Gate
    from fedctl.workloads.forecast.claiming import is_skipped
    from fedctl.workloads.forecast.federation import Federation
    from fedctl.workloads.promotion import creating, export, plan
    from fedctl.workloads.promotion.result import Transfer
    from fedctl.workloads.promotion.survey import Survey

    reporter, names = reporter or Reporter(), several(members)
    choice = _choice(objects, selector, namespace, every=every)._replace(with_companions=dependencies)
    if problems := [
        *["name the members that run the objects with -C"] * (not names),
        *["--policy-name needs exactly one named object"]
        * bool(policy_name and (len(choice.named) != 1 or not choice.named[0].name)),
        *["--with-secrets needs --to"] * (with_secrets and not to),
        *["--cluster-context is for one member; for several, name each context as its member"]
        * bool(member_context and names[1:]),
        *[f"--to: {to} is not a directory"] * bool(to and user_path(to).is_file()),
    ]:
        raise InputError.of(problems)
    writes = not (dry_run or to)
    with (
        opened_plane(host, reporter) as plane,
        _members(plane, names, (member_kubeconfig, member_context), to_write=writes) as views,
    ):
        choice = choice._replace(namespace=namespace or plane.default_namespace)
        if is_skipped(choice.namespace):
            raise InputError(f"Karmada propagates nothing in the namespace {choice.namespace}")
        with reporter.reading():
            found = map_at_once(lambda name: Survey(name, views[name], choice), names)
            surveys = dict(zip(names, found, strict=True))
            planned = plan.plan(Federation(plane), surveys, choice, plan.Terms(create_policies, policy_name))
        shown = [obj for obj in planned.manifests if not export.is_secret(obj)]
        result = Transfer([entry.moved for entry in planned.entries], planned.left, shown)
        if not (approve(result) or dry_run):
            raise RefusedError("not confirmed")
        if to:
            result = replace(
                result,
                files=export.export(planned, user_path(to), with_secrets=with_secrets, dry_run=dry_run),
            )
        elif writes and result.moved:
            failed = creating.carry_out(gate := Gate(plane.cluster), planned, surveys, timeout, reporter)
            done = [entry for entry in result.objects if entry.ref not in {other.ref for other in failed}]
            result = replace(
                result, objects=done, left=[*result.left, *failed], changes=real_changes(gate.changes)
            )
        return _whole(result, "promoted")


@checked
def demote(
    host: Host = CURRENT_CONTEXT,
    *,
    objects: Sequence[str] = (),
    every: bool = False,
    selector: str = "",
    namespace: str = "",
    member_kubeconfig: str | Path = "",
    member_context: str = "",
    timeout: float | None = 300,
    approve: "Callable[[Transfer], bool]" = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> "Transfer":
    """It raises, with the result, if a named object is refused."""
    from fedctl.kube.gate import Gate
    from fedctl.kube.kinds import Kinds
    from fedctl.workloads.forecast.forecaster import Forecaster
    from fedctl.workloads.promotion.demotion import Demotion
    from fedctl.workloads.promotion.result import Transfer

    reporter, choice = reporter or Reporter(), _choice(objects, selector, namespace, every=every)
    with opened_plane(host, reporter, is_destructive=True) as plane, contextlib.ExitStack() as stack:
        with reporter.reading():
            choice = choice._replace(namespace=namespace or plane.default_namespace)
            forecasters = [Forecaster(plane)]
            run = Demotion(forecasters[0].federation, choice)
            way_in = (member_kubeconfig, member_context)
            views = stack.enter_context(_members(plane, run.members, way_in, to_write=not dry_run))
            map_at_once(Kinds.learnt_by, views.values())
            run.look(views)
        planned = Transfer(run.moved, run.left)
        forecast = Consent(approve, delete_volume_data, dry_run, reporter).obtain(
            lambda: (forecasters.pop() if forecasters else Forecaster(plane)).foresee(run.proposal),
            lambda forecast: replace(planned, forecast=forecast),
        )
        gate = Gate(plane.cluster)
        if run.moved and not dry_run:
            with reporter.task("demote"):
                run.carry_out(gate, views, timeout)
        return _whole(replace(planned, forecast=forecast, changes=real_changes(gate.changes)), "demoted")
