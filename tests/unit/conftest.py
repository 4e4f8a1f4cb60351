import signal
import sys
from typing import NamedTuple

import pytest

from fedctl.cli import main
from fedctl.cli.args import options
from fedctl.lifecycle import install


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Understood(BaseException):
    """Ends `init` at the point where it would turn to the cluster."""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home and working directory, with no way to a cluster."""
    for name in ("XDG_DATA_HOME", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(home, monkeypatch, capsys):
    """Runs the command in this process."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(options, "_start_debugging", lambda: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["fedctl", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main.run()
        return Result(ending.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def offline_cli(cli, monkeypatch):
    """As `cli`, but raises Understood if `init` gets as far as the cluster."""

    def stop(request, chosen, *_):
        raise Understood(request, chosen)

    monkeypatch.setattr(install, "initialise", stop)
    return cli


@pytest.fixture
def understood(offline_cli):
    """The Request and the Options that a command line of `init` comes to."""

    def parse(*words):
        try:
            result = offline_cli(*words)
        except Understood as stopped:
            return stopped.args
        pytest.fail(f"exit code {result.code}: {result.err}")

    return parse


@pytest.fixture
def refused(offline_cli):
    """What `init` says about flags that it rejects without a cluster."""

    def run(*flags):
        try:
            result = offline_cli("init", *flags)
        except Understood:
            pytest.fail("init accepted the flags")
        assert (result.code, result.out) == (2, "")
        return result.err

    return run
