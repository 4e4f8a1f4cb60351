"""What the holder of a token can do by Karmada's own protocol, request by request, as karmadactl sends them."""

import contextlib
import secrets
import uuid

from fedctl.base.objects import Ref
from fedctl.cert.request import request_object, signing_request
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests import member as manifests
from fedctl.member.join.registrar import collect
from tests.lab.waiting import eventually

SECRETS = "karmada-cluster"


def named(api_version, kind, name, namespace="", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def cluster_object(name, mode="Pull", **spec):
    references = {
        "secretRef": {"namespace": SECRETS, "name": name},
        "impersonatorSecretRef": {"namespace": SECRETS, "name": f"{name}-impersonator"},
    }
    usual = {
        "id": str(uuid.uuid4()),
        "syncMode": mode,
        "apiEndpoint": f"https://{name}.invalid",
        **references,
    }
    return named("cluster.karmada.io/v1alpha1", "Cluster", name, spec=usual | spec)


def token_secrets(name):
    return [
        named("v1", "Secret", secret, SECRETS, stringData={"token": f"token of {secret}"})
        for secret in (name, f"{name}-impersonator")
    ]


def karmadactls_roles(name, namespace=SECRETS, user=""):
    """Its ClusterRole reads every Lease, and may not update the Cluster."""
    role, *others = manifests.agent_roles(name, namespace, user)
    leases = {
        "apiGroups": ["coordination.k8s.io"],
        "resources": ["leases"],
        "verbs": ["get", "create", "update"],
    }
    role["rules"] = [*(rule for rule in role["rules"] if rule["resources"] != ["leases"]), leases]
    role["rules"][0]["verbs"].remove("update")
    return [obj | {"metadata": obj["metadata"] | {"labels": {}}} for obj in (role, *others)]


def refusal(request):
    """The message of the 403 that it must get."""
    __tracebackhide__ = True
    try:
        answer = request()
    except ApiError as error:
        assert error.status == 403, error  # noqa: PT017
        return error.message
    raise AssertionError(f"it was allowed: {answer}")


class Newcomer(contextlib.ExitStack):
    def __init__(self, admin, token):
        """`admin` only gives the address and the CA."""
        super().__init__()
        self._server, self._authority = admin.target.server, admin.target.ca_pem
        self.token = self.enter_context(Cluster(Target(self._server, self._authority, token=token)))
        self.generator = self.buy(manifests.GENERATOR)

    def buy(self, user, key=""):
        """A connection with a certificate for that user."""
        text, key = signing_request(user, manifests.AGENT_GROUP, key)
        request = self.token.create(request_object(f"newcomer-{secrets.token_hex(4)}", text, 86400, {}))
        certificate = collect(self.token, Ref.of(request), 60, lambda _: None)
        return self.enter_context(Cluster(Target(self._server, self._authority, certificate, key)))

    def reserve(self, name):
        """The agent, with its roles and no Cluster yet."""
        for namespace in (SECRETS, manifests.execution_space(name)):
            if self.generator.get(Ref("v1", "Namespace", namespace)) is None:
                self.generator.create(manifests.namespace(namespace))
        for obj in karmadactls_roles(name):
            self.generator.create(obj)
        agent = self.buy(manifests.agent_user(name))
        eventually(lambda: agent.allowed("list", "work.karmada.io", "works", manifests.execution_space(name)))
        return agent

    def register(self, name, **spec):
        agent = self.reserve(name)
        for secret in token_secrets(name):
            agent.create(secret)
        agent.create(cluster_object(name, **spec))
        return agent
