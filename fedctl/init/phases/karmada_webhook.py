"""The webhook, which needs nothing in order to start."""

from functools import partial

from fedctl.config.components import WEBHOOK
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase

PHASE = Phase(phase_of(WEBHOOK), partial(starting.start, component=WEBHOOK))
