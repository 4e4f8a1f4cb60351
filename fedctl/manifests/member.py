"""The objects that make a cluster a member: some in it, some in the control plane."""

from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, dig, digest, secret
from fedctl.config.models.member import CLUSTER_NAMESPACE, EXECUTION_PREFIX, Member
from fedctl.config.well_known import ADMIN_USER, CLUSTERS
from fedctl.manifests import arguments, pod, resources
from fedctl.manifests.host import CONTROL_PLANE_TOLERATIONS, UNPRIVILEGED_USER
from fedctl.manifests.render import render

OWNER = {MANAGED_BY_LABEL: "fedctl", "karmada.io/system": "true"}
AGENT = "karmada-agent"
AGENT_KUBECONFIG = "karmada-kubeconfig"
"""The name of the Secret, and of the key in it."""
AGENT_GROUP = "system:karmada:agents"
REGISTERING = "fedctl.io/registering"
"""On an agent's ClusterRoleBinding: the user whom the member filter lets write the whole Cluster, once."""
INVITATION_FOR = "fedctl.io/invitation-for"
"""A label of an invitation's signing request."""
_AGENT_PREFIX = "system:karmada:agent:"
IMPERSONATOR = "karmada-impersonator"
_AGENT_DIRECTORY = "/etc/kubeconfig"
_HEALTH_PORT = 10357
# The agent reads its kubeconfig only as it starts. The kubelet creates the termination log for each start.
_LIVENESS_SCRIPT = (
    f"if [ {_AGENT_DIRECTORY}/{AGENT_KUBECONFIG} -nt /dev/termination-log ]; then "
    "echo the agent has a new certificate, and must restart to load it; exit 1; fi; "
    f"unset http_proxy; wget -q -O /dev/null http://127.0.0.1:{_HEALTH_PORT}/healthz"
)


def agent_user(name: str, key_hash: str = "") -> str:
    """With the hash of its first key, only that key's holder can ask for the name. Without, it is a plain name."""
    return f"{_AGENT_PREFIX}{name}" + (f":{key_hash.removeprefix('sha256:')[:32]}" if key_hash else "")


def member_of(user: str) -> str:
    """Empty for a user who is no agent."""
    return user.removeprefix(_AGENT_PREFIX).partition(":")[0] if user.startswith(_AGENT_PREFIX) else ""


def agent_binding(name: str) -> Ref:
    return Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", f"system:karmada:{name}:agent")


GENERATOR = agent_user("rbac-generator")


def execution_space(name: str) -> str:
    return f"{EXECUTION_PREFIX}{name}"


def namespace(name: str, *, in_control_plane: bool = False) -> Obj:
    labels = OWNER | ({"namespace.karmada.io/skip-auto-propagation": "true"} if in_control_plane else {})
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def accounts(name: str, cluster_namespace: str) -> list[Obj]:
    """In the member: the two ServiceAccounts through which the control plane acts, and the first one's role."""
    return render("member/accounts", OWNER, name=name, namespace=cluster_namespace, admin=ADMIN_USER)


def account_tokens(name: str, cluster_namespace: str) -> list[Obj]:
    """In the member: the Secrets that Kubernetes fills with those accounts' tokens."""
    return render(
        "member/account_tokens",
        OWNER,
        accounts=[f"karmada-{name}", IMPERSONATOR],
        namespace=cluster_namespace,
    )


def agent_roles(
    name: str, cluster_namespace: str, user: str = "", *, owner: Obj | None = None, invited: str = ""
) -> list[Obj]:
    """In the control plane: all that one agent may do. They are deleted with their `owner`, the Cluster.

    The `invited` user has them too, and alone once it has registered.
    """
    users = list(dict.fromkeys(filter(None, [user, invited]))) or [agent_user(name)]
    values = {"name": name, "users": users, "execution_space": execution_space(name)}
    objects = render("member/agent_roles", OWNER, **values, cluster_namespace=cluster_namespace)
    for obj in objects:
        obj["metadata"] |= {"ownerReferences": [owner_reference(owner)]} if owner else {}
        if invited and Ref.of(obj) == agent_binding(name):
            obj["metadata"]["annotations"] = {REGISTERING: invited}
    return objects


def user_in(binding: Obj | None) -> str:
    """The agent that has a member's roles now. Empty if none has."""
    users = (entry["name"] for entry in dig(binding, "subjects", default=[]) if entry["kind"] == "User")
    return next(filter(member_of, users), "")


def owner_reference(cluster: Obj) -> Obj:
    metadata = cluster["metadata"]
    return {
        "apiVersion": CLUSTERS.api_version,
        "kind": CLUSTERS.kind,
        "name": metadata["name"],
        "uid": metadata.get("uid", ""),
    }


def name_record(name: str) -> Obj:
    """In the control plane, as the member filter writes it: a certificate exists for this plain name."""
    labels = {MANAGED_BY_LABEL: "fedctl"}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"fedctl-agent-of-{name}", "namespace": "kube-system", "labels": labels},
        "data": {"format": "1", "user": agent_user(name), "plainNameIssued": "true"},
    }


def invitation(member: str, request: str, signer: str) -> list[Obj]:
    """In the control plane: first a ServiceAccount, then its permission to approve that one signing request."""
    values = {"member": member, "request": request, "signer": signer}
    return render("member/invitation", OWNER, **values, namespace=CLUSTER_NAMESPACE)


def agent_kubeconfig(agent_namespace: str, text: str) -> Obj:
    return secret(AGENT_KUBECONFIG, agent_namespace, OWNER, {AGENT_KUBECONFIG: text})


def agent_refs(agent_namespace: str) -> list[Ref]:
    """In the member: the agent's objects, under the names that karmadactl gives them too."""
    rbac = "rbac.authorization.k8s.io/v1"
    return [
        Ref("apps/v1", "Deployment", AGENT, agent_namespace),
        Ref("v1", "Secret", AGENT_KUBECONFIG, agent_namespace),
        Ref("v1", "ServiceAccount", f"{AGENT}-sa", agent_namespace),
        Ref(rbac, "ClusterRoleBinding", AGENT),
        Ref(rbac, "ClusterRole", AGENT),
    ]


def agent_lease(name: str) -> Ref:
    # Of the control plane's namespaces, only this one is sure to exist, whoever installed it and where.
    return Ref("coordination.k8s.io/v1", "Lease", f"{AGENT}-{name}", CLUSTER_NAMESPACE)


def agent_arguments(member: Member, spec: Obj) -> arguments.Arguments:
    """The agent writes these back into its Cluster when it starts, so they repeat that `spec`."""
    agent = member.agent
    defaults = {
        "karmada-kubeconfig": f"{_AGENT_DIRECTORY}/{AGENT_KUBECONFIG}",
        "karmada-kubeconfig-namespace": agent.namespace,
        "cluster-name": member.name,
        "cluster-namespace": member.cluster_namespace,
        "cluster-api-endpoint": spec["apiEndpoint"],
        "proxy-server-address": spec.get("proxyURL"),
        "cluster-provider": spec.get("provider"),
        "cluster-region": spec.get("region"),
        "cluster-zones": ",".join(spec.get("zones", [])),
        "controllers": "*,certRotation" if agent.cert_rotation else "*",
        "leader-elect-resource-namespace": agent_lease(member.name).namespace,
        "metrics-bind-address": ":8080",
        "health-probe-bind-address": f":{_HEALTH_PORT}",
    }
    given = {flag: arguments.as_text(value) for flag, value in defaults.items() if value}
    return arguments.with_extra(given, agent.extra_args)


def agent(
    member: Member,
    spec: Obj,
    image: str,
    credential: str,
    *,
    assigned_ids: bool = False,
    requests: bool = False,
    reloads: bool = False,
) -> list[Obj]:
    """Its account and role and, last, its Deployment. A new `credential` mark restarts it."""
    settings = member.agent
    mounts, volumes = pod.mounts_and_volumes(settings.extra_mounts)
    own = {"resources": settings.resources.explicit()}
    return render(
        "member/agent",
        OWNER,
        namespace=settings.namespace,
        settings=settings,
        image=image,
        command=arguments.command_line(f"/bin/{AGENT}", agent_arguments(member, spec)),
        credential=digest(credential),
        # In a Pod, the member's own API server is reached at an IP that only the kubelet knows.
        env=pod.environment(settings.env, settings.proxy, exempt=["$(KUBERNETES_SERVICE_HOST)"]),
        resources=resources.completed(own, resources.AGENT if requests else None, {})["resources"],
        tolerations=CONTROL_PLANE_TOLERATIONS + [entry.explicit() for entry in settings.tolerations],
        mounts=[{"name": "kubeconfig", "mountPath": _AGENT_DIRECTORY, "readOnly": True}, *mounts],
        volumes=[
            {"name": "kubeconfig", "secret": {"secretName": AGENT_KUBECONFIG, "defaultMode": 0o440}},
            *volumes,
        ],
        user=None if assigned_ids else UNPRIVILEGED_USER,
        health_port=_HEALTH_PORT,
        liveness_script=_LIVENESS_SCRIPT if reloads and settings.cert_rotation else "",
    )
