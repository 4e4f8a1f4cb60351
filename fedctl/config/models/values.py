"""What single values may look like. Each function returns the clean value or raises ValueError."""

import contextlib
import ipaddress
import posixpath
import re
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import urlsplit

from fedctl.base.durations import parse_duration
from fedctl.base.errors import not_one_of

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_SUBDOMAIN = rf"(?=[^/]{{1,253}}(?:/|$)){_LABEL}(?:\.{_LABEL})*"
_NAME = r"[A-Za-z0-9](?:[-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?"
_HOST = r"(?:[A-Za-z0-9](?:[-.A-Za-z0-9]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_STEP = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_TAG = r"[A-Za-z0-9_][-.A-Za-z0-9_]{0,127}"
_SYSTEM_DIRECTORIES = re.compile(
    r"/(bin|boot|dev|etc|home|lib|lib64|proc|root|run|sbin|sys|usr|var|var/lib)?"
)


def _shaped(pattern: str, expected: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(f"{text!r} is not {expected}")
        return text.strip()

    return check


dns_label = _shaped(_LABEL, "a name of at most 63 lower-case letters, digits and inner hyphens")
object_name = _shaped(_SUBDOMAIN, "a Kubernetes object name (lower-case letters, digits, '-' and '.')")
label_key = _shaped(f"(?:{_SUBDOMAIN}/)?{_NAME}", "a label key such as disk or example.com/disk")
label_value = _shaped(f"(?:{_NAME})?", "a label value (at most 63 letters, digits and inner '-', '_', '.')")
image_tag = _shaped(_TAG, "an image tag such as v1.35.2")
image = _shaped(
    rf"(?:{_HOST}/)?{_STEP}(?:/{_STEP})*(?::{_TAG})?(?:@sha256:[0-9a-f]{{64}})?",
    "an image such as registry.example.com/karmada/etcd:3.6.6-0",
)
argument_name = _shaped(r"[A-Za-z0-9][-_.A-Za-z0-9]*", "a flag's name, such as audit-log-path")
_registry = _shaped(
    f"{_HOST}(?:/{_STEP})*", "a registry such as registry.example.com/karmada (no scheme, no tag)"
)
_quantity = _shaped(r"[0-9]+(?:\.[0-9]+)?(?:[KMGTPE]i|[kMGTPE])?", "a size such as 5Gi")
_sha256 = _shaped(r"(?i:(?:sha256:)?[0-9a-f]{64})", "a SHA-256 digest of 64 hexadecimal digits")


def one_of(*choices: str) -> Callable[[str], str]:
    """Any letter case is taken, and the choice's own spelling returned."""

    def check(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise ValueError(not_one_of(text, choices))

    return check


def registry(text: str) -> str:
    return _registry(text.strip().rstrip("/"))


def sha256(text: str) -> str:
    return _sha256(text).lower().removeprefix("sha256:")


def size(text: str) -> str:
    text = _quantity(text)
    number = text.rstrip("KMGTPEik")
    if float(number) == 0 or (number == text and float(number) < 2**20):
        raise ValueError(f"{text!r} is too small; use a size with its unit, such as 5Gi")
    return text


def is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text


def ip_address(text: str) -> str:
    bare = re.sub(r"^\[(.*)\]$", r"\1", text.strip())
    if not is_ip(bare):
        raise ValueError(f"{text!r} is not an IP address")
    return str(ipaddress.ip_address(bare))


def dns_name(text: str) -> str:
    name = text.strip().lower().removesuffix(".")
    if not re.fullmatch(_SUBDOMAIN, name) or name.rpartition(".")[2].isdigit():
        raise ValueError(f"{text!r} is not a DNS name")
    return name


def certificate_name(text: str) -> str:
    """An IP is taken too, as it is plain what the user means."""
    if is_ip(text.strip()):
        return ip_address(text)
    return "*." + dns_name(text.strip()[2:]) if text.strip().startswith("*.") else dns_name(text)


def reachable_address(text: str) -> str:
    try:
        address = ip_address(text)
    except ValueError:
        try:
            return dns_name(text)
        except ValueError:
            raise ValueError(f"{text!r} is not an IP address or a DNS name (no scheme, no port)") from None
    if ipaddress.ip_address(address).is_unspecified:
        raise ValueError(f"{text!r} is not an address that a client can connect to")
    return address


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def etcd_url(text: str) -> str:
    url = text.strip().rstrip("/")
    if "@" in url:
        raise ValueError("an etcd URL cannot hold a user or a password; use a client certificate")
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        is_bare = url.lower() == f"{parts.scheme}://{parts.netloc}".lower()
        if is_bare and parts.scheme in ("http", "https") and parts.port:
            return f"{parts.scheme}://{host_port(reachable_address(parts.hostname or ''), parts.port)}"
    raise ValueError(f"{text!r} is not a URL such as https://etcd.example.com:2379")


def node_directory(text: str) -> str:
    if not text.startswith("/") or ".." in text.split("/") or not text.isprintable():
        raise ValueError(f"{text!r} is not an absolute path without '..'")
    directory = "/" + posixpath.normpath(text).lstrip("/")
    if _SYSTEM_DIRECTORIES.fullmatch(directory):
        raise ValueError(f"{text!r} is a system directory; give etcd one of its own")
    return directory


def lifetime(text: str) -> str:
    if parse_duration(text) < timedelta(minutes=1):
        raise ValueError(f"{text!r} is shorter than a minute")
    return text.strip()


def seconds(value: object) -> int:
    """A bare number of seconds, as karmadactl takes it, or a duration."""
    text = str(value).strip()
    if text.isascii() and text.isdigit():
        text += "s"
    try:
        span = parse_duration(text)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a number of seconds (0 or more) or a duration such as 5m"
        ) from None
    return -int(-span.total_seconds() // 1)
