import io
import sys
import threading
import time

from fedctl.base import invocation, progress
from fedctl.cli.ui import reporting
from fedctl.cli.ui.reporting import Lines
from tests.lab.waiting import eventually


def test_a_line_of_progress_is_one_write_so_that_no_debug_line_lands_inside_it(monkeypatch):
    writes = []

    class Recorder(io.StringIO):
        def write(self, text):
            writes.append(text)
            return len(text)

    monkeypatch.setattr(sys, "stderr", Recorder())
    Lines().say("[etcd] done")
    assert [text for text in writes if text] == ["[etcd] done\n"]


def test_reading_speaks_only_if_it_lasts_and_then_says_what_it_does():
    said, has_spoken = [], threading.Event()

    class Listening(Lines):
        def say(self, line, style=""):
            said.append(line)
            has_spoken.set()

    with Listening().reading():
        pass
    assert said == []
    with Listening().reading():
        progress.tell("judging 1,200 objects")
        assert has_spoken.wait(30)
    assert said[0] == "Judging 1,200 objects..."


def test_a_terminal_shows_slow_work_outside_any_task_but_never_over_a_prompt(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(reporting, "_BLANK_SECONDS", 0.01)
    with invocation.running(invocation.Invocation()), reporting.reporting() as reporter:
        eventually(lambda: "working" in terminal.getvalue())
        with invocation.current().without_spinners():
            before = terminal.getvalue()
            reporter.begin("another thread's task")
            time.sleep(0.3)
            assert terminal.getvalue() == before
        eventually(lambda: "another thread's task" in terminal.getvalue())
