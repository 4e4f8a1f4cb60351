"""The token with which a first member can register."""

from datetime import timedelta

from fedctl.config.components import KUBE_CONTROLLER_MANAGER
from fedctl.config.phases import phase_of
from fedctl.init.phases import Phase
from fedctl.plane.access import tokens
from fedctl.plane.apply.run import Run

_A_DAY = timedelta(hours=24)


def _is_wanted(run: Run) -> bool:
    is_asked_for = run.install.state.is_first_install or run.options.token_ttl is not None
    return run.install.config.bootstrap_tokens and is_asked_for


def _issue(run: Run) -> None:
    if run.host.dry_run:
        return
    gate = run.control_plane()
    existing = tokens.list_tokens(gate.cluster)
    token = tokens.token_for_init(existing, _A_DAY if (ttl := run.options.token_ttl) is None else ttl)
    if token not in existing:
        gate.create(token.as_secret())
    if not {phase_of(KUBE_CONTROLLER_MANAGER), "cluster-info"} & run.left_out:
        tokens.await_signature(gate.cluster, token, run.timeout)
    run.token = token


PHASE = Phase(
    "bootstrap-token", _issue, needs=("isolation", phase_of(KUBE_CONTROLLER_MANAGER)), condition=_is_wanted
)
