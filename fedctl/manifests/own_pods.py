"""The Pod templates that run fedctl's own image."""

from collections.abc import Mapping, Sequence

from fedctl.base.objects import MANAGED_BY_LABEL, Obj
from fedctl.config.components import Requests
from fedctl.manifests import host, pod, resources
from fedctl.manifests.install import Install
from fedctl.manifests.render import render

_REQUESTS = Requests("50m", "128Mi")
# Where a node's role and an EKS Pod identity are asked for. No proxy can reach them.
_AWS_CREDENTIALS = ("169.254.169.254", "169.254.170.23")


def template(
    install: Install,
    labels: Mapping[str, str],
    command: Sequence[str],
    *,
    account: str = "",
    volumes: Mapping[str, tuple[str, Obj]] = {},
) -> Obj:
    """`volumes` has each one's mount path and source, by name. With an `account`, it is a Job's Pod.

    It lacks the install's label, so nothing waits for a finished one to stop.
    """
    config, settings = install.config, install.config.maintenance
    # In a Pod, the host's own API server is reached at an IP that only the kubelet knows.
    inside = ["$(KUBERNETES_SERVICE_HOST)", f".{install.state.domain}", *_AWS_CREDENTIALS]
    own_resources = {"resources": settings.resources.explicit()}
    (made,) = render(
        "host/fedctl_pod",
        {MANAGED_BY_LABEL: "fedctl", **labels},
        **host.pod_values(install, on_etcd_folder=False),
        image=config.images.fedctl_image,
        command=list(command),
        env=pod.environment(settings.env, config.proxy, inside) if account else [],
        resources=resources.completed(own_resources, _REQUESTS, config.resource_limits)["resources"],
        node_selector=settings.node_selector,
        tolerations=[entry.explicit() for entry in settings.tolerations] + host.CONTROL_PLANE_TOLERATIONS,
        mounts=[{"name": name, "mountPath": path} for name, (path, _) in volumes.items()],
        volumes=[{"name": name, **source} for name, (_, source) in volumes.items()],
    )
    if account:
        made["spec"] |= {
            "serviceAccountName": account,
            "automountServiceAccountToken": True,
            "restartPolicy": "Never",
        }
    return made


def rule(group: str, resources: str, verbs: str, names: Sequence[str] | None = None) -> list[Obj]:
    """Of a Role; the resources and verbs are separated by spaces. No `names` at all give no rule."""
    entry = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    return [entry] if names is None else [entry | {"resourceNames": sorted(names)}] if names else []


def account(
    name: str,
    namespace: str,
    labels: Mapping[str, str],
    rules: list[Obj],
    annotations: Mapping[str, str] = {},
) -> list[Obj]:
    """A ServiceAccount, its Role and their binding."""
    return render(
        "host/account", labels, name=name, namespace=namespace, rules=rules, annotations=dict(annotations)
    )
