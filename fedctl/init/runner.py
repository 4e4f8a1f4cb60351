"""Running the phases, each as soon as those that it needs are done."""

import contextlib
import importlib
import threading
from concurrent.futures import Future
from functools import partial

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Ref, name_of
from fedctl.base.parallel import result_of, start_thread
from fedctl.base.progress import Reporter
from fedctl.check.rollout import RolloutError
from fedctl.config import phases as listed
from fedctl.init.phases import Phase
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.waiting import explaining
from fedctl.plane.apply.run import Run


def _load(name: str) -> Phase:
    file = name.rpartition("/")[2].replace("-", "_")
    phase: Phase = importlib.import_module(f"fedctl.init.phases.{file}").PHASE
    return phase


PHASES = [_load(title.name) for title in listed.PHASES if title.name in listed.EVERY_PHASE]


def _name_network_policies(run: Run, error: BaseException) -> None:
    """Under one that denies by default, a Pod only fails to become ready, and nothing says why."""
    if isinstance(error, RolloutError | WaitTimeoutError):
        with contextlib.suppress(FedctlError), explaining():
            kind = Ref("networking.k8s.io/v1", "NetworkPolicy", "", run.install.namespace)
            if names := ", ".join(map(name_of, run.host.cluster.list(kind))):
                error.details.append(
                    f"The namespace has NetworkPolicies ({names}). They must allow DNS, and all traffic among its Pods"
                )


def run_phases(run: Run) -> None:
    """The first failure stops the other phases, and is raised once they have stopped."""
    finished: dict[str, Future[None]] = {phase.name: Future() for phase in PHASES}
    run.unblocked = {phase.name: threading.Event() for phase in PHASES}
    failures: list[BaseException] = []
    idle = {phase.name for phase in PHASES if not phase.condition(run)}
    cancel = run.host.cluster.cancel

    def perform(phase: Phase) -> None:
        try:
            for name in phase.needs:
                run.unblocked[name].wait()
            if not (cancel.is_set() or phase.name in idle or phase.name in run.left_out):
                # A dry run starts nothing, so it has no progress to tell.
                with (Reporter() if run.host.dry_run else run.reporter).task(phase.name):
                    phase.body(run)
        except CancelledError:
            pass
        except BaseException as error:
            if isinstance(error, FedctlError):
                error.cause = f"phase {phase.name}: {error.cause}"
            failures.append(error)
            cancel.set()
        finally:
            run.unblocked[phase.name].set()
            finished[phase.name].set_result(None)

    for phase in PHASES:
        start_thread(partial(perform, phase), phase.name)
    try:
        for end in finished.values():
            result_of(end)
    except KeyboardInterrupt:
        cancel.set()
        raise
    if failures:
        cancel.clear()
        _name_network_policies(run, failures[0])
        raise failures[0]
