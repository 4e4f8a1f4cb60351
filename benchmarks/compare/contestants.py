"""How each program is asked for the same work."""

import json
import re

from benchmarks.scale.cost import Metered, MeteredFedctl
from fedctl.base.parallel import map_at_once
from tests.lab.commands import CommandError, transcript
from tests.lab.programs import Karmadactl
from tests.support.enrolment import Line

JOINS_AT_A_TIME = 10


class MeteredKarmadactl(Metered, Karmadactl):
    def command(self, args):
        """Metered inside its fence, which is no part of its time."""
        words = super().command(args)
        start = words.index(self._program)
        return [*words[:start], *self.launcher, *words[start:]]


class Contestant:
    """`run` is the program, and `kubeconfig` that of the control plane which it installed."""

    def _run_aloud(self, words, hear):
        """Its stdout and stderr. `hear` gets each line of stderr as it comes."""
        stdout, lines = self.run.home / "stdout", []
        with stdout.open("w") as file:
            process = self.run.start(*words, stdout=file)
        for line in process.stderr:
            hear(line)
            lines.append(line)
        said = stdout.read_text(), "".join(lines)
        if process.wait():
            raise CommandError(transcript([self.name, words[0]], f"exited with {process.returncode}", *said))
        return said

    def join(self, name, member_kubeconfig):
        self.run("join", name, "--kubeconfig", self.kubeconfig, "--cluster-kubeconfig", member_kubeconfig)

    def register(self, line, member):
        self.run(*line.words, "--cluster-name", member.name, "--kubeconfig", member.kubeconfig)

    def remove(self, command, member):
        """`unregister` uses the agent's credentials."""
        control_plane = ("--kubeconfig", self.kubeconfig) if command == "unjoin" else ()
        self.run(command, member.name, "--cluster-kubeconfig", member.kubeconfig, *control_plane)

    def register_line(self):
        printed = self.run("token", "create", "--print-register-command", "--kubeconfig", self.kubeconfig)
        return Line.printed_in(printed.stdout)


class Ours(Contestant):
    name = "fedctl"

    def __init__(self, home):
        self.run = MeteredFedctl(home)
        self.kubeconfig = home / "data/karmada-apiserver.config"

    def init(self, host, hear=lambda line: None):
        """The seconds of each phase."""
        flags = ("--karmada-data", self.kubeconfig.parent, "--output", "json")
        stdout, _ = self._run_aloud(("init", "--kubeconfig", host.kubeconfig, *flags), hear)
        return json.loads(stdout)["phaseSeconds"]

    def join_all(self, kubeconfigs):
        members = [{"name": name, "kubeconfig": str(path)} for name, path in kubeconfigs.items()]
        fleet = {"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "members": members}
        self.run("members", "apply", "-f", "-", "--kubeconfig", self.kubeconfig, stdin=json.dumps(fleet))


class Theirs(Contestant):
    name = "karmadactl"

    def __init__(self, home, program, desk, crds):
        self.run, self._crds = MeteredKarmadactl(home, program, desk), crds
        self.kubeconfig = self.run.data / "karmada-apiserver.config"

    def init(self, host, hear=lambda line: None):
        _, stderr = self._run_aloud(("init", "--kubeconfig", host.kubeconfig, "--crds", self._crds), hear)
        # After 120 s it logs most waits as a warning and goes on, which would be another kind of run.
        if skipped := re.search(r"(?m)^W.*wait for .* rollout.*", stderr):
            raise SystemExit(f"karmadactl gave up a wait: {skipped[0]}")
        return {}

    def join_all(self, kubeconfigs):
        map_at_once(lambda member: self.join(*member), kubeconfigs.items(), JOINS_AT_A_TIME)
