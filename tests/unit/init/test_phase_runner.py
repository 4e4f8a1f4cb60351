import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from fedctl.base.progress import Reporter
from fedctl.config.phases import EVERY_PHASE, PHASES
from fedctl.init import phases, runner
from fedctl.plane.options import Options
from tests.unit.samples import keyless_install_of


def test_the_listed_phases_are_those_that_have_a_file():
    assert [phase.name for phase in runner.PHASES] == [
        title.name for title in PHASES if title.name in EVERY_PHASE
    ]
    assert len(list(Path(phases.__file__).parent.glob("[a-z]*.py"))) == len(runner.PHASES)


def test_a_phase_needs_only_earlier_ones_so_none_waits_for_ever():
    for index, phase in enumerate(runner.PHASES):
        assert set(phase.needs) <= {earlier.name for earlier in runner.PHASES[:index]}


def test_a_ctrl_c_that_reaches_a_phases_thread_stops_the_run_at_once(monkeypatch):
    cancel = threading.Event()

    def hang(_):
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        cancel.wait(4)

    monkeypatch.setattr(runner, "PHASES", [phases.Phase("etcd", hang)])
    host = SimpleNamespace(cluster=SimpleNamespace(cancel=cancel), dry_run=False)
    run = SimpleNamespace(
        host=host, install=keyless_install_of(), options=Options(), left_out=frozenset(), reporter=Reporter()
    )
    # A test run in the background inherits an ignored SIGINT.
    earlier, started = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            runner.run_phases(run)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - started < 2
