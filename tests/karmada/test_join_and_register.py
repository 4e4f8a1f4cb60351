"""Members of both modes, with Karmada's own binaries."""

import os
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pytest

from fedctl import api as fedctl_api
from fedctl.base.objects import Ref
from fedctl.kube.auth.kubeconfig import load_target, parse_target
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.plane.access.tokens import Token, await_signature
from tests.lab.programs import Fedctl
from tests.lab.waiting import eventually
from tests.support.enrolment import (
    Line,
    assert_runs_a_deployment,
    await_replicas,
    pod_uids,
    ready_status,
    secret_value,
)
from tests.support.planes import Plane
from tests.support.relay import Relay

MIRROR = "registry.test/mirror"
NOBODY = 65534
both_modes = pytest.mark.parametrize("name", ["pushed", "pulled"])


class OrdinaryUser(Fedctl):
    """May read anything, since Python and the checkout may lie in root's home; may write only its own."""

    def command(self, args):
        user = (f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
        reading = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
        return ["setpriv", *user, *reading, *super().command(args)]


def mirror_images(cluster, registry=MIRROR):
    for image in cluster.image_names():
        if image.startswith(("docker.io/karmada/", "registry.k8s.io/", "docker.io/library/nginx:")):
            cluster.add_image_name(image, f"{registry}/{image.rpartition('/')[2]}")


@dataclass
class Federation:
    """A member whose name starts with "push" is joined, and any other registered."""

    lab: object
    plane: Plane
    line: Line
    admin: Cluster
    clusters: dict

    def up(self, name):
        needs_agent = not name.startswith("push")
        cluster = self.clusters[name] = self.lab.up(name, preload=needs_agent)
        if needs_agent:
            agent = next(image for image in cluster.image_names() if "/karmada-agent:" in image)
            cluster.add_image_name(agent, f"{MIRROR}/{agent.rpartition('/')[2]}")
        return cluster

    def down(self, name):
        self.clusters.pop(name).down()

    def words(self, name, cluster=None):
        kubeconfig = (cluster or self.clusters[name]).kubeconfig
        if name.startswith("push"):
            return ("join", name, "--kubeconfig", self.plane.kubeconfig, "--cluster-kubeconfig", kubeconfig)
        return (*self.line.words, "--cluster-name", name, "--kubeconfig", kubeconfig)

    def add(self, name, *flags, cluster=None, **options):
        __tracebackhide__ = True
        return self.plane.fedctl(*self.words(name, cluster), *flags, **options)

    def refusal(self, name, *flags, cluster=None):
        before = self.specs()
        result = self.add(name, *flags, cluster=cluster, check=False)
        assert (result.returncode, self.specs()) == (3, before), result
        return result.stderr

    def specs(self):
        """Without the taints, which Karmada sets by itself."""
        members = self.admin.list(cluster_ref(""))
        return {obj["metadata"]["name"]: obj["spec"] | {"taints": None} for obj in members}

    def token_of(self, name):
        return secret_value(self.plane.api, self.specs()[name]["secretRef"]["namespace"], name, "token")

    def seen_through_proxy(self, name):
        path = f"/apis/cluster.karmada.io/v1alpha1/clusters/{name}/proxy/api/v1/namespaces/kube-system"
        return self.admin.request("GET", path).json()["metadata"]["uid"]


@pytest.fixture(scope="module")
def federation(lab, host, fedctl_for_module):
    mirror_images(host)
    clusters = {}
    with Plane(fedctl_for_module, host, karmada=True) as plane:
        line = Line.printed_in(plane.install("--private-image-registry", MIRROR).stdout)
        with Cluster(load_target(str(plane.kubeconfig), None)) as admin:
            yield Federation(lab, plane, line, admin, clusters)
    for cluster in clusters.values():
        cluster.down()


@pytest.fixture(scope="module")
def ordinary_user(tmp_path_factory):
    with OrdinaryUser(tmp_path_factory.mktemp("home")) as program:
        for folder in (program.home, program.home / "tmp"):
            os.chown(folder, NOBODY, NOBODY)
        yield program


@pytest.fixture(scope="module")
def members(federation, ordinary_user):
    """One joined from the host's kubeconfig, and one by the plain line, as an ordinary user."""
    plane = federation.plane
    flags = ("--karmada-namespace", plane.namespace, "--cluster-namespace", "credentials")
    pushed = federation.up("pushed")
    plane.fedctl("join", "pushed", "--cluster-kubeconfig", pushed.kubeconfig, *flags, cluster=plane.host)
    assert ready_status(plane.api, "pushed") == "True"
    ordinary_user(*federation.line.words, cluster=federation.up("pulled"))
    assert ready_status(plane.api, "pulled") == "True"
    return federation.clusters


@pytest.fixture(scope="module")
def outsider(lab):
    cluster = lab.up("outsider", preload=False)
    yield cluster
    cluster.down()


def identity(cluster):
    return cluster.get("namespace", "kube-system")["metadata"]["uid"]


def versions(cluster):
    found = cluster.get("secrets,serviceaccounts,deployments,clusterrolebindings", "--all-namespaces")
    metadata = [obj["metadata"] for obj in found["items"] if "karmada" in obj["metadata"]["name"]]
    return {entry["uid"]: entry.get("generation") or entry["resourceVersion"] for entry in metadata}


def agent_pod(cluster, namespace="karmada-system"):
    return cluster.get("deployment", "karmada-agent", "--namespace", namespace)["spec"]["template"]["spec"]


def is_rejected(cluster, token):
    operator = load_target(str(cluster.kubeconfig), None)
    with Cluster(Target(operator.server, operator.ca_pem, token=token)) as holder:
        try:
            holder.get(Ref("v1", "Namespace", "default"))
        except ApiError as error:
            return error.status == 401
    return False


@both_modes
def test_a_member_runs_a_deployment_and_answers_through_the_proxy(federation, members, name):
    assert_runs_a_deployment(federation.plane.api, members[name], name)
    assert eventually(lambda: federation.seen_through_proxy(name)) == identity(members[name])
    assert not members[name].kubectl("get", "namespace", federation.plane.namespace, "--ignore-not-found")


def test_the_plain_line_inherits_the_registry_and_leaves_no_file(members, ordinary_user):
    assert agent_pod(members["pulled"])["containers"][0]["image"].startswith(f"{MIRROR}/karmada-agent:")
    assert [path for path in ordinary_user.home.rglob("*") if path.is_file()] == []


def test_a_custom_cluster_namespace_holds_the_credentials_and_stays(federation, members):
    in_member = secret_value(members["pushed"], "credentials", "karmada-pushed", "token")
    assert secret_value(federation.plane.api, "credentials", "pushed", "token") == in_member
    assert "cannot move" in federation.refusal("pushed", "--cluster-namespace", "elsewhere")


@both_modes
def test_repeating_changes_nothing(federation, members, name):
    before = versions(members[name]), federation.specs(), federation.token_of(name)
    result = federation.add(name, "--output", "json").json()
    assert (result["standing"], result["ready"], result["changes"]) == ("same", True, [])
    assert (versions(members[name]), federation.specs(), federation.token_of(name)) == before


@pytest.mark.parametrize("name", ["push-ranched", "pull-ranched"])
def test_ranchers_proxy_gets_a_warning(federation, outsider, name):
    def said(endpoint):
        return federation.add(name, "--dry-run", "--cluster-api-endpoint", endpoint, cluster=outsider).stderr

    own = f"https://{outsider.ip}:6443"
    assert f"Warning: {name}: {own}/k8s/clusters/c-1 is Rancher's proxy" in said(f"{own}/k8s/clusters/c-1")
    assert "Rancher" not in said(own)


def test_a_finished_line_can_be_repeated_after_its_token_expired(federation, members, outsider):
    token = Token(expires=datetime.now(UTC) + timedelta(seconds=8))
    federation.admin.apply(token.as_secret())
    await_signature(federation.admin, token, 60)
    late = replace(federation, line=federation.line._replace(token=token.text))
    eventually(lambda: datetime.now(UTC) > token.expires)
    assert "has expired" in late.add("late", cluster=outsider, check=False).stderr
    assert late.add("pulled").stdout.startswith("Nothing to change.")


@both_modes
def test_a_dry_run_lists_what_it_would_make_and_makes_none_of_it(federation, outsider, name):
    before = (
        versions(outsider),
        federation.specs().keys(),
        federation.plane.api.kubectl("get", "ns", "-oname"),
    )
    result = federation.add(f"{name}-dry", "--dry-run", "--output", "json", cluster=outsider).json()
    assert {"Cluster", "ServiceAccount"} <= {change["kind"] for change in result["changes"]}
    after = versions(outsider), federation.specs().keys(), federation.plane.api.kubectl("get", "ns", "-oname")
    assert after == before


@both_modes
def test_a_dry_run_of_replace_keeps_the_credentials(federation, members, name):
    before = versions(members[name]), federation.token_of(name)
    assert "ServiceAccount" in federation.add(name, "--replace", "--dry-run").stdout
    assert (versions(members[name]), federation.token_of(name)) == before


@both_modes
def test_a_second_name_and_a_taken_name_are_refused(federation, members, outsider, name):
    assert f"under the name {name}" in federation.refusal(f"{name}-again", cluster=members[name])
    for flags in ((), ("--replace",)):
        cause = f"the name {name} is taken" if name == "pushed" else f"{name} is a member already"
        assert cause in federation.refusal(name, *flags, cluster=outsider)
    assert versions(outsider) == {}


@both_modes
def test_replace_renews_credentials_and_moves_the_endpoint_under_running_pods(federation, members, name):
    api, member = federation.plane.api, members[name]
    assert_runs_a_deployment(api, member, name)
    pods, old_token = pod_uids(member, name), federation.token_of(name)
    assert not is_rejected(member, old_token)
    redirect = ("-p", "tcp", "-d", member.ip, "--dport", "7443", "-j", "REDIRECT", "--to-ports", "6443")
    member.on_node("iptables", "-t", "nat", "-I", "PREROUTING", *redirect)
    endpoint = ("--cluster-api-endpoint", f"https://{member.ip}:7443")
    assert "pass --replace" in federation.refusal(name, *endpoint)

    federation.add(name, "--replace", *endpoint)

    assert federation.specs()[name]["apiEndpoint"] == endpoint[1]
    eventually(lambda: is_rejected(member, old_token))
    assert eventually(lambda: federation.seen_through_proxy(name)) == identity(member)
    api.kubectl("scale", "deployment", name, "--replicas=2")
    await_replicas(api, name, 2)
    assert pods < pod_uids(member, name)
    assert federation.add(name).stdout.startswith("Nothing to change.")


def test_replace_through_the_host_gives_the_controller_a_new_pod_and_no_back_off(federation, members):
    plane, controller = federation.plane, "karmada-controller-manager"
    before = plane.pod_uids()[controller]
    through_host = ("--kubeconfig", plane.host.kubeconfig, "--karmada-namespace", plane.namespace)
    federation.add("pushed", "--replace", *through_host)
    assert plane.pod_uids()[controller].isdisjoint(before)
    assert plane.restarts()[controller] == 0
    assert federation.add("pushed").stdout.startswith("Nothing to change.")


def test_a_move_to_an_address_that_fails_is_undone(federation, members):
    assert_runs_a_deployment(federation.plane.api, members["pushed"], "pushed")
    before = federation.specs()["pushed"]
    result = federation.add("pushed", "--replace", "--cluster-api-endpoint", "https://a.invalid", check=False)
    assert (result.returncode, f"it is back at {before['apiEndpoint']}" in result.stderr) == (1, True), result
    assert federation.specs()["pushed"] == before
    federation.plane.api.kubectl("scale", "deployment", "pushed", "--replicas=3")
    await_replicas(federation.plane.api, "pushed", 3)


@both_modes
def test_a_rebuilt_member_is_recognised_and_refilled(federation, members, name):
    assert_runs_a_deployment(federation.plane.api, members[name], name)
    federation.down(name)
    rebuilt = federation.up(name)
    plane, words = federation.plane, federation.words(name)
    if name == "pulled":
        advice = federation.refusal(name, "--replace").rpartition("invitation: fedctl ")[2].split()
        earlier = plane.api.get("clusterrolebinding", "system:karmada:pulled:agent")["subjects"]
        plane.fedctl(*advice, cluster=plane.host)
        words = ("register", "--invitation", "pulled.invitation", "--kubeconfig", rebuilt.kubeconfig)
    eventually(lambda: "was rebuilt" in plane.fedctl(*words, check=False).stderr, timeout=150, interval=3)

    endpoint = ("--cluster-api-endpoint", f"https://{rebuilt.ip}:6443")
    assert plane.fedctl(*words, "--replace", *endpoint, "-o", "json").json()["standing"] == "rebuilt"
    if name == "pulled":
        (now,) = plane.api.get("clusterrolebinding", "system:karmada:pulled:agent")["subjects"]
        assert now not in earlier

    await_replicas(rebuilt, name, 1)
    assert federation.specs()[name]["id"] == identity(rebuilt)
    assert eventually(lambda: federation.seen_through_proxy(name)) == identity(rebuilt)
    federation.plane.api.kubectl("scale", "deployment", name, "--replicas=2")
    await_replicas(federation.plane.api, name, 2)


@pytest.mark.parametrize("name", ["push-killed", "pull-killed"])
def test_a_killed_run_resumes(federation, fedctl, name):
    member = federation.up(name)
    process = fedctl.start(*federation.words(name))
    eventually(lambda: federation.admin.get(cluster_ref(name)), interval=0.005)
    process.kill()
    assert process.wait() < 0

    federation.add(name)

    assert_runs_a_deployment(federation.plane.api, member, name)
    owned = [("secret", name, "--namespace=karmada-cluster")]
    if name == "pull-killed":
        owned.append(("clusterrolebinding", f"system:karmada:{name}:agent"))
    for words in owned:
        (owner,) = federation.plane.api.get(*words)["metadata"]["ownerReferences"]
        assert (owner["kind"], owner["name"]) == ("Cluster", name)
    federation.down(name)


def test_the_agents_settings_reach_it_and_it_rotates_its_certificate(federation, lab):
    plane, member, space = federation.plane, federation.up("tuned"), "agents"
    mirror_images(member, "other.test/own")
    member.kubectl("create", "namespace", space)
    assert "Choose a name that starts with karmada-" in federation.refusal("tuned", "--cluster-namespace=own")
    plane.api.kubectl("create", "namespace", "own-credentials")
    plane.api.kubectl("label", "namespace", "own-credentials", "karmada.io/system=true")
    login = ("--docker-server=other.test", "--docker-username=user", "--docker-password=word")
    member.kubectl("create", "secret", "docker-registry", "login", "--namespace", space, *login)

    def certificate():
        return parse_target(
            secret_value(member, space, "karmada-kubeconfig", "karmada-kubeconfig"), ""
        ).cert_pem

    with Relay(lab.desk_ip, (plane.host.ip, plane.port), is_proxy=True) as proxy:
        federation.add(
            "tuned",
            *(
                "--namespace",
                space,
                "--cluster-namespace",
                "own-credentials",
                "--cert-expiration-seconds",
                600,
            ),
            *("--private-image-registry", "other.test/own", "--image-pull-secrets", "login"),
            *("--agent-https-proxy", f"http://{proxy.address}"),
            "--karmada-agent-extra-args=--cert-rotation-checking-interval=5s",
            "--karmada-agent-extra-args=--cert-rotation-remaining-time-threshold=0.99",
        )
        assert set(proxy.asked_for) == {federation.line.address}
        pod = agent_pod(member, space)
        assert pod["containers"][0]["image"].startswith("other.test/own/karmada-agent:")
        assert pod["imagePullSecrets"] == [{"name": "login"}]
        assert secret_value(plane.api, "own-credentials", "tuned", "token")

        first, agents = certificate(), pod_uids(member, "karmada-agent", space)
        eventually(lambda: certificate() != first)
        federation.add("tuned")
        assert pod_uids(member, "karmada-agent", space) == agents
        member.kubectl("delete", "pods", "--all", "--namespace", space)
        assert_runs_a_deployment(plane.api, member, "tuned")
    federation.down("tuned")


def test_stock_karmadactl_registers_and_fedctl_can_take_its_agent_over(federation, karmadactl):
    member, api = federation.up("stock"), federation.plane.api
    karmadactl(*federation.words("stock"), "--karmada-agent-image", agent_image(member), cluster=member)
    eventually(lambda: ready_status(api, "stock") == "True", timeout=120)
    assert_runs_a_deployment(api, member, "stock")
    before, pods = versions(member), pod_uids(member, "stock")
    assert "left as it is" in federation.add("stock").stderr
    assert versions(member) == before

    moved = federation.refusal("stock", "--replace", "--cluster-region", "north")
    assert "only an administrator may change spec.region" in moved
    assert versions(member).items() >= before.items()
    api.kubectl("patch", "cluster", "stock", "--type=merge", '--patch={"spec": {"region": "north"}}')

    federation.add("stock", "--replace")

    api.kubectl("scale", "deployment", "stock", "--replicas=2")
    await_replicas(api, "stock", 2)
    assert pods < pod_uids(member, "stock")
    assert federation.specs()["stock"]["region"] == "north"
    federation.down("stock")


def agent_image(cluster):
    return next(image for image in cluster.image_names() if image.startswith(f"{MIRROR}/karmada-agent:"))


@pytest.mark.parametrize(
    ("name", "endpoint", "reason"),
    [
        ("push-lost", "https://workstation.invalid:6443", "lookup workstation.invalid"),
        ("push-loopback", "https://127.0.0.1:6443", "refused"),
    ],
)
def test_a_join_that_cannot_become_ready_names_the_reason_and_the_right_endpoint_fixes_it(
    federation, name, endpoint, reason
):
    member = federation.up(name)
    result = federation.add(name, "--cluster-api-endpoint", endpoint, check=False)
    assert (result.returncode, reason in result.stderr) == (1, True), result
    assert f"{name} is not Ready (ClusterNotReachable" in result.stderr
    assert f"fedctl unjoin {name}" in result.stderr
    assert ("their own loopback address" in result.stderr) == ("127.0.0.1" in endpoint)

    federation.add(name, "--replace", "--cluster-api-endpoint", f"https://{member.ip}:6443")
    assert ready_status(federation.plane.api, name) == "True"
    federation.down(name)


def test_a_program_adds_members_of_both_modes(federation):
    plane, line = federation.plane, federation.line
    pushed, pulled = (str(federation.up(name).kubeconfig) for name in ("push-by-api", "pull-by-api"))
    joined = fedctl_api.join(
        "push-by-api", fedctl_api.Host(str(plane.kubeconfig)), {"region": "north"}, member_kubeconfig=pushed
    )
    registered = fedctl_api.register(
        line.address, line.token, [line.pin], {"zones": ["a"]}, member_kubeconfig=pulled
    )
    assert (joined.mode, joined.standing, joined.ready) == ("Push", "new", True)
    assert (registered.name, registered.mode, registered.ready) == ("pull-by-api", "Pull", True)
    assert (federation.specs()["push-by-api"]["region"], federation.specs()["pull-by-api"]["zones"]) == (
        "north",
        ["a"],
    )
    for name in ("push-by-api", "pull-by-api"):
        federation.down(name)


def test_both_modes_outlast_ten_seconds_without_the_cluster_api(federation, fedctl):
    plane, names = federation.plane, ("push-patient", "pull-patient")
    for name in names:
        federation.up(name)
    plane.kubectl("scale", "deployment/karmada-aggregated-apiserver", "--replicas=0")
    try:
        eventually(
            lambda: plane.api.run("get", "--raw=/apis/cluster.karmada.io/v1alpha1", check=False).returncode
        )
        processes = [fedctl.start(*federation.words(name)) for name in names]
        time.sleep(10)
        assert [process.poll() for process in processes] == [None, None]
    finally:
        plane.kubectl("scale", "deployment/karmada-aggregated-apiserver", "--replicas=1")
    for name, process in zip(names, processes, strict=True):
        errors = process.communicate(timeout=240)[1]
        assert (process.returncode, ready_status(plane.api, name)) == (0, "True"), errors
        federation.down(name)
