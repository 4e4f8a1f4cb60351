"""What a control plane answers to a credential whose holder does not care about the server's certificate."""

import re
import shlex
from dataclasses import replace

from fedctl.kube.auth.kubeconfig import parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from tests.lab.waiting import eventually
from tests.support.enrolment import secret_value
from tests.support.fixes import in_a_shell

NAMESPACE = "/api/v1/namespaces/default"


def target_in(kubeconfig_text):
    return parse_target(kubeconfig_text, "a kubeconfig")


def with_token(plane, token):
    return Target(target_in(plane.kubeconfig.read_text()).server, token=token.strip())


def answer_to(target, path=NAMESPACE, method="GET", **options):
    """The status code."""
    with Cluster(replace(target, ca_pem=None, insecure=True)) as api:
        try:
            return api.request(method, path, retry_for=0, **options).status
        except ApiError as error:
            return error.status


def long_lived_token(api, name):
    """A ServiceAccount that may look at everything, and a function that gives the token in its Secret."""
    api.kubectl("create", "serviceaccount", name)
    api.kubectl(
        "create", "clusterrolebinding", name, "--clusterrole=view", f"--serviceaccount=default:{name}"
    )
    metadata = {"name": name, "annotations": {"kubernetes.io/service-account.name": name}}
    kind = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token"}
    api.apply(kind | {"metadata": metadata})
    return lambda: eventually(lambda: secret_value(api, "default", name, "token"))


def next_steps(text):
    """Of the entries in a list of loose ends, by their subject."""
    return dict(re.findall(r"^ *(\S[^:\n]*): .*\n +Next: (.*)", text, re.MULTILINE))


def run_step(fedctl, step, member=None):
    """One of those steps. FILE stands for the member's kubeconfig."""
    __tracebackhide__ = True
    for command in step.removeprefix("in the control plane: ").split(", then "):
        in_a_shell(fedctl, command.replace("FILE", shlex.quote(str(member and member.kubeconfig))))
