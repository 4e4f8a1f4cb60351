import signal
import threading
import time
from types import SimpleNamespace

import pytest

from fedctl.base.progress import Reporter
from fedctl.plane.apply import runner
from fedctl.plane.options import Options
from tests.unit.samples import keyless_install_of


def test_a_ctrl_c_that_reaches_a_phases_thread_stops_the_run_at_once(monkeypatch):
    cancel = threading.Event()

    def hang(_):
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        cancel.wait(4)

    monkeypatch.setattr(runner, "STEPS", {"etcd": hang})
    host = SimpleNamespace(cluster=SimpleNamespace(cancel=cancel))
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
