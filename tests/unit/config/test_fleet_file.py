import json
import re

import pytest

from fedctl.config.load.file import read_document
from fedctl.config.models.fleet import read_fleet
from fedctl.member.fleet.targets import load_candidates
from tests.support.paths import DOCS, FROZEN

FROZEN_FILE = FROZEN / "fleet-v1alpha1.yaml"
MANUAL = DOCS / "guides/fleet.md"
HEAD = "apiVersion: fedctl.io/v1alpha1\nkind: Fleet\n"
SERVERS = {"east": "https://192.0.2.1", "edge": "https://192.0.2.2", "plain": "http://192.0.2.3"}


@pytest.fixture
def site(home):
    """A directory other than the working one, with a kubeconfig in it."""
    contexts = {name: name for name in SERVERS} | {"east-again": "east"}
    config = {
        "clusters": [{"name": name, "cluster": {"server": server}} for name, server in SERVERS.items()],
        "contexts": [{"name": name, "context": {"cluster": c, "user": "me"}} for name, c in contexts.items()],
        "users": [{"name": "me", "user": {"token": "t"}}],
    }
    (home / "site").mkdir()
    (home / "site/clusters.config").write_text(json.dumps(config))
    return home / "site"


@pytest.fixture
def refusal(site, cli):
    """No control plane is within reach, so each of these is found without one."""

    def of(text, *flags, code=2):
        (site / "fleet.yaml").write_text(text)
        result = cli("members", "apply", "-f", "site/fleet.yaml", *flags)
        assert (result.code, result.out) == (code, "")
        return result.err

    return of


def test_format_v1alpha1_keeps_its_meaning(site):
    (site / "fleet.yaml").write_bytes(FROZEN_FILE.read_bytes())
    candidates = load_candidates(read_document("site/fleet.yaml"))
    east, edge = (candidate.member for candidate in candidates)
    assert [candidate.target.server for candidate in candidates] == [SERVERS["east"], SERVERS["edge"]]
    assert (east.mode, east.provider, east.region, east.zones) == ("Push", "onprem", "eu", ("eu-1", "eu-2"))
    assert (east.endpoint, east.proxy) == ("https://192.0.2.10:6443", "http://proxy.example.com:3128")
    assert [(t.key, t.value, t.effect) for t in east.taints] == [("pool", "general", "NoSchedule")]
    assert (edge.mode, edge.cluster_namespace) == ("Pull", "edge-credentials")
    assert edge.labels == {"env": "test", "release": "1.10"}
    assert [(t.key, t.value, t.effect) for t in edge.taints] == [("edge", "", "NoExecute")]
    assert edge.agent.explicit() == {
        "image": "registry.example.com/karmada/karmada-agent:v1.18.2",
        "privateImageRegistry": "registry.example.com/karmada",
        "replicas": 2,
        "certRotation": False,
        "extraArgs": [{"name": "cluster-status-update-frequency", "value": "30s"}],
        "extraMounts": [
            {"name": "roots", "mountPath": "/etc/roots", "readOnly": True, "configMap": {"name": "roots"}}
        ],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
    }


def test_the_manuals_example_is_valid(home):
    (home / "fleet.yaml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    problems = []
    assert len(read_fleet(read_document("fleet.yaml"), problems)) == 3
    assert problems == []


def test_anchors_can_stand_under_an_x_key(site):
    members = "members:\n- {<<: *ours, name: east, context: east}\n"
    (site / "fleet.yaml").write_text(
        f"{HEAD}x-ours: &ours {{kubeconfig: clusters.config, region: eu}}\n{members}"
    )
    assert [candidate.member.region for candidate in load_candidates(read_document("site/fleet.yaml"))] == [
        "eu"
    ]


def test_the_file_and_its_kubeconfigs_are_judged_together(refusal):
    said = refusal(
        f"""{HEAD}defaults: {{kubeconfig: clusters.config}}
members:
  - {{name: east, context: east}}
  - {{name: east, context: edge}}
  - {{name: twin, context: east-again}}
  - {{name: lost, context: esat}}
  - {{name: gone, kubeconfig: nowhere.config}}
  - {{name: open, context: plain}}
  - {{name: typo, lables: {{a: b}}}}
  - {{name: push, context: edge, agent: {{replicas: 2}}}}
  - {{name: none, kubeconfig: ""}}
  - {{name: dual, taints: ["a=1:NoSchedule", "a=2:NoSchedule"]}}
  - just-a-name
"""
    )
    by_line = {int(line): text for line, text in re.findall(r"- site/fleet.yaml, line (\d+): (.*)", said)}
    expected = {
        6: "east is already the name on line 5",
        7: "twin is the same cluster as east",
        8: "esat",
        9: "site/nowhere.config",
        10: "in the clear",
        11: "did you mean 'labels'?",
        12: "only a member with `mode: Pull` has an agent",
        13: "say which cluster this is",
        14: "a:NoSchedule is given twice",
        15: "expected a mapping",
    }
    assert by_line.keys() == expected.keys()
    for line, text in expected.items():
        assert text in by_line[line]


def test_a_wrong_default_is_named_once_where_it_stands(refusal):
    said = refusal(f"{HEAD}defaults:\n  mode: Pul\n  endpoint: a:1\nmembers: [{{name: a}}, {{name: b}}]\n")
    assert "2 problems" in said
    assert "line 4: defaults.mode: 'Pul' is not one of" in said
    assert "line 5: defaults.endpoint: members cannot share this" in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("apiVersion: fedctl.io/v1beta1\nkind: Fleet\npools: []", "install a newer fedctl"),
        ("apiVersion: v1\nkind: Config\nclusters: []", "line 2: kind: expected Fleet"),
        ("members: []", "apiVersion: this is required"),
    ],
)
def test_another_format_is_refused(refusal, text, message):
    said = refusal(text)
    assert message in said
    assert "unknown key" not in said


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("member:\n- name: a", 2, "did you mean 'members'?"),
        ("members:\n# - name: a", 2, "members: this is required"),
        ("members:\n- name: a\nmembers: []", 2, "already given on line 3"),
        ("members: ''", 2, "expected a list"),
        ("members:\n-", 3, "--allow-empty"),
        ("members: []", 3, "--allow-empty"),
    ],
)
def test_no_slip_prunes_the_whole_fleet(refusal, body, code, message):
    assert message in refusal(HEAD + body, "--prune", "--yes", code=code)


def test_wrong_flags_are_named_together(refusal):
    said = refusal(HEAD, "--parallel", "0", "--force", "-f", "second.yaml")
    for message in ("pass one fleet file", "--parallel: '0'", "--force needs --prune"):
        assert message in said
