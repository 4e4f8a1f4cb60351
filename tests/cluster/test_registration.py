"""What a token can do, against a real API server and kube-controller-manager.

The member filter is real too. The approver and the Cluster API behind the filter are stand-ins.
"""

import contextlib
import copy
import re
import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref
from fedctl.cert import issue, pem
from fedctl.config.models.member import Member
from fedctl.config.well_known import CLUSTER_INFO
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.manifests import member as manifests
from fedctl.member.join.discovery import Invitation
from fedctl.member.join.registrar import AdminRegistrar, TokenRegistrar
from fedctl.plane.access.tokens import Token, await_signature
from tests.lab.images import SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support.enrolment import Line
from tests.support.isolation import OWN, Fleet, KeepsMembersApart
from tests.support.newcomer import Newcomer, karmadactls_roles, refusal
from tests.support.planes import Plane
from tests.support.relay import Relay
from tests.support.stand_in_approver import REQUESTS, stand_in_approver
from tests.support.stand_in_cluster_api import stand_in_cluster_api

RBAC = "rbac.authorization.k8s.io"
SECRETS = "karmada-cluster"
RIGHTS = "system:karmada:agent-rbac-generator"
READ_SECRETS = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}


@pytest.fixture(scope="module")
def plane(lab, fedctl_for_module, host, tmp_path_factory):
    absent = ("controller-manager", "scheduler", "webhook")
    skipped = ",".join([*(f"control-plane/karmada-{name}" for name in absent), "webhooks"])
    with stand_in_cluster_api(lab, host, tmp_path_factory.mktemp("cluster-api")) as flags:
        always = (*flags, "--helper-image", SHELL_IMAGE, "--skip-phases", skipped)
        with Plane(fedctl_for_module, host, karmada=True, always=always) as plane:
            yield plane


@pytest.fixture(scope="module")
def line(plane):
    return Line.printed_in(plane.install().stdout)


@pytest.fixture(scope="module")
def admin(plane, line):
    with Cluster(load_target(str(plane.kubeconfig), None)) as cluster:
        assert cluster.get(CLUSTER_INFO)
        yield cluster


def registrar_for(line, timeout=60, sender=""):
    invitation = Invitation(f"https://{line.address}", Token(*line.token.split(".")), (line.pin,), 30)
    return TokenRegistrar(invitation, timeout, lambda _: None, threading.Event(), sender)


@contextlib.contextmanager
def without(admin, ref):
    saved = admin.get(ref)
    admin.delete(ref)
    try:
        yield
    finally:
        del saved["metadata"]["resourceVersion"]
        admin.create(saved)


class TestDiscovery:
    @pytest.fixture
    def fails(self, fedctl, host):
        def run(line, message, flags=("--discovery-timeout", "0s")):
            result = fedctl(*line.words, *flags, cluster=host, check=False)
            assert (result.returncode, message in result.stderr) == (1, True), result
            assert "State: nothing was changed\nNext: " in result.stderr
            assert line.token.partition(".")[2] not in result.stderr
            assert result.seconds < 20
            assert not host.kubectl("get", "clusterrolebinding", "karmada-agent", "--ignore-not-found")

        return run

    def test_a_wrong_hash(self, fails, line):
        fails(line._replace(pin="sha256:" + "0" * 64), "does not match --discovery-token-ca-cert-hash")

    def test_an_unknown_token(self, fails, line):
        fails(line._replace(token=Token().text), "has expired, was deleted, or is of another control plane")

    def test_an_expired_token(self, fails, line, admin):
        token = Token(expires=datetime.now(UTC) + timedelta(hours=1))
        admin.apply(token.as_secret())
        await_signature(admin, token, 60)
        admin.apply(Token(token.id, token.secret, datetime.now(UTC) - timedelta(seconds=1)).as_secret())
        eventually(lambda: f"jws-kubeconfig-{token.id}" not in admin.get(CLUSTER_INFO)["data"])
        fails(line._replace(token=token.text), f"the token {token.id} has expired")

    def test_a_wrong_secret(self, fails, line):
        fails(line._replace(token=f"{line.token[:6]}.{Token().secret}"), "the part after the dot is wrong")

    def test_no_cluster_info(self, fails, line, admin):
        with without(admin, CLUSTER_INFO):
            fails(line, "has no cluster-info")

    def test_no_anonymous_binding(self, fails, line, admin):
        name = "system:karmada:bootstrap-signer-clusterinfo"
        with without(admin, Ref(f"{RBAC}/v1", "RoleBinding", name, "kube-public")):
            fails(line, "does not let anonymous users read cluster-info")

    def test_an_unreachable_endpoint_with_the_usual_patience(self, fails, line):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            fails(line._replace(address=f"127.0.0.1:{deaf.getsockname()[1]}"), "cannot be reached", flags=())

    def test_an_address_that_the_certificate_lacks(self, fails, line, plane):
        with Relay("127.0.0.9", (plane.host.ip, plane.port)) as relay:
            fails(line._replace(address=relay.address), "is not valid for that address")


def certify(registrar, name, key=""):
    key = key or pem.key_text(issue.new_key())
    return registrar.certify(registrar.user_for(name, key, is_same_cluster=False), 3600, key)


class TestSigning:
    @pytest.mark.parametrize("name", ["east", "e" * 48])
    def test_a_token_buys_an_agents_certificate_of_the_asked_lifetime(self, line, admin, name):
        with stand_in_approver(admin), registrar_for(line) as registrar:
            identity = certify(registrar, name)
            review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
            user = registrar.as_agent(identity, registrar.authority).create(review)["status"]["userInfo"]
        assert re.fullmatch(f"system:karmada:agent:{name}:[0-9a-f]{{32}}", user["username"])
        assert set(user["groups"]) == {"system:karmada:agents", "system:authenticated"}
        left = pem.load_certificate(identity.certificate).not_valid_after_utc - datetime.now(UTC)
        assert timedelta(minutes=54) < left <= timedelta(hours=1)

    def test_without_an_approver_the_wait_ends_and_says_what_to_look_at(self, line):
        with registrar_for(line, timeout=1) as registrar, pytest.raises(FedctlError) as caught:
            certify(registrar, "east")
        assert "karmada-controller-manager" in caught.value.next_step

    def test_an_administrator_needs_no_approver(self, admin):
        registrar = AdminRegistrar(admin, admin.target.server, admin.target.ca_pem, 60)
        assert certify(registrar, "west").user.startswith("system:karmada:agent:west:")

    def test_the_same_key_collects_its_certificate_again_unless_its_request_was_denied(self, line, admin):
        def requests_of(name):
            return [r for r in admin.list(REQUESTS) if r["metadata"]["name"].startswith(f"{name}-")]

        key = pem.key_text(issue.new_key())
        approving = AdminRegistrar(admin, admin.target.server, admin.target.ca_pem, 60)
        with registrar_for(line, timeout=0.1) as impatient:
            for name in ("again", "denied"):
                with pytest.raises(WaitTimeoutError):
                    certify(impatient, name, key)
        assert certify(approving, "again", key) == certify(approving, "again", key)
        assert len(requests_of("again")) == 1

        denial = {"status": {"conditions": [{"type": "Denied", "status": "True"}]}}
        admin.replace(requests_of("denied")[0] | denial, subresource="approval")
        assert certify(approving, "denied", key).key == key
        assert len(requests_of("denied")) == 2

    def test_the_generator_deletes_what_its_own_sender_abandoned(self, line, admin):
        def generators():
            return [Ref.of(r) for r in admin.list(REQUESTS) if "rbac-generator" in r["metadata"]["name"]]

        def abandon(sender):
            with registrar_for(line, 0.1, sender) as registrar, pytest.raises(WaitTimeoutError):
                _ = registrar.cluster

        abandon("another")
        (anothers,) = generators()
        abandon("own")
        abandon("own")
        with stand_in_approver(admin), registrar_for(line, sender="own") as registrar:
            _ = registrar.cluster
        assert generators() == [anothers]
        admin.delete(anothers)


@pytest.fixture(scope="module")
def bought(line, admin):
    """Each kind of identity that a token leads to. The generator has made the roles of `east` and `west`."""
    with registrar_for(line) as registrar:
        with stand_in_approver(admin):
            generator = registrar.cluster
            agents = {name: certify(registrar, name) for name in ("east", "west")}
        for name, agent in agents.items():
            registrar.grant(Gate(generator), Member(name=name, mode="Pull"), agent.user, None)
        generator.create(manifests.namespace(manifests.execution_space("north")))
        # This reserves the name for the roles that the tests alter.
        generator.create(variant("ClusterRoleBinding", "agent"))
        holder = Cluster(Target(registrar.server, registrar.authority, token=line.token))
        identities = {name: registrar.as_agent(agent, registrar.authority) for name, agent in agents.items()}
        eventually(lambda: identities["west"].allowed("get", "", "secrets", SECRETS, "west"))
        yield identities | {"generator": generator, "token": registrar.enter_context(holder)}


class TestIsolation(KeepsMembersApart):
    @pytest.fixture(scope="class")
    @staticmethod
    def fleet(plane, line, admin):
        with stand_in_approver(admin), Newcomer(admin, line.token) as newcomer:
            fleet = Fleet(plane, admin, line.token, newcomer, newcomer.register(OWN), "pushed", "pulled")
            fleet.join("pushed")
            newcomer.register("pulled")
            yield fleet


def variant(kind, purpose, *, member="north", metadata=None, **fields):
    """One of an agent's roles or bindings, altered."""
    name = f"system:karmada:{member}:{purpose}"
    objects = manifests.agent_roles(member, SECRETS)
    (obj,) = copy.deepcopy([o for o in objects if (o["kind"], o["metadata"]["name"]) == (kind, name)])
    return obj | fields | {"metadata": obj["metadata"] | (metadata or {})}


def rule(group, resource, verb, *names):
    return {"apiGroups": [group], "resources": [resource], "verbs": [verb], "resourceNames": list(names)}


def named(kind, name, namespace=None, **fields):
    version = "coordination.k8s.io/v1" if kind == "Lease" else "v1"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def subject(kind, name):
    return [{"kind": kind, "name": name, "apiGroup": RBAC}]


ADMIN_ROLE = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
RULES, NAMES, BINDS = "only an agent's rights", "may only make the roles", "only to that agent"
PLACE, LABELS = "members' Secrets go into", "may not set other labels"
WIDENINGS = {
    "all Secrets": (variant("ClusterRole", "agent", rules=[READ_SECRETS]), RULES),
    "a wildcard": (variant("ClusterRole", "agent", rules=[rule("*", "*", "*")]), RULES),
    "a URL": (variant("ClusterRole", "agent", rules=[{"nonResourceURLs": ["*"], "verbs": ["get"]}]), RULES),
    "another's Cluster": (
        variant("ClusterRole", "agent", rules=[rule("cluster.karmada.io", "clusters", "update", "east")]),
        RULES,
    ),
    "unnamed Secrets": (variant("Role", "agent-secret", rules=[READ_SECRETS]), RULES),
    "another's Secret": (variant("Role", "agent-secret", rules=[rule("", "secrets", "get", "east")]), RULES),
    "aggregation": (
        variant(
            "ClusterRole", "agent", aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}
        ),
        "",
    ),
    "a label that aggregates": (
        variant("ClusterRole", "agent", metadata={"labels": {f"{RBAC}/aggregate-to-view": "true"}}),
        LABELS,
    ),
    "a finalizer": (variant("ClusterRole", "agent", metadata={"finalizers": ["a.test/b"]}), LABELS),
    "another name": (variant("ClusterRole", "agent", metadata={"name": "mine"}), NAMES),
    "the generator as a member": (variant("ClusterRoleBinding", "agent", member="rbac-generator"), NAMES),
    "an impersonator as a member": (variant("Role", "agent-secret", member="east-impersonator"), NAMES),
    "Works everywhere": (
        variant("ClusterRole", "agent", metadata={"name": "system:karmada:north:agent-work"}),
        NAMES,
    ),
    "another's Works": (
        variant("Role", "agent-work", metadata={"namespace": "karmada-es-east"}),
        "its own execution namespace",
    ),
    **{
        f"Secrets in {place}": (variant("Role", "agent-secret", metadata={"namespace": place}), PLACE)
        for place in ("kube-system", "default", "karmada-system", "karmada-es-east")
    },
    "cluster-admin": (variant("ClusterRoleBinding", "agent", roleRef=ADMIN_ROLE), BINDS),
    "cluster-admin in a namespace": (variant("RoleBinding", "agent-secret", roleRef=ADMIN_ROLE), BINDS),
    "a group": (
        variant("ClusterRoleBinding", "agent", subjects=subject("Group", "system:authenticated")),
        BINDS,
    ),
    "another agent": (
        variant("ClusterRoleBinding", "agent", subjects=subject("User", manifests.agent_user("east"))),
        BINDS,
    ),
    "a system namespace": (named("Namespace", "kube-mine"), "starts with karmada-"),
    "the name of another's Lease": (variant("ClusterRole", "agent", member="karmada-agent-east"), NAMES),
}
UPDATES = {
    "an agent's role": variant("ClusterRole", "agent", member="east"),
    "an agent's binding": variant("RoleBinding", "agent-work", member="east"),
    "its own role": variant("ClusterRole", "agent", metadata={"name": RIGHTS}),
    "a built-in role": variant("ClusterRole", "agent", metadata={"name": "system:discovery"}),
}


class TestATokenIsNoAdministratorsKey:
    @pytest.mark.parametrize("who", ["token", "generator", "east"])
    def test_no_identity_reads_system_secrets_or_binds_cluster_admin(self, bought, line, who):
        identity = bought[who]
        refusal(lambda: identity.list(Ref("v1", "Secret", "", "kube-system")))
        refusal(lambda: identity.get(Ref("v1", "Secret", f"bootstrap-token-{line.token[:6]}", "kube-system")))
        refusal(lambda: identity.create(variant("ClusterRoleBinding", "agent", roleRef=ADMIN_ROLE)))
        assert not identity.allowed("update", "certificates.k8s.io", "certificatesigningrequests/approval")
        assert not identity.allowed("create", "", "serviceaccounts/token", "kube-system")
        assert not identity.allowed("impersonate", "", "groups")
        assert not identity.allowed(
            "delete", "admissionregistration.k8s.io", "validatingadmissionpolicybindings"
        )

    @pytest.mark.parametrize(("obj", "reason"), WIDENINGS.values(), ids=WIDENINGS)
    def test_the_generator_cannot_widen(self, bought, admin, obj, reason):
        before = admin.get(Ref.of(obj))
        assert reason in refusal(lambda: bought["generator"].create(obj))
        assert admin.get(Ref.of(obj)) == before

    @pytest.mark.parametrize("obj", UPDATES.values(), ids=UPDATES)
    def test_the_generator_changes_nothing_that_exists(self, bought, admin, obj):
        before = admin.get(Ref.of(obj))
        assert "cannot patch" in refusal(lambda: bought["generator"].apply(obj))
        assert "cannot update" in refusal(lambda: bought["generator"].replace(obj))
        assert admin.get(Ref.of(obj)) == before

    def test_the_control_planes_own_namespace_is_closed_to_it(self, bought, plane):
        role = variant("Role", "agent-secret", metadata={"namespace": plane.namespace})
        assert PLACE in refusal(lambda: bought["generator"].create(role))

    def test_it_deletes_its_own_request_and_no_other(self, bought, admin):
        names = [request["metadata"]["name"] for request in admin.list(REQUESTS)]
        assert not [name for name in names if name.startswith("agent-rbac-generator")]
        assert "its own request" in refusal(
            lambda: bought["generator"].delete(REQUESTS._replace(name=names[0]))
        )

    def test_the_roles_pass_in_the_form_that_karmadactl_gives_them(self, bought, admin):
        bought["generator"].create(named("Namespace", "karmada-es-stock"))
        for obj in karmadactls_roles("stock"):
            bought["generator"].create(obj)
            assert admin.get(Ref.of(obj))

    def test_an_agent_has_its_own_works_secrets_and_leases_and_not_anothers(self, bought):
        east, west = bought["east"], bought["west"]
        works = Ref("work.karmada.io/v1alpha1", "Work", "", "karmada-es-west")
        assert west.list(works) == []
        refusal(lambda: east.list(works))
        for name in ("west", "west-impersonator"):
            secret = named("Secret", name, SECRETS)
            assert "its own member's two Secrets" in refusal(lambda secret=secret: east.create(secret))
            west.create(secret)
            refusal(lambda secret=secret: east.get(Ref.of(secret)))
        for name in ("west", "karmada-agent-west"):
            assert "its own Leases" in refusal(lambda name=name: east.create(named("Lease", name, SECRETS)))
            lease = west.create(named("Lease", name, SECRETS)) | {"spec": {"holderIdentity": "east"}}
            refusal(lambda lease=lease: east.replace(lease))
        controllers = named("Lease", "karmada-scheduler", "karmada-system")
        assert "its own Leases" in refusal(lambda: east.create(controllers))

    def test_an_agent_cannot_have_a_service_accounts_token_made(self, bought):
        metadata = {"annotations": {"kubernetes.io/service-account.name": "default"}}
        secret = named(
            "Secret", "east", SECRETS, type="kubernetes.io/service-account-token", metadata=metadata
        )
        assert "its own member's two Secrets" in refusal(lambda: bought["east"].create(secret))


def test_without_the_admission_plugin_init_withdraws_the_rights_and_warns(plane, bought, admin, request):
    request.addfinalizer(lambda: plane.init("--unset=karmada-apiserver-extra-args"))
    binding = Ref(f"{RBAC}/v1", "ClusterRoleBinding", RIGHTS)
    assert admin.get(binding)
    result = plane.init(
        "--karmada-apiserver-extra-args=--disable-admission-plugins=ValidatingAdmissionPolicy"
    )
    assert "does not enforce ValidatingAdmissionPolicy" in result.stderr
    assert admin.get(binding) is None
    refusal(lambda: bought["generator"].create(variant("ClusterRole", "agent")))
