"""A thousand members whose contexts are in one kubeconfig."""

import json
from collections import Counter

import pytest

from fedctl.api import fleet as fleet_api
from fedctl.base.errors import FedctlError, InputError
from fedctl.config.load.file import read_document
from fedctl.kube.auth import kubeconfig
from fedctl.member.fleet.run import Outcome
from fedctl.member.fleet.targets import load_candidates

NAMES = [f"prod-{number}" for number in range(1000)]


@pytest.fixture
def load(home, monkeypatch):
    clusters = [{"server": f"https://{name}.test", "certificate-authority": "ca.crt"} for name in NAMES]
    config = {
        "clusters": [{"name": name, "cluster": each} for name, each in zip(NAMES, clusters, strict=True)],
        "contexts": [{"name": name, "context": {"cluster": name}} for name in NAMES],
    }
    (home / "all.config").write_text(json.dumps(config))
    (home / "ca.crt").write_text("the authority")
    monkeypatch.setenv("KUBECONFIG", str(home / "all.config"))

    def load(contexts, **defaults):
        listed = [{"name": name, "context": context} for name, context in zip(NAMES, contexts, strict=True)]
        fleet = {"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "defaults": defaults, "members": listed}
        (home / "fleet.yaml").write_text(json.dumps(fleet))
        return load_candidates(read_document("fleet.yaml"))

    return load


@pytest.fixture
def calls(monkeypatch):
    counted = Counter()

    def count(name):
        original = getattr(kubeconfig, name)
        monkeypatch.setattr(kubeconfig, name, lambda *args: counted.update([name]) or original(*args))

    count("read_text")
    count("_first_document")
    return counted


@pytest.mark.parametrize("defaults", [{"kubeconfig": "all.config"}, {}], ids=["named", "from KUBECONFIG"])
def test_the_kubeconfig_and_its_ca_file_are_read_once(load, calls, defaults):
    targets = [candidate.target for candidate in load(NAMES, **defaults)]
    assert [target.server for target in targets] == [f"https://{name}.test" for name in NAMES]
    assert {target.ca_pem for target in targets} == {"the authority"}
    assert calls == {"read_text": 2, "_first_document": 1}


def test_a_broken_kubeconfig_is_read_once(load, calls, home):
    (home / "all.config").write_text("kind: Pod")
    with pytest.raises(InputError, match="its kind is not Config"):
        load(NAMES)
    assert calls == {"read_text": 1, "_first_document": 1}


@pytest.mark.parametrize(
    ("context", "first", "last"),
    [
        ("xxxxxxxxxxxx", "prod-114, prod-115 and 980 more", "those after it were not checked"),
        ("prod-0", "is the same cluster as prod-0", "and 899 more"),
    ],
)
def test_errors_keep_to_the_limit(load, context, first, last):
    with pytest.raises(InputError) as refusal:
        load([context] * 1000)
    lines = refusal.value.details
    assert (len(lines), lines[0].endswith(first), lines[-1].endswith(last)) == (101, True, True)


def test_the_error_for_members_that_failed_keeps_to_the_limit():
    outcomes = [Outcome(name, "Push", error=FedctlError("no answer")) for name in NAMES]
    with pytest.raises(FedctlError, match="1000 of 1000 members failed") as failure:
        fleet_api._raise_failures(fleet_api.Fleet([], None, outcomes), dry_run=False)
    assert failure.value.details[99:] == ["- prod-99: no answer", "- and 900 more"]
