"""The URLs of API servers, proxies and OIDC providers."""

import ipaddress
from urllib.parse import urlsplit

from fedctl.config.models.values import is_ip, reachable_address


def _has_host(url: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
        reachable_address(parts.hostname or "")
        return (
            parts.scheme in schemes and parts.port != 0 and not (parts.query or parts.fragment or " " in url)
        )
    except ValueError:
        return False


def server_url(text: str) -> str:
    """HOST:PORT stands for https://HOST:PORT."""
    url = text.strip().rstrip("/")
    url = url if "://" in url else f"https://{url}"
    if "@" in url:
        raise ValueError("an API server's address cannot hold a user or a password")
    # urlsplit overlooks tabs and line breaks.
    if not (url.isprintable() and _has_host(url, ("https",))):
        raise ValueError(f"{text!r} is not an address such as 192.0.2.1:6443 or https://k8s.example.com:6443")
    return url


def issuer_url(text: str) -> str:
    """It must equal the tokens' `iss`, so even a final slash stays."""
    url = text.strip()
    if "@" in url or not (url.isprintable() and url.startswith("https://") and _has_host(url, ("https",))):
        # It may hold a password, so it is not quoted.
        raise ValueError("expected an https URL without a user or a query, such as https://login.example.com")
    if is_loopback(url):
        raise ValueError("in a Pod, a loopback address is the Pod itself; use one that Pods can reach")
    return url


def proxy_url(text: str) -> str:
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    if not _has_host(url, ("http", "https", "socks5")):
        # It may hold a password, so it is not quoted.
        raise ValueError("this is not a proxy's URL such as http://proxy.example.com:3128")
    return url


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    if is_ip(host):
        return ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    return host == "localhost" or host.endswith(".localhost")
