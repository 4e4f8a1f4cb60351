"""One program's run through every piece of work, on clusters of its own."""

import collections
import contextlib
import statistics
import time

from benchmarks.compare import cold, finish
from benchmarks.compare.contestants import Ours, Theirs
from benchmarks.compare.timeline import Timeline
from tests.lab.kubectl import Kubectl
from tests.support.stand_in_fleet import StandInFleet

# A kubelet delays the first probes of its first seconds at random, which no real cluster would show.
SETTLING_SECONDS = 10
QUICK_COMMANDS = {
    "help": ("--help",),
    "unknown flag": ("init", "--no-such-flag"),
    "wrong value": ("init", "--port", "none"),
}
QUICK_REPEATS = 9
UPKEEP = {
    "argument": ("init", "--karmada-scheduler-extra-args=--v=3"),
    "renew": ("certs", "renew"),
    "rotate-ca": ("certs", "rotate-ca", "--yes"),
    "encrypt": ("init", "--encrypt-secrets"),
}
PARTS = ("quick", "init", "members", "fleet", "upkeep", "cold")


class Course(contextlib.ExitStack):
    def __init__(self, lab, contestant, fleet_size, *, prints_timeline=False):
        super().__init__()
        self._prints_timeline = prints_timeline
        if contestant:
            self.enter_context(contestant.run)
        self._lab, self._contestant, self._fleet_size = lab, contestant, fleet_size
        self.figures, self.phases = {}, {}

    def run(self, parts):
        if "quick" in parts:
            self._quick_commands()
        if parts == ["quick"]:
            return
        # Idle members would share the cores with init, so they come later.
        (host,) = self._fresh_clusters("host")
        self._init(host)
        if {"members", "fleet"} & set(parts):
            pushed, pulled = self._fresh_clusters("pushed", "pulled")
            if "members" in parts:
                self._members(pushed, pulled)
            if "fleet" in parts:
                self._fleet(pushed)

    def run_upkeep(self):
        """karmadactl has none of these commands."""
        host, pushed, pulled = self._fresh_clusters("host", "pushed", "pulled")
        contestant = self._contestant
        contestant.init(host)
        contestant.join(pushed.name, pushed.kubeconfig)
        contestant.register(contestant.register_line(), pulled)
        for work, words in UPKEEP.items():
            time.sleep(SETTLING_SECONDS / 2)
            contestant.run(*words, "--karmada-data", contestant.kubeconfig.parent, cluster=host, timeout=600)
            self.figures[work] = contestant.run.last_cost.seconds
        time.sleep(SETTLING_SECONDS / 2)
        contestant.run("encryption", "rotate", cluster=host)
        self.figures["rotate"] = contestant.run.last_cost.seconds

    def run_cold(self, registry):
        """Without a contestant, the node only pulls the images."""
        (host,) = self._fresh_clusters("host", preload=False)
        cold.connect(host, registry)
        if self._contestant is None:
            with self._recording(host):
                self.figures[cold.WORK] = cold.seconds_to_pull(host)
        else:
            self._install(cold.WORK, host)
        cold.require_pulled(host, with_filter=not isinstance(self._contestant, Theirs))

    def _fresh_clusters(self, *names, preload=True):
        clusters = []
        for name in names:
            clusters.append(self._lab.up(name, preload=preload))
            self.callback(clusters[-1].down)
        time.sleep(SETTLING_SECONDS)
        return clusters

    @contextlib.contextmanager
    def _timing(self, work):
        """From the program's start until the end of the wait that follows it."""
        yield
        self.figures[work] = self._contestant.run.last_cost.seconds + time.time() - self._exit_time()

    def _exit_time(self):
        return (self._contestant.run.home / "cost").stat().st_mtime

    def _quick_commands(self):
        program = self._contestant.run
        for work, words in QUICK_COMMANDS.items():
            seconds = []
            for _ in range(QUICK_REPEATS):
                result = program(*words, check=False)
                if not (words[-1] in result.stderr if work != "help" else "register" in result.stdout):
                    raise SystemExit(f"not the answer that was to be timed: {result}")
                seconds.append(program.last_cost.seconds)
            self.figures[work] = statistics.median(seconds)

    @contextlib.contextmanager
    def _recording(self, host):
        """Gives the function that hears the program's lines."""
        if not self._prints_timeline:
            yield lambda line: None
            return
        timeline = Timeline()
        try:
            with finish.connect(host.kubeconfig) as api, timeline.watching(api):
                yield timeline.hear
        finally:
            print(timeline, end="\n\n", flush=True)

    def _install(self, work, host):
        contestant = self._contestant
        with finish.connect(host.kubeconfig) as host_api:
            host_api.request("GET", "/version")
            with self._recording(host) as hear, self._timing(work):
                phases = contestant.init(host, hear)
                self._api = self.enter_context(finish.connect(contestant.kubeconfig))
                finish.await_usable(host_api, self._api)
        return phases

    def _init(self, host):
        contestant = self._contestant
        self.phases = self._install("init", host)
        self.figures["memory"] = contestant.run.last_cost.megabytes
        if isinstance(contestant, Ours):
            time.sleep(SETTLING_SECONDS / 2)
            with finish.writing_only_the_lock(host, Kubectl(contestant.kubeconfig)):
                contestant.init(host)
            self.figures["init again"] = contestant.run.last_cost.seconds

    def _members(self, pushed, pulled):
        with self._timing("join"):
            self._contestant.join(pushed.name, pushed.kubeconfig)
            finish.await_ready(self._api, [pushed.name])
        line = self._contestant.register_line()
        time.sleep(2)
        with self._timing("register"):
            self._contestant.register(line, pulled)
            finish.await_ready(self._api, [pulled.name])
        time.sleep(SETTLING_SECONDS / 2)
        self._short_commands(pushed.name)
        for command, member in (("unjoin", pushed), ("unregister", pulled)):
            with self._timing(command):
                self._contestant.remove(command, member)
                finish.await_gone(self._api, member.name)

    def _short_commands(self, member):
        """The first round does not count, since karmadactl fills its cache in it."""
        program, seconds = self._contestant.run, collections.defaultdict(list)
        commands = {
            "cordon": ("cordon", member),
            "uncordon": ("uncordon", member),
            "token list": ("token", "list"),
            "get": ("get", "pods", "-A", "--operation-scope=members", "-C", member),
        }
        for work, words in list(commands.items()) * (QUICK_REPEATS + 1):
            program(*words, "--kubeconfig", self._contestant.kubeconfig)
            seconds[work].append(program.last_cost.seconds)
        self.figures |= {work: statistics.median(times[1:]) for work, times in seconds.items()}

    def _fleet(self, cluster):
        with StandInFleet(self._contestant.run.home / "fleet", cluster) as fleet:
            kubeconfigs = {f"member-{n}": fleet.kubeconfig(n) for n in range(1, self._fleet_size + 1)}
            started = time.monotonic()
            self._contestant.join_all(kubeconfigs)
            finish.await_ready(self._api, kubeconfigs)
            self.figures["fleet"] = time.monotonic() - started
