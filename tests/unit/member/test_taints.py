import pytest

from fedctl.base.errors import FedctlError
from fedctl.config.taints import names_and_changes
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.member.cluster import taints
from fedctl.member.cluster.taint_syntax import parse_changes

SOFT = {"key": "a", "value": "1", "effect": "NoSchedule"}
HARD = {"key": "a", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}


def cluster(*held, version="1"):
    metadata = {"name": "east", "resourceVersion": version}
    return {
        "apiVersion": "v1",
        "kind": "Cluster",
        "metadata": metadata,
        "spec": {"id": "x", "taints": list(held)},
    }


def edit(words, overwrite=False):
    return parse_changes(names_and_changes(["clusters", "east", *words.split()])[1], overwrite=overwrite)


@pytest.mark.parametrize("words", ["clusters a b", "Cluster a b a", "cluster/a clusters/b"])
def test_members_are_named_either_way(words):
    assert names_and_changes([*words.split(), "k-"])[0] == ["a", "b"]


@pytest.mark.parametrize(
    ("words", "left"),
    [
        ("example.com/b:NoSchedule", [SOFT, HARD, {"key": "example.com/b", "effect": "NoSchedule"}]),
        ("a-", []),
        ("a:NoSchedule-", [HARD]),
        ("a=1:NoSchedule-", [HARD]),
        ("a:NoExecute", [SOFT, HARD]),
        ("a=2:NoSchedule", [SOFT | {"value": "2"}, HARD]),
    ],
)
def test_an_edit_touches_only_what_it_names(words, left):
    assert edit(words, overwrite=True).applied_to(cluster(SOFT, HARD)) == left


@pytest.mark.parametrize(("words", "message"), [("a=2:NoSchedule", "--overwrite"), ("b-", "has no taint b")])
def test_an_edit_that_does_not_fit_is_refused(words, message):
    with pytest.raises(FedctlError, match=message):
        edit(words).applied_to(cluster(SOFT))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("east a:NoSchedule", "clusters NAME"),
        ("nodes east a:NoSchedule", "clusters NAME"),
        ("clusters a:NoSchedule", "clusters NAME"),
        ("clusters east", "at least one"),
        ("clusters east a=b", "key=value:Effect"),
        ("clusters east a:PreferNoSchedule", "not one of NoSchedule, NoExecute"),
        ("clusters east a:NoSchedule west", "named before the taints"),
        ("clusters east a:NoSchedule a-", "both added and removed"),
        ("clusters east a=1:NoSchedule a=2:NoSchedule", "given twice"),
    ],
)
def test_a_wrong_line_needs_no_cluster_to_be_told(cli, words, message):
    result = cli("taint", *words.split())
    assert result.code == 2
    assert message in result.err


class Overtaken:
    """A server on which someone else wrote first; a real one cannot be made to at the right moment."""

    name = "control plane"

    def __init__(self, stored):
        self.stored = stored

    def get(self, _):
        return self.stored

    def replace(self, obj):
        if obj["metadata"]["resourceVersion"] != self.stored["metadata"]["resourceVersion"]:
            raise ApiError(409, "Conflict", "the object has been modified")
        self.stored = obj
        return obj


def test_a_taint_added_meanwhile_survives():
    server = Overtaken(cluster(HARD, version="2"))
    assert taints.write(Gate(server), cluster(), edit("a=1:NoSchedule"))
    assert server.stored["spec"]["taints"] == [HARD, SOFT]
