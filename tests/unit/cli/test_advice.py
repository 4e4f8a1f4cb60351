"""An advised command names the cluster and the control plane that the running one uses, and no other."""

import ast
import base64
import contextlib
import json
import re
import shlex
import types
from pathlib import Path

import pytest
import typer

from fedctl.base import invocation
from fedctl.base.advice import advised, advised_kubectl
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Ref
from fedctl.cli.invoking import invoked
from fedctl.cli.main import app
from fedctl.cli.ui import advice
from fedctl.plane.access import host as host_access
from fedctl.plane.store import locate
from fedctl.workloads import advice as workloads_advice

ROOT = typer.main.get_command(app)
CONVERGING = ("init", "adopt", "restore --abort", "upgrade apply", "certs renew")
HOST = "--kubeconfig 'my host' --context prod"


@pytest.fixture(autouse=True)
def no_kubeconfig_variable(home, monkeypatch):
    monkeypatch.delenv("KUBECONFIG")


def parsed(line):
    """The context of a command line, which fedctl's own parser must accept."""
    words, command = shlex.split(line), ROOT
    ctx = typer.Context(ROOT, info_name="fedctl")
    while hasattr(command := command.commands[name := words.pop(0)], "commands"):
        ctx = typer.Context(command, parent=ctx, info_name=name)
    return command.make_context(name, words, parent=ctx)


def stand_in_host(**operations):
    def state(namespace, operation):
        data = base64.b64encode(json.dumps({"operation": operation}).encode())
        return {"metadata": {"namespace": namespace.replace("_", "-")}, "data": {"state.json": data}}

    return types.SimpleNamespace(list=lambda *_, **__: [state(*entry) for entry in operations.items()])


@contextlib.contextmanager
def running(line, namespace="second"):
    """With no namespace, the command has opened no host."""
    with invoked(parsed(line)):
        if namespace:
            locate(None, namespace)
        yield


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        ("init", f"{HOST} -n second"),
        ("deinit --purge-data", f"{HOST} -n second"),
        ("restore FILE", f"{HOST} -n second"),
        ("upgrade apply --to v1.18.2", f"{HOST} -n second"),
        ("init --namespace other", HOST),
        ("join east --replace", f"{HOST} --karmada-namespace second"),
        ("unregister west", f"{HOST} --karmada-namespace second"),
        ("verify", f"{HOST} -n second"),
    ],
)
def test_the_hosts_flags_are_repeated(words, flags):
    with running(f"status {HOST} -n second"):
        assert advised(words) == f"fedctl {words} {flags}"
        assert advised_kubectl("-n second logs deploy/x") == f"kubectl {HOST} -n second logs deploy/x"


@pytest.mark.parametrize(
    "words",
    [
        "register 192.0.2.1:32443 --token abcdef.0123456789abcdef",
        "unregister west --karmada-config FILE --force",
    ],
)
def test_the_hosts_flags_stay_off_what_is_meant_for_elsewhere(words):
    with running(f"status {HOST} -n second"):
        assert advised(words) == f"fedctl {words}"


def test_the_control_planes_kubeconfig_is_not_taken_for_the_hosts():
    with running("join east --kubeconfig karmada --cluster-context east", namespace=None):
        assert advised("init") == "fedctl init"
        assert advised_kubectl("-n x get pods") == "kubectl -n x get pods"
        assert advised("unjoin east") == "fedctl unjoin east --kubeconfig karmada --cluster-context east"


def test_the_flags_of_register_are_the_members():
    with running("register 192.0.2.1 --kubeconfig west -n agents", namespace=None):
        for words in ("init", "token create --print-register-command"):
            assert advised(words) == f"fedctl {words}"
        undo = advised("unregister west --force")
    options = parsed(undo.removeprefix("fedctl ")).params
    assert (options["kubeconfig"], options["cluster_kubeconfig"]) == ("", "west")
    assert (options["namespace"], options["agent_namespace"]) == ("", "agents")


def test_one_file_in_the_kubeconfig_variable_is_repeated(home, monkeypatch):
    (path := home / "prod").touch()
    monkeypatch.setenv("KUBECONFIG", str(path))
    with running("deinit"):
        assert advised("init") == f"fedctl init --kubeconfig {path} -n second"
    with running("unregister west", namespace=None):
        assert advised("unjoin west") == "fedctl unjoin west"
    monkeypatch.setenv("KUBECONFIG", f"{path}:{path}")
    with running("deinit"):
        assert advised("init") == "fedctl init -n second"


def test_a_host_that_the_config_file_names_is_repeated(cli, home, monkeypatch):
    def load_no_further(*_):
        raise FedctlError("stopped", next_step=advised("deinit"))

    monkeypatch.setattr(host_access, "load_target", load_no_further)
    spec = {"hostCluster": {"kubeconfig": str(home / "prod"), "context": "eu"}}
    document = {"apiVersion": "config.karmada.io/v1alpha1", "kind": "KarmadaInitConfig", "spec": spec}
    (home / "karmada.yaml").write_text(json.dumps(document))
    said = cli("init", "--config", "karmada.yaml").err
    assert f"Next: fedctl deinit --kubeconfig {home / 'prod'} --context eu\n" in said


def test_the_members_flags_stay_beside_another_kubeconfig_for_the_control_plane():
    with running("unregister west --cluster-context west", namespace=None):
        words = "unregister west --force --karmada-config FILE"
        assert advised(words) == f"fedctl {words} --cluster-context west"


def test_awkward_names_survive_the_shell():
    context = "arn:aws:eks:a b'$(c)"
    with running(f"init --context {shlex.quote(context)}"):
        assert parsed(advised("deinit").removeprefix("fedctl ")).params["context"] == context


def test_logs_and_users_text_stay_as_they_are():
    log = ["Last log lines:", "  Fix: fedctl init", "  try: fedctl deinit"]
    with pytest.raises(FedctlError) as raised, running("init"):
        raise FedctlError("bad label: fedctl init", details=log, next_step=advised("status"))
    error = raised.value
    assert (error.cause, error.details) == ("bad label: fedctl init", log)
    assert error.next_step == "fedctl status -n second"


@pytest.mark.parametrize(
    ("planes", "step"),
    [
        ({"karmada_system": ""}, "fedctl init"),
        ({"other": ""}, "fedctl init -n other"),
        ({"karmada_system": "", "other": "removed"}, "fedctl init -n karmada-system"),
    ],
)
def test_advice_is_short_only_where_that_finds_the_same_control_plane(planes, step):
    with running("status", namespace=None):
        locate(stand_in_host(**planes), "")
        assert advised("init") == step


@pytest.mark.parametrize(
    "line",
    [
        *("deinit", "deinit --purge-data", "restore --abort", "upgrade apply", "adopt", "init"),
        *("addons disable all", "unjoin east", "members apply -f x --prune"),
    ],
)
def test_a_destructive_command_never_guesses(line):
    with pytest.raises(InputError, match=r"first, second \(stopped\)") as raised, running(line, None):
        locate(stand_in_host(first="", second="removed"), "")
    assert parsed(f"{line} {raised.value.next_step.removeprefix('name one with ')} first")


@pytest.mark.parametrize("line", ["status", "backup x", "certs renew", "upgrade plan", "members apply -f x"])
def test_any_other_takes_the_one_that_runs(line):
    with running(line, namespace=None):
        assert locate(stand_in_host(first="removed", second=""), "") == "second"


@pytest.mark.parametrize(
    ("line", "flag", "seconds"),
    [
        *(
            (f"{name} --wait-component-ready-timeout 2m", "--wait-component-ready-timeout", 120)
            for name in CONVERGING
        ),
        *(
            (f"{name} --wait 7", "--wait", 7)
            for name in ("deinit", "join a", "unjoin a", "register a", "verify")
        ),
        ("addons enable all --pod-timeout 200 --apiservice-timeout 30", "--pod-timeout", 200),
        ("addons disable all --pod-timeout 0", "--pod-timeout", 0),
        ("status --wait --timeout 9s", "--timeout", 9),
        ("deinit --timeout 7", "--timeout", 7),
        ("deinit", "--timeout", None),
    ],
)
def test_each_command_that_waits_knows_its_limit_and_the_flag_that_raises_it(line, flag, seconds):
    with running(line):
        assert (invocation.current().wait_flag, invocation.current().wait_seconds) == (flag, seconds)


@pytest.mark.parametrize(
    ("namespace", "program", "verb"),
    [
        ("", f"kubectl {HOST}", "edit"),
        ("second", f"fedctl kubeconfig {HOST} -n second | kubectl --kubeconfig /dev/stdin", "delete"),
        ("second", f"kubectl --kubeconfig <(fedctl kubeconfig {HOST} -n second)", "edit"),
    ],
    ids=["the control plane's kubeconfig", "the host's", "the host's, for an editor that needs the terminal"],
)
def test_kubectl_for_the_control_plane_never_reaches_the_host(namespace, program, verb):
    with running(f"why deploy/web -n shop {HOST}", namespace):
        completed = workloads_advice.kubectl(verb, Ref("apps/v1", "Deployment", "web", "shop"))
    assert completed == f"in the control plane: {program} {verb} deployment/web -n shop"


def every_command(group=ROOT, path=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from every_command(command, f"{path}{name} ")
        else:
            shown = [option for option in command.params if not getattr(option, "hidden", False)]
            yield path + name, {flag for option in shown for flag in option.opts}


def test_the_table_of_flags_is_that_of_the_commands():
    for name, flags in every_command():
        expected = flags & set(advice.MEMBER_FLAGS) if "--karmada-context" in flags else None
        listed = advice.member_flags_of(name)
        assert (None if listed is None else set(listed)) == expected, name


def spelt_out(pattern):
    """Each source file with a string that has it, and the pattern's last group."""
    return {
        (path.name, match.groups()[-1])
        for path in Path(advice.__file__).parents[2].rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and (match := re.search(pattern, str(node.value)))
    }


def test_no_message_spells_out_kubectl_for_a_cluster_that_it_could_name():
    # These are for the user of another kubeconfig: a member's, or the control plane's administrator.
    assert spelt_out(r"(member|host|control plane)?: kubectl(?! apply)") == {
        ("control_plane.py", "member"),
        ("exclusions.py", None),
        ("registrar.py", "control plane"),
    }


def test_no_message_spells_out_a_command_that_needs_to_name_its_cluster():
    names = [name for name, flags in every_command() if "--kubeconfig" in flags and name != "register"]
    found = spelt_out(rf"(^|: |, then |, or )fedctl ({'|'.join(names)})\b")
    # These are for another machine, or go into files and objects.
    assert found == {
        *(("advice.py", "kubeconfig"), ("archive.py", "backup"), ("canary.py", "verify")),
        *(("discovery.py", "token create"), ("images.py", "init"), ("listing.py", "members apply")),
        ("marks.py", "drain"),
    }
