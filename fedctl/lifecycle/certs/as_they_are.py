"""Renewing the certificates of a release whose objects this fedctl cannot render.

Each certificate keeps its key and its names, and replaces its predecessor in whichever Secret has that.
"""

import base64
import contextlib
import re
from functools import partial

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from fedctl.base import progress
from fedctl.base.durations import parse_duration
from fedctl.base.objects import Obj, Ref, annotation, dig, digest, encode, name_of, secret_text
from fedctl.base.parallel import map_at_once
from fedctl.cert import issue, pem
from fedctl.cert.pki import Pki
from fedctl.check.rollout import wait_for_rollout
from fedctl.config.components import API_SERVER
from fedctl.manifests.install import Install
from fedctl.plane.apply.run import Run
from fedctl.plane.etcd.members import etcd_pods

_MARK = "fedctl.io/renewed"
_IN_A_KUBECONFIG = re.compile(r'(client-certificate-data"?: "?)([A-Za-z0-9+/=]+)')


def _leaves(pki: Pki) -> dict[str, tuple[x509.Certificate, issue.Authority]]:
    """By file, those that a stored CA has signed."""
    names = [file.removesuffix(".crt") for file in pki if file.endswith(".crt")]
    certificates = {name: pem.load_certificate(pki[f"{name}.crt"]) for name in names if f"{name}.key" in pki}
    authorities = {name: pki.authority(name) for name, own in certificates.items() if issue.is_authority(own)}
    found = {}
    for name in certificates.keys() - authorities.keys():
        for authority in authorities.values():
            with contextlib.suppress(ValueError, TypeError, InvalidSignature):
                certificates[name].verify_directly_issued_by(authority.certificate)
                found[f"{name}.crt"] = certificates[name], authority
    return found


def extended(install: Install) -> Pki:
    lifetime = parse_duration(install.config.certificates.validity_period)
    return install.pki | {
        file: pem.certificate_text(issue.extended(old, authority, lifetime))
        for file, (old, authority) in _leaves(install.pki).items()
    }


def _with_successors(text: str, successors: dict[str, str]) -> str:
    """`successors` are by the hash of their keys."""

    def of(old: str) -> str:
        with contextlib.suppress(ValueError):
            return successors.get(pem.pin(pem.load_certificate(old)), old)
        return old

    return of(
        _IN_A_KUBECONFIG.sub(lambda found: found[1] + encode(of(base64.b64decode(found[2]).decode())), text)
    )


def _restart(run: Run, marks: dict[str, str], live: Obj) -> None:
    """If it mounts a Secret that has been renewed since it started."""
    volumes = dig(live, "spec", "template", "spec", "volumes", default=[])
    mounted = [mark for volume in volumes if (mark := marks.get(dig(volume, "secret", "secretName")))]
    if mounted and annotation(live["spec"]["template"], _MARK) != digest(mounted):
        run.host.patch(
            Ref.of(live), {"spec": {"template": {"metadata": {"annotations": {_MARK: digest(mounted)}}}}}
        )
        if not run.host.dry_run:
            wait_for_rollout(
                run.host, run.host.cluster.get(Ref.of(live)) or live, run.timeout, progress.listener()
            )


def hand_out(run: Run) -> None:
    host, install, marks = run.host.cluster, run.install, {}
    successors = {pem.pin(new): install.pki[file] for file, (new, _) in _leaves(install.pki).items()}
    refs = [ref for ref in install.state.host_objects if ref.kind in ("Secret", "Deployment")]
    objects = list(filter(None, map_at_once(host.get, refs)))
    for secret in (obj for obj in objects if obj["kind"] == "Secret"):
        texts = secret_text(secret)
        changed = {
            file: encode(new)
            for file, old in texts.items()
            if (new := _with_successors(old, successors)) != old
        }
        marks[name_of(secret)] = digest(changed) if changed else annotation(secret, _MARK)
        if changed:
            run.host.patch(
                Ref.of(secret), {"metadata": {"annotations": {_MARK: digest(changed)}}, "data": changed}
            )
    for pod in etcd_pods(host, install):
        if (mark := marks.get("etcd-cert")) and annotation(pod, _MARK) != mark:
            # The kubelet then refreshes the mounted Secret at once.
            run.host.patch(Ref.of(pod), {"metadata": {"annotations": {_MARK: mark}}})
    deployments = [obj for obj in objects if obj["kind"] == "Deployment"]
    # The others cannot start until they trust the API server's certificate.
    for is_first in (True, False):
        due = [obj for obj in deployments if (name_of(obj) == API_SERVER.name) == is_first]
        map_at_once(partial(_restart, run, marks), due)
