"""The member filter: nginx in the aggregated API server's Pod, which keeps tokens and agents from other members.

The aggregated API server listens on loopback only, so every request for a Cluster passes through it.
docs/explanation/security.md has its rules.
"""

import base64
import json
from pathlib import Path

from fedctl.base.objects import Obj
from fedctl.cert import pem
from fedctl.config.components import AGGREGATED_API_SERVER, API_PORT, API_SERVER, MEMBER_FILTER
from fedctl.manifests.install import Install
from fedctl.manifests.render import render

USER = "system:fedctl:member-filter"
REFUSAL = "member-filter: "
"""Its own words follow this in an error."""
UPSTREAM_PORT = 8444
_CONFIG, _PKI = "/etc/member-filter", "/etc/member-filter-pki"
COMMAND = ("/bin/sh", f"{_CONFIG}/start.sh")
TRIAL_COMMAND = ["/bin/sh", "-c", "nginx -v && ls /usr/lib/nginx/modules/ngx_http_js_module.so"]
_FILES = Path(__file__).parent / "files"
# OpenSSL's auxiliary data "trusted for servers and clients". Without it, a CA that is an intermediate verifies nothing.
_AS_TRUST_ANCHOR = bytes.fromhex("3016301406082b0601050507030106082b06010505070302")


def _trust_anchors(bundle: str) -> str:
    return "".join(
        "-----BEGIN TRUSTED CERTIFICATE-----\n"
        + base64.encodebytes(pem.certificate_bytes(certificate) + _AS_TRUST_ANCHOR).decode()
        + "-----END TRUSTED CERTIFICATE-----\n"
        for certificate in pem.certificates_in(bundle)
    )


def files_by_directory(install: Install) -> dict[str, tuple[str, dict[str, str]]]:
    """What it mounts, each with the end of its Secret's name."""
    pki, front_proxy = install.pki, install.pki.trusted("front-proxy-ca.crt")
    values = {
        "apiServer": f"{install.service_host(API_SERVER)}:{API_PORT}",
        "frontProxyIssuers": sorted({ca.subject.rfc4514_string() for ca in pem.certificates_in(front_proxy)}),
    }
    scripts = {path.name: path.read_text("utf-8") for path in sorted(_FILES.iterdir())}
    keys = {file: pki[file] for file in MEMBER_FILTER.files}
    return {
        _PKI: ("cert", keys | {"authorities.crt": _trust_anchors(front_proxy + pki.trusted())}),
        _CONFIG: ("config", scripts | {"values.js": f"export default {json.dumps(values)};\n"}),
    }


def role(install: Install) -> list[Obj]:
    return render("control_plane/member_filter_rbac", install.labels, user=USER)


def webhook(install: Install) -> Obj:
    (api,) = AGGREGATED_API_SERVER.apis
    path = f"/apis/{api.group}/{api.version}/admission"
    return render("control_plane/member_filter_webhook", install.labels, path=path)[0]
