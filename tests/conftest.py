"""The fixtures of all three tiers. tests/README.md describes them."""

import os
import random
import secrets

import pytest

from tests.lab.programs import Fedctl, Karmadactl
from tests.lab.tiers import Tiers

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption("--lab", action="store_true", help="also run the cluster and karmada tiers")
    parser.addoption(
        "--shuffle", metavar="SEED", help="run the files, and the tests of each, in a random order"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The tests of one file or class stay together, since they share a set-up that takes long."""
    if seed := config.getoption("--shuffle"):
        items.sort(
            key=lambda item: [random.Random(f"{seed} {node.nodeid}").random() for node in item.listchain()]
        )


def pytest_configure(config):
    # Without credentials, boto3 would ask the cloud's metadata address for some.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    config.pluginmanager.register(Tiers(config), "tiers")


@pytest.fixture(scope="session")
def lab(pytestconfig):
    opened = pytestconfig.pluginmanager.get_plugin("tiers").lab
    if opened is None:
        pytest.fail("a test that needs the lab belongs in tests/cluster or tests/karmada")
    return opened


@pytest.fixture(scope="session")
def host(lab):
    return lab.up("host")


@pytest.fixture(scope="module")
def member1(lab):
    with lab.up("member1") as cluster:
        yield cluster


@pytest.fixture
def namespace():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def created_namespace(host, namespace):
    host.kubectl("create", "namespace", namespace)
    yield namespace
    host.kubectl("delete", "namespace", namespace, "--wait=false")


@pytest.fixture
def fedctl(tmp_path_factory):
    with Fedctl(tmp_path_factory.mktemp("home")) as program:
        yield program


@pytest.fixture(scope="module")
def fedctl_for_module(tmp_path_factory):
    with Fedctl(tmp_path_factory.mktemp("home")) as program:
        yield program


@pytest.fixture
def karmadactl(lab, tmp_path_factory):
    with stock_karmadactl(lab, tmp_path_factory) as program:
        yield program


@pytest.fixture(scope="module")
def karmadactl_for_module(lab, tmp_path_factory):
    with stock_karmadactl(lab, tmp_path_factory) as program:
        yield program


def stock_karmadactl(lab, tmp_path_factory):
    if lab.karmada_bin is None:
        pytest.fail("a test that needs karmadactl belongs in tests/karmada")
    if not (program := lab.karmada_bin / "karmadactl").is_file():
        pytest.fail(f"KARMADA_BIN names {lab.karmada_bin}, which lacks karmadactl")
    return Karmadactl(tmp_path_factory.mktemp("home"), program, lab.desk)
