"""kube-controller-manager."""

from functools import partial

from fedctl.config.components import AGGREGATED_API_SERVER, KUBE_CONTROLLER_MANAGER
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase

# Only the token waits for it. Earlier it would slow the aggregated API server's start, and its Service would
# use up the one update a second in which kube-proxy could route to that server.
PHASE = Phase(
    phase_of(KUBE_CONTROLLER_MANAGER),
    partial(starting.start, component=KUBE_CONTROLLER_MANAGER),
    needs=(phase_of(AGGREGATED_API_SERVER), "crds"),
)
