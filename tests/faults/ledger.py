"""The sweep's results, a line of JSON for each trial, so that a sweep can be stopped and taken up again."""

import json
import threading
from collections import defaultdict


def _has_passed(entry):
    return bool(entry and entry["disturbance"] and not entry["problems"])


class Ledger:
    def __init__(self, path):
        self._path, self._turn = path, threading.Lock()
        self._writes, self._latest = {}, defaultdict(dict)

    def _read(self):
        """Each time anew, as several sweeps may share the file."""
        with self._turn:
            for line in self._path.read_text().splitlines() if self._path.exists() else []:
                self._take(json.loads(line))

    def _take(self, entry):
        if "writes" in entry:
            self._writes[entry["command"]] = entry["writes"]
        else:
            self._latest[entry["command"]][entry["trial"]] = entry

    def add(self, **entry):
        with self._turn, self._path.open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def plan(self, command, writes):
        self.add(command=command, writes=writes)

    def has_passed(self, command, trial):
        self._read()
        return _has_passed(self._latest[command].get(trial))

    def table(self, others_of):
        """`others_of` names each command's trials that are not kills."""
        self._read()
        rows = [("COMMAND", "WRITES", "KILLS PASSED", "OTHERS PASSED", "FAILED", "NOT TRIED", "COMMITS")]
        for command, others in others_of.items():
            writes, latest = self._writes.get(command, []), self._latest[command]
            kills, weathered = ([latest[t] for t in trials if t in latest] for trials in (writes, others))
            passed = [sum(map(_has_passed, entries)) for entries in (kills, weathered)]
            failed = sum(bool(entry["problems"]) for entry in kills + weathered)
            counts = (len(writes), *passed, failed, len(writes) + len(others) - sum(passed) - failed)
            commits = sorted({entry["commit"] for entry in kills + weathered})
            rows.append((command, *map(str, counts), " ".join(commits)))
        return "\n".join("".join(f"{cell:15}" for cell in row).rstrip() for row in rows)
