"""Applying and pruning a fleet, and `members list`, `cordon` and `taint`."""

import os
import pty

import pytest
import yaml

from tests.lab.images import IDLE, SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support.planes import Plane

CORDON = "cluster.karmada.io/unschedulable"
# A port of the lab's own node on which nothing listens.
CLOSED_PORT = 9


class Federation:
    def __init__(self, plane, east, west):
        self.plane, self.east, self.west = plane, east, west
        self.file = plane.fedctl.home / "site" / "fleet.yaml"
        self.file.parent.mkdir()
        for name, cluster in (("east", east), ("west", west)):
            (self.file.parent / f"{name}.config").write_text(cluster.kubeconfig.read_text())
        self.reset_file()

    def reset_file(self):
        self.fleet = {
            "apiVersion": "fedctl.io/v1alpha1",
            "kind": "Fleet",
            "defaults": {
                "provider": "lab",
                "labels": {"env": "prod", "tier": "1"},
                "taints": ["pool=a:NoSchedule"],
                "agent": {"resources": {"requests": {"cpu": "10m", "memory": "32Mi"}}},
            },
            "members": [
                {"name": "east", "kubeconfig": "east.config", "region": "e", "zones": ["e1", "e2"]},
                {
                    "name": "west",
                    "mode": "Pull",
                    "kubeconfig": "west.config",
                    "labels": {"tier": "2"},
                    "taints": [],
                    "agent": {
                        "resources": {"requests": {"memory": "48Mi"}},
                        "extraArgs": [{"name": "v", "value": 2}],
                        "extraMounts": [{"name": "scratch", "mountPath": "/scratch", "emptyDir": {}}],
                    },
                },
            ],
        }

    def run(self, *words, **options):
        __tracebackhide__ = True
        return self.plane.fedctl(*words, "--kubeconfig", self.plane.kubeconfig, timeout=400, **options)

    def write(self, members=None):
        self.file.write_text(yaml.safe_dump(self.fleet | ({} if members is None else {"members": members})))

    def apply(self, *flags, members=None, **options):
        __tracebackhide__ = True
        self.write(members)
        return self.run("members", "apply", "-f", self.file, *flags, **options)

    def entry(self, name):
        return next(entry for entry in self.fleet["members"] if entry["name"] == name)

    def cluster(self, name):
        return self.plane.api.get("cluster", name)

    def names(self):
        return [cluster["metadata"]["name"] for cluster in self.plane.api.get("clusters")["items"]]

    def taints(self, name):
        """Without those that Karmada sets while a member is not Ready."""
        found = self.cluster(name)["spec"].get("taints", [])
        ours = [t for t in found if t["key"] == CORDON or not t["key"].startswith("cluster.karmada.io/")]
        return {f"{t['key']}={t.get('value', '')}:{t['effect']}" for t in ours}

    def agent_pods(self):
        return self.west.get("pods", "--namespace=karmada-system", "--selector=app=karmada-agent")["items"]

    def kubeconfig_at(self, name, server):
        config = yaml.safe_load(self.east.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = server
        (self.file.parent / name).write_text(yaml.safe_dump(config))
        return name


def remove_both(federation):
    federation.run("unjoin", "east", "--cluster-kubeconfig", federation.east.kubeconfig, "--force")
    federation.run("unregister", "west", "--cluster-kubeconfig", federation.west.kubeconfig, "--force")
    eventually(lambda: federation.agent_pods() == [])


@pytest.fixture(scope="module")
def shared(fedctl_for_module, host, lab):
    with (
        lab.up("fleet-east", preload=False) as east,
        lab.up("fleet-west") as west,
        Plane(fedctl_for_module, host, storage="emptyDir", karmada=True) as plane,
    ):
        plane.install(timeout=600)
        yield Federation(plane, east, west)


@pytest.fixture
def empty(shared):
    """Without members."""
    shared.reset_file()
    remove_both(shared)
    return shared


@pytest.fixture
def federation(shared):
    """With both members, as the file says."""
    shared.reset_file()
    shared.apply()
    shared.run("uncordon", "east")
    shared.plane.api.kubectl("label", "cluster", "east", "by-")
    eventually(lambda: len(shared.agent_pods()) == 1)
    return shared


def results(run):
    return {member["name"]: member["result"] for member in run.json()["members"]}


def table(run):
    rows = run.stdout[run.stdout.index("NAME ") :].splitlines()[1:]
    return {row.split()[0]: row.split()[1:] for row in rows}


def test_a_dry_run_shows_the_new_members_and_makes_nothing(empty):
    run = empty.apply("--dry-run")
    assert table(run) == {"east": ["Push", "would", "add", "-"], "west": ["Pull", "would", "add", "-"]}
    assert "would create Cluster east" in run.stdout
    assert "member west: would create Deployment karmada-system/karmada-agent" in run.stdout
    assert empty.names() == []
    assert empty.agent_pods() == []


def test_two_ways_to_one_cluster_stop_the_run_before_any_write(empty):
    config = yaml.safe_load(empty.east.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["tls-server-name"] = "kubernetes"
    (empty.file.parent / "twin.config").write_text(yaml.safe_dump(config))
    twin = {"name": "twin", "kubeconfig": "twin.config"}
    run = empty.apply(members=[*empty.fleet["members"], twin], check=False)
    assert run.returncode == 2
    assert "twin is the same cluster as east" in run.stderr
    assert empty.names() == []


def test_members_become_ready_past_one_that_fails(empty):
    dead = empty.kubeconfig_at("dead.config", f"https://{empty.east.ip}:{CLOSED_PORT}")
    members = [{"name": "dead", "kubeconfig": dead}, *empty.fleet["members"]]
    run = empty.apply(members=members, check=False)
    rows = table(run)
    assert (rows["east"], rows["west"]) == (["Push", "added", "True"], ["Pull", "added", "True"]), run
    assert rows["dead"][:2] == ["Push", "failed"]
    assert run.returncode == 1
    assert "1 of 3 members failed" in run.stderr
    assert empty.names() == ["east", "west"]


def test_defaults_and_overrides_reach_the_clusters_and_the_agent(federation):
    east, west = federation.cluster("east"), federation.cluster("west")
    assert [east["spec"][key] for key in ("provider", "region", "zones")] == ["lab", "e", ["e1", "e2"]]
    assert east["metadata"]["labels"] == {"env": "prod", "tier": "1"}
    assert west["metadata"]["labels"] == {"env": "prod", "tier": "2"}
    assert (federation.taints("east"), federation.taints("west")) == ({"pool=a:NoSchedule"}, set())
    (pod,) = federation.agent_pods()
    (container,) = pod["spec"]["containers"]
    assert container["resources"]["requests"] == {"cpu": "10m", "memory": "48Mi"}
    assert "--v=2" in container["command"]
    assert "/scratch" in [mount["mountPath"] for mount in container["volumeMounts"]]


def test_a_second_apply_writes_nothing(federation):
    before = [pod["metadata"]["uid"] for pod in federation.agent_pods()]
    run = federation.apply("-o", "json", "--debug")
    assert [(m["result"], m["ready"], m["changes"]) for m in run.json()["members"]] == [
        ("unchanged", True, [])
    ] * 2
    requests = [line for line in run.stderr.splitlines() if line.startswith("debug")]
    writes = [line for line in requests if {"POST", "PUT", "PATCH", "DELETE"} & set(line.split())]
    assert requests
    assert [line for line in writes if "reviews" not in line and "dryRun" not in line] == []
    assert [pod["metadata"]["uid"] for pod in federation.agent_pods()] == before


def test_the_list_tells_what_is_known(federation):
    def taints_of(name):
        taints = federation.cluster(name)["spec"].get("taints", [])
        return ",".join(f"{taint['key']}={taint['value']}:{taint['effect']}" for taint in taints) or "-"

    version = federation.cluster("east")["status"]["kubernetesVersion"]
    agent = federation.agent_pods()[0]["spec"]["containers"][0]["image"].rpartition(":")[2]
    assert table(federation.run("members", "list")) == {
        "east": ["Push", "True", version, "-", "never", taints_of("east")],
        "west": ["Pull", "True", version, agent, "auto-renewed", taints_of("west")],
    }
    through_host = ("members", "list", "--karmada-namespace", federation.plane.namespace, "-o", "json")
    listed = federation.plane.fedctl(*through_host, cluster=federation.plane.host).json()["members"]
    assert listed[1]["credential"] == {"expiry": "rotating", "expires": None}


def test_cordon_and_taint_print_what_karmadactl_prints(federation, karmadactl):
    stock = ("--kubeconfig", federation.plane.kubeconfig)
    steps = [
        (("cordon", "west"), {f"{CORDON}=:NoSchedule"}),
        (("cordon", "west"), {f"{CORDON}=:NoSchedule"}),
        (("uncordon", "west"), set()),
        (("taint", "clusters", "west", "a=1:NoSchedule", "a:NoExecute"), {"a=1:NoSchedule", "a=:NoExecute"}),
        (("taint", "clusters", "west", "a=2:NoSchedule", "--overwrite"), {"a=2:NoSchedule", "a=:NoExecute"}),
        (("taint", "clusters", "west", "a-"), set()),
    ]
    printed = []
    for words, taints in steps:
        printed.append(federation.run(*words).stdout)
        assert federation.taints("west") == taints
    assert printed == [karmadactl(*words, *stock).stdout for words, _ in steps]


def test_a_taint_that_one_member_refuses_reaches_none(federation):
    run = federation.run("taint", "cluster/west", "cluster/east", "pool=b:NoSchedule", check=False)
    assert run.returncode == 3
    assert "--overwrite" in run.stderr
    assert federation.run("cordon", "west", "--dry-run").stdout == "west cluster cordoned (dry run)\n"
    assert federation.taints("west") == set()
    assert "did you mean 'west'?" in federation.run("cordon", "wset", check=False).stderr


def test_what_the_file_drops_goes_and_what_others_set_stays(federation):
    federation.run("cordon", "east")
    federation.plane.api.kubectl("label", "cluster", "east", "by=hand")
    federation.entry("west")["labels"] = {"env": "prod", "tier": "2"}
    federation.fleet["defaults"] |= {"labels": {"env": "test"}, "taints": ["gpu:NoSchedule"]}
    preview = federation.apply("--dry-run").stdout
    assert "would update Cluster east (" in preview
    assert "metadata.labels.tier" in preview
    assert federation.cluster("east")["metadata"]["labels"]["env"] == "prod"
    assert results(federation.apply("-o", "json")) == {"east": "updated", "west": "unchanged"}
    assert federation.cluster("east")["metadata"]["labels"] == {"env": "test", "by": "hand"}
    assert federation.taints("east") == {"gpu=:NoSchedule", f"{CORDON}=:NoSchedule"}
    assert table(federation.run("members", "list"))["east"][-1] == "cordoned"


def test_an_unlisted_member_is_only_named(federation):
    run = federation.apply("-o", "json", members=[federation.entry("east")])
    assert results(run) == {"east": "unchanged", "west": "unlisted"}
    assert federation.names() == ["east", "west"]


def test_a_mistyped_name_prunes_nothing(federation):
    members = [federation.entry("east") | {"name": "eats"}]
    run = federation.apply("--prune", "--yes", "-o", "json", members=members, check=False)
    assert results(run) == {"eats": "failed", "east": "failed", "west": "failed"}
    assert "not removed, because eats could not be added" in run.stderr
    assert federation.names() == ["east", "west"]


def test_a_no_on_the_terminal_changes_nothing(federation):
    federation.write([federation.entry("east") | {"region": "elsewhere"}])
    words = (
        "members",
        "apply",
        "-f",
        federation.file,
        "--prune",
        "--kubeconfig",
        federation.plane.kubeconfig,
    )
    keyboard, terminal = pty.openpty()
    try:
        process = federation.plane.fedctl.start(*words, stdin=terminal)
        os.write(keyboard, b"n\n")
        _, said = process.communicate(timeout=200)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert process.returncode == 3
    assert "Remove west? [y/N]" in said
    assert federation.names() == ["east", "west"]
    assert federation.cluster("east")["spec"]["region"] == "e"


def propagate_to_east(federation):
    name, labels = "fleet-web", {"app": "fleet-web"}
    pod = {"containers": [{"name": "idle", "image": SHELL_IMAGE, "command": IDLE}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    placement = {
        "clusterAffinity": {"clusterNames": ["east"]},
        "clusterTolerations": [{"operator": "Exists"}],
    }
    selectors = [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}]
    federation.plane.api.apply(
        {
            "apiVersion": "policy.karmada.io/v1alpha1",
            "kind": "PropagationPolicy",
            "metadata": {"name": name},
            "spec": {"resourceSelectors": selectors, "placement": placement},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        },
    )
    return eventually(lambda: federation.east.get("deployment", name), timeout=180)["metadata"]["uid"]


def test_pruning_lists_first_and_can_keep_the_workloads(federation):
    uid, rest = propagate_to_east(federation), [federation.entry("west")]
    preview = federation.apply("--prune", "--dry-run", members=rest)
    assert "Deployment default/fleet-web: east (1) -> no member" in preview.stdout
    assert table(preview)["east"] == ["Push", "would", "remove", "-"]
    assert federation.names() == ["east", "west"]
    run = federation.apply("--prune", "--keep-workloads", "-o", "json", members=rest)
    assert results(run) == {"west": "unchanged", "east": "removed"}
    assert federation.names() == ["west"]
    assert federation.east.get("deployment", "fleet-web")["metadata"]["uid"] == uid
    federation.plane.api.kubectl("delete", "deployment,propagationpolicy", "fleet-web")


def test_an_empty_fleet_prunes_only_when_allowed(federation):
    assert federation.apply("--prune", "--yes", members=[], check=False).returncode == 3
    assert federation.names() == ["east", "west"]
    run = federation.apply("--prune", "--allow-empty", members=[])
    assert table(run) == {"east": ["Push", "removed", "-"], "west": ["Pull", "removed", "-"]}
    assert "fedctl unregister west" in run.stdout
    assert federation.names() == []
