"""A stand-in for `karmadactl init`, which CI lacks: an etcd and an API server under its names, labels and arguments.

Its other workloads have no replicas. tests/karmada/test_adopt.py compares the arguments with the real ones.
"""

from datetime import timedelta

from fedctl.base.objects import encode, secret_text
from fedctl.cert import issue, pem
from fedctl.cert.kubeconfig import kubeconfig
from fedctl.cert.pki import issue_pair
from fedctl.cert.table import Leaf
from fedctl.manifests.crds import bundled
from tests.lab import images
from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.planes import KARMADA_PROGRAMS

PKI = "/etc/karmada/pki"
ETCD_ARGUMENTS = {
    "name": "etcd-0",
    "data-dir": "/var/lib/karmada-etcd",
    "listen-client-urls": "https://$(POD_IP):2379,http://127.0.0.1:2379",
    "listen-peer-urls": "http://$(POD_IP):2380",
    "advertise-client-urls": "https://$(POD_IP):2379",
    "client-cert-auth": "true",
    "cert-file": f"{PKI}/etcd-server.crt",
    "key-file": f"{PKI}/etcd-server.key",
    "trusted-ca-file": f"{PKI}/etcd-ca.crt",
}
API_SERVER_ARGUMENTS = {
    "authorization-mode": "Node,RBAC",
    "client-ca-file": f"{PKI}/ca.crt",
    "etcd-cafile": f"{PKI}/etcd-ca.crt",
    "etcd-certfile": f"{PKI}/etcd-client.crt",
    "etcd-keyfile": f"{PKI}/etcd-client.key",
    "secure-port": "5443",
    "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
    "service-account-key-file": f"{PKI}/karmada.key",
    "service-account-signing-key-file": f"{PKI}/karmada.key",
    "service-cluster-ip-range": "10.96.0.0/12",
    "tls-cert-file": f"{PKI}/apiserver.crt",
    "tls-private-key-file": f"{PKI}/apiserver.key",
}


def _keys(address, etcd_name):
    authorities = {
        name: issue.new_authority(name, issue.new_key()) for name in ("ca", "etcd-ca", "front-proxy-ca")
    }
    files = {}
    for name, authority in authorities.items():
        files |= {
            f"{name}.crt": pem.certificate_text(authority.certificate),
            f"{name}.key": pem.key_text(authority.key),
        }
    for leaf, names in (
        (Leaf("karmada", "ca", "system:admin", group="system:masters"), []),
        (Leaf("apiserver", "ca", "karmada-apiserver", "server"), [address]),
        (Leaf("etcd-server", "etcd-ca", "karmada-etcd-server", "both"), [etcd_name]),
        (Leaf("etcd-client", "etcd-ca", "karmada-etcd-client"), []),
    ):
        files |= issue_pair(leaf, authorities[leaf.signer], timedelta(days=1), names, "RSA-2048")
    return files


def _object(kind, name, **rest):
    metadata = {"name": name, "labels": {"karmada.io/bootstrapping": "app-defaults"}}
    return {
        "apiVersion": "v1" if kind in ("Secret", "Service") else "apps/v1",
        "kind": kind,
        "metadata": metadata,
        **rest,
    }


def workload(name, image, arguments=None, port=None, kind="Deployment"):
    container = {
        "name": name,
        "image": image,
        "command": [
            image.rpartition("/")[2].partition(":")[0],
            *(f"--{k}={v}" for k, v in (arguments or {}).items()),
        ],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "volumeMounts": [{"name": "certs", "mountPath": PKI}],
        **({"readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1}} if port else {}),
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": "certs", "secret": {"secretName": "karmada-cert"}}],
        "priorityClassName": "system-node-critical",
        "terminationGracePeriodSeconds": 1,
    }
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return _object(
        kind,
        name,
        spec={"replicas": int(bool(port)), "selector": {"matchLabels": labels}, "template": template},
    )


def objects(namespace, address, port, etcd_folder, version=images.KARMADA_TAG):
    """The Secret with the keys and etcd's two objects, and then the rest."""
    etcd_name = f"etcd-0.etcd.{namespace}.svc.cluster.local"
    files = _keys(address, etcd_name)
    etcd = workload("etcd", f"registry.k8s.io/etcd:{images.ETCD_TAG}", ETCD_ARGUMENTS, 2379, "StatefulSet")
    etcd["spec"]["serviceName"] = "etcd"
    pod = etcd["spec"]["template"]["spec"]
    pod["volumes"].append(
        {"name": "etcd-data", "hostPath": {"path": etcd_folder, "type": "DirectoryOrCreate"}}
    )
    pod["containers"][0]["volumeMounts"].append(
        {"name": "etcd-data", "mountPath": ETCD_ARGUMENTS["data-dir"]}
    )
    arguments = API_SERVER_ARGUMENTS | {"etcd-servers": f"https://{etcd_name}:2379"}
    ports = [{"name": "server", "port": 5443, "nodePort": port}]
    made = (
        _object("Secret", "karmada-cert", data={name: encode(text) for name, text in files.items()}),
        _object(
            "Service",
            "etcd",
            spec={"clusterIP": "None", "selector": {"app": "etcd"}, "ports": [{"port": 2379}]},
        ),
        etcd,
        _object(
            "Service",
            "karmada-apiserver",
            spec={"type": "NodePort", "selector": {"app": "karmada-apiserver"}, "ports": ports},
        ),
        workload("karmada-apiserver", f"registry.k8s.io/kube-apiserver:{images.KUBE_TAG}", arguments, 5443),
        workload("kube-controller-manager", f"registry.k8s.io/kube-controller-manager:{images.KUBE_TAG}"),
        *(workload(name, f"docker.io/karmada/{name}:{version}") for name in KARMADA_PROGRAMS),
    )
    return [obj | {"metadata": obj["metadata"] | {"namespace": namespace}} for obj in made]


def install(plane, version=images.KARMADA_TAG):
    """Into the plane's namespace, port and etcd directory. Returns a kubectl with karmadactl's own kubeconfig."""
    made = objects(plane.namespace, plane.host.ip, plane.port, plane.etcd_folder, version)
    files = secret_text(made[0])
    return start(plane, made, files["ca.crt"], files)


def start(plane, made, authority, files):
    """etcd's StatefulSet comes after what it needs, and before the Deployments."""
    host, at = plane.host, [obj["kind"] for obj in made].index("StatefulSet")
    host.kubectl("create", "namespace", plane.namespace)
    host.apply(*made[: at + 1])
    plane.kubectl("rollout", "status", f"statefulset/{made[at]['metadata']['name']}")
    host.apply(*made[at + 1 :])
    file = plane.fedctl.home / f"{plane.namespace}.config"
    server = f"https://{host.ip}:{plane.port}"
    file.write_text(
        kubeconfig(server, authority, "karmada-admin", files["karmada.crt"], files["karmada.key"])
    )
    api = Kubectl(file)
    eventually(lambda: api.kubectl("get", "namespace", "default", "--request-timeout=2s"), timeout=120)
    # By this CRD, fedctl knows that etcd holds a federation.
    api.apply(next(crd for crd in bundled() if crd["metadata"]["name"] == "works.work.karmada.io"))
    return api
