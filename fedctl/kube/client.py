"""Calls to one API server, with plain dicts, deadlines and retries."""

import builtins
import contextlib
import copy
import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from fedctl.base import journal
from fedctl.base.objects import FIELD_MANAGER, Obj, Ref, dig
from fedctl.kube.auth.target import Target
from fedctl.kube.errors import ApiError, TlsError, UnreachableError
from fedctl.kube.http.landed import is_stored_form, is_unchanged
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.response import Response
from fedctl.kube.http.retry import Retries, may_have_landed
from fedctl.kube.http.transport import Transport
from fedctl.kube.http.wire import CHUNK_BYTES
from fedctl.kube.paths import path_of, selectors

__all__ = ["Cluster", "Response"]

HOST = "host cluster"
CONTROL_PLANE = "control plane"
HOST_OR_PLANE = "cluster of --kubeconfig"
"""The name of a cluster until it has told which of the two it is."""
PAGE_SIZE = 500
_JSON = "application/json"
_MAX_LOG_BYTES = 2**20


class Cluster:
    """Safe to call from many threads at once."""

    plurals: Mapping[tuple[str, str], str] = {}
    """By API version and kind. Any other plural is guessed, which is right for all that fedctl itself makes."""

    def __init__(self, target: Target, name: str = HOST, cancel: threading.Event | None = None) -> None:
        self.target = target
        self.name = name
        self.cancel = threading.Event() if cancel is None else cancel
        self.transport = Transport(target, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    def _path_of(self, ref: Ref) -> str:
        return path_of(ref, self.plurals.get(ref[:2], ""))

    def with_cancel(self, cancel: threading.Event) -> "Cluster":
        """The same connections and credentials under another Event, as for cleaning up after Ctrl-C."""
        twin = copy.copy(self)
        twin.cancel = cancel
        return twin

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = _JSON,
        accept: str = _JSON,
        timeout: float = 30,
        retry_for: float | None = None,
        action: str = "",
        as_user: str = "",
    ) -> Response:
        """`timeout` bounds one try; `action` completes "cannot ..." in an error.

        Without `retry_for`, the request waits through an outage of a server that has answered before.
        """
        headers = {"Accept": accept} | ({} if body is None else {"Content-Type": content_type})
        retries = Retries(
            self.transport,
            self.cancel,
            retry_for,
            name=self.name,
            is_host=self.name == HOST,
            is_write=method != "GET",
        )
        refreshed = answer_lost = False
        while True:
            credential = self.transport.credentials.current(self.cancel)
            limit = retries.limit_of_try(timeout)
            failure: ApiError | UnreachableError
            retry_after = ""
            try:
                with self.transport.exchange(
                    method, path, query or {}, headers, body, credential, limit, as_user
                ) as answer:
                    response = Response(answer.status, answer.headers, answer.read(), self.name)
            except UnreachableError as error:
                failure = error
            else:
                if 200 <= response.status < 300:
                    return response
                if response.status == 401 and not refreshed and self.transport.credentials.reject(credential):
                    refreshed = True
                    continue
                failure = response.refusal(action or f"{method} {path}")
                failure.after_lost_answer = answer_lost
                retry_after = response.headers.get("Retry-After", "") if response.status == 429 else ""
            if not retries.wait_for_next(failure, retry_after):
                raise self._with_advice(failure)
            answer_lost = answer_lost or may_have_landed(failure)

    def _with_advice(self, failure: ApiError | UnreachableError) -> ApiError | UnreachableError:
        is_silent = isinstance(failure, UnreachableError) and not isinstance(failure, TlsError)
        if is_silent and self.name in (HOST, HOST_OR_PLANE):
            name = HOST if self.name == HOST else "cluster"
            failure.next_step = (
                f"wait until the {name}'s API server is back; the same command then resumes"
                if self.transport.served
                else f"check that the {name} is running and that this machine can reach it "
                "(VPN, firewall, HTTPS_PROXY), or choose another cluster with --kubeconfig"
            )
        return failure

    def follow(
        self,
        path: str,
        query: Mapping[str, str],
        on_line: Callable[[bytes], None],
        *,
        timeout: float,
        action: str,
    ) -> None:
        """Hand over each line of a streamed answer until the server ends it. There is one try only."""

        def hand_over(lines: builtins.list[bytes]) -> None:
            for line in filter(bytes.strip, lines):
                on_line(line)

        self.stream(path, query, hand_over, timeout=timeout, action=action)

    def stream(
        self,
        path: str,
        query: Mapping[str, str],
        on_lines: Callable[[builtins.list[bytes]], None],
        *,
        timeout: float,
        action: str,
        silence: float = 0,
        accept: str = _JSON,
    ) -> bytes:
        """Returns what came after the last line break.

        With `silence`, the answer need only begin within `timeout`, and goes on unless it pauses for that long.
        """
        credential = self.transport.credentials.current(self.cancel)
        limit = Limit(time.monotonic() + timeout, self.cancel)
        with self.transport.exchange(
            "GET", path, query, {"Accept": accept}, None, credential, limit
        ) as answer:
            if answer.status != 200:
                raise Response(answer.status, answer.headers, answer.read(), self.name).refusal(action)
            unfinished = b""
            while True:
                if silence:
                    self.transport.extend(Limit(time.monotonic() + silence, self.cancel))
                if not (chunk := answer.read1(CHUNK_BYTES)):
                    return unfinished
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                on_lines(lines)

    def get(self, ref: Ref) -> Obj | None:
        try:
            return self._object("GET", ref, "get")
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, ref: Ref, *, labels: str = "", fields: str = "") -> builtins.list[Obj]:
        return self.list_with_version(ref, labels=labels, fields=fields)[0]

    def list_with_version(
        self,
        ref: Ref,
        *,
        labels: str = "",
        fields: str = "",
        path: str = "",
        accept: str = _JSON,
        trim: Callable[[Obj], Obj] = lambda obj: obj,
    ) -> tuple[builtins.list[Obj], str]:
        """The objects, and the resourceVersion from which a watch follows on.

        `trim` cuts each object down as its page arrives, so that a long list is never in memory whole.
        """
        path = path or self._path_of(ref._replace(name=""))
        first_page = selectors(ref, labels, fields) | {"limit": str(PAGE_SIZE)}
        query = first_page
        items: builtins.list[Obj] = []
        while True:
            try:
                page = self.request("GET", path, query=query, accept=accept, action=f"list {ref}").json()
            except ApiError as error:
                if error.status != 410 or "continue" not in query:
                    raise
                # The server has forgotten the moment of the earlier pages; an unpaged list cannot expire.
                items, query = [], selectors(ref, labels, fields)
                continue
            kind = {"apiVersion": ref.api_version, "kind": ref.kind}
            items += [trim({**kind, **item, **kind}) for item in dig(page, "items", default=[])]
            if not (position := dig(page, "metadata", "continue")):
                return items, dig(page, "metadata", "resourceVersion", default="")
            query = first_page | {"continue": position}

    def create(
        self, obj: Obj, *, dry_run: bool = False, as_user: str = "", manager: str = FIELD_MANAGER
    ) -> Obj:
        """`as_user` is impersonated for this request, in place of anyone whom the kubeconfig impersonates."""
        # Reviews are created without any metadata.
        ref = Ref.of({"metadata": {}} | obj)
        try:
            path, query = self._path_of(ref._replace(name="")), _write_query(dry_run, manager)
            with self.noting("created" if ref.name and not dry_run else "", ref):
                response = self.request(
                    "POST", path, query=query, body=obj, action=f"create {ref}", as_user=as_user
                )
        except ApiError as error:
            stored = None if dry_run else self._stored_after_lost_answer(error, ref)
            if stored and is_stored_form(stored, obj):
                return stored
            raise
        created: Obj = response.json()
        return created

    def replace(self, obj: Obj, *, subresource: str = "") -> Obj:
        ref = Ref.of(obj)
        try:
            return self._object("PUT", ref, "replace", subresource, query=_write_query(), body=obj)
        except ApiError as error:
            stored = self._stored_after_lost_answer(error, ref)
            if stored and (
                is_stored_form(stored, obj, subresource) if subresource else self._equals(stored, obj)
            ):
                return stored
            raise

    def if_replaced(self, obj: Obj) -> Obj:
        """What the server would store. It writes nothing."""
        return self._object("PUT", Ref.of(obj), "replace", query=_write_query(dry_run=True), body=obj)

    def patch(self, ref: Ref, merge_patch: Obj, *, subresource: str = "") -> Obj:
        return self._object(
            "PATCH",
            ref,
            "patch",
            subresource,
            query=_write_query(),
            body=merge_patch,
            content_type="application/merge-patch+json",
        )

    def apply(self, obj: Obj, *, dry_run: bool = False, manager: str = FIELD_MANAGER) -> Obj:
        return self._object(
            "PATCH",
            Ref.of(obj),
            "apply",
            query=_write_query(dry_run, manager) | {"force": "true"},
            body=_json_that_is_yaml(obj),
            content_type="application/apply-patch+yaml",
        )

    def delete(self, ref: Ref, *, uid: str | None = None, grace_seconds: int | None = None) -> bool:
        options: Obj = {"propagationPolicy": "Background"}
        if uid:
            options["preconditions"] = {"uid": uid}
        if grace_seconds is not None:
            options["gracePeriodSeconds"] = grace_seconds
        try:
            self._object("DELETE", ref, "delete", body=options)
        except ApiError as error:
            if error.status == 404:
                return error.after_lost_answer
            raise
        return True

    def logs(
        self, namespace: str, pod: str, container: str, *, tail: int = 20, previous: bool = False
    ) -> str:
        ref = Ref("v1", "Pod", pod, namespace)
        query = {
            "container": container,
            "tailLines": str(tail),
            "previous": str(previous).lower(),
            "limitBytes": str(_MAX_LOG_BYTES),
        }
        # Logs are read to explain a failure, which a node that is out of reach must not hold up.
        response = self.request(
            "GET",
            f"{path_of(ref)}/log",
            query=query,
            accept="*/*",
            timeout=10,
            retry_for=1,
            action=f"read the log of {ref}",
        )
        return response.data.decode(errors="replace")

    def allowed(self, verb: str, group: str, resource: str, namespace: str = "", name: str = "") -> bool:
        resource, _, subresource = resource.partition("/")
        attributes = {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "namespace": namespace,
            "name": name,
        }
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        return bool(dig(self.create(review), "status", "allowed"))

    def _object(self, method: str, ref: Ref, verb: str, subresource: str = "", **options: Any) -> Obj:
        if not ref.name:
            # The path would be the collection's, and a DELETE of that takes every object in it.
            raise ValueError(f"cannot {verb} a {ref.kind} without a name")
        path = self._path_of(ref) + f"/{subresource}" * bool(subresource)
        is_write = method != "GET" and "dryRun" not in options.get("query", {})
        with self.noting(("deleted" if method == "DELETE" else "wrote") if is_write else "", ref):
            obj: Obj = self.request(method, path, action=f"{verb} {ref}", **options).json()
        return obj

    @contextlib.contextmanager
    def noting(self, verb: str, ref: Ref) -> Iterator[None]:
        """Enters a write in the command's journal, unless the server refused it. No verb means no write."""
        try:
            yield
        except (ApiError, UnreachableError) as error:
            if verb and (may_have_landed(error) or getattr(error, "after_lost_answer", False)):
                journal.note("may have changed", f"{ref} in the {self.name}")
            raise
        if verb:
            journal.note(verb, f"{ref} in the {self.name}")

    def _stored_after_lost_answer(self, error: ApiError, ref: Ref) -> Obj | None:
        return self.get(ref) if error.status == 409 and error.after_lost_answer and ref.name else None

    def _equals(self, stored: Obj, sent: Obj) -> bool:
        """Whether writing `sent` would change nothing. Only the server knows its defaults, so it is asked."""
        version = {"resourceVersion": stored["metadata"]["resourceVersion"]}
        return is_unchanged(stored, self.if_replaced(sent | {"metadata": sent["metadata"] | version}))


def _json_that_is_yaml(obj: Obj) -> bytes:
    """YAML has no surrogate pairs, so an emoji stays raw; some other characters it allows only escaped."""
    text = json.dumps(obj, ensure_ascii=False)
    return re.sub(r"[\x7f-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def _write_query(dry_run: bool = False, manager: str = FIELD_MANAGER) -> dict[str, str]:
    return {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
