"""What karmada-controller-manager's arguments turn on and off. Only the host can show them."""

from itertools import zip_longest

from fedctl.base.objects import Ref, dig
from fedctl.config.components import CONTROLLER_MANAGER
from fedctl.config.load.argument_rules import Given
from fedctl.config.models.pod import Argument
from fedctl.kube.errors import ApiError
from fedctl.member.cluster.plane import Plane


def parse_arguments(words: list[str]) -> Given:
    arguments = []
    for word, following in zip_longest(words, words[1:], fillvalue="-"):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            given = value if equals else None if following.startswith("-") else following
            arguments.append(Argument.model_construct(name=name, value=given))
    return Given(arguments)


def arguments_in(plane: Plane) -> Given | None:
    """None if they cannot be seen."""
    try:
        deployment = plane.host and plane.host.get(
            Ref("apps/v1", "Deployment", CONTROLLER_MANAGER.name, plane.namespace)
        )
    except ApiError:
        return None
    if not deployment:
        return None
    container = dig(deployment, "spec", "template", "spec", "containers")[0]
    return parse_arguments([*container.get("command", []), *container.get("args", [])])
