"""What every command has in common: one flag for a time limit, and help that fits a screen."""

import pytest
import typer
from typer.testing import CliRunner

from fedctl.cli.commands import JOBS
from fedctl.cli.main import app
from fedctl.cli.ui import field_paths
from scripts.reference import commands_under

PROGRAM = typer.main.get_command(app)
COMMANDS = dict(commands_under(PROGRAM, "fedctl"))
OLDER_SPELLINGS = {"--wait", "--wait-component-ready-timeout", "--pod-timeout"}


def test_every_command_with_a_time_limit_takes_timeout():
    flags = {
        name: {flag for entry in command.params for flag in entry.opts} for name, command in COMMANDS.items()
    }
    waiting = [name for name, own in flags.items() if own & OLDER_SPELLINGS]
    assert len(waiting) > 20
    assert [name for name in waiting if "--timeout" not in flags[name]] == []


@pytest.mark.parametrize(
    "line",
    [
        *("status --wait 60s", "status --wait=60s", "status --wait --timeout 1m", "verify --wait"),
        *("verify --wait --dry-run", "drain east --wait 1m", "unjoin east --timeout 1m", "init --timeout 1m"),
        *("backup file --timeout 1m", "addons disable all --timeout 1m"),
    ],
)
def test_each_spelling_gets_as_far_as_the_kubeconfig(fedctl, line):
    assert "found no kubeconfig" in fedctl(*line.split(), check=False).stderr


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("unjoin east --timeout soon", "--timeout: "),
        ("drain east --wait soon", "--wait: "),
        ("etcd defrag --timeout soon", "--timeout: "),
    ],
)
def test_a_wrong_limit_is_named_as_it_was_typed(fedctl, line, named):
    result = fedctl(*line.split(), check=False)
    assert (result.returncode, named in result.stderr) == (2, True), result


def test_the_short_help_of_every_command_fits_a_screen():
    too_large = []
    for name in ("fedctl", *COMMANDS):
        result = CliRunner().invoke(
            app, [*name.split()[1:], "-h"], prog_name="fedctl", help_option_names=["--help", "-h"]
        )
        lines = result.output.splitlines()
        assert (result.exit_code, lines[0].startswith(f"Usage: {name}")) == (0, True), result.output
        too_large += [name] * (len(lines) > 24 or max(map(len, lines)) > 80)
    assert too_large == []


def test_the_main_help_has_each_command_under_one_job():
    assert sorted(name for names in JOBS.values() for name in names) == sorted(PROGRAM.commands)


@pytest.mark.parametrize(
    ("path", "found"), [("[].image", ["a"]), ("[1:].image", ["b", "c"]), ("[:-1].image", ["a", "b"])]
)
def test_a_path_takes_kubectls_brackets(path, found):
    assert (
        field_paths.finder(f".containers{path}")({"containers": [{"image": name} for name in "abc"]}) == found
    )


def test_a_fleet_file_with_a_mistyped_kind_is_judged_as_a_fleet_file(cli, tmp_path):
    (file := tmp_path / "fleet.yaml").write_text("apiVersion: fedctl.io/v1alpha1\nkind: FLEET\nmembers: []\n")
    result = cli("config", "validate", file)
    assert (result.code, "expected Fleet" in result.err, "unknown key" in result.err) == (2, True, False), (
        result.err
    )
