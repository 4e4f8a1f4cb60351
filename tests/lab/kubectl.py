"""kubectl, bound to one kubeconfig."""

import json
from pathlib import Path

from tests.lab import tools
from tests.lab.commands import run


class Kubectl:
    def __init__(self, kubeconfig):
        self.kubeconfig = Path(kubeconfig)

    def run(self, *args, stdin=None, check=True, timeout=180):
        """The whole result, for a test that needs the exit code or stderr."""
        __tracebackhide__ = True
        command = (tools.KUBERNETES_BIN / "kubectl", f"--kubeconfig={self.kubeconfig}", *args)
        return run(*command, stdin=stdin, check=check, timeout=timeout)

    def kubectl(self, *args, stdin=None, check=True):
        __tracebackhide__ = True
        return self.run(*args, stdin=stdin, check=check).stdout

    def get(self, *args):
        __tracebackhide__ = True
        return self.run("get", *args, "--output=json").json()

    def apply(self, *objects):
        __tracebackhide__ = True
        listing = {"apiVersion": "v1", "kind": "List", "items": objects}
        return self.kubectl("apply", "--filename=-", stdin=json.dumps(listing))
