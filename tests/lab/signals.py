"""Make every way of stopping a run end in a complete clean-up."""

import signal
import threading
from contextlib import contextmanager

TERMINATIONS = (signal.SIGTERM, signal.SIGHUP)


def interrupt_on_termination():
    for number in TERMINATIONS:
        if signal.getsignal(number) is signal.SIG_DFL:  # Leaves `nohup` in force.
            signal.signal(number, signal.default_int_handler)


@contextmanager
def uninterrupted():
    """Hold back Ctrl-C and its like until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = (signal.SIGINT, *TERMINATIONS)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
