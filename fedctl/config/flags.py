"""The flags that set a config field. Help reads this table, so it imports nothing heavy."""

from typing import Literal, NamedTuple

from fedctl.config.components import ADDONS, COMPONENTS, ETCD, SIDECARS, Component
from fedctl.config.releases import DEFAULT_RELEASE, KNOWN

NAMESPACE = "components.karmadaAPIServer.networking.namespace"
NETWORKING = "components.karmadaAPIServer.networking"
PORT = f"{NETWORKING}.port"
ADVERTISE_ADDRESS = "components.karmadaAPIServer.advertiseAddress"

Shape = Literal["text", "blankable", "list", "labels", "annotations", "arguments", "boolean"]


class Flag(NamedTuple):
    spellings: str
    metavar: str
    path: str
    help: str
    shape: Shape = "text"
    """An empty "text" counts as not given, as scripts pass unset variables; "blankable" keeps it."""

    @property
    def name(self) -> str:
        return self.spellings.split()[0]


def _component_flags(component: Component) -> list[Flag]:
    flag, path = f"--{component.flag}", component.setting
    also = f" --{component.name}-extra-args" if component.flag != component.name else ""
    replicas = "Members; more than one needs PVC mode" if component is ETCD else "Number of Pods"
    return [
        Flag(f"{flag}-image", "IMAGE", f"{path}.image", "Full image name; beats every registry flag."),
        Flag(f"{flag}-replicas", "N", f"{path}.replicas", f"{replicas}. Default: 1."),
        Flag(
            f"{flag}-priority-class",
            "NAME",
            f"{path}.priorityClass",
            "Default: system-node-critical; '' for none.",
            "blankable",
        ),
        Flag(
            f"{flag}-extra-args{also}",
            "ARGS",
            f"{path}.extraArgs",
            "--name=value, repeated or with commas; each replaces the default of that name.",
            "arguments",
        ),
    ]


# fmt: off
TOPICS: dict[str, list[Flag]] = {
    "Version": [
        Flag("--karmada-version", "VERSION", "karmadaVersion",
             f"Any of {KNOWN}, or the next with --crds. Default: {DEFAULT_RELEASE.karmada}."),
    ],
    "Availability": [
        Flag("--profile", "NAME", "profile",
             "default, or ha: three etcd members on PVCs, and two of every other component."),
        Flag("--failover", "MODE", "failover",
             "manual, or automatic: Karmada evicts the workloads of a member that is not Ready. Default: manual."),
        Flag("--resource-limits", "K=V,...", "resourceLimits",
             "Limits for every container without its own, such as cpu=2,memory=2Gi. Default: none.", "labels"),
    ],
    "Host cluster": [
        Flag("--kubeconfig", "FILE", "hostCluster.kubeconfig",
             "Default: $KUBECONFIG, then ~/.kube/config, then the Pod's own account."),
        Flag("--context", "NAME", "hostCluster.context", "The kubeconfig's context. Default: the current one."),
        Flag("--namespace -n", "NAME", NAMESPACE,
             "Default: that of the control plane already there, else karmada-system."),
        Flag("--host-cluster-domain", "DOMAIN", "hostCluster.domain", "Default: found from the cluster."),
        Flag("--wait-component-ready-timeout --timeout", "DURATION", "waitComponentReadyTimeout",
             "Longest wait for each component; 0 for no limit. Default: 300."),
    ],
    "Address": [
        Flag("--port -p", "PORT", PORT, "The API server's NodePort. Default: 32443."),
        Flag("--karmada-apiserver-advertise-address", "ADDRESS", ADVERTISE_ADDRESS,
             "The IP or name that kubeconfigs and members connect to. Default: a control-plane node's."),
        Flag("--advertise-port", "PORT", f"{NETWORKING}.advertisePort",
             "The published port, if a load balancer or NAT changes it."),
        Flag("--service-type", "TYPE", f"{NETWORKING}.serviceType",
             "NodePort, LoadBalancer or ClusterIP. Default: NodePort."),
        Flag("--service-annotations", "K=V", "components.karmadaAPIServer.serviceAnnotations",
             "An annotation for the API server's Service; repeat the flag for more.", "annotations"),
        Flag("--load-balancer-class", "NAME", f"{NETWORKING}.loadBalancerClass", "Default: the cluster's own."),
        Flag("--ip-families", "FAMILIES", f"{NETWORKING}.ipFamilies",
             "IPv4, IPv6 or both; the first is published. Default: all that the host has.", "list"),
    ],
    "Images": [
        Flag("--private-image-registry", "REGISTRY", "images.privateRegistry.registry",
             "Take every image from this registry."),
        Flag("--kube-image-registry", "REGISTRY", "images.kubeImageRegistry",
             "Registry for etcd and Kubernetes images; beats the mirror country and the private registry."),
        Flag("--kube-image-mirror-country", "CODE", "images.kubeImageMirrorCountry",
             "cn or global. With cn, fedctl finds mirrors for all images. For etcd and Kubernetes, it beats the "
             "private registry."),
        Flag("--karmada-image-registry", "REGISTRY", "images.karmadaImageRegistry",
             "Registry for Karmada's own images. Default: docker.io/karmada, or the mirror that was found."),
        Flag("--nginx-image-registry", "REGISTRY", "images.nginxImageRegistry",
             "Registry for the member filter's image. Default: docker.io/library, or the mirror that was found."),
        Flag("--kube-image-tag", "TAG", "images.kubeImageTag",
             f"Kubernetes version of the control plane. Default: {DEFAULT_RELEASE.kubernetes}."),
        Flag("--image-pull-policy", "POLICY", "images.imagePullPolicy",
             "Always, IfNotPresent or Never. Default: IfNotPresent."),
        Flag("--image-pull-secrets", "NAMES", "images.imagePullSecrets",
             "Pull Secrets that exist in the namespace, separated by commas.", "list"),
        Flag("--helper-image", "IMAGE", "images.helperImage",
             "An image with a shell, for the Pod that deletes etcd's data. Default: the webhook's image."),
        Flag("--fedctl-image", "IMAGE", "images.fedctlImage",
             "The image that you built from fedctl's Dockerfile. Scheduled Jobs and monitoring need it."),
    ],
    "etcd storage": [
        Flag("--etcd-storage-mode", "MODE", "etcd.local.storageMode",
             "hostPath, emptyDir or PVC. Default: hostPath."),
        Flag("--etcd-data", "PATH", "etcd.local.dataPath",
             "hostPath: the directory on the node. Default: /var/lib/karmada-etcd.", "blankable"),
        Flag("--etcd-node-selector-labels", "K=V,...", "etcd.local.nodeSelectorLabels",
             "hostPath: labels that etcd's node must have.", "labels"),
        Flag("--storage-classes-name", "NAME", "etcd.local.storageClassesName",
             "PVC: the StorageClass. Required, unless --profile ha can take the default one."),
        Flag("--etcd-pvc-size", "SIZE", "etcd.local.pvcSize", "PVC: the size of each volume. Default: 5Gi."),
    ],
    "External etcd": [
        Flag("--external-etcd-servers", "URLS", "etcd.external.endpoints",
             "URLs of an etcd to use in place of fedctl's, separated by commas.", "list"),
        Flag("--external-etcd-ca-cert-path", "FILE", "etcd.external.caFile", "The external etcd's CA (PEM)."),
        Flag("--external-etcd-client-cert-path", "FILE", "etcd.external.certFile", "A client certificate (PEM)."),
        Flag("--external-etcd-client-key-path", "FILE", "etcd.external.keyFile", "That certificate's key (PEM)."),
        Flag("--external-etcd-key-prefix", "PREFIX", "etcd.external.keyPrefix", "Default: /registry."),
    ],
    "Certificates": [
        Flag("--cert-external-ip", "IPS", "certificates.externalIP",
             "More IPs for the API server's certificate, separated by commas.", "list"),
        Flag("--cert-external-dns", "NAMES", "certificates.externalDNS",
             "More DNS names for the API server's certificate, separated by commas.", "list"),
        Flag("--cert-validity-period", "DURATION", "certificates.validityPeriod",
             "Lifetime of all but the CAs. Default: 8760h."),
        Flag("--cert-key-algorithm", "NAME", "certificates.keyAlgorithm",
             "For new keys: ECDSA-P256, RSA-2048, RSA-3072 or RSA-4096. Default: ECDSA-P256."),
        Flag("--ca-cert-file", "FILE", "certificates.caCertFile", "Your own root CA (PEM). Default: a new one."),
        Flag("--ca-key-file", "FILE", "certificates.caKeyFile", "That CA's key (PEM)."),
    ],
    "Encryption at rest": [
        Flag("--encrypt-secrets", "", "encryptSecrets",
             "Encrypt Secrets and Works in etcd. Default: true for a new control plane; a running one stays as it is.",
             "boolean"),
    ],
    "Credentials": [
        Flag("--revocable-admin", "", "revocableAdmin",
             "The kubeconfig is admin through a binding, not as system:masters. Default: on new installs.", "boolean"),
        Flag("--bootstrap-tokens", "", "bootstrapTokens",
             "With =false, no token can register a member; `fedctl invite` still can. Default: true.", "boolean"),
    ],
    "OIDC": [
        Flag("--oidc-issuer-url", "URL", "oidc.issuerURL", "Accept the ID tokens of this provider. Default: none."),
        Flag("--oidc-client-id", "ID", "oidc.clientID", "The audience that those tokens must have."),
        Flag("--oidc-ca-file", "FILE", "oidc.caFile", "The provider's CA (PEM). Default: the public CAs."),
        Flag("--oidc-username-claim", "CLAIM", "oidc.usernameClaim", "The claim with the user's name. Default: sub."),
        Flag("--oidc-username-prefix", "TEXT", "oidc.usernamePrefix",
             "Put before each user's name; - for none. Default: 'oidc:'."),
        Flag("--oidc-groups-claim", "CLAIM", "oidc.groupsClaim", "The claim with the user's groups. Default: groups."),
        Flag("--oidc-groups-prefix", "TEXT", "oidc.groupsPrefix",
             "Put before each group's name; - for none. Default: 'oidc:'."),
        Flag("--oidc-extra-scopes", "SCOPES", "oidc.extraScopes",
             "What `fedctl kubeconfig --oidc` has kubelogin ask for, such as email,groups.", "list"),
    ],
    "Audit log": [
        Flag("--audit", "", "audit.enabled",
             "Write an audit log into the API server's Pod log. Default: only if you give a policy.", "boolean"),
        Flag("--audit-policy-file", "FILE", "audit.policyFile",
             "Your own audit policy. Pass it again after an edit. Default: fedctl's."),
    ],
    "Scheduled maintenance": [
        Flag("--backup-schedule", "CRON", "maintenance.backup.schedule",
             "When to back up, in UTC, such as '0 2 * * *'. Default: never."),
        Flag("--backup-destination", "URL", "maintenance.backup.destination",
             "s3://BUCKET/PREFIX/, or pvc://NAME for a PVC of yours in the namespace."),
        Flag("--backup-keep", "N", "maintenance.backup.keep", "How many backups stay there. Default: 7."),
        Flag("--backup-recipients", "KEYS", "maintenance.backup.recipients",
             "The age or SSH public keys that scheduled backups are encrypted to, separated by commas.", "list"),
        Flag("--backup-credentials-secret", "NAME", "maintenance.backup.credentialsSecret",
             "A Secret whose keys become variables such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."),
        Flag("--drill-schedule", "CRON", "maintenance.drill.schedule",
             "When to prove the newest backup with a drill. Default: never."),
        Flag("--drill-identity-secret", "NAME", "maintenance.drill.identitySecret",
             "A Secret whose key `identity` has the private key for one of the recipients."),
        Flag("--defrag-schedule", "CRON", "maintenance.defrag.schedule", "When to defragment etcd. Default: never."),
        Flag("--renewal-schedule", "CRON", "maintenance.renewal.schedule",
             "When to renew the certificates, if they are due. Default: never."),
        Flag("--renewal-within", "DURATION", "maintenance.renewal.within",
             "They are due with this long left. Default: a third of their lifetime."),
    ],
    "CRDs": [
        Flag("--crds", "SOURCE", "karmadaCRDs", "A directory, archive or URL. Default: the CRDs built in."),
        Flag("--crds-sha256", "DIGEST", "karmadaCRDsSHA256", "The SHA-256 that the archive must have."),
    ],
    "Local files": [
        Flag("--karmada-data -d", "DIR", "karmadaDataPath",
             "Where to write karmada-apiserver.config. Default: a directory under ~/.local/share/fedctl."),
        Flag("--karmada-pki", "DIR", "karmadaPKIPath",
             "Also write the keys and certificates here. Default: they stay in the host cluster only."),
    ],
    **{f"Component {component.name}": _component_flags(component) for component in COMPONENTS},
    **{f"Component {sidecar.name}": _component_flags(sidecar)[:1] for sidecar in SIDECARS.values()},
}
# fmt: on


def _addon_flags(addon: Component) -> list[Flag]:
    """karmadactl shortens an add-on's name differently for each of its flags."""
    short = addon.name.removeprefix("karmada-").removeprefix("scheduler-")
    spellings = {"replicas": f"--karmada-{short}-replicas", "priorityClass": f"--{short}-priority-class"}
    return [
        flag._replace(spellings=spellings.get(flag.path.rpartition(".")[2], flag.spellings))
        for flag in _component_flags(addon)
    ]


# fmt: off
ADDON_TOPICS = {
    **{f"Add-on {addon.name}": _addon_flags(addon) for addon in ADDONS},
    "Add-on monitoring": [
        Flag("--prometheus-operator", "", "addons.monitoring.prometheusOperator",
             "Create ServiceMonitors and a PrometheusRule. Default: if the host has their CRDs.", "boolean"),
        Flag("--monitoring-labels", "K=V,...", "addons.monitoring.labels",
             "Labels by which your Prometheus selects those objects, such as release=prometheus.", "labels"),
        Flag("--monitoring-schedule", "CRON", "addons.monitoring.schedule",
             "When fedctl's own metrics are refreshed. Default: every two minutes."),
        Flag("--monitoring-docs-url", "URL", "addons.monitoring.docsURL",
             "Where your team reads fedctl's docs directory. Each alert links to its runbook there."),
    ],
}
# fmt: on

FLAGS = {flag.path: flag for flags in (TOPICS | ADDON_TOPICS).values() for flag in flags}


_WAIT = "waitComponentReadyTimeout"
FEW_SETTINGS = {
    "abort": (_WAIT,),
    "addons": ("addons.", "images.fedctlImage", _WAIT),
    "certs renew": ("certificates.validityPeriod", "certificates.keyAlgorithm", "karmadaDataPath", _WAIT),
    "certs rotate-ca": ("certificates.caCertFile", "certificates.caKeyFile", "karmadaDataPath", _WAIT),
    "encryption rotate": (_WAIT,),
    "etcd replace": (_WAIT,),
}
"""How the paths begin of the only settings that each of these takes."""


def only(*paths: str) -> dict[str, list[Flag]]:
    """The one topic of a command that takes just a few settings."""
    return {"Settings": [FLAGS[path] for path in paths]}


def flag_for(path: str) -> str:
    """How to call a setting in a message: by its flag, if it has one."""
    return FLAGS[path].name if path in FLAGS else path
