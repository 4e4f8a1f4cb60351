"""The objects that fedctl puts into the control plane's own API server."""

from typing import NamedTuple

from fedctl.base.objects import Obj, Ref, encode
from fedctl.cert import kubeconfig, storage_keys
from fedctl.cert.table import ADMIN_GROUP, leaf
from fedctl.config.components import KARMADA_NAMESPACE, WEBHOOK, Component
from fedctl.config.evictions import evicts_under
from fedctl.config.releases import REGISTRIES_FOR_CHINA
from fedctl.config.well_known import ADMIN_USER, BOOTSTRAP_GROUP, FAILOVER_POLICY, MARKER
from fedctl.manifests import crds, member_filter
from fedctl.manifests.install import Install
from fedctl.manifests.render import labelled, render

ADMIN_BINDING = Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "fedctl-admin")
AGENT_DEFAULTS = Ref("v1", "ConfigMap", "fedctl-agent-defaults", "kube-public")
TOKENS_ARE_OFF = "bootstrapTokensAreOff"
"""A key of AGENT_DEFAULTS, for commands that have only the control plane's kubeconfig."""
HAS_MEMBER_FILTER = "hasMemberFilter"
REGISTRIES_TO_TRY = "registriesToTry"
"""Two more, for those who register."""
BOOTSTRAP_BINDING = Ref(
    "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "system:karmada:agent-bootstrap"
)


class Hook(NamedTuple):
    kind: str
    group: str
    scope: str = "Namespaced"
    name: str = ""
    operations: tuple[str, ...] = ("CREATE", "UPDATE")
    side_effects: str = "None"
    timeout: int = 3

    @property
    def resource(self) -> str:
        if self.kind.endswith("y"):
            return f"{self.kind[:-1]}ies"
        return self.kind + ("es" if self.kind.endswith("s") else "s")


_POLICIES = (
    Hook("propagationpolicy", "policy"),
    Hook("clusterpropagationpolicy", "policy", "Cluster"),
    Hook("overridepolicy", "policy"),
    Hook("multiclusterservice", "networking"),
)
MUTATING = (
    *_POLICIES,
    Hook("resourcebinding", "work", operations=("CREATE",)),
    Hook("clusterresourcebinding", "work", "Cluster", operations=("CREATE",)),
    Hook("work", "work"),
    Hook("federatedhpa", "autoscaling", name="autoscaling"),
)
VALIDATING = (
    *_POLICIES,
    Hook("clusteroverridepolicy", "policy", "Cluster"),
    Hook("clustertaintpolicy", "policy", "Cluster"),
    Hook("federatedresourcequota", "policy"),
    Hook("multiclusteringress", "networking"),
    Hook("federatedhpa", "autoscaling"),
    Hook("cronfederatedhpa", "autoscaling"),
    Hook("resourcebinding", "work", side_effects="NoneOnDryRun"),
    Hook("resourceinterpreterwebhookconfiguration", "config", "Cluster", name="config"),
    Hook("resourceinterpretercustomization", "config", "Cluster", timeout=10),
)


def _webhook_url(install: Install) -> str:
    return f"https://{WEBHOOK.name}.{install.namespace}.svc:443"


def marker(install: Install) -> Obj:
    """Tells a later run whose data etcd holds, and one that cannot see the host how this Karmada behaves."""
    metadata = {"name": MARKER.name, "namespace": MARKER.namespace}
    key = storage_keys.goal(install.pki, install.config)
    behaviour = {
        "karmadaVersion": install.state.karmada_version,
        "evicts": str(evicts_under(install.config)).lower(),
        "estimates": str(bool(install.config.estimated)).lower(),
    }
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"ca": install.pki.ca_hash} | ({"encryptedWith": key} if key else {}) | behaviour,
    }


def namespaces(install: Install) -> list[Obj]:
    # Agents keep their Leases in karmada-system, wherever the control plane runs.
    names = dict.fromkeys([KARMADA_NAMESPACE, install.namespace])
    return render("control_plane/namespaces", install.labels, names=list(names))


def rbac(install: Install) -> list[Obj]:
    clients = [
        entry.identity for entry in install.config.running if entry.origin == "karmada" and entry.identity
    ]
    users = {client.removesuffix("-client"): leaf(client).common_name for client in clients}
    return [
        *render("control_plane/component_rbac", install.labels, users=users, namespace=install.namespace),
        *render("control_plane/user_rbac", install.labels),
        *admin_rbac(install),
        *member_filter.role(install),
    ]


def admin_rbac(install: Install) -> list[Obj]:
    if ADMIN_GROUP not in install.pki:
        return []
    values = {"binding": ADMIN_BINDING.name, "user": ADMIN_USER, "group": install.pki[ADMIN_GROUP]}
    return render("control_plane/admin_rbac", install.labels, **values)


def definitions(install: Install, plain: list[Obj]) -> list[Obj]:
    converting = crds.with_conversion(plain, f"{_webhook_url(install)}/convert", install.pki.trusted())
    return [labelled(definition, install.labels) for definition in converting]


def webhooks(install: Install) -> list[Obj]:
    return render(
        "control_plane/webhooks",
        install.labels,
        url=_webhook_url(install),
        ca_bundle=encode(install.pki.trusted()),
        mutating=MUTATING,
        validating=VALIDATING,
    )


def api_services(component: Component, install: Install) -> list[Obj]:
    """The ExternalName Service, then the APIServices that point at it."""
    return render(
        "control_plane/api_service",
        install.labels,
        name=component.name,
        apis=component.apis,
        namespace=install.namespace,
        host=install.service_host(component),
        ca_bundle=encode(install.pki.trusted()),
    )


def bootstrap(install: Install) -> list[Obj]:
    """What a member needs in order to find the control plane and ask for a certificate."""
    info = kubeconfig.cluster_info(install.server, install.pki.trusted())
    images = install.config.images
    # A member may reach other registries than the host does.
    is_open = images.looks_for_mirrors and images.karmada_registry in ("", *REGISTRIES_FOR_CHINA["karmada"])
    agent = {
        "format": "1",
        "version": install.state.karmada_version,
        "privateImageRegistry": "" if is_open else images.karmada_registry,
        "imagePullPolicy": images.image_pull_policy,
        "imagePullSecrets": ",".join(images.image_pull_secrets),
        HAS_MEMBER_FILTER: "true",
    }
    agent |= {REGISTRIES_TO_TRY: ",".join(REGISTRIES_FOR_CHINA["karmada"])} if is_open else {}
    agent |= {"takesPlainNames": "true"} if install.state.takes_plain_names else {}
    takes_tokens = install.config.bootstrap_tokens
    agent |= {} if takes_tokens else {TOKENS_ARE_OFF: "true"}
    values = {"cluster_info": info, "group": BOOTSTRAP_GROUP, "defaults": AGENT_DEFAULTS, "agent": agent}
    return render("control_plane/bootstrap", install.labels, **values, takes_tokens=takes_tokens)


def registration_policy(install: Install) -> list[Obj]:
    return render("control_plane/registration_policy", install.labels)


def registration_rights(install: Install) -> list[Obj]:
    return (
        render("control_plane/registration_rights", install.labels) if install.config.bootstrap_tokens else []
    )


def failover(install: Install) -> list[Obj]:
    is_on = install.config.failover == "automatic"
    return render("control_plane/failover", install.labels, name=FAILOVER_POLICY.name) if is_on else []


def dry_run_policy() -> Obj:
    """Only ever created as a dry run, to see the webhook answer."""
    return render("control_plane/trial_policy", {}, namespace=KARMADA_NAMESPACE)[0]
