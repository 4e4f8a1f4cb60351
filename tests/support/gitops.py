"""Installing and changing a control plane with nothing but `kubectl apply -k`."""

import json
import re

import yaml

from fedctl.config.load.init_file import as_file
from tests.lab import fedctl_image
from tests.lab.kubectl import Kubectl
from tests.support.scheduled import YEARLY, await_job


class Export:
    def __init__(self, plane, more_arguments=()):
        """`more_arguments` go to the Job's `fedctl init`, by an overlay."""
        self.plane, self._image, home = plane, fedctl_image.load(plane.host), plane.fedctl.home
        self.directory = self.applied = home / "karmada"
        if more_arguments:
            path = "/spec/template/spec/containers/0/command/-"
            patch = json.dumps([{"op": "add", "path": path, "value": word} for word in more_arguments])
            self.applied = home / "overlay"
            self.applied.mkdir()
            overlay = {"resources": ["../karmada"], "patches": [{"target": {"kind": "Job"}, "patch": patch}]}
            (self.applied / "kustomization.yaml").write_text(json.dumps(overlay))

    def write(self, spec, **options):
        plane = self.plane
        flags = ("--config=-", "--fedctl-image", self._image, "--namespace", plane.namespace, *plane.settings)
        return plane.fedctl("config", "export", *flags, stdin=json.dumps(as_file(spec)), **options)

    def apply(self):
        """The log of the Job that this creates."""
        said = self.plane.host.kubectl("apply", "-k", self.applied)
        (job,) = re.findall(r"job.batch/(\S+) created", said)
        return await_job(self.plane, job, timeout=400)


def install_edit_and_go_back(plane, more_arguments=()):
    """Returns kubectl on the control plane."""
    export, name = Export(plane, more_arguments), "karmada.example.com"

    def names():
        return plane.init("--dry-run", "--output=json").json()["certificateNames"]

    export.write({})
    plane.host.kubectl("apply", "-f", export.directory / "namespace.yaml")
    log = export.apply()
    (kubeconfig := plane.fedctl.home / "karmada.config").write_text(plane.run("kubeconfig").stdout)
    api, keys = Kubectl(kubeconfig), plane.pki()
    assert api.get("secrets", "-A", "--field-selector=type=bootstrap.kubernetes.io/token")["items"] == []
    assert not re.search(r"Warning: .*not checked|fedctl register|\b[a-z0-9]{6}\.[a-z0-9]{16}\b", log), log
    assert "unchanged" in plane.host.kubectl("apply", "-k", export.applied).splitlines()[-1]

    file = export.directory / "config.yaml"
    first = file.read_text()
    edited = yaml.safe_load(first)
    edited["spec"] |= {
        "certificates": {"externalDNS": [name]},
        "maintenance": {"defrag": {"schedule": YEARLY}},
    }
    file.write_text(first.partition("apiVersion")[0] + yaml.safe_dump(edited))
    export.apply()
    assert (name in names(), plane.pki()["ca.key"]) == (True, keys["ca.key"])
    assert plane.get("cronjob", "fedctl-defrag")

    refused = export.write({}, check=False)
    assert (refused.returncode, "would drop your edits" in refused.stderr) == (3, True), refused
    file.unlink()
    export.write({})
    assert file.read_text() == first
    export.apply()
    assert (name in names(), plane.get("cronjobs")["items"], len(plane.get("jobs")["items"])) == (
        False,
        [],
        1,
    )
    plane.host.kubectl("delete", "-k", export.applied)
    assert (plane.get("jobs")["items"], plane.pki()["ca.key"]) == ([], keys["ca.key"])
    assert "deletionTimestamp" not in plane.host.get("namespace", plane.namespace)["metadata"]
    return api
