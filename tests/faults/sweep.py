"""Kill each command after each of its writes, run it again, and compare the outcome with an undisturbed run."""

import argparse
import random
import re
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.faults import meddlers
from tests.faults.catalogue import SCENARIOS
from tests.faults.ledger import Ledger
from tests.faults.stage import Stage
from tests.faults.trials import Trials
from tests.lab import bed, machine
from tests.lab.commands import LabError, run
from tests.lab.signals import interrupt_on_termination
from tests.support import releases

STORMS = {
    "lost-answers": lambda seed: meddlers.Storm(meddlers.lost_answers, seed),
    "brief-faults": lambda seed: meddlers.Storm(meddlers.brief_faults, seed),
    "stalls": lambda seed: meddlers.Storm(meddlers.stalls, seed, share=0.05, once=True),
}
_KILLS_IN_A_ROW, _TWO_AT_ONCE = "kills-in-a-row", "two-at-once"
# Another job sets a command up only if that saves more time than it costs.
_TRIALS_WORTH_A_JOB = 4


def _others_of(command):
    return [_KILLS_IN_A_ROW, *STORMS, *([_TWO_AT_ONCE] if command == "init" else [])]


def _make(trials, trial, seed):
    if trial in STORMS:
        return trials.in_storm(STORMS[trial](seed))
    if trial == _KILLS_IN_A_ROW:
        return trials.killed_time_after_time()
    return trials.twice_at_once() if trial == _TWO_AT_ONCE else trials.killed_after(trial)


def sample_of(writes, size, seed):
    """Sorted first, since the order of writes is not the same in every run."""
    return random.Random(seed).sample(sorted(writes), min(size, len(writes)))


def _unlike_first(writes):
    """One write to each collection before a second to any, so that a sweep that is cut short tells the most."""
    earlier, turns = Counter(), {}
    for write in writes:
        collection = write.rpartition("/")[0]
        turns[write] = earlier[collection]
        earlier[collection] += 1
    return sorted(writes, key=turns.get)


class Sweep:
    def __init__(self, lab, options):
        self._lab, self._options, self.ledger = lab, options, Ledger(options.results)
        self._commit = run("git", "describe", "--always", "--dirty", check=False).stdout.strip()
        self._turn = threading.Condition()
        self._waiting = dict.fromkeys(options.only)
        """For each command its trials to come; None until an undisturbed run has shown its writes."""
        self._jobs_on = dict.fromkeys(options.only, 0)
        self.crashes = []
        self.stopping = self.fell_short = False

    def work(self):
        while command := self._choose_command():
            try:
                with Stage(self._lab, karmada=bool(self._lab.karmada_bin)) as stage:
                    self._try_until_one_fails(command, Trials(SCENARIOS[command](stage)))
            except Exception:
                self._give_up(command)
            with self._turn:
                self._jobs_on[command] -= 1
                self._turn.notify_all()

    def _give_up(self, command):
        """The sweep fails in any case; one crash may be the machine's, so the command gets three chances."""
        with self._turn:
            if not self.stopping:
                print(f"{command}: the sweep itself failed\n{traceback.format_exc()}", flush=True)
            self.crashes.append(command)
            if self.crashes.count(command) >= 3:
                self._waiting[command] = []

    def _choose_command(self):
        def backlog(command):
            waiting, jobs = self._waiting[command], self._jobs_on[command]
            if not jobs:
                return 0 if waiting == [] else float("inf")
            return 0 if (each := len(waiting or []) / (jobs + 1)) < _TRIALS_WORTH_A_JOB else each

        with self._turn:
            while not self.stopping:
                if backlog(command := max(self._waiting, key=backlog)):
                    self._jobs_on[command] += 1
                    return command
                if None not in self._waiting.values():
                    break
                self._turn.wait()
        return None

    def _trials_for(self, command, writes):
        options = self._options
        self.ledger.plan(command, writes)
        chosen = sample_of(writes, options.sample or len(writes), options.seed)
        wanted = [*_others_of(command), *_unlike_first(chosen)]
        wanted = [trial for trial in wanted if re.search(options.trials, trial)]
        return [trial for trial in wanted if not self.ledger.has_passed(command, trial)]

    def _next_trial(self, command, writes):
        with self._turn:
            if self._waiting[command] is None:
                self._waiting[command] = self._trials_for(command, writes)
                self._turn.notify_all()
            while self._waiting[command]:
                if not self.ledger.has_passed(command, trial := self._waiting[command].pop(0)):
                    return trial
        return None

    def _try_until_one_fails(self, command, trials):
        """What a failed trial leaves behind would spoil the next, which therefore gets new clusters."""
        print(f"{command}: an undisturbed run makes {len(trials.writes)} writes", flush=True)
        while trial := self._next_trial(command, trials.writes):
            started = time.monotonic()
            verdict = _make(trials, trial, self._options.seed)
            if self.stopping:
                return
            seconds = round(time.monotonic() - started)
            facts = {"seconds": seconds, "commit": self._commit, "seed": self._options.seed}
            self.ledger.add(command=command, trial=trial, **vars(verdict), **facts)
            word = "FAILED" if verdict.problems else "same" if verdict.disturbance else "NOT REACHED"
            heading = f"{command}: {word} in {seconds} s: {trial} ({verdict.disturbance or 'no fault'})"
            print(heading, *verdict.problems, sep="\n  ", flush=True)
            self.fell_short |= word != "same"
            if verdict.problems:
                return


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.sweep", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), help="these commands")
    add("--trials", default="", help="only the writes and storms whose name matches this expression")
    add("--sample", type=int, help="only so many writes of each command")
    add("--seed", type=int, default=0, help="for the sample and the storms")
    add("--jobs", type=int, default=4, help="trials at a time, each on clusters of its own")
    add("--results", type=Path, default=Path("sweep.jsonl"), help="trials that passed there are not repeated")
    return parser.parse_args()


def _require_programs(commands, karmada_bin):
    if karmada_bin is None and (needy := [name for name in commands if SCENARIOS[name].needs_karmada]):
        raise LabError(f"{needy[0]} needs Karmada's binaries: set KARMADA_BIN, or leave it out with --only")
    if karmada_bin and "upgrade" in commands and (reason := releases.why_missing(releases.PREVIOUS)):
        raise LabError(reason)


def _run_jobs(sweep, count):
    jobs = [threading.Thread(target=sweep.work, daemon=True) for _ in range(count)]
    try:
        for job in jobs:
            job.start()
        for job in jobs:
            job.join()
    finally:
        sweep.stopping = True


def main():
    options = _options()
    interrupt_on_termination()
    try:
        machine.require_fit()
        karmada_bin = machine.karmada_bin()
        _require_programs(options.only, karmada_bin)
        bed.set_up(karmada_bin)
        with bed.Lab.for_this_process(karmada_bin) as lab:
            lab.enter()
            _run_jobs(sweep := Sweep(lab, options), options.jobs)
    except LabError as error:
        sys.exit(f"sweep: {error}")
    except KeyboardInterrupt:
        print(f"\nsweep: interrupted; the same command continues from {options.results}", file=sys.stderr)
        sys.exit(130)
    print(f"\n{sweep.ledger.table({name: _others_of(name) for name in options.only})}")
    if not karmada_bin:
        print("KARMADA_BIN is not set, so Karmada's own components were left out.")
    if sweep.crashes:
        sys.exit(f"sweep: trials of {', '.join(sorted(set(sweep.crashes)))} could not be made; run it again")
    sys.exit(sweep.fell_short)


if __name__ == "__main__":
    main()
