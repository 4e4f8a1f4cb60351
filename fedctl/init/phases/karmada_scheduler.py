"""The scheduler."""

from functools import partial

from fedctl.config.components import AGGREGATED_API_SERVER, SCHEDULER
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase

PHASE = Phase(
    phase_of(SCHEDULER),
    partial(starting.start, component=SCHEDULER),
    needs=(phase_of(AGGREGATED_API_SERVER), "crds"),
)
