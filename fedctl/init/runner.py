"""Running the phases, each as soon as those that it needs are done."""

import contextlib
import threading
from concurrent.futures import Future
from functools import partial

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Ref, name_of
from fedctl.base.parallel import result_of, start_thread
from fedctl.base.progress import Reporter
from fedctl.check.rollout import RolloutError
from fedctl.config.components import AGGREGATED_API_SERVER
from fedctl.config.phases import PHASES, Phase, phase_of
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.waiting import explaining
from fedctl.plane.apply import encryption
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.steps import STEPS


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
    phases = [phase for phase in PHASES if phase.name in STEPS]
    finished: dict[str, Future[None]] = {phase.name: Future() for phase in phases}
    run.unblocked = {phase.name: threading.Event() for phase in phases}
    failures: list[BaseException] = []
    idle = {"etcd", "addons"} - set(map(phase_of, run.install.config.running))
    idle |= set() if encryption.has_work(run.install) else {"encryption"}
    idle |= set() if run.install.config.schedules else {"maintenance"}
    wants_token = run.install.state.is_first_install or run.options.token_ttl is not None
    idle |= set() if run.install.config.bootstrap_tokens and wants_token else {"bootstrap-token"}
    idle |= {"isolation"} if {phase_of(AGGREGATED_API_SERVER), "cluster-info"} & run.left_out else set()
    cancel = run.host.cluster.cancel

    def perform(phase: Phase) -> None:
        try:
            for name in phase.needs:
                run.unblocked[name].wait()
            if not (cancel.is_set() or phase.name in idle or phase.name in run.left_out):
                # A dry run starts nothing, so it has no progress to tell.
                with (Reporter() if run.options.dry_run else run.reporter).task(phase.name):
                    STEPS[phase.name](run)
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

    for phase in phases:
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
