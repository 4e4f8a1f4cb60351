"""One writer at a time, by a Lease."""

import contextlib
import getpass
import math
import socket
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Self

from fedctl.base import journal
from fedctl.base.errors import BusyError, FedctlError
from fedctl.base.objects import FIELD_MANAGER, MANAGED_BY_LABEL, Obj, Ref, dig, digest
from fedctl.base.parallel import start_apart
from fedctl.config.well_known import LOCK
from fedctl.kube import liveness
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.http import retry
from fedctl.kube.http.limits import Limit, waiting_until
from fedctl.kube.paths import path_of, selectors

DURATION_SECONDS = 30
RENEW_SECONDS = 5.0
# Short of the duration by enough for a write to arrive, and for a server clock read in whole seconds.
TRUSTED_SECONDS = 20.0
PURPOSE_ANNOTATION = "fedctl.io/purpose"

_PROMPT_RENEWAL_SECONDS = 10.0
_RELEASE_SECONDS = 8.0
_RELEASE_TRY_SECONDS = 3.0
_HURRIED_RELEASE_SECONDS = 0.4
_RACES = 5


class Lock:
    def __init__(self, cluster: Cluster, namespace: str, purpose: str, name: str = LOCK) -> None:
        self._cluster = cluster
        self._ref = Ref("coordination.k8s.io/v1", "Lease", name, namespace)
        self._purpose = purpose
        self._identity = ""
        self._renewing = threading.Lock()
        self._renewed = (-math.inf, -math.inf)
        self._lost: str | None = "it has not been taken"
        self._fence = contextlib.ExitStack()

    def __enter__(self) -> Self:
        # Runs that want the same lease start their IDs alike, so that its holder can clear up after them.
        kin = digest([self._cluster.target.server, *self._ref])[:8]
        run_id = kin + uuid.uuid4().hex[8:]
        self._identity = f"{_user()}@{socket.gethostname()}_{run_id}"
        self._stop = threading.Event()
        self._life_sign = liveness.LifeSign(run_id)
        self._written = False
        try:
            with journal.unrecorded():
                self._acquire()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        self._lost = None
        self._fence.enter_context(retry.fenced_by(self.check))
        liveness.forget_the_dead(kin)
        start_apart(partial(self._keep_renewing, self._stop), "lease")
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._stop.set()
        self._fence.close()
        self._lost = "it has been released"
        released, give_up = threading.Event(), threading.Event()
        try:
            if self._written:
                hurried = self._cluster.cancel.is_set() or not issubclass(error_type or Exception, Exception)
                cluster = self._cluster.with_cancel(give_up)
                # In a thread, so that not even a credential plugin can hold up the end of the process.
                thread = start_apart(partial(self._release, cluster, released), "release")
                thread.join(_HURRIED_RELEASE_SECONDS if hurried else _RELEASE_SECONDS)
        finally:
            give_up.set()
            self._life_sign.end(keep_as_proof=self._written and not released.is_set())

    def check(self) -> None:
        """Raises BusyError unless this run is sure to hold the lease for some seconds more.

        During an outage it waits for the host, since a lease that has expired is still ours if nobody took it.
        """
        problem = None
        if not self._lost and not self._is_fresh():
            try:
                self._renew(self._cluster, retry.OUTAGE_SECONDS, unless_fresh=True)
            except ApiError as error:
                problem = f"it was not renewed in time ({error.cause})"
        if problem := self._lost or problem:
            raise BusyError(
                f"this run no longer holds the lock ({self._ref}): {problem}",
                left="this run stopped before its next change",
                next_step="run the command again once no other run is under way",
            )

    def _is_fresh(self) -> bool:
        # The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
        return max(now - then for now, then in zip(_clocks(), self._renewed, strict=True)) < TRUSTED_SECONDS

    def _read(self, cluster: Cluster) -> tuple[Obj | None, datetime]:
        """The lease, and the time by the server's clock, which all runs share whatever their own says."""
        response = cluster.request(
            "GET",
            path_of(self._ref._replace(name="")),
            query=selectors(self._ref, "", ""),
            action=f"read {self._ref}",
        )
        try:
            now = parsedate_to_datetime(response.headers.get("Date", "")).astimezone(UTC)
        except ValueError:
            now = datetime.now(UTC)
        return next(iter(dig(response.json(), "items", default=[])), None), now

    def _acquire(self) -> None:
        for _ in range(_RACES):
            started = _clocks()
            lease, now = self._read(self._cluster)
            holder = _holder_of(lease)
            if lease and holder and holder != self._identity:
                left = _seconds_left(lease, now)
                if left > 0 and not liveness.is_dead(holder.rpartition("_")[2]):
                    raise self._busy(lease, now, left)
            written_before, self._written = self._written, True
            try:
                (self._cluster.replace if lease else self._cluster.create)(self._claim(lease, now))
            except ApiError as error:
                self._written = written_before or error.after_lost_answer or error.status >= 500
                if error.status != 409 and not (lease and error.status == 404):
                    raise
            else:
                self._renewed = started
                liveness.forget(holder.rpartition("_")[2] if holder != self._identity else "")
                return
        raise BusyError(
            f"other runs keep taking the lock ({self._ref})", next_step="try again when they are done"
        )

    def _claim(self, previous: Obj | None, now: datetime) -> Obj:
        metadata = {
            "name": self._ref.name,
            "namespace": self._ref.namespace,
            "labels": {MANAGED_BY_LABEL: FIELD_MANAGER},
            "annotations": {PURPOSE_ANNOTATION: self._purpose},
        }
        if previous:
            metadata |= {key: previous["metadata"][key] for key in ("uid", "resourceVersion")}
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": DURATION_SECONDS,
            "acquireTime": _stamp(now),
            "renewTime": _stamp(now),
        }
        return {
            "apiVersion": self._ref.api_version,
            "kind": self._ref.kind,
            "metadata": metadata,
            "spec": spec,
        }

    def _busy(self, lease: Obj, now: datetime, left: float) -> BusyError:
        since = _time_of(lease, "acquireTime") or now
        return BusyError(
            f"another run holds the lock ({self._ref}): {_describe(lease)}, "
            f"since {since:%Y-%m-%d %H:%M:%S} UTC ({max((now - since).total_seconds(), 0):.0f} s ago)",
            next_step=f"wait for it to finish; if it was killed, its lock expires in {math.ceil(left)} s",
        )

    def _keep_renewing(self, stop: threading.Event) -> None:
        cluster = self._cluster.with_cancel(stop)
        while not stop.wait(RENEW_SECONDS) and not self._lost:
            # `check` reports a failure if it lasts.
            with contextlib.suppress(FedctlError):
                self._renew(cluster, RENEW_SECONDS)

    def _renew(self, cluster: Cluster, seconds: float, *, unless_fresh: bool = False) -> None:
        limit = Limit(math.inf, cluster.cancel)
        with journal.unrecorded(), retry.unfenced(), waiting_until(time.monotonic() + seconds):
            while not self._renewing.acquire(timeout=limit.next_wait()):
                pass
            try:
                if not (self._lost or (unless_fresh and self._is_fresh())):
                    self._renew_until_current(cluster)
            finally:
                self._renewing.release()

    def _renew_until_current(self, cluster: Cluster) -> None:
        for tries_left in reversed(range(_RACES)):
            started = time.monotonic()
            try:
                self._renew_now(cluster)
            except ApiError as error:
                # A renewal that we gave up on can land when the server is back.
                if error.status != 409 or not tries_left:
                    raise
            else:
                # One that an outage held up may have written a time that is long past.
                if self._lost or time.monotonic() - started < _PROMPT_RENEWAL_SECONDS:
                    return

    def _renew_now(self, cluster: Cluster) -> None:
        started = _clocks()
        lease, now = self._read(cluster)
        if lease is None:
            # A run that deletes the namespace takes its own lease with it, and nobody can make another there.
            namespace = cluster.get(Ref("v1", "Namespace", self._ref.namespace))
            if namespace and not dig(namespace, "metadata", "deletionTimestamp"):
                self._lost = "it was deleted"
        elif _holder_of(lease) != self._identity:
            self._lost = f"it was taken over by {_describe(lease)}"
        else:
            kind = {"apiVersion": self._ref.api_version, "kind": self._ref.kind}
            cluster.replace({**lease, **kind, "spec": {**lease["spec"], "renewTime": _stamp(now)}})
        self._renewed = started

    def _release(self, cluster: Cluster, released: threading.Event) -> None:
        # A lease that stays behind expires by itself, so this never hides the run's own outcome.
        send = partial(
            cluster.request, path=path_of(self._ref), timeout=_RELEASE_TRY_SECONDS, retry_for=_RELEASE_SECONDS
        )
        with contextlib.suppress(FedctlError):
            for _ in range(_RACES):
                try:
                    lease = send("GET").json()
                    if _holder_of(lease) == self._identity:
                        unchanged = {key: lease["metadata"][key] for key in ("uid", "resourceVersion")}
                        send("DELETE", body={"preconditions": unchanged})
                except ApiError as error:
                    if error.status == 409:
                        continue
                    if error.status != 404:
                        raise
                released.set()
                return


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.time()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def _holder_of(lease: Obj | None) -> str:
    return str(dig(lease, "spec", "holderIdentity", default=""))


def _describe(lease: Obj) -> str:
    holder = _holder_of(lease)
    purpose = dig(lease, "metadata", "annotations", PURPOSE_ANNOTATION, default="an unknown purpose")
    return f"{holder.rpartition('_')[0] or holder or 'nobody'}, for {purpose}"


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _time_of(lease: Obj, field: str) -> datetime | None:
    stamp = dig(lease, "spec", field)
    return datetime.fromisoformat(stamp) if stamp else None


def _seconds_left(lease: Obj, now: datetime) -> float:
    renewed = _time_of(lease, "renewTime") or _time_of(lease, "acquireTime")
    duration = timedelta(seconds=dig(lease, "spec", "leaseDurationSeconds", default=DURATION_SECONDS))
    return (renewed + duration - now).total_seconds() if renewed else 0
