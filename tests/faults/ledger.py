"""The sweep's results, a line of JSON for each trial, so that a sweep can be stopped and taken up again."""

import json
import threading
from collections import defaultdict


class Ledger:
    def __init__(self, path):
        self._path, self._turn = path, threading.Lock()
        self._latest = defaultdict(dict)
        for line in path.read_text().splitlines() if path.exists() else []:
            self._take(json.loads(line))

    def _take(self, entry):
        self._latest[entry["command"]][entry["trial"]] = entry

    def add(self, **entry):
        with self._turn, self._path.open("a") as file:
            file.write(json.dumps(entry) + "\n")
            self._take(entry)

    def has_passed(self, command, trial):
        entry = self._latest[command].get(trial)
        return bool(entry) and not entry["problems"]

    def failures(self, commands):
        return [
            entry for command in commands for entry in self._latest[command].values() if entry["problems"]
        ]

    def table(self, commands):
        rows = [("COMMAND", "WRITES", "KILLED", "NOT REACHED", "STORMS", "FAILED", "COMMITS")]
        for command in commands:
            entries = self._latest[command].values()
            kills = [entry for entry in entries if isinstance(entry["trial"], int)]
            killed = sum(entry["disturbance"] is not None for entry in kills)
            writes = max((entry["writes"] for entry in entries), default=0)
            counts = (
                writes,
                killed,
                len(kills) - killed,
                len(entries) - len(kills),
                len(self.failures([command])),
            )
            rows.append(
                (command, *map(str, counts), " ".join(sorted({entry["commit"] for entry in entries})))
            )
        return "\n".join("".join(f"{cell:13}" for cell in row).rstrip() for row in rows)
