"""A run of `fedctl init` that is stopped half-way, or that meets another."""

import os
import pty
import re
import signal
import time
from contextlib import suppress

import pytest

from tests.lab.waiting import eventually
from tests.support.planes import Plane


@pytest.fixture
def plane(fedctl, host):
    with Plane(fedctl, host) as plane:
        yield plane


def start(plane, **options):
    return plane.fedctl.start(*plane.init_arguments(*plane.settings), cluster=plane.host, **options)


def await_object(plane, *kind_and_name):
    eventually(lambda: plane.get(*kind_and_name), interval=0.05)


def lock_holder(plane):
    return plane.kubectl("get", "lease", "fedctl", "--ignore-not-found", "-o=jsonpath={.spec.holderIdentity}")


def test_after_ctrl_c_and_then_a_kill_the_next_run_resumes_with_the_same_keys(plane):
    interrupted = start(plane)
    await_object(plane, "service", "karmada-apiserver")
    interrupted.send_signal(signal.SIGINT)
    signalled = time.monotonic()
    _, stderr = interrupted.communicate(timeout=30)
    assert time.monotonic() - signalled < 5
    assert interrupted.returncode == 130
    assert "run the same command again" in stderr
    assert "Traceback" not in stderr
    assert not lock_holder(plane)
    pki = plane.pki()

    killed = start(plane)
    await_object(plane, "deployment", "karmada-apiserver")
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    assert lock_holder(plane)
    pods = plane.pod_uids()

    assert "fedctl register" in plane.init().stdout
    assert plane.pki() == pki
    assert plane.pod_uids()["etcd"] == pods["etcd"]
    assert plane.api.get("propagationpolicies")["items"] == []


def test_of_two_runs_at_once_one_installs_and_the_other_stands_back(plane):
    runs = [start(plane), start(plane)]
    said = [run.communicate(timeout=120) for run in runs]
    by_code = dict(zip((run.returncode for run in runs), said, strict=True))
    assert by_code.keys() == {0, 4}, said
    assert "another run" in by_code[4][1]
    assert plane.api.get("propagationpolicies")["items"] == []
    assert plane.init().stdout.startswith("Nothing to change.")


def test_a_terminal_shows_live_progress_and_gets_its_cursor_back_after_ctrl_c(plane):
    ours, theirs = pty.openpty()
    run = start(plane, stderr=theirs, env={"TERM": "xterm", "COLUMNS": 120, "LC_ALL": "C.UTF-8"})
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        while b"[etcd] done" not in shown:
            shown += terminal.read(4096)
        run.send_signal(signal.SIGINT)
        # A terminal whose program has ended gives an error in place of an end of file.
        with suppress(OSError):
            while more := terminal.read(4096):
                shown += more
    assert run.wait(timeout=30) == 130
    screen = shown.decode()
    spinner_frames = re.findall(r"([\u2800-\u28ff])\S* etcd ", screen)
    assert len(set(spinner_frames)) > 1
    hide_cursor, show_cursor = "\x1b[?25l", "\x1b[?25h"
    assert 0 <= screen.rfind(hide_cursor) < screen.rfind(show_cursor)
