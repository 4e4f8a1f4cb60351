"""Everything that an operation finds out before it changes anything."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import INSTALL_LABEL, Obj, Ref, dig, labels_of, name_of
from fedctl.base.progress import Reporter
from fedctl.cert.table import ADMIN_GROUP
from fedctl.check import cloud, maintenance, oidc, untested, versions
from fedctl.check import cluster as cluster_checks
from fedctl.check import host as host_checks
from fedctl.check.checks import Check, Finding, Problem, enforce, examine
from fedctl.check.domain import find_domain
from fedctl.check.nodes import NODES
from fedctl.config.components import ETCD, ETCD_CLIENT_SERVICE
from fedctl.config.load import rules
from fedctl.config.models.state import LATEST_DEFAULTS, Adaptations
from fedctl.config.well_known import STATE_SECRET
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.manifests import images
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.plane import presence
from fedctl.plane.access import local_files, mistaken
from fedctl.plane.etcd import data as etcd_data
from fedctl.plane.etcd import resize
from fedctl.plane.options import Options
from fedctl.plane.plan import admission
from fedctl.plane.plan.decide import begins_untested, decide, refuse_changes
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Current, Store, is_only_a_member, locate


@contextlib.contextmanager
def _listing_missing_permissions(host: Cluster, namespace: str, reporter: Reporter) -> Iterator[None]:
    """For the reads that the checks themselves need: one denial becomes the list of all that is lacking."""
    try:
        yield
    except ApiError as error:
        if error.status == 403:
            needed = host_checks.permissions_needed(namespace, exists=False, nodes=True)
            enforce([Finding("Rights", p, False) for p in cluster_checks.rights(host, needed)], (), reporter)
        raise


def open_store(host: Cluster, request: Request, reporter: Reporter) -> Store:
    namespace = locate(host, request.namespace or invocation.current().implied_namespace)
    with _listing_missing_permissions(host, namespace, reporter):
        store = Store(host, namespace)
    if not store.stored:
        mistaken.refuse_a_control_plane(host)
        if not request.namespace and is_only_a_member(host):
            raise RefusedError(
                mistaken.as_a_member(host),
                next_step=f"{mistaken.PASS_THE_HOST}. To install a new one here, pass --namespace {namespace}",
            )
    return store


def _namespace(host: Cluster, name: str, reporter: Reporter) -> Obj | None:
    ref = Ref("v1", "Namespace", name)
    if not dig(found := host.get(ref), "metadata", "deletionTimestamp"):
        return found
    reporter.detail("preflight", f"waiting for the namespace {name} to finish terminating")
    wait_for(
        host,
        ref,
        lambda left: not left,
        timeout=invocation.wait_limit(120),
        what=f"the namespace {name} to finish terminating",
    )
    return None


def _nodes(host: Cluster) -> list[Obj]:
    try:
        return host.list(NODES)
    except ApiError as error:
        # With a PVC and a given address none are needed; otherwise the Rights check speaks.
        if error.status != 403:
            raise
        return []


def default_class(host: Cluster, *, or_the_only_one: bool) -> str:
    classes = host.list(Ref("storage.k8s.io/v1", "StorageClass"))
    mark = "storageclass.kubernetes.io/is-default-class"
    fit = [entry for entry in classes if dig(entry, "metadata", "annotations", mark) == "true"]
    fit = fit or (classes if or_the_only_one else [])
    if len(fit) != 1:
        have = (
            f"choose one of {', '.join(map(name_of, fit or classes))}"
            if classes
            else "it has none, so create one"
        )
        raise InputError(f"--storage-classes-name: the host has no single default StorageClass; {have}")
    return name_of(fit[0])


def lost_state(host: Cluster, store: Current) -> Iterator[Problem]:
    if store.stored is None and presence.own_workloads(host, store.namespace):
        yield Problem(
            f"a control plane that fedctl installed runs here, but its Secret {STATE_SECRET} is gone",
            f"{advised(presence.PUT_BACK)}. Without a backup, run init with every flag that it was installed with, "
            "and ignore this check",
        )


def with_etcd_where_it_runs(host: Cluster, install: Install) -> Install:
    """With the state lost, only etcd's StatefulSet still knows where the data is."""
    live = host.get(Ref("apps/v1", "StatefulSet", ETCD.name, install.namespace))
    if live is None or labels_of(live).get(INSTALL_LABEL) != install.state.install_id:
        return install
    pod = live["spec"]["template"]["spec"]
    if not dig(pod["containers"][0], "resources", "requests"):
        # It is from before there were default requests, and adding them would replace its Pod.
        install = replace(install, state=install.state.replace(defaults=2))
    elif host.get(Ref("v1", "Service", ETCD_CLIENT_SERVICE, install.namespace)) is None:
        install = replace(install, state=install.state.replace(defaults=3))
    directory = next((volume["hostPath"]["path"] for volume in pod["volumes"] if "hostPath" in volume), "")
    pinning = dig(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = dig(pinning, "nodeSelectorTerms", default=[])
    node = next((field["values"][0] for term in terms for field in term.get("matchFields", [])), "")
    if not (directory and node):
        return install
    return replace(install, state=install.state.replace(etcd_node=node, etcd_folder=directory))


def _refuse_to_leave_directory(store: Current, install: Install) -> None:
    directory, config = install.state.etcd_folder, install.config
    if (
        store.stored is None
        and directory
        and (config.storage, config.etcd.local.data_path) != ("hostPath", directory)
    ):
        raise refuse_changes(
            [f"etcd would leave its data, which is in hostPath mode at --etcd-data {directory}"]
        )


def _refuse_to_empty_etcd(gate: Gate, blueprint: Blueprint, options: Options, *, holds_data: bool) -> None:
    install = blueprint.install
    if install.config.storage != "emptyDir" or not holds_data or "etcd" in options.skipped:
        return
    fields = gate.preview(blueprint.components[ETCD][-1]).fields
    if changed := [field for field in fields if field.startswith("spec.template")]:
        raise refuse_changes(
            [f"etcd's Pod, and its emptyDir with it, would be replaced ({', '.join(changed)})"]
        )


def _refuse_to_change_bound_claims(host: Cluster, store: Current, install: Install) -> None:
    if install.state.etcd_change:
        return
    if store.stored and (changes := etcd_data.changes_to_bound_claims(host, store.install(), install)):
        raise RefusedError(
            "the earlier attempt's PVCs are bound, and cannot follow this change:",
            details=[f"- {change}" for change in changes],
            next_step=f"start again, as they hold no federation yet: {advised('deinit --purge-data')}",
        )


def _for_this_host(
    host: Cluster, namespace: Obj | None, store: Current, request: Request, nodes: list[Obj]
) -> Request:
    """Until there is data, each run chooses again."""
    if store.stored and store.stored.state.holds_data:
        return request
    earlier = store.stored.state.adaptations if store.stored else Adaptations()
    fresh: dict[str, object] = {"adaptations": admission.foreseen(host, namespace, earlier, nodes)}
    if not request.scope.brings_data:
        fresh["defaults"] = LATEST_DEFAULTS
    return replace(request, state={**request.state, **fresh})


def admitted(host: Cluster, blueprint: Blueprint, options: Options) -> tuple[Blueprint, list[Finding]]:
    """Needs the namespace. Skipping preflight skips the refusals, and not the adapting."""
    adapted, findings = admission.review(host, blueprint)
    return adapted, [] if "preflight" in options.skipped else findings


def prepare(
    gate: Gate,
    store: Current,
    request: Request,
    options: Options,
    reporter: Reporter,
    more_permissions: Callable[[Install], Iterable[cluster_checks.Permission]] = lambda _: (),
) -> Blueprint:
    host = gate.cluster
    if request.conflicts and store.stored is None:
        raise InputError.of(request.conflicts)
    with _listing_missing_permissions(host, store.namespace, reporter):
        namespace, nodes = _namespace(host, store.namespace, reporter), _nodes(host)
    settled = store.stored and store.stored.state.holds_data and not request.config.host_cluster.domain
    domain = "" if settled else find_domain(host, nodes)
    asks_for_claims = request.config.storage == "PVC"
    install = decide(
        _for_this_host(host, namespace, store, request, nodes),
        store,
        nodes,
        domain,
        host.target.server,
        issue="certs" not in options.skipped,
        # A cloud's only class may be one whose driver is not installed.
        default_class=lambda: default_class(
            host, or_the_only_one=asks_for_claims or not cloud.are_managed(nodes)
        ),
        command=options.purpose,
    )
    if keys_only := store.stored is None and store.pki is not None:
        install = with_etcd_where_it_runs(host, install)
    for advice in rules.advice(install.config):
        reporter.warn(advice)
    for note in images.notes(install.config, install.state.release):
        reporter.note(note)
    if (
        store.stored
        and store.stored.state.holds_data
        and ADMIN_GROUP in install.pki.keys() - (store.pki or {}).keys()
    ):
        reporter.warn(
            "the kubeconfigs from before are in system:masters, "
            f"and stay valid until you run `{advised('certs rotate-ca')}`"
        )
    if (caveat := install.series.caveat) and not (store.stored and store.install().series.caveat):
        reporter.note(caveat)

    blueprint, refusals = Blueprint(install), list[Finding]()
    if namespace:
        blueprint, refusals = admitted(host, blueprint, options)
        install = blueprint.install
    permissions = (
        *more_permissions(install),
        *maintenance.permissions([*blueprint.monitoring, *blueprint.maintenance]),
    )
    site = host_checks.Site(
        host,
        install,
        blueprint.host_objects,
        namespace,
        nodes,
        domain,
        gate.dry_run,
        permissions,
        request.brought,
    )
    stored = store.install() if store.stored else None
    has_new_jobs = stored is None or stored.config.maintenance != install.config.maintenance
    files = {} if "kubeconfig" in options.skipped else local_files.wanted_files(install)
    checks: list[Check[host_checks.Site]] = [
        *host_checks.CHECKS,
        Check("EtcdData", lambda _: etcd_data.shared_directory_problems(host, install)),
        Check("EtcdMembers", lambda _: resize.problems(host, stored, install, options), ignorable=False),
        Check(versions.CHECK, lambda _: versions.problems(stored, install)),
        Check(
            "Mounts",
            lambda _: maintenance.mount_problems(
                host, blueprint.maintenance, request.brought, is_new=has_new_jobs
            ),
        ),
        Check("PrometheusOperator", lambda _: maintenance.operator_problems(host, install), ignorable=False),
        Check(
            oidc.CHECK,
            lambda _: oidc.problems(stored.config.oidc if stored else None, install.config.oidc, host.cancel),
        ),
        Check("LocalFiles", lambda _: local_files.problems(files)),
        Check("StoredState", lambda _: lost_state(host, store), ignorable=store.pki is not None),
    ]
    checks = [check for check in checks if check.name not in request.scope.waived_checks]
    if "preflight" in options.skipped:
        checks = [
            check for check in checks if not check.ignorable or check.name in ("EtcdData", "StoredState")
        ]
    findings = examine(checks, site)
    if request.crds and begins_untested(install, stored) and not request.scope.has_judged_the_release:
        findings += untested.findings(install.state.karmada_version, request.crds)
    failed = {finding.check for finding in findings if not finding.problem.warning}
    enforce(
        [*findings, *(entry for entry in refusals if entry.check not in failed)], options.ignored, reporter
    )
    # An etcd that runs without a stored state may hold anything.
    _refuse_to_empty_etcd(gate, blueprint, options, holds_data=install.state.holds_data or keys_only)
    _refuse_to_change_bound_claims(host, store, install)
    _refuse_to_leave_directory(store, install)
    return blueprint
