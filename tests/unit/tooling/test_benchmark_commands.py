"""The benchmark of all commands: that it knows each one, and its bounds."""

from benchmarks.commands import catalogue
from benchmarks.commands.__main__ import MeteredPython
from benchmarks.commands.report import CALL, COMMAND, THEIRS, Report
from benchmarks.commands.terminal import Reading, on_a_terminal
from tests.support import interface


def test_every_command_is_timed_or_has_a_reason_why_not():
    names = [name.removeprefix("fedctl ") for name in interface.commands() if name != "fedctl"]
    commands = {name for name in names if not any(other.startswith(f"{name} ") for other in names)}
    timed = {title.partition(" --")[0] for title in catalogue.BY_TITLE}
    assert commands == timed | catalogue.NOT_TIMED.keys()
    assert not timed & catalogue.NOT_TIMED.keys()


def test_the_longest_silence_may_be_at_the_end(tmp_path):
    script = "import sys, time; print(sys.stdout.isatty() or sys.exit(1)); time.sleep(0.5)"
    with MeteredPython(tmp_path) as python:
        reading = on_a_terminal(python, ["-c", script], None)
    assert reading.silence >= 0.4
    assert reading.seconds >= 0.5


def test_redrawing_an_empty_display_is_silence(tmp_path):
    script = "import time\nfor _ in range(10): print('\\r\\x1b[2K', end='', flush=True); time.sleep(0.05)"
    with MeteredPython(tmp_path) as python:
        assert on_a_terminal(python, ["-c", script], None).silence >= 0.5


def test_growth_and_silence_are_misses_but_not_karmadactls_or_a_calls_silence():
    report = Report()
    for way in (COMMAND, CALL, THEIRS):
        report.add("tenth", "status", way, Reading(1, 50, 2))
        report.add("large", "status", way, Reading(12, 650, 2.5))
    assert report.misses() == [
        "status (large) is silent for 2.5 s",
        "status (command) takes 13.0 times the megabytes at ten times the size",
        "status (API) takes 13.0 times the megabytes at ten times the size",
    ]
