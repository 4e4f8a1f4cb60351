"""Stand-ins for the Helm chart and the operator, which CI lacks: an etcd and an API server in the layout of each.

The other workloads have no replicas. tests/karmada/test_adopt_installers.py adopts the real ones.
"""

from datetime import timedelta

from fedctl.base.objects import encode, secret_text
from fedctl.cert import issue, pem
from fedctl.cert.pki import issue_pair
from fedctl.cert.table import Leaf
from tests.lab import images
from tests.support import stand_in_karmadactl
from tests.support.placing import thing

_COMPONENTS = ("aggregated-apiserver", "controller-manager", "scheduler", "webhook")
OPERATORS_CRD = thing(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "karmadas.operator.karmada.io",
    spec={
        "group": "operator.karmada.io",
        "scope": "Namespaced",
        "names": {"kind": "Karmada", "plural": "karmadas"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
)


def _keys(authorities, leaves):
    """Each of `leaves` is a name, its signer and its hosts."""
    made = {name: issue.new_authority("ca", issue.new_key()) for name in authorities}
    files = {f"{name}.crt": pem.certificate_text(own.certificate) for name, own in made.items()}
    files |= {f"{name}.key": pem.key_text(own.key) for name, own in made.items()}
    for name, signer, hosts in leaves:
        leaf = Leaf(name, signer, "system:admin", "both", "system:masters")
        files |= issue_pair(leaf, made[signer], timedelta(days=1), [*hosts, "127.0.0.1"], "RSA-2048")
    return files


class _Installer:
    """`prefix` starts most names. `etcd_folder` is for the chart, whose etcd is on a node's directory."""

    def __init__(self, namespace, prefix, address, port):
        self.namespace, self.prefix, self.address, self.port = namespace, prefix, address, port

    def _object(self, kind, name, component="", **rest):
        group = {"Deployment": "apps/v1", "StatefulSet": "apps/v1"}.get(kind, "v1")
        obj = thing(group, kind, name, self.namespace, self.labels_of(component) if component else {}, **rest)
        return self.marked(obj)

    def _secret(self, name, files):
        return thing(
            "v1", "Secret", name, self.namespace, data={key: encode(text) for key, text in files.items()}
        )

    def _service(self, name, component, **spec):
        return self._object("Service", name, component, spec={"selector": self.labels_of(component), **spec})

    def _workload(self, name, component, image, arguments=None, mounts=None, port=None, kind="Deployment"):
        """`mounts` are the volumes, by their paths."""
        obj = stand_in_karmadactl.workload(name, image, arguments, port, kind)
        pod, labels = obj["spec"]["template"]["spec"], self.labels_of(component)
        volumes = {
            path: {"name": f"volume-{at}"} | volume
            for at, (path, volume) in enumerate((mounts or {}).items())
        }
        pod["volumes"] = list(volumes.values())
        pod["containers"][0]["volumeMounts"] = [
            {"name": own["name"], "mountPath": path} for path, own in volumes.items()
        ]
        spec = obj["spec"] | {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        return self._object(
            kind, name, component, spec=spec | ({"serviceName": name} if kind == "StatefulSet" else {})
        )

    def _etcd(self, name, directory, secret, authority, leaf, data):
        arguments = {
            "listen-client-urls": "https://0.0.0.0:2379",
            "advertise-client-urls": f"https://{name}-client:2379",
            "client-cert-auth": "true",
            "trusted-ca-file": f"{directory}/{authority}.crt",
            "cert-file": f"{directory}/{leaf}.crt",
            "key-file": f"{directory}/{leaf}.key",
            "data-dir": "/var/lib/etcd",
        }
        mounts = {
            directory: {"secret": {"secretName": secret}},
            "/var/lib/etcd": {"name": "etcd-data"} | data,
        }
        image = f"registry.k8s.io/etcd:{images.ETCD_TAG}"
        return [
            self._service(name, "etcd", clusterIP="None", ports=[{"port": 2380}]),
            self._service(f"{name}-client", "etcd", ports=[{"port": 2379}]),
            self._workload(name, "etcd", image, arguments, mounts, 2379, "StatefulSet"),
        ]

    def _deployments(self, directory, files, etcd, port_name):
        """`files` are those of the API server's flags."""
        arguments = stand_in_karmadactl.API_SERVER_ARGUMENTS | {
            flag: f"{directory}/{file}" for flag, file in files.items()
        }
        arguments |= {"etcd-servers": f"https://{etcd}-client.{self.namespace}.svc.cluster.local:2379"}
        arguments |= {
            flag: f"{directory}/karmada.key"
            for flag in arguments
            if flag.endswith(("account-key-file", "signing-key-file"))
        }
        mounts, name = (
            {directory: {"secret": {"secretName": f"{self.prefix}-cert"}}},
            f"{self.prefix}-apiserver",
        )
        ports = [{"name": port_name, "port": 5443, "nodePort": self.port}]
        kube = "registry.k8s.io/{}:" + images.KUBE_TAG
        return [
            self._service(name, "karmada-apiserver", type="NodePort", ports=ports),
            self._workload(name, "karmada-apiserver", kube.format("kube-apiserver"), arguments, mounts, 5443),
            self._workload(
                f"{self.prefix}-kube-controller-manager",
                "kube-controller-manager",
                kube.format("kube-controller-manager"),
            ),
            *(
                self._workload(
                    f"{self.prefix}-{part}", f"karmada-{part}", images.karmada_image_name(f"karmada-{part}")
                )
                for part in _COMPONENTS
            ),
        ]

    def install(self, plane):
        made = self.objects()
        files = secret_text(made[0])
        return stand_in_karmadactl.start(plane, made, files[f"{self.authority}.crt"], files)


class Chart(_Installer):
    authority = "server-ca"

    def __init__(self, namespace, prefix, address, port, etcd_folder):
        super().__init__(namespace, prefix, address, port)
        self.etcd_folder = etcd_folder

    def labels_of(self, component):
        return {"app": component}

    def marked(self, obj):
        obj["metadata"]["labels"] = obj["metadata"]["labels"] | {"app.kubernetes.io/managed-by": "Helm"}
        obj["metadata"]["annotations"] = {
            "meta.helm.sh/release-name": self.prefix,
            "meta.helm.sh/release-namespace": self.namespace,
        }
        return obj

    def objects(self):
        """The Secret with the keys comes first."""
        hosts = [f"*.{self.namespace}.svc.cluster.local", self.address]
        files = _keys(
            ["server-ca", "front-proxy-ca"],
            [("karmada", "server-ca", hosts), ("front-proxy-client", "front-proxy-ca", [])],
        )
        del files["front-proxy-ca.key"]
        flags = dict.fromkeys(("client-ca-file", "etcd-cafile"), "server-ca.crt")
        flags |= dict.fromkeys(("tls-cert-file", "etcd-certfile"), "karmada.crt")
        flags |= dict.fromkeys(("tls-private-key-file", "etcd-keyfile"), "karmada.key")
        data = {"hostPath": {"path": self.etcd_folder, "type": "DirectoryOrCreate"}}
        record = thing(
            "v1",
            "Secret",
            f"sh.helm.release.v1.{self.prefix}.v1",
            self.namespace,
            {"owner": "helm", "name": self.prefix},
        )
        return [
            self._secret(f"{self.prefix}-cert", files),
            record,
            thing("v1", "ServiceAccount", f"{self.prefix}-hook-job", self.namespace),
            *self._etcd(
                "etcd", "/etc/kubernetes/pki/etcd", f"{self.prefix}-cert", "server-ca", "karmada", data
            ),
            *self._deployments("/etc/kubernetes/pki", flags, "etcd", f"{self.prefix}-apiserver"),
        ]


class Operator(_Installer):
    authority = "ca"

    def labels_of(self, component):
        return {
            "app.kubernetes.io/name": component,
            "app.kubernetes.io/instance": self.prefix.removesuffix("-karmada"),
        }

    def marked(self, obj):
        obj["metadata"]["labels"] = obj["metadata"]["labels"] | {
            "app.kubernetes.io/managed-by": "karmada-operator"
        }
        return obj

    def objects(self):
        """The Secret with the keys comes first."""
        etcd = f"{self.prefix}-etcd"
        leaves = [("karmada", "ca", []), ("apiserver", "ca", [self.address]), ("etcd-client", "etcd-ca", [])]
        leaves.append(("etcd-server", "etcd-ca", [f"{etcd}-client.{self.namespace}.svc.cluster.local"]))
        files = _keys(["ca", "front-proxy-ca", "etcd-ca"], leaves)
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        own = thing(
            "operator.karmada.io/v1alpha1",
            "Karmada",
            self.prefix.removesuffix("-karmada"),
            self.namespace,
            status=status,
        )
        own["metadata"]["finalizers"] = ["operator.karmada.io/finalizer"]
        return [
            self._secret(f"{self.prefix}-cert", files),
            self._secret(
                f"{etcd}-cert", {name: text for name, text in files.items() if name.startswith("etcd-")}
            ),
            own,
            *self._etcd(
                etcd, "/etc/karmada/pki/etcd", f"{etcd}-cert", "etcd-ca", "etcd-server", {"emptyDir": {}}
            ),
            *self._deployments("/etc/karmada/pki", {}, etcd, "client"),
        ]
