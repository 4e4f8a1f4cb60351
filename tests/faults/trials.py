"""One undisturbed run of a command, and disturbed runs that are compared with it."""

import re
import signal
import time
from dataclasses import dataclass

from fedctl.base.errors import BusyError, FedctlError
from tests.faults.meddlers import LOCAL_FILES, Counting, Killing
from tests.faults.outcome import differences, outcome_of
from tests.lab.commands import transcript
from tests.lab.waiting import eventually

_RUN_SECONDS = 900
_QUIET_SECONDS = 2


@dataclass(frozen=True)
class Verdict:
    disturbance: str | None
    """None if the run ended before it: two runs need not make the very same writes."""
    problems: list[str]


class Trials:
    """The constructor sets the scenario up, and makes the undisturbed run."""

    def __init__(self, scenario):
        self.scenario, self.stage = scenario, scenario.stage
        scenario.set_up()
        earlier, counting = scenario.rewind(), Counting(self.stage.fedctl.home)
        if failure := self._failure(self.run_through(counting)):
            raise AssertionError(failure)
        self.writes = counting.writes
        assert self.writes, "the proxy saw no write, so no trial could fail"
        self.expect_what_is_there(earlier)
        for place in scenario.must_keep:
            assert [entry["kept"] for entry in self.expected.get(place, [])] == [True], f"{place} was lost"

    def expect_what_is_there(self, earlier):
        self.expected = eventually(lambda: self._outcome_at_rest(earlier), timeout=180, interval=1)

    def start(self, environment=None):
        return self.stage.fedctl.start(
            *self.scenario.arguments, cluster=self.scenario.cluster, env=environment
        )

    def run_through(self, meddler):
        with self.stage.proxy(meddler) as proxy:
            meddler.victim = process = self.start(proxy.environment)
            return self._await(process)

    def killed_after(self, write):
        earlier, killing = self.scenario.rewind(), Killing(self.stage.fedctl.home, write)
        first = self.run_through(killing)
        if first.returncode != -signal.SIGKILL:
            return Verdict(None, self._problems(first, earlier))
        authority = self.scenario.lasting_authority()
        problems = self._problems(self._await(self.start()), earlier)
        if authority not in (None, self.stage.authority_hash()):
            problems.append("replaced: the CA that was stored before the kill")
        return Verdict(f"SIGKILL at write {len(killing.writes)}", problems)

    def killed_time_after_time(self):
        """Each run continues from the last, and is killed at the first write at which none was killed yet."""
        earlier, made, authorities = self.scenario.rewind(), [], set()
        # Every run writes its life sign, so local files cannot be told apart here.
        left = (requests := {write for write in self.writes if not write.startswith(LOCAL_FILES)}).copy()
        while True:
            killing = Killing(self.stage.fedctl.home, *left, earlier=made)
            run = self.run_through(killing)
            authorities.add(self.scenario.lasting_authority())
            if run.returncode != -signal.SIGKILL:
                break
            made += killing.writes
            left.remove(made[-1])
        problems = self._problems(run, earlier)
        if len(authorities - {None}) > 1:
            problems.append("replaced: the CA that was stored before a kill")
        return Verdict(f"{len(requests - left)} kills in a row; none at {sorted(left)}", problems)

    def in_storm(self, storm):
        """The one run must succeed: no fault outlasts a retry."""
        earlier = self.scenario.rewind()
        problems = self._problems(self.run_through(storm), earlier)
        return Verdict(
            ", ".join(f"{n} {name}" for name, n in sorted(storm.injected.items())) or None, problems
        )

    def twice_at_once(self):
        """One run does the work, and the other stands back with one message."""
        earlier = self.scenario.rewind()
        runs = [self.start(), self.start()]
        winner, loser = sorted(map(self._await, runs), key=lambda process: process.returncode)
        problems, errors = self._problems(winner, earlier), re.findall(r"Error: .*", loser.said[1])
        if (loser.returncode, ["another run" in error for error in errors]) != (BusyError.exit_code, [True]):
            problems.append(self._failure(loser) or "both runs did the work")
        return Verdict(" ".join(errors) or "a second run", problems)

    def differences(self, earlier, seconds=60):
        """Those that last. Old Pods take a moment to go, and controllers to catch up."""
        deadline, pause = time.monotonic() + seconds, 1
        while True:
            try:
                self.stage.await_departures()
                found = differences(self.expected, outcome_of(self.stage.snapshot(), earlier))
            except (AssertionError, FedctlError, ValueError) as error:
                found = [f"cannot look at the outcome: {error}"]
            if not found or time.monotonic() + pause > deadline:
                return found
            time.sleep(pause)
            pause = min(pause * 2, 10)

    def _problems(self, process, earlier):
        return [failure] if (failure := self._failure(process)) else self.differences(earlier)

    def _outcome_at_rest(self, earlier):
        self.stage.await_departures()
        first = outcome_of(self.stage.snapshot(), earlier)
        pods = [pod for place, entries in first.items() if ": Pod " in place for pod in entries]
        assert all(pod["ready"] and not pod["ending"] for pod in pods), pods
        time.sleep(_QUIET_SECONDS)
        assert not (moving := differences(first, outcome_of(self.stage.snapshot(), earlier))), moving
        return first

    @staticmethod
    def _await(process):
        process.said = process.communicate(timeout=_RUN_SECONDS)
        return process

    @staticmethod
    def _failure(process):
        return process.returncode and transcript(
            process.args, f"exited with {process.returncode}", *process.said
        )
