"""Why an object is, or is not, on a member."""

import math
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.workloads.why.chain import Explanation
    from fedctl.workloads.why.survey import Survey


@checked
def why(
    kind: str,
    name: str,
    host: Host = CURRENT_CONTEXT,
    *,
    namespace: str = "",
    member: str = "",
    request_timeout: float | None = 5,
    reporter: Reporter | None = None,
) -> "Explanation":
    """A broken link is a result, not an exception."""
    from fedctl.workloads.why.chain import explain

    with opened_plane(host, reporter or Reporter(), changes=False) as plane:
        return explain(
            plane, kind, name, namespace or plane.default_namespace, member, request_timeout or math.inf
        )


@checked
def why_all(
    host: Host = CURRENT_CONTEXT,
    *,
    namespace: str = "",
    request_timeout: float | None = 5,
    reporter: Reporter | None = None,
) -> "Survey":
    from fedctl.workloads.why.survey import survey

    with opened_plane(host, reporter or Reporter(), changes=False) as plane:
        return survey(plane, namespace, request_timeout or math.inf)
