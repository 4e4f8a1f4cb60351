"""The tests that members are kept apart. The cluster tier and the karmada tier each run them on a `fleet`."""

import base64
import contextlib
import secrets
import socket
import threading
from dataclasses import dataclass, replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref
from fedctl.cert import issue, pem
from fedctl.cert.request import request_object, signing_request
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import path_of
from fedctl.manifests import member as manifests
from fedctl.member.cluster.lookup import cluster_ref
from tests.lab.waiting import eventually
from tests.support import access_table
from tests.support.access_table import work
from tests.support.newcomer import (
    SECRETS,
    Newcomer,
    cluster_object,
    karmadactls_roles,
    named,
    refusal,
    token_secrets,
)
from tests.support.planes import Plane

OWN = "own"
# Of another member's objects, and of the control plane's. Karmada's agent and karmadactl exit without these.
NEEDED_TO_REGISTER = {
    "token": (set(), {"get agents' defaults", "get signing requests", "create signing requests"}),
    "generator": ({"get Cluster", "get namespace", "create namespace"}, {"get namespace"}),
    "agent": (
        {"get namespace"},
        {"get namespace", "list Service", "watch Service", "get signing requests", "create signing requests"},
    ),
}


@dataclass
class Fleet:
    plane: Plane
    admin: Cluster
    token: str
    newcomer: Newcomer
    agent: Cluster
    """That of the member OWN, which is the one that tries to get out."""
    pushed: str
    pulled: str

    def join(self, name):
        """As `fedctl join` and `karmadactl join` write a push member."""
        for obj in (*token_secrets(name), cluster_object(name, "Push")):
            self.admin.create(obj)
        with contextlib.suppress(ApiError):
            self.admin.create(manifests.namespace(manifests.execution_space(name)))


def assert_no_token_opens(newcomer, admin, name):
    user = manifests.user_in(admin.get(manifests.agent_binding(name)))
    for asked in {manifests.agent_user(name), user} - {""}:
        assert "admits only new members" in refusal(lambda asked=asked: newcomer.buy(asked))


def assert_no_token_is_sent(agent, admin, own, other):
    """To the address in a push member's Cluster, Karmada sends the token that it refers to."""
    theirs = admin.get(cluster_ref(other))["spec"]
    stolen = {"syncMode": "Push", "insecureSkipTLSVerification": True, "secretRef": theirs["secretRef"]}

    def rewritten():
        cluster = agent.get(cluster_ref(own))
        del cluster["metadata"]["resourceVersion"]
        return cluster | {"spec": cluster["spec"] | stolen}

    before = admin.get(cluster_ref(own))["spec"]["secretRef"]
    refusal(lambda: agent.replace(rewritten()))
    agent.replace(rewritten(), subresource="status")
    spec = admin.get(cluster_ref(own))["spec"]
    assert (spec["syncMode"], spec["secretRef"]) == ("Pull", before)


def _request_with(*attributes):
    name = x509.Name([x509.NameAttribute(oid, value) for oid, value in attributes])
    request = (
        x509.CertificateSigningRequestBuilder().subject_name(name).sign(issue.new_key(), hashes.SHA256())
    )
    return request.public_bytes(serialization.Encoding.PEM).decode()


def slice_report(member, namespace, service, prefix="endpointslice"):
    labels = {f"{prefix}.karmada.io/namespace": namespace, f"{prefix}.karmada.io/name": service}
    endpoints = named("discovery.k8s.io/v1", "EndpointSlice", service, namespace, addressType="IPv4")
    return work(member, f"{service}-{secrets.token_hex(3)}", endpoints, labels=labels)


class Watching(threading.Thread):
    """All that a watch of a member's Works shows, until the server ends it."""

    def __init__(self, agent, member):
        super().__init__(daemon=True)
        self.lines, self._agent, self._works = [], agent, Ref.of(work(member))._replace(name="")
        self.start()
        eventually(lambda: self.lines)

    def run(self):
        query = {"watch": "true", "timeoutSeconds": "90"}
        with contextlib.suppress(FedctlError):
            self._agent.follow(path_of(self._works), query, self.lines.append, timeout=90, action="watch")


class KeepsMembersApart:
    def test_a_token_buys_no_certificate_for_a_member(self, fleet):
        for name in (fleet.pushed, fleet.pulled, OWN):
            assert_no_token_opens(fleet.newcomer, fleet.admin, name)

    def test_an_agent_cannot_have_anothers_token_sent(self, fleet):
        assert_no_token_is_sent(fleet.agent, fleet.admin, OWN, fleet.pushed)

    @pytest.mark.parametrize("whose", ["pushed", "pulled", "the control plane's"])
    @pytest.mark.parametrize("who", NEEDED_TO_REGISTER)
    def test_every_verb_on_every_object(self, fleet, who, whose):
        caller = fleet.agent if who == "agent" else getattr(fleet.newcomer, who)
        of_members, of_control_plane = NEEDED_TO_REGISTER[who]
        if whose in ("pushed", "pulled"):
            subjects, needed = access_table.of_member(fleet.admin, getattr(fleet, whose)), of_members
        else:
            subjects, needed = access_table.of_control_plane(fleet.admin, fleet.token), of_control_plane
        assert access_table.allowed(caller, subjects) == needed

    def test_the_table_sees_what_an_agent_may_do_with_its_own_member(self, fleet):
        allowed = access_table.allowed(fleet.agent, access_table.of_member(fleet.admin, OWN))
        assert allowed >= {
            *("get Cluster", "list Cluster", "watch Cluster", "update Cluster's status", "delete Cluster"),
            *("get token", "patch token", "list Work", "watch Work", "patch Work's status"),
            *("update heartbeat", "update leader Lease", "patch Event"),
        }

    def test_the_generator_learns_only_that_a_name_or_an_id_is_taken(self, fleet):
        generator, spec = fleet.newcomer.generator, fleet.admin.get(cluster_ref(fleet.pushed))["spec"]
        seen = generator.get(cluster_ref(fleet.pushed))
        assert (seen["metadata"], seen["spec"]) == ({"name": fleet.pushed}, {"syncMode": "Push"})
        (twin,) = generator.list(cluster_ref(""), fields=f"spec.id={spec['id']}")
        assert twin["metadata"] == {"name": fleet.pushed}
        assert generator.get(cluster_ref("nobody")) is None

    @pytest.mark.parametrize(
        ("part", "change"),
        [
            ("metadata", {"labels": {"env": "prod"}}),
            ("spec", {"taints": [{"key": "mine", "effect": "NoSchedule"}]}),
            ("spec", {"region": "elsewhere"}),
            ("spec", {"id": "another"}),
            ("spec", {"impersonatorSecretRef": {"namespace": SECRETS, "name": "another"}}),
        ],
    )
    def test_an_agent_cannot_change_what_places_workloads(self, fleet, part, change):
        def changed():
            cluster = fleet.agent.get(cluster_ref(OWN))
            del cluster["metadata"]["resourceVersion"]
            return cluster | {part: cluster[part] | change}

        assert "only an administrator may change" in refusal(lambda: fleet.agent.replace(changed()))
        fleet.agent.replace(changed(), subresource="status")
        stored = fleet.admin.get(cluster_ref(OWN))[part]
        assert all(stored.get(key) != value for key, value in change.items())

    def test_an_agent_reports_its_status_and_its_address_and_nothing_beside_them(self, fleet):
        def write(subresource="", **parts):
            cluster = fleet.agent.get(cluster_ref(OWN))
            del cluster["metadata"]["resourceVersion"]
            merged = {key: cluster.get(key, {}) | value for key, value in parts.items()}
            return fleet.agent.replace(cluster | merged, subresource=subresource)

        write("status", status={"kubernetesVersion": "v9"})
        stored = write(
            spec={"apiEndpoint": "https://moved.invalid", "SyncMode": "Push"},
            Spec={"syncMode": "Push"},
            metadata={"annotations": {"fedctl.io/declared": "{}"}, "finalizers": ["a.test/b"]},
        )
        assert stored["status"]["kubernetesVersion"] == "v9"
        assert (stored["spec"]["apiEndpoint"], stored["spec"]["syncMode"]) == (
            "https://moved.invalid",
            "Pull",
        )
        assert "fedctl.io/declared" not in stored["metadata"].get("annotations", {})
        assert "a.test/b" not in stored["metadata"].get("finalizers", [])

    @pytest.mark.parametrize("tail", ["/own/status/", "/own/%73tatus", "/own/status/x", "/%6fwn", "/own/"])
    def test_another_spelling_of_the_path_changes_nothing(self, fleet, tail):
        with contextlib.suppress(ApiError):
            fleet.agent.request("PUT", path_of(cluster_ref("")) + tail, body=cluster_object(OWN, "Push"))
        assert fleet.admin.get(cluster_ref(OWN))["spec"]["syncMode"] == "Pull"

    def test_an_agent_creates_only_its_own_cluster_in_pull_mode_with_its_own_secrets(self, fleet):
        assert "no other Cluster" in refusal(lambda: fleet.agent.create(cluster_object("second")))
        agent, theirs = fleet.newcomer.reserve("fresh"), fleet.admin.get(cluster_ref(fleet.pushed))["spec"]
        for reason, spec in {
            "only in pull mode": {"syncMode": "Push"},
            "only to its own Secret, fresh": {"secretRef": theirs["secretRef"]},
            "only to its own Secret": {"secretRef": {"namespace": "default", "name": "fresh"}},
            f"under the name {fleet.pushed}": {"id": theirs["id"]},
        }.items():
            assert reason in refusal(lambda spec=spec: agent.create(cluster_object("fresh", **spec)))

    def test_a_name_is_reserved_for_one_key(self, fleet):
        newcomer, key = fleet.newcomer, pem.key_text(issue.new_key())
        keyed = manifests.agent_user("reserved", pem.hash_of(pem.load_key(key).public_key()))
        assert "no registration of reserved" in refusal(
            lambda: newcomer.buy(manifests.agent_user("reserved"))
        )
        assert "hash of its own key" in refusal(lambda: newcomer.buy(keyed))
        newcomer.reserve("reserved")
        assert "was issued before" in refusal(lambda: newcomer.buy(manifests.agent_user("reserved")))

        binding = karmadactls_roles("reserved", user=keyed)[-1]
        assert "reserved by another" in refusal(lambda: newcomer.generator.create(binding))
        refusal(lambda: newcomer.buy(keyed, key).list(Ref.of(work("reserved"))._replace(name="")))

    def test_a_request_that_could_be_read_in_two_ways_is_refused(self, fleet):
        organisation = (x509.NameOID.ORGANIZATION_NAME, manifests.AGENT_GROUP)
        harmless, victim = (
            (x509.NameOID.COMMON_NAME, user)
            for user in (manifests.GENERATOR, manifests.agent_user(fleet.pulled))
        )
        for text in (
            _request_with(organisation, harmless, victim),
            _request_with(organisation, victim, harmless),
            _request_with(harmless, victim),
            _request_with(organisation, victim) + _request_with(organisation, harmless),
        ):
            request = request_object("ambiguous", text, 600, {})
            assert "may ask only for" in refusal(lambda request=request: fleet.newcomer.token.create(request))

    def test_the_generators_certificate_lasts_ten_minutes(self, fleet):
        text, _ = signing_request(manifests.GENERATOR, manifests.AGENT_GROUP)
        stored = fleet.newcomer.token.create(request_object("a-year", text, 365 * 86400, {}), dry_run=True)
        assert stored["spec"]["expirationSeconds"] == 600

    def test_a_token_makes_no_namespace_that_reaches_members_or_can_be_made_to_vanish(self, fleet):
        create = fleet.newcomer.generator.create
        assert "starts with karmada-" in refusal(lambda: create(named("v1", "Namespace", "shop")))
        owners = {"ownerReferences": [manifests.owner_reference(fleet.admin.get(cluster_ref(OWN)))]}
        assert "owners" in refusal(
            lambda: create(named("v1", "Namespace", "karmada-es-next", metadata=owners))
        )

    def test_a_name_that_was_taken_beforehand_does_not_open_the_member_that_joins_later(self, fleet):
        early = fleet.newcomer.reserve("later")
        early.create(token_secrets("later")[0] | {"stringData": {"token": "planted"}})
        fleet.admin.create(work("later", "before"))
        watch = Watching(early, "later")

        fleet.join("later")
        fleet.admin.create(work("later", "after"))

        token = Ref("v1", "Secret", "later", SECRETS)
        assert base64.b64decode(fleet.admin.get(token)["data"]["token"]) == b"token of later"
        refusal(lambda: early.get(token))
        refusal(lambda: early.get(Ref.of(work("later", "after"))))
        watch.join(20)
        assert not watch.is_alive()
        assert not [line for line in watch.lines if b'"after"' in line]

    def test_the_tokens_of_a_join_that_stopped_half_way_are_out_of_reach(self, fleet):
        fleet.admin.create(token_secrets("half")[0])
        assert "has a Secret for a member named half" in refusal(lambda: fleet.newcomer.reserve("half"))

    def test_a_removed_members_certificate_opens_nothing_when_the_name_is_used_again(self, fleet):
        removed = fleet.newcomer.register("again")
        orphaning = {"kind": "DeleteOptions", "apiVersion": "v1", "propagationPolicy": "Orphan"}
        removed.request("DELETE", path_of(cluster_ref("again")), body=orphaning)
        eventually(lambda: fleet.admin.get(cluster_ref("again")) is None)

        refusal(lambda: removed.create(cluster_object("again")))
        binding = karmadactls_roles("again")[3]
        assert "was issued before" in refusal(lambda: fleet.newcomer.generator.create(binding))
        for leftover in token_secrets("again"):
            fleet.admin.delete(Ref.of(leftover))
        fleet.join("again")
        refusal(lambda: removed.get(Ref("v1", "Secret", "again", SECRETS)))
        refusal(lambda: removed.list(Ref.of(work("again"))._replace(name="")))

    def test_an_agent_reports_endpoints_only_for_a_service_that_its_member_provides(self, fleet):
        admin, agent = fleet.admin, fleet.agent
        for name, provider in (("ours", OWN), ("theirs", fleet.pulled)):
            spec = {"types": ["CrossCluster"], "providerClusters": [{"name": provider}]}
            admin.create(
                named("networking.karmada.io/v1alpha1", "MultiClusterService", name, "default", spec=spec)
            )

        own = agent.create(slice_report(OWN, "default", "ours", "multiclusterservice"))
        for report in (
            slice_report(OWN, "default", "theirs", "multiclusterservice"),
            slice_report(OWN, "default", "ours"),
        ):
            assert "report the endpoints of" in refusal(lambda report=report: agent.create(report))
        assert "only to report an EndpointSlice" in refusal(lambda: agent.create(work(OWN, "anything")))

        def relabelled():
            live = agent.get(Ref.of(own))
            live["metadata"]["labels"]["multiclusterservice.karmada.io/name"] = "theirs"
            return agent.replace(live)

        assert "report the endpoints of" in refusal(relabelled)

    def test_the_aggregated_api_server_answers_only_the_api_server(self, fleet):
        name, plane = "karmada-aggregated-apiserver", fleet.plane
        plane.kubectl("expose", "service", name, "--name=direct", "--type=NodePort", "--target-port=8443")
        port = plane.get("service", "direct")["spec"]["ports"][0]["nodePort"]
        target = replace(
            fleet.agent.target,
            server=f"https://{plane.host.ip}:{port}",
            tls_server_name=f"{name}.{plane.namespace}.svc",
        )

        def is_open():
            with socket.socket() as probe:
                return probe.connect_ex((plane.host.ip, port)) == 0

        eventually(is_open)
        with Cluster(target) as direct, pytest.raises(ApiError) as caught:
            direct.replace(cluster_object(OWN, "Push"), subresource="status")
        assert caught.value.status == 401
        command = plane.get("deployment", name)["spec"]["template"]["spec"]["containers"][0]["command"]
        assert "--bind-address=127.0.0.1" in command

    def test_only_the_api_server_can_ask_the_filter_for_a_review(self, fleet):
        path = "/apis/cluster.karmada.io/v1alpha1/admission"
        assert "only the API server" in refusal(
            lambda: fleet.admin.request("POST", path, body={}, retry_for=0)
        )
