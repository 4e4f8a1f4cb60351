"""The admission webhooks' configurations."""

from fedctl.init.phases import Phase

PHASE = Phase("webhooks", lambda run: run.ensure_inside(run.blueprint.webhooks), needs=("rbac",))
