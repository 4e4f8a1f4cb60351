"""A kustomization that installs and changes a control plane, for `kubectl apply -k` or a GitOps tool."""

import copy

from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Obj, digest
from fedctl.cert.pki import Pki
from fedctl.config.load.init_file import as_file
from fedctl.config.load.settings import Settings
from fedctl.config.models.config import Config
from fedctl.config.models.state import Adaptations, State
from fedctl.manifests import own_pods
from fedctl.manifests.install import Install
from fedctl.manifests.monitoring.objects import OPERATOR_API
from fedctl.manifests.own_pods import rule
from fedctl.manifests.render import render

NAME = "fedctl-init"
JOBS = f"app={NAME}"
FILES_DIRECTORY = "/etc/fedctl/files"
HEADER = "# Written by `fedctl config export`."
_CONFIG_DIRECTORY, _CONFIG_FILE = "/etc/fedctl/config", "config.yaml"
NAMESPACE_FILE = "namespace.yaml"
_DIGEST = "# Digest of what follows: "
_MANAGING = "get list watch create update patch delete"
_REMARKS = {
    NAMESPACE_FILE: "# Create this once. The keys are deleted with it, so it is no part of the kustomization.\n",
    _CONFIG_FILE: "# You can edit this file. Each change gives a new Job.\n",
}


def _namespace(config: Config, name: str) -> Obj:
    (obj,) = render("host/namespace", {}, name=name, host_path=config.storage == "hostPath")
    obj["metadata"]["annotations"] = {
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    }
    return obj


def _account(namespace: str) -> list[Obj]:
    """It has all that it may have to grant to the scheduled Jobs, so that an edit of the config needs no new role."""
    rules = [
        *rule(
            "",
            "secrets configmaps services serviceaccounts pods persistentvolumeclaims resourcequotas",
            _MANAGING,
        ),
        *rule("", "pods/exec pods/portforward", "get create"),
        *rule("", "namespaces pods/log", "get"),
        *rule("", "events", "list watch"),
        *rule("apps", "deployments statefulsets", _MANAGING),
        *rule("apps", "replicasets", "list"),
        *rule("batch", "cronjobs jobs", _MANAGING),
        *rule("coordination.k8s.io", "leases", _MANAGING),
        *rule("policy", "poddisruptionbudgets", _MANAGING),
        *rule("rbac.authorization.k8s.io", "roles rolebindings", _MANAGING),
        *rule(OPERATOR_API.partition("/")[0], "servicemonitors prometheusrules", _MANAGING),
    ]
    reading = render("export/cluster_role", {}, name=f"{NAME}-{namespace}", account=NAME, namespace=namespace)
    return [*own_pods.account(NAME, namespace, {}, rules), *reading]


def _job(config: Config, namespace: str, files_secret: str, settings: Settings) -> Obj:
    # The image names a user, and a host that assigns the IDs can then do so.
    state = State(install_id="", adaptations=Adaptations(assigned_ids=True))
    volumes: dict[str, tuple[str, Obj]] = {"config": (_CONFIG_DIRECTORY, {"configMap": {"name": NAME}})}
    if files_secret:
        volumes["files"] = FILES_DIRECTORY, {"secret": {"secretName": files_secret}}
    command = ["fedctl", "init", "--config", f"{_CONFIG_DIRECTORY}/{_CONFIG_FILE}", "--namespace", namespace]
    command += ["--skip-phases", "kubeconfig,bootstrap-token"]
    pod = own_pods.template(
        Install(namespace, config, state, Pki()), {"app": NAME}, command, account=NAME, volumes=volumes
    )
    (container,) = pod["spec"]["containers"]
    own_job = {"name": "JOB", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['job-name']"}}}
    superseding = ["fedctl", "config", "supersede", "$(JOB)", "--namespace", namespace]
    pod["spec"]["initContainers"] = [
        # A copy, or the YAML would have anchors.
        copy.deepcopy(container)
        | {"name": "supersede", "command": superseding, "env": [*container.get("env", []), own_job]}
    ]
    # A refusal, with exit code 3, may be about something that another controller has yet to create.
    is_hopeless = {
        "action": "FailJob",
        "onExitCodes": {"containerName": "fedctl", "operator": "In", "values": [2]},
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            # The digest covers a new export even where kustomize adds no suffix.
            "name": f"{NAME}-{digest([settings, pod])[:8]}",
            "namespace": namespace,
            "labels": {"app": NAME},
            "annotations": {
                "internal.config.kubernetes.io/needsHashSuffix": "enabled",
                "fedctl.io/config": "",
            },
        },
        "spec": {"backoffLimit": 10, "podFailurePolicy": {"rules": [is_hopeless]}, "template": pod},
    }


def _kustomization(namespace: str, resources: list[str]) -> Obj:
    """A Job cannot be changed. With the config inside it, the suffix of its name changes with the config."""
    return {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
        "configMapGenerator": [{"name": NAME, "namespace": namespace, "files": [_CONFIG_FILE]}],
        "replacements": [
            {
                "source": {"kind": "ConfigMap", "name": NAME, "fieldPath": f"data.[{_CONFIG_FILE}]"},
                "targets": [
                    {
                        "select": {"kind": "Job", "labelSelector": JOBS},
                        "fieldPaths": ["metadata.annotations.[fedctl.io/config]"],
                    }
                ],
            }
        ],
    }


def files(config: Config, settings: Settings, files_secret: str = "") -> dict[str, str]:
    """By name. `settings` are the config as the Job is to read it."""
    namespace = config.components.api_server.networking.namespace
    resources = {
        "rbac.yaml": _account(namespace),
        "job.yaml": [_job(config, namespace, files_secret, settings)],
    }
    documents = resources | {
        NAMESPACE_FILE: [_namespace(config, namespace)],
        _CONFIG_FILE: [as_file(settings)],
        "kustomization.yaml": [_kustomization(namespace, list(resources))],
    }
    texts = {name: _REMARKS.get(name, "") + dump_yaml(*objects) for name, objects in documents.items()}
    return {name: f"{HEADER}\n{_DIGEST}{digest(text)[:16]}\n{text}" for name, text in texts.items()}


def is_edited(name: str, text: str) -> bool:
    """Release 0.2.0 wrote no digest. Of its files, only the config invites an edit."""
    _, has_digest, rest = text.replace("\r\n", "\n").partition(_DIGEST)
    written, _, content = rest.partition("\n")
    return digest(content)[:16] != written if has_digest else name == _CONFIG_FILE
