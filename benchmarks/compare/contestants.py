"""How each program is asked for the same work."""

import json

from benchmarks.scale.cost import Metered, MeteredFedctl
from fedctl.base.parallel import map_at_once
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

    def join(self, name, member_kubeconfig):
        self.run("join", name, "--kubeconfig", self.kubeconfig, "--cluster-kubeconfig", member_kubeconfig)

    def register(self, line, member):
        self.run(*line.words, "--cluster-name", member.name, "--kubeconfig", member.kubeconfig)

    def register_line(self):
        printed = self.run("token", "create", "--print-register-command", "--kubeconfig", self.kubeconfig)
        return Line.printed_in(printed.stdout)


class Ours(Contestant):
    name = "fedctl"

    def __init__(self, home):
        self.run = MeteredFedctl(home)
        self.kubeconfig = home / "data/karmada-apiserver.config"

    def init(self, host):
        """The seconds of each phase."""
        flags = ("--karmada-data", self.kubeconfig.parent, "--output", "json")
        return self.run("init", "--kubeconfig", host.kubeconfig, *flags).json()["phaseSeconds"]

    def join_all(self, kubeconfigs):
        members = [{"name": name, "kubeconfig": str(path)} for name, path in kubeconfigs.items()]
        fleet = {"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "members": members}
        self.run("members", "apply", "-f", "-", "--kubeconfig", self.kubeconfig, stdin=json.dumps(fleet))


class Theirs(Contestant):
    name = "karmadactl"

    def __init__(self, home, program, desk, crds):
        self.run, self._crds = MeteredKarmadactl(home, program, desk), crds
        self.kubeconfig = self.run.data / "karmada-apiserver.config"

    def init(self, host):
        self.run("init", "--kubeconfig", host.kubeconfig, "--crds", self._crds, timeout=600)
        return {}

    def join_all(self, kubeconfigs):
        map_at_once(lambda member: self.join(*member), kubeconfigs.items(), JOINS_AT_A_TIME)
