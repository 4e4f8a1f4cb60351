"""What the steps and phases of one run share."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace

from fedctl.base import invocation
from fedctl.base.changes import Change
from fedctl.base.objects import Obj, Ref
from fedctl.base.progress import Reporter
from fedctl.check.checks import Finding, enforce
from fedctl.config.phases import EVERY_PHASE
from fedctl.kube.client import Cluster
from fedctl.kube.errors import UnreachableError
from fedctl.kube.gate import Gate
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.control_plane import marker
from fedctl.manifests.install import Install
from fedctl.plane import writability
from fedctl.plane.access import admin
from fedctl.plane.access.tokens import Token
from fedctl.plane.etcd import data as etcd_data
from fedctl.plane.options import Options
from fedctl.plane.store import Store


class Run:
    def __init__(
        self, host: Gate, store: Store, blueprint: Blueprint | Install, options: Options, reporter: Reporter
    ) -> None:
        """An Install is rendered only if a step needs its objects. A removal works without, even with keys lost."""
        self.host = host
        self.store = store
        self._blueprint = blueprint if isinstance(blueprint, Blueprint) else None
        self.install: Install = blueprint.install if isinstance(blueprint, Blueprint) else blueprint
        self.options = options
        self.reporter = reporter
        self.token: Token | None = None
        self.backup = ""
        """The file that the run backed the control plane up to."""
        self.is_stored = False
        self.left_out = options.skipped
        """The phases that the present step does not run."""
        self.resources = contextlib.ExitStack()
        """What stays open until the end of the step."""
        self.lasting = contextlib.ExitStack()
        """And until the end of the run."""
        self.unblocked: dict[str, threading.Event] = {}
        """For each phase, set once those that need it may begin: at its end, unless it says so earlier."""
        self.is_ahead_of_api_server = False
        """The API server has answered at its own address, and its Pod may not be ready yet."""
        self._earlier_changes = len(host.changes)
        self._control_plane: Gate | None = None
        self._out_of_reach = False
        self._connecting = threading.Lock()
        self._recording = threading.Lock()

    @property
    def blueprint(self) -> Blueprint:
        self._blueprint = self._blueprint or Blueprint(self.install)
        return self._blueprint

    @blueprint.setter
    def blueprint(self, blueprint: Blueprint) -> None:
        self.install, self._blueprint = blueprint.install, blueprint

    @contextlib.contextmanager
    def step(self, phases: frozenset[str]) -> Iterator[None]:
        """A step may replace the API server, so each has a connection of its own."""
        self.left_out = self.options.skipped | (EVERY_PHASE - phases)
        self._earlier_changes, self._control_plane = len(self.host.changes), None
        self.is_ahead_of_api_server = False
        with self.resources:
            yield

    @property
    def timeout(self) -> float | None:
        return invocation.wait_limit(self.install.config.timeout)

    @property
    def own_changes(self) -> list[Change]:
        """Those of the present step."""
        return self.host.changes[self._earlier_changes :]

    def redraw(self, install: Install) -> None:
        """For a change of the values that the objects are rendered from."""
        self.blueprint = Blueprint(install)

    def revise(self, **state: object) -> None:
        """Change the state in memory only."""
        self.install = replace(self.install, state=self.install.state.replace(**state))

    def record(self, **state: object) -> None:
        with self._recording:
            if not self.host.dry_run:
                self.revise(**state)
                self.store.save_state(self.host, self.install)

    def control_plane(self) -> Gate:
        """Connects on first use, and makes sure whose data is there."""
        with self._connecting:
            if self._control_plane is None:
                reporter = Reporter() if self.install.state.is_closed else self.reporter
                is_exempt = self.install.state.refuses_writes
                connection: contextlib.AbstractContextManager[Cluster] = (
                    Cluster(admin.admin_target(self.install), admin.NAME, self.host.cluster.cancel)
                    if self.is_ahead_of_api_server
                    else admin.connect(self.host.cluster, self.install, reporter, as_mover=is_exempt)
                )
                gate = self.host.to(self.resources.enter_context(connection))
                findings = [
                    Finding("EtcdData", p) for p in etcd_data.marker_problems(gate.cluster, self.install)
                ]
                left = "the API server runs on that etcd; fedctl has written nothing to it"
                enforce(findings, self.options.ignored, self.reporter, left)
                writability.remove(gate, self.options.without_admission_rules)
                gate.ensure(marker(self.install))
                self.record(holds_data=True)
                self._control_plane = gate
            return self._control_plane

    def leave_control_plane_unasked(self) -> None:
        """For a dry run after which the API server would hold other data, or one that cannot ask it now."""
        self._out_of_reach = self.host.dry_run

    def control_plane_if_running(self) -> Gate | None:
        """A dry run has not started the API server, so there may be none to ask."""
        if self._out_of_reach:
            return None
        try:
            return self.control_plane()
        except UnreachableError:
            if not self.host.dry_run:
                raise
            self._out_of_reach = True
            return None

    def ensure_inside(self, objects: list[Obj]) -> list[Obj]:
        if gate := self.control_plane_if_running():
            return gate.ensure_all(objects)
        if not self.install.state.holds_data:
            self.host.changes.extend(Change(admin.NAME, "created", Ref.of(obj)) for obj in objects)
        return objects
