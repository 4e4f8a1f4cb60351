"""What the fault proxy does to requests: count writes, kill after one, fail them, or let one hang."""

import contextlib
import os
import random
import re
import threading
from collections import Counter
from pathlib import Path

from tests.faults.messages import answer, status_of

LOCAL_FILES = "local files"
_GENERATED = "[bcdfghjklmnpqrstvwxz2456789]"
# A Deployment's Pod comes first, since its template's hash can pass for eight hex digits.
_RANDOM_SUFFIX = re.compile(
    rf"(?<=-){_GENERATED}{{1,10}}-{_GENERATED}{{5}}$|(?<=-)[0-9a-f]{{8}}\b|(?<=bootstrap-token-)\w{{6}}"
)


def without_chance(write):
    """What is the same in every run."""
    return _RANDOM_SUFFIX.sub("*", write)


class Counting:
    """Names each write that a server takes. They pass one at a time, so that "after" has a meaning.

    Phases run side by side, so a write's place differs from run to run. Its name does not.
    """

    def __init__(self, home, earlier=()):
        """The numbering continues from the `earlier` writes."""
        self.writes, self._times = [], Counter(write.rpartition(" #")[0] for write in earlier)
        self._home, self._turn = home, threading.Lock()
        self._files = self._look_at_files()

    def __call__(self, exchange):
        request = exchange.request
        if request.is_write:
            with self._turn:
                self._admit(exchange)
                self._note_new_files(exchange)
                if exchange.forward() < 300:
                    self._note(str(request), exchange)

        def on_upload(stage):
            if request.is_upload:
                with self._turn:
                    self._note(f"{request} ({stage})", exchange)

        exchange.reply(on_upload)

    def _look_at_files(self):
        files = set()
        for folder, _, names in os.walk(self._home):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    files.add((name, Path(folder, name).stat().st_mtime_ns))
        return files

    def _note_new_files(self, exchange):
        """What fedctl has written to disk since its last request to write counts as one write more."""
        earlier, self._files = self._files, self._look_at_files()
        if self._files - earlier:
            self._note(LOCAL_FILES, exchange)

    def _admit(self, exchange):
        pass

    def _note(self, write, exchange):
        name = without_chance(write)
        self._times[name] += 1
        self.writes.append(f"{name} #{self._times[name]}")


class Killing(Counting):
    """SIGKILL once the server has taken one of these writes, before fedctl hears so. No later write gets through."""

    def __init__(self, home, *fatal, earlier=()):
        super().__init__(home, earlier)
        self._fatal, self.victim = set(fatal), None

    def _admit(self, exchange):
        if self._fatal.intersection(self.writes):
            exchange.reset()

    def _note(self, write, exchange):
        self._admit(exchange)
        super()._note(write, exchange)
        if self._fatal.intersection(self.writes):
            self.victim.kill()
            exchange.reset()


def throttle(exchange):
    exchange.reply_with(answer(429, status_of(429, "TooManyRequests"), "Retry-After: 1"))


def fail_with_500(exchange):
    exchange.reply_with(answer(500, status_of(500, "InternalError")))


def fail_with_503(exchange):
    exchange.reply_with(answer(503, status_of(503, "ServiceUnavailable")))


def reset(exchange):
    exchange.reset()


def delay(exchange):
    exchange.stall(2)
    exchange.reply()


def stall(exchange):
    """For as long as fedctl waits."""
    exchange.stall()


def take_and_reset(exchange):
    exchange.forward()
    exchange.reset()


def take_and_fail_with_504(exchange):
    exchange.forward()
    exchange.reply_with(answer(504, status_of(504, "Timeout")))


def expire(exchange):
    exchange.reply_with(answer(200, {"type": "ERROR", "object": status_of(410, "Expired")}))


class Storm:
    """Fails a share of the requests, but never the same one twice running, so a retry always suffices.

    `faults` gives a request's possible faults with their weights. Threads may send like requests side by side,
    and one's success lets the other's retry fail. Where a second fault would be one too many, give `once`.
    """

    def __init__(self, faults, seed, share=1.0, *, once=False):
        self._once = once
        self.injected = Counter()
        self._faults, self._share, self._random = faults, share, random.Random(seed)
        self._failed_last = set()
        self._turn = threading.Lock()

    def __call__(self, exchange):
        fault = self._choose(exchange.request)
        fault(exchange) if fault else exchange.reply()

    def _choose(self, request):
        which = (request.server, request.method, request.path, request.is_watch, request.body)
        with self._turn:
            faults = self._faults(request)
            # A run has so few watches that chance could spare them all.
            if expire in faults and expire.__name__ not in self.injected:
                self._failed_last.add(which)
                self.injected[expire.__name__] += 1
                return expire
            if which in self._failed_last or not faults or self._random.random() >= self._share:
                if not self._once:
                    self._failed_last.discard(which)
                return None
            self._failed_last.add(which)
            # Each kind comes once before chance decides, so that even a short run meets them all.
            untried = [fault for fault in faults if fault.__name__ not in self.injected]
            (fault,) = untried[:1] or self._random.choices(list(faults), list(faults.values()))
            self.injected[fault.__name__] += 1
            return fault


def lost_answers(request):
    return {take_and_reset: 1, take_and_fail_with_504: 1} if request.is_write else {}


def brief_faults(request):
    # The slow ones are rarer, to keep a run short.
    common = {fail_with_500: 10, fail_with_503: 10, reset: 20, throttle: 2, delay: 1}
    return common | ({expire: 60} if request.is_watch else {}) | dict.fromkeys(lost_answers(request), 20)


def stalls(request):
    return {stall: 1}


class Hanging:
    """From the first request that `chosen` accepts, nothing is answered any more."""

    def __init__(self, chosen):
        self.began = threading.Event()
        self._chosen = chosen

    def __call__(self, exchange):
        if self._chosen(exchange.request):
            self.began.set()
        exchange.stall() if self.began.is_set() else exchange.reply()
