"""Faults of single objects, each in a namespace of its own, with what `why` must say and how it is mended."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.lab.images import IDLE, SHELL_IMAGE
from tests.support.placing import (
    BY_ROOM,
    EVENLY,
    ONE_MEMBER,
    PULL,
    PUSH,
    config_map,
    cron_job,
    deployment,
    job,
    namespace_object,
    on,
    override,
    policy,
    replacing,
    run_of,
    secret,
    thing,
)

SETTINGS = (
    "--karmada-controller-manager-extra-args=--skipped-propagating-apis=v1/LimitRange",
    "--karmada-controller-manager-extra-args=--cluster-failure-threshold=1s,--cluster-success-threshold=1s",
    *(
        f"--karmada-{component}-extra-args=--feature-gates={gate}=true"
        for component, gate in (
            ("controller-manager", "WorkloadAffinity"),
            ("controller-manager", "FederatedQuotaEnforcement"),
            ("scheduler", "WorkloadAffinity"),
            ("webhook", "FederatedQuotaEnforcement"),
        )
    ),
)
HUGE = {"requests": {"cpu": "500"}}


class Fault(NamedTuple):
    objects: list
    """The first is the one to ask about. They are created in reverse."""
    link: str
    cause: str
    says: str
    member: str = ""
    edit: str = ""
    """For advice that opens an editor."""
    by_hand: Callable | None = None
    """For advice without a command. It returns the object to ask about afterwards, if that is another."""
    then: Callable | None = None
    """What goes wrong once the objects have arrived."""
    first: Callable | None = None


def _created(*objects):
    def create(placing):
        placing.api.apply(*reversed(objects))
        return objects[0]

    return create


def _elsewhere(namespace):
    """The advice for an object that Karmada skips."""
    return _created(config_map(namespace), policy(config_map(namespace)))


def in_kube_system(namespace):
    web = config_map("kube-system")
    return Fault(
        [web, policy(web)],
        "object",
        "skipped-namespace",
        "--skipped-propagating-namespaces=kube-.*",
        by_hand=_elsewhere(namespace),
    )


def in_a_reserved_namespace(namespace):
    web = config_map("karmada-system")
    return Fault(
        [web, policy(web)],
        "object",
        "skipped-namespace",
        "reserves the namespace karmada-system",
        by_hand=_elsewhere(namespace),
    )


def a_lease(namespace):
    web = thing("coordination.k8s.io/v1", "Lease", "web", namespace)
    return Fault(
        [web, policy(web)],
        "object",
        "skipped-kind",
        "never propagates a Lease",
        by_hand=_elsewhere(namespace),
    )


def a_kind_that_an_argument_skips(namespace):
    web = thing("v1", "LimitRange", "web", namespace)
    return Fault(
        [web, policy(web)],
        "object",
        "skipped-kind",
        "--skipped-propagating-apis=v1/LimitRange",
    )


def claimed_by_another_controller(namespace):
    web = config_map(namespace, labels={"resourcetemplate.karmada.io/claimed-by": "MultiClusterService"})
    return Fault([web, policy(web)], "object", "claimed-by-other", "claimed-by=MultiClusterService")


def no_policy(namespace):
    web = deployment(namespace, "alone")
    return Fault([web], "policy", "no-policy", "no policy has claimed it", by_hand=_created(web, policy(web)))


def a_cluster_wide_object_without_a_policy(namespace):
    role = thing("rbac.authorization.k8s.io/v1", "ClusterRole", "team:Viewer")
    return Fault(
        [role], "policy", "no-policy", "no policy", by_hand=_created(role, policy(role, name=namespace))
    )


def a_policy_in_another_namespace(namespace):
    web = deployment(namespace, "astray")
    return Fault(
        [web, policy(web, namespace="default")],
        "policy",
        "policy-namespace",
        "PropagationPolicy default/astray",
        by_hand=_created(web, policy(web)),
    )


def a_policy_for_another_api_version(namespace):
    web = deployment(namespace)
    return Fault(
        [web, policy(web, selecting={"apiVersion": "v1"})],
        "policy",
        "policy-api-version",
        "apiVersion v1, not apps/v1",
    )


def a_kind_in_lower_case(namespace):
    web = config_map(namespace)
    return Fault(
        [web, policy(web, selecting={"kind": "configmap"})],
        "policy",
        "policy-kind",
        "kind configmap, not ConfigMap",
    )


def other_labels(namespace):
    web = config_map(namespace, labels={"tier": "front"})
    by_label = policy(web, selecting={"name": "", "labelSelector": {"matchLabels": {"tier": "back"}}})
    return Fault(
        [web, by_label],
        "policy",
        "policy-labels",
        "asks for tier=back, and it has tier=front",
        edit="s/tier: back/tier: front/",
    )


def a_name_beside_labels(namespace):
    web = config_map(namespace, labels={"tier": "front"})
    both = policy(web, selecting={"name": "other", "labelSelector": {"matchLabels": {"tier": "front"}}})
    return Fault([web, both], "policy", "policy-name", "is ignored beside a name", edit="/^ *name: other$/d")


def a_deleted_policy(namespace):
    web = config_map(namespace, "orphan")
    return Fault(
        [web, policy(web)],
        "policy",
        "no-policy",
        "earlier copies stay on the members",
        then=lambda placing: placing.api.kubectl("delete", "propagationpolicy", "orphan", "-n", namespace),
        by_hand=_created(web, policy(web)),
    )


def a_missing_dependent_override(namespace):
    web = config_map(namespace)
    return Fault(
        [web, policy(web, dependentOverrides=["tweak"])],
        "policy",
        "missing-override",
        "OverridePolicy tweak",
        edit="/^  dependentOverrides:/,+1d",
    )


def a_lazy_policy_that_came_later(namespace):
    web = config_map(namespace)
    return Fault(
        [web, policy(web, activationPreference="Lazy")],
        "binding",
        "lazy-policy",
        "Lazy",
        first=lambda placing: placing.api.apply(web),
    )


def a_lazy_policy_that_changed(namespace):
    web = deployment(namespace)
    before, after = (policy(web, on(member), activationPreference="Lazy") for member in (PULL, PUSH))
    return Fault(
        [web, before],
        "binding",
        "lazy-policy",
        "only when the object next changes",
        then=_created(after),
        first=_created(before),
    )


def another_scheduler(namespace):
    web = config_map(namespace)

    def mend(placing):
        placing.api.kubectl("delete", "propagationpolicy", "web", "-n", namespace)
        placing.api.apply(policy(web))

    return Fault(
        [web, policy(web, schedulerName="volcano")],
        "binding",
        "other-scheduler",
        "scheduler volcano",
        by_hand=mend,
    )


def suspended_scheduling(namespace):
    web = config_map(namespace)
    hold = (
        "patch",
        "resourcebinding",
        "web-configmap",
        "-n",
        namespace,
        "--type=merge",
        '--patch={"spec":{"suspension":{"scheduling":true}}}',
    )
    return Fault(
        [web, policy(web)],
        "binding",
        "scheduling-suspended",
        "suspension.scheduling",
        then=lambda placing: placing.api.kubectl(*hold),
    )


def a_mistyped_member(namespace):
    web = deployment(namespace)
    return Fault(
        [web, policy(web, on("eats"))],
        "scheduling",
        "affinity",
        "east fails ClusterAffinity: clusterNames has only eats",
        edit="s/- eats$/- east/",
    )


def an_excluded_member(namespace):
    web = config_map(namespace)
    placement = {"clusterAffinity": {"exclude": [PUSH]}}
    return Fault(
        [web, policy(web, placement)],
        "scheduling",
        "affinity",
        "west fails ClusterAffinity: exclude",
        PUSH,
        "s/- west$/- north/",
    )


def a_region_that_no_member_has(namespace):
    web = config_map(namespace)
    rule = {"key": "region", "operator": "In", "values": ["mars"]}
    placement = {"clusterAffinity": {"fieldSelector": {"matchExpressions": [rule]}}}
    return Fault(
        [web, policy(web, placement)],
        "scheduling",
        "affinity",
        "asks for region=mars, and it has no region",
        edit="s/operator: In/operator: NotIn/",
    )


def spreading_by_a_zone_that_no_member_has(namespace):
    web = config_map(namespace)
    placement = on(PUSH, spreadConstraints=[{"spreadByField": "zone", "maxGroups": 1}, *ONE_MEMBER])
    return Fault(
        [web, policy(web, placement)],
        "scheduling",
        "location-missing",
        "spreads by zone",
        edit="s/^spec:$/spec:\\n  zones: [a]/",
    )


def too_few_members(namespace):
    web = config_map(namespace)
    placement = {"spreadConstraints": [{"minGroups": 3, "maxGroups": 3}]}
    return Fault(
        [web, policy(web, placement)],
        "scheduling",
        "spread",
        "minGroups asks for 3 members",
        edit="s/minGroups: 3/minGroups: 2/",
    )


def spreading_by_a_label(namespace):
    web = config_map(namespace)
    placement = {"spreadConstraints": [{"spreadByLabel": "site", "maxGroups": 2}]}
    return Fault(
        [web, policy(web, placement)],
        "scheduling",
        "spread",
        "not by a label",
        edit="s/spreadByLabel: site/spreadByField: cluster/",
    )


def lost_to_max_groups(namespace):
    web = config_map(namespace)
    return Fault(
        [web, policy(web, {"spreadConstraints": ONE_MEMBER})],
        "scheduling",
        "spread",
        "keep only east",
        PUSH,
        "s/maxGroups: 1/maxGroups: 2/",
    )


def a_weight_too_low_for_a_replica(namespace):
    web = deployment(namespace, replicas=2)
    weights = [
        {"targetCluster": {"clusterNames": [name]}, "weight": weight}
        for name, weight in ((PULL, 9), (PUSH, 1))
    ]
    placement = {"replicaScheduling": EVENLY | {"weightPreference": {"staticWeightList": weights}}}
    return Fault(
        [web, policy(web, placement)],
        "scheduling",
        "no-replicas",
        "static weights east 9, west 1",
        PUSH,
        "s/weight: 9/weight: 1/",
    )


def too_little_room(namespace):
    web = deployment(namespace, resources=HUGE)
    return Fault(
        [web, policy(web, {"replicaScheduling": BY_ROOM})],
        "scheduling",
        "no-room",
        "cpu=500 each, and there is room for 0",
        edit='s/cpu: "500"/cpu: 1m/',
    )


def a_federated_quota(namespace):
    web = deployment(namespace, resources={"requests": {"cpu": "20m"}})
    quota = thing(
        "policy.karmada.io/v1alpha1",
        "FederatedResourceQuota",
        "team",
        namespace,
        spec={"overall": {"cpu": "10m"}},
    )

    def set_quota(placing):
        placing.api.apply(quota)
        placing.api.kubectl(
            "wait", "-n", namespace, "federatedresourcequota/team", "--for=jsonpath={.status.overall}"
        )

    return Fault(
        [web, policy(web, on(PUSH))],
        "scheduling",
        "quota",
        "QuotaExceeded",
        edit="s/cpu: 10m/cpu: 100m/",
        first=set_quota,
    )


def _grouped(namespace, kind, placement_of_web):
    web, other = (config_map(namespace, name, {"group": "a"}) for name in ("web", "other"))
    rule = {"workloadAffinity": {kind: {"groupByLabelKey": "group"}}}

    def place_the_other(placing):
        placing.api.apply(policy(other, on(PULL, **rule)), other)
        placing.api.kubectl(
            "wait", "-n", namespace, "resourcebinding/other-configmap", "--for=create", "--timeout=60s"
        )
        placing.api.kubectl(
            "wait",
            "-n",
            namespace,
            "resourcebinding/other-configmap",
            "--for=condition=Scheduled",
            "--timeout=60s",
        )

    return [web, policy(web, placement_of_web | rule)], place_the_other


def an_anti_affinity_group(namespace):
    objects, first = _grouped(namespace, "antiAffinity", on(PULL))
    return Fault(
        objects,
        "scheduling",
        "workload-anti-affinity",
        f"ConfigMap {namespace}/other",
        edit="/^    workloadAffinity:/,+2d",
        first=first,
    )


def an_affinity_group(namespace):
    objects, first = _grouped(namespace, "affinity", on(PUSH))
    return Fault(
        objects,
        "scheduling",
        "workload-affinity",
        "is not on it",
        edit="/^    workloadAffinity:/,+2d",
        first=first,
    )


def an_override_for_another_api_version(namespace):
    web = deployment(namespace)
    wrong = override(web, replacing("/spec/replicas", 2), selecting={"apiVersion": "apps/v1beta1"})
    return Fault(
        [web, policy(web, on(PUSH)), wrong], "overrides", "override-api-version", "apps/v1beta1, not apps/v1"
    )


def an_override_that_fails(namespace):
    web = config_map(namespace)
    return Fault(
        [web, policy(web), override(web, replacing("/dat/key", "x"), member=PUSH)],
        "overrides",
        "override-failed",
        "/dat/key",
        edit="s,/dat/key,/data/key,",
    )


def an_override_that_fails_on_an_existing_work(namespace):
    fault = an_override_that_fails(namespace)
    return fault._replace(objects=fault.objects[:2], then=_created(fault.objects[2]))


def suspended_dispatching(namespace):
    web = config_map(namespace)
    suspension = {"dispatchingOnClusters": {"clusterNames": [PULL]}}
    return Fault(
        [web, policy(web, suspension=suspension)], "work", "dispatching-suspended", "so east gets no changes"
    )


def already_on_the_member(namespace):
    web = config_map(namespace)
    return Fault(
        [web, policy(web)],
        "work",
        "conflict",
        "already exists in the cluster west",
        first=lambda placing: placing.push.apply(namespace_object(namespace), web),
    )


def refused_by_the_member(namespace):
    web = config_map(namespace)
    invalid = override(web, {"plaintext": [{"path": "/data/a key", "operator": "add", "value": "x"}]})

    def mend(placing):
        placing.api.kubectl("delete", "overridepolicy", "tweak", "-n", namespace)

    return Fault(
        [web, policy(web, on(PULL)), invalid], "work", "apply-failed", "a valid config key", by_hand=mend
    )


def an_image_that_cannot_be_pulled(namespace):
    web = deployment(namespace, image="registry.invalid/web:1")
    return Fault(
        [web, policy(web, on(PULL))],
        "member",
        "image-pull",
        "registry.invalid/web:1",
        edit=f"s,image: registry.invalid/web:1,image: {SHELL_IMAGE},",
    )


def a_full_first_group(namespace):
    """A duplicated workload does not fall back to the next group, since it ignores room."""
    web = deployment(namespace, resources=HUGE)
    groups = [{"affinityName": name, "clusterNames": [name]} for name in (PUSH, PULL)]
    return Fault(
        [web, policy(web, {"clusterAffinities": groups})],
        "member",
        "pod-unschedulable",
        "Insufficient cpu",
        edit='s/cpu: "500"/cpu: 1m/',
    )


def pods_that_the_member_forbids(namespace):
    web, quota = (
        deployment(namespace),
        thing("v1", "ResourceQuota", "none", namespace, spec={"hard": {"pods": "0"}}),
    )

    def mend(placing):
        placing.push.kubectl("delete", "resourcequota", "none", "-n", namespace)
        placing.push.kubectl("delete", "replicasets", "--all", "-n", namespace)

    def forbid(placing):
        placing.push.apply(namespace_object(namespace), quota)

    return Fault(
        [web, policy(web, on(PUSH))],
        "member",
        "unhealthy",
        "exceeded quota: none",
        first=forbid,
        by_hand=mend,
    )


def _failed_job(failing, says):
    def start_again(placing):
        placing.api.kubectl("delete", "job", "migrate", "-n", failing["metadata"]["namespace"])
        placing.api.apply(again := job(failing["metadata"]["namespace"], "again"), policy(again, on(PUSH)))
        return again

    return Fault([failing, policy(failing, on(PUSH))], "member", "run-failed", says, by_hand=start_again)


def a_job_past_its_deadline(namespace):
    return _failed_job(job(namespace, command=IDLE, activeDeadlineSeconds=1), "DeadlineExceeded")


def a_job_past_its_back_off(namespace):
    return _failed_job(job(namespace, command=["false"], backoffLimit=0), "BackoffLimitExceeded")


def a_cron_job_whose_pod_is_stuck(namespace):
    container = {
        "name": "main",
        "image": SHELL_IMAGE,
        "command": IDLE,
        "envFrom": [{"secretRef": {"name": "key"}}],
    }
    report = cron_job(namespace, containers=[container])

    def start_a_run(placing):
        """As its controller does it, which notes the run in the CronJob's status."""
        placing.pull.apply(run := run_of(placing.pull.get("cronjob", "report", "-n", namespace)))
        named = {key: run["metadata"][key] for key in ("name", "namespace")}
        uid = placing.pull.get("job", named["name"], "-n", namespace)["metadata"]["uid"]
        status = json.dumps({"status": {"active": [named | {"uid": uid}]}})
        placing.pull.kubectl(
            "patch", "cronjob/report", "-n", namespace, "--subresource=status", "--type=merge", "-p", status
        )

    return Fault(
        [report, policy(report, on(PULL))],
        "member",
        "dependency-missing",
        f"needs the Secret {namespace}/key, which east lacks",
        by_hand=lambda placing: placing.pull.apply(secret(namespace)) and report,
        then=start_a_run,
    )


def a_secret_that_was_not_sent(namespace):
    web = deployment(namespace, envFrom=[{"secretRef": {"name": "key"}}])
    says = "The control plane has it, but was not told to send it"
    return Fault([web, policy(web, on(PUSH)), secret(namespace)], "member", "dependency-missing", says)


FAULTS = {
    name.replace("_", "-"): make(name.replace("_", "-"))
    for name, make in list(globals().items())
    if getattr(make, "__module__", "") == __name__ and name[0].islower()
}
