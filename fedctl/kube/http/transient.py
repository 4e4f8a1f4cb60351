"""Retrying a call that makes one try by itself."""

from collections.abc import Callable
from typing import TypeVar

from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.retry import TRANSIENT_SECONDS, Retries

T = TypeVar("T")


def retry_transient(cluster: Cluster, attempt: Callable[[], T]) -> T:
    retries = Retries(cluster.transport, cluster.cancel, TRANSIENT_SECONDS)
    while True:
        try:
            return attempt()
        except (ApiError, UnreachableError) as error:
            if not retries.wait_for_next(error):
                raise
