"""The clusters on which the commands are timed, and what is done between them."""

import contextlib
import json
import time

from benchmarks.compare import finish
from benchmarks.scale.members import ORIGINAL, ImitatedFleet
from fedctl.base.documents import dump_yaml
from fedctl.base.objects import dig
from fedctl.base.parallel import map_at_once
from fedctl.config.releases import release_of
from fedctl.workloads import bindings
from tests.lab import fedctl_image
from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support import placing as make
from tests.support import releases
from tests.support.enrolment import Line

NEXT, PULLED, TEAMS = "v1.19", "west", 50
_SETTLING_SECONDS = 10
_QUICKER = "--kube-api-qps=500,--kube-api-burst=1000"
# An imitated member has no heartbeat, and Karmada's usual pace would take a quarter of an hour for the workloads.
TUNING = (
    f"--karmada-controller-manager-extra-args=--cluster-monitor-grace-period=24h,{_QUICKER}",
    f"--karmada-scheduler-extra-args={_QUICKER}",
)
_KEPT_FROM_MEMBERS = {"namespace.karmada.io/skip-auto-propagation": "true"}


class Federation(contextlib.ExitStack):
    """`program` is the one that installs it. Its two real members come on top of `members`."""

    def __init__(self, lab, program, members, workloads):
        super().__init__()
        self._lab, self._program, self._members, self._workloads = lab, program, members, workloads
        self.host, self.pushed, self.pulled = (
            self.enter_context(lab.up(name)) for name in ("host", "east", PULLED)
        )
        self._new_host, self._line, self._lost = None, Line("", "", ""), 0
        self._web = make.deployment("shop", replicas=2)
        self._write_files()
        time.sleep(_SETTLING_SECONDS)

    @property
    def is_imitated(self):
        return self._members > 0

    @property
    def kubeconfig(self):
        return next(self._program.home.glob("**/karmada-apiserver.config"), "")

    @property
    def api(self):
        return Kubectl(self.kubeconfig)

    @property
    def values(self):
        return self._line._asdict() | {
            "plane": str(self.kubeconfig),
            "pushed": ORIGINAL,
            "pushed_file": str(self.pushed.kubeconfig),
            "pushed_context": self.pushed.name,
            "pulled": PULLED,
            "pulled_file": str(self.pulled.kubeconfig),
            "new_host": str(self._new_host.kubeconfig) if self._new_host else "",
            "next": release_of(NEXT).karmada,
        }

    def _write_files(self):
        labelling = {"labelsOverrider": [{"operator": "add", "value": {"reviewed": "yes"}}]}
        member = {"name": ORIGINAL, "kubeconfig": str(self.pushed.kubeconfig)}
        for name, content in {
            "override.yaml": make.override(self._web, labelling),
            "fleet.yaml": {"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "members": [member]},
            "config.yaml": {
                "apiVersion": "config.karmada.io/v1alpha1",
                "kind": "KarmadaInitConfig",
                "spec": {},
            },
        }.items():
            (self._program.home / name).write_text(dump_yaml(content))

    def _run(self, *words):
        return self._program(*words, cluster=self.host, timeout=900)

    def issue_token(self):
        printed = self._run("token", "create", "--print-register-command", "--kubeconfig", self.kubeconfig)
        self._line = Line.printed_in(printed.stdout)

    def deploy(self):
        with finish.connect(self.kubeconfig) as api:
            finish.await_ready(api, [ORIGINAL, PULLED])
            if self.is_imitated:
                self._grow(api)
        placement = make.on(ORIGINAL, PULLED, replicaScheduling=make.EVENLY)
        self.api.apply(
            *map(make.namespace_object, ("shop", "lost")), make.policy(self._web, placement), self._web
        )
        # karmadactl promotes only into a namespace that exists.
        self.api.apply(make.namespace_object("legacy", **_KEPT_FROM_MEMBERS))
        self.pushed.apply(make.namespace_object("legacy"), make.deployment("legacy", "old"))
        eventually(lambda: make.ready_replicas(self.api, "shop") == 2, 300)
        time.sleep(_SETTLING_SECONDS)

    def _grow(self, api):
        """Karmada itself schedules the workloads onto the imitated members, which have no agent."""
        ImitatedFleet(api, modes=("Pull",)).grow_to(self._members + 1)
        for team in range(TEAMS):
            api.create(make.namespace_object(f"team-{team}", **_KEPT_FROM_MEMBERS))

        def add(number):
            web = make.deployment(f"team-{number % TEAMS}", f"web-{number}")
            api.create(make.policy(web, make.on(f"member-{number % self._members + 1}")))
            api.create(web)

        def scheduled():
            return sum(bool(dig(binding, "spec", "clusters")) for binding in api.list(bindings.BINDINGS))

        map_at_once(add, range(self._workloads), 4)
        eventually(lambda: scheduled() >= self._workloads, 1800, 10)

    def untaint(self):
        self._run("taint", "clusters", PULLED, "old:NoSchedule-", "--kubeconfig", self.kubeconfig)

    def lose_a_template(self):
        """A copy of a real workload, whose marks name a Work that does not exist."""
        self._lost += 1
        name, live = f"lost-{self._lost}", self.pushed.get("deployment", "web", "--namespace", "shop")
        marks = json.dumps({key: live["metadata"][key] for key in ("labels", "annotations")})
        orphan = make.deployment("lost", name)
        orphan["metadata"] |= json.loads(marks.replace("web", name).replace("shop", "lost"))
        self.pushed.apply(orphan)

    def schedule(self):
        self._run("init", "--defrag-schedule=0 0 29 2 *", f"--fedctl-image={fedctl_image.load(self.host)}")

    def unschedule(self):
        self._run("init", "--unset=maintenance")

    def encrypt(self):
        self._run("init", "--encrypt-secrets")

    def load_next(self):
        releases.load_images(NEXT, self.host)

    def undeploy(self):
        """So that both programs remove members that have no workloads."""
        for namespace in ("shop", "lost", "legacy"):
            self.api.kubectl("delete", "deployments", "--all", "--namespace", namespace)
        eventually(
            lambda: not any(make.names_on(m, "shop", "deployments") for m in (self.pushed, self.pulled)), 900
        )

    def start_a_new_host(self):
        self._new_host = self.enter_context(self._lab.up("new-host"))
        releases.load_images(NEXT, self._new_host)
        time.sleep(_SETTLING_SECONDS)
