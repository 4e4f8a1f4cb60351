"""Retrying a call that makes one try by itself."""

import math
from collections.abc import Callable
from typing import TypeVar

from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.limits import pause
from fedctl.kube.http.retry import TRANSIENT_SECONDS, Backoff, is_brief

T = TypeVar("T")


def retry_transient(cluster: Cluster, attempt: Callable[[], T]) -> T:
    backoff = Backoff(math.inf, TRANSIENT_SECONDS)
    while True:
        try:
            return attempt()
        except (ApiError, UnreachableError) as error:
            brief = is_brief(error, answered_before=cluster.transport.answered)
            if not brief or (seconds := backoff.next_pause()) is None:
                raise
        pause(seconds, cluster.cancel)
