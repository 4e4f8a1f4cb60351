"""An agent's settings: what is asked now, over what the member has stored, over the control plane's defaults."""

import contextlib
from collections.abc import Iterable

from pydantic import ValidationError

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.config import extra_args
from fedctl.config.load import fitness
from fedctl.config.models import values
from fedctl.config.models.member import Agent, Member
from fedctl.config.releases import DEFAULT_RELEASE
from fedctl.kube.client import Cluster
from fedctl.manifests.images import karmada_image
from fedctl.manifests.member import AGENT
from fedctl.member.cluster.agent_certificate import RENEWED_WITH_LEFT
from fedctl.member.cluster.installed import SETTINGS_SECRET, Installed
from fedctl.member.cluster.record import Intent

_ARGUMENTS = {
    # fedctl copies the member's tokens itself. The agent would sleep for two seconds over them at each start.
    "report-secrets": "None",
    # Even the shortest certificate then leaves time to renew it and to restart. With Karmada's five minutes and a
    # fifth, the agent can miss its only chance.
    "cert-rotation-checking-interval": "30s",
    "cert-rotation-remaining-time-threshold": str(RENEWED_WITH_LEFT),
}


def explicit_settings(asked: Agent, installed: Installed, intent: Intent) -> Agent:
    """Flags add to what is stored; a fleet file replaces it."""
    stored, given = {} if intent.declared else installed.settings, asked.explicit()
    merged: Obj = {"namespace": installed.namespace} if installed.deployment or installed.target else {}
    merged |= stored | given
    for section in {"proxy", "resources"} & stored.keys() & given.keys():
        merged[section] = stored[section] | given[section]
    if "extraArgs" in stored and "extraArgs" in given:
        merged["extraArgs"] = extra_args.on_top_of(stored["extraArgs"], given["extraArgs"])
    try:
        agent, earlier = Agent.model_validate(merged), Agent.model_validate(stored)
    except ValidationError:
        raise RefusedError(
            f"the Secret {installed.namespace}/{SETTINGS_SECRET} holds settings that this fedctl cannot read",
            next_step="install a newer fedctl",
        ) from None
    known = set(fitness.of_agent(earlier))
    _refuse(fault for fault in fitness.of_agent(agent) if fault not in known)
    return agent


def _refuse(faults: Iterable[fitness.Fault]) -> None:
    if problems := fitness.by_agent_flag(faults):
        raise InputError.of(problems)


def inherited(published: dict[str, str], agent: Agent, cluster: Cluster) -> Obj:
    """What an agent takes over from its control plane, in the form in which it is stored."""
    settings: Obj = {
        key: published[key] for key in ("privateImageRegistry", "imagePullPolicy") if published.get(key)
    }
    # The host's pull Secrets count only where the member has one of the same name.
    names = [name for name in published.get("imagePullSecrets", "").split(",") if name]
    if present := [name for name in names if cluster.get(Ref("v1", "Secret", name, agent.namespace))]:
        settings["imagePullSecrets"] = present
    version = DEFAULT_RELEASE.karmada
    with contextlib.suppress(ValueError):
        version = values.image_tag(published.get("version", ""))
    return {"version": version, "settings": settings}


def arguments_for(installed: Installed, intent: Intent) -> Obj:
    """To be stored with the defaults. An agent keeps those that it began with, lest a repeated run restart it."""
    if installed.defaults and not intent.replace:
        return {key: value for key, value in installed.defaults.items() if key == "arguments"}
    return {"arguments": _ARGUMENTS}


def effective(member: Member, agent: Agent, defaults: Obj) -> tuple[Member, str]:
    """The member with its agent's settings in full, and the agent's image."""
    _refuse(fitness.of_agents_name(agent, member.name))
    settings = defaults["settings"] | agent.explicit()
    # In the order in which they are stored, or the next run would restart the agent.
    arguments = [
        {"name": name, "value": value} for name, value in sorted(defaults.get("arguments", {}).items())
    ]
    given = {argument.name for argument in agent.extra_args}
    arguments = [argument for argument in arguments if argument["name"] not in given]
    full = Agent.model_validate(settings | {"extraArgs": [*arguments, *settings.get("extraArgs", [])]})
    image = karmada_image(AGENT, full.private_image_registry, defaults["version"], full.image)
    return member.model_copy(update={"agent": full}), image
