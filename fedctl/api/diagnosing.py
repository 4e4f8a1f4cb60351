"""Testing that members receive work, and collecting what is known of a control plane."""

import time
from pathlib import Path

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_host, opened_plane
from fedctl.api.results import Report, report
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.files import user_path
from fedctl.base.progress import Reporter


@checked
def verify(
    host: Host = CURRENT_CONTEXT,
    *,
    timeout: float | None = 60,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    """It raises, with the result, unless there is a member, and the canary reaches each."""
    from fedctl.health import canary
    from fedctl.kube.gate import Gate

    with opened_plane(host, reporter := reporter or Reporter()) as plane:
        arrivals = canary.verify(gate := Gate(plane.cluster, dry_run=dry_run), timeout, reporter)
        members = [{"name": a.member, "seconds": a.seconds, "problem": a.problem or None} for a in arrivals]
        result = report(gate.changes, members=members)
        if not (arrivals or gate.changes):
            cause, way_on = (
                "there is no member to send a test workload to",
                f"add one: fedctl register, or {advised('join')}",
            )
            raise FedctlError(cause, result=result, next_step=way_on)
        if (failed := [a.member for a in arrivals if a.problem]) and not dry_run:
            raise FedctlError(
                f"the canary did not reach {', '.join(failed)}", result=result, next_step=advised("status")
            )
    return result


@checked
def support_bundle(
    file: str | Path = "",
    host: Host = CURRENT_CONTEXT,
    *,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.health import bundle
    from fedctl.lifecycle.backup.create import check_target

    path = user_path(str(file) or time.strftime("fedctl-support-%Y%m%dT%H%M%SZ.tar.gz", time.gmtime()))
    check_target(path, overwrite=False)
    with opened_host(host, reporter := reporter or Reporter()) as (cluster, store):
        with reporter.task("collect"):
            files = bundle.collect(cluster, store.install(), reporter)
        if not dry_run:
            bundle.write(path, files)
    return Report({"file": str(path), "contents": sorted(files)}, None)
