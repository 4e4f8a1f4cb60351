"""Setting scheduled maintenance up as the manual says, and starting its Jobs out of turn."""

import secrets

import pyrage

from tests.lab import fedctl_image
from tests.lab.waiting import eventually
from tests.support.buckets import BUCKET

# Far enough off that only a test starts the Job.
YEARLY = "0 0 1 7 *"


def prepare(plane, bucket=None):
    """The image, the namespace and the user's Secrets. Returns the flags that name them, and the private key."""
    key = pyrage.x25519.Identity.generate()
    plane.host.kubectl("create", "namespace", plane.namespace)
    plane.kubectl("create", "secret", "generic", "backup-identity", f"--from-literal=identity={key}")
    flags = [f"--fedctl-image={fedctl_image.load(plane.host)}", f"--backup-recipients={key.to_public()}"]
    if bucket:
        variables = (f"--from-literal={name}={value}" for name, value in bucket.env.items())
        plane.kubectl("create", "secret", "generic", "backup-credentials", *variables)
        flags += [
            f"--backup-destination=s3://{BUCKET}/{plane.namespace}",
            "--backup-credentials-secret=backup-credentials",
        ]
    return [*flags, "--drill-identity-secret=backup-identity"], key


def start_job(plane, task):
    name = f"{task}-{secrets.token_hex(3)}"
    plane.kubectl("create", "job", name, f"--from=cronjob/fedctl-{task}")
    return name


def log_of(plane, job):
    return plane.kubectl("logs", f"--selector=job-name={job}", "--all-containers", "--tail=-1")


def await_job(plane, job, *, succeeds=True, timeout=240):
    """Its log."""
    __tracebackhide__ = True

    def ending():
        conditions = plane.get("job", job)["status"].get("conditions", [])
        return next((entry["type"] for entry in conditions if entry["type"] in ("Complete", "Failed")), None)

    ended, log = eventually(ending, timeout, interval=1), log_of(plane, job)
    assert (ended == "Complete") == succeeds, log
    return log


def run_job(plane, task, **options):
    __tracebackhide__ = True
    return await_job(plane, start_job(plane, task), **options)


def findings(plane):
    """What `status` says of each task."""
    found = plane.run("status", "--output=json", check=False).json()["findings"]
    return {entry["subject"]: entry for entry in found if entry["area"] == "Maintenance"}
