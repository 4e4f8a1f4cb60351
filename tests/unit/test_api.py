"""`fedctl.api` refuses wrong input before it looks for a cluster."""

import inspect
import re
from datetime import timedelta

import pytest

from fedctl import api
from tests.support.paths import DOCS

TOKEN, HASH = "abcdef.0123456789abcdef", f"sha256:{'0' * 64}"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (
            lambda: api.install(settings={"etcd": {"local": {"storageMode": "hostpth"}}}),
            "did you mean 'hostPath'",
        ),
        (lambda: api.install(settings={"etcdd": {}}), "etcdd"),
        (lambda: api.install(api.Host(namespace="No Such")), "--namespace"),
        (lambda: api.install(skip_phases=["etdc"]), "did you mean 'etcd'"),
        (lambda: api.install(config_file="absent.yaml"), "cannot read absent.yaml"),
        (lambda: api.kubeconfig(groups=["developers"]), "needs --user"),
        (lambda: api.kubeconfig(user="ada", ttl=timedelta()), "longer than zero"),
        (lambda: api.join("east"), "say which cluster"),
        (lambda: api.join("East!", member_context="east"), "name: "),
        (
            lambda: api.join("east", settings={"mode": "Pull"}, member_context="east"),
            "mode cannot be set here",
        ),
        (lambda: api.register("192.0.2.1:32443", "secret", [HASH]), "needs a token of 6 and 16"),
        (lambda: api.register("192.0.2.1:32443", TOKEN, []), "ca-cert-hash"),
        (lambda: api.renew_certificates(settings={"failover": "automatic"}), "failover cannot be set here"),
        (lambda: api.abort_restore(settings={"failover": "automatic"}), "failover cannot be set here"),
        (lambda: api.enable_addons("serch"), "did you mean 'karmada-search'"),
        (lambda: api.move(), "name the new host"),
        (lambda: api.taint("east", "gpu"), "needs an effect"),
        (lambda: api.settle_orphans("delete"), "name the orphans"),
        (lambda: api.apply_fleet("fleet.yaml", force=True), "--force needs --prune"),
        (lambda: api.delete_tokens("abcdef.short"), "argument 1 is neither"),
        (lambda: api.backup(__file__), "exists"),
        (lambda: api.restore("absent.tar.gz"), "cannot read"),
    ],
)
def test_wrong_input_is_an_input_error(home, call, said):
    with pytest.raises(api.InputError, match=re.escape(said)):
        call()


def test_the_manual_names_every_function_argument_and_field():
    manual = (DOCS / "reference/python-api.md").read_text("utf-8")
    offered = [getattr(api, name) for name in api.__all__]
    described = [value for value in offered if value.__module__.startswith("fedctl.api")]
    names = {*api.__all__, *(name for value in described for name in inspect.signature(value).parameters)}
    assert [name for name in sorted(names) if not re.search(rf"\b{name}\b", manual)] == []


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("kubeconfig", {"user": "bob", "groups": "developers"}),
        ("kubeconfig", {"user": "bob", "ttl": 3600}),
        ("install", {"skip_phases": "etcd"}),
        ("install", {"dry_run": "false"}),
        ("uninstall", {"purge_data": "false"}),
        ("create_token", {"ttl": 3600}),
        ("create_token", {"groups": "system:bootstrappers:a"}),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_input_error(home, function, arguments):
    with pytest.raises(api.InputError, match=f"{list(arguments)[-1]}: expected"):
        getattr(api, function)(**arguments)
