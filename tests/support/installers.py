"""Karmada v1.17's own chart and operator, from KARMADA_INSTALLERS, installing in the lab."""

import contextlib
import functools
import http.server
import os
import threading
from pathlib import Path

import pytest

from fedctl.base.documents import dump_yaml, parse_yaml
from fedctl.base.objects import holds, secret_text
from tests.lab import images, network, tools
from tests.lab.commands import run
from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support import releases
from tests.support.paths import CRD_BUNDLES
from tests.support.placing import namespace_object, thing

SERIES, VERSION, NAMESPACE = "v1.17", "v1.17.5", "karmada-system"
DIRECTORY = Path(os.environ.get("KARMADA_INSTALLERS", "/nonexistent"))
_OPERATOR_IMAGE = f"docker.io/karmada/karmada-operator:{VERSION}"
needed = [
    releases.needs(SERIES),
    pytest.mark.skipif(
        not (DIRECTORY / "chart").is_dir(), reason="KARMADA_INSTALLERS names no directory with a chart"
    ),
    pytest.mark.skipif(not tools.find("cfssl"), reason="the chart's hooks need Debian's golang-cfssl"),
]


def helm(host, *words, check=True):
    __tracebackhide__ = True
    environment = {"KUBECONFIG": str(host.kubeconfig), "HOME": str(host.kubeconfig.parent)}
    return run(DIRECTORY / "helm", *words, "-n", NAMESPACE, env=environment, check=check, timeout=600)


def _hook_image(name, *programs):
    found = {f"/usr/bin/{program}": tools.find(program) for program in ("bash", *programs)}
    return images.Image([f"docker.io/{name}:latest"], images.busybox() | found)


def await_workloads(host):
    for name in host.kubectl("get", "statefulsets,deployments", "-n", NAMESPACE, "--output=name").split():
        eventually(
            lambda name=name: host.kubectl("rollout", "status", name, "-n", NAMESPACE, "--timeout=60s"), 300
        )


def install_chart(host, *values, release="karmada", flags=(), wait=await_workloads):
    """The chart's source asks for the tag `latest`, and a published chart for its release."""
    releases.load_images(SERIES, host)
    for name in ("aggregated-apiserver", "controller-manager", "scheduler", "webhook"):
        image = f"docker.io/karmada/karmada-{name}"
        host.add_image_name(f"{image}:{VERSION}", f"{image}:latest")
    certificates = _hook_image("cfssl/cfssl", "cfssl", "cfssljson", "openssl", "curl")
    certificates.programs["/usr/lib/ssl/openssl.cnf"] = "/etc/ssl/openssl.cnf"
    host.load(certificates)
    host.load(_hook_image("bitnamisecure/kubectl", "kubectl"))
    setting = (f"--set={value}" for value in values)
    helm(host, "install", release, DIRECTORY / "chart", "--create-namespace", *setting, *flags)
    wait(host)


@contextlib.contextmanager
def _serving_crds(lab):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=CRD_BUNDLES / VERSION)
    with http.server.ThreadingHTTPServer((lab.desk_ip, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{lab.desk_ip}:{server.server_port}/crds.tar.gz"
        server.shutdown()


def await_operator(host, name):
    eventually(lambda: holds(host.get("karmada", name, "-n", NAMESPACE), "Ready"), 400, 2)


@contextlib.contextmanager
def installed_by_operator(lab, host, name):
    """With every default but the CRDs' address, which is on the internet."""
    releases.load_images(SERIES, host)
    program = {"/bin/karmada-operator": str(DIRECTORY / "karmada-operator")}
    host.load(images.Image([_OPERATOR_IMAGE], images.busybox() | program))
    host.kubectl("create", "-f", DIRECTORY / "operator.karmada.io_karmadas.yaml")
    host.apply(namespace_object(NAMESPACE))
    host.kubectl("create", "serviceaccount", "operator", "-n", NAMESPACE)
    account = f"--serviceaccount={NAMESPACE}:operator"
    host.kubectl("create", "clusterrolebinding", "operator", "--clusterrole=cluster-admin", account)
    words = ("--", "/bin/karmada-operator", "--leader-elect=false")
    host.kubectl(
        "create", "deployment", "karmada-operator", "-n", NAMESPACE, f"--image={_OPERATOR_IMAGE}", *words
    )
    host.kubectl("set", "serviceaccount", "deployment/karmada-operator", "operator", "-n", NAMESPACE)
    with _serving_crds(lab) as url:
        spec = {"crdTarball": {"httpSource": {"url": url}}}
        eventually(
            lambda: (
                host.apply(thing("operator.karmada.io/v1alpha1", "Karmada", name, NAMESPACE, spec=spec)) or 1
            )
        )
        await_operator(host, name)
        yield


def installers_kubeconfig(host, prefix, secret, path):
    """The installer's own, with a route to the cluster IP in place of the cluster's DNS."""
    (text,) = secret_text(host.get("secret", secret, "-n", NAMESPACE)).values()
    (config,) = parse_yaml(text, secret)
    address = host.get("service", f"{prefix}-apiserver", "-n", NAMESPACE)["spec"]["clusterIP"]
    name = f"{prefix}-apiserver.{NAMESPACE}.svc.cluster.local"
    config["clusters"][0]["cluster"] |= {"server": f"https://{address}:5443", "tls-server-name": name}
    network.ip("route", "replace", address, "via", host.nodes[0].ip)
    path.write_text(dump_yaml(config))
    return Kubectl(path)
