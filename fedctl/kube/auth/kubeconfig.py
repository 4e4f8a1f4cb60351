"""Reading kubeconfigs so that they mean what they mean to kubectl."""

import base64
import functools
import json
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from fedctl.base.advice import advised_kubectl
from fedctl.base.documents import decode, parse_yaml, read_text
from fedctl.base.errors import InputError, nearest, not_one_of
from fedctl.base.text import some_of
from fedctl.kube.auth.target import Plugin, Target

__all__ = ["Kubeconfigs", "Target", "load_target", "parse_target"]

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_PLUGIN_V1 = "client.authentication.k8s.io/v1"
_PLUGIN_VERSIONS = (_PLUGIN_V1, "client.authentication.k8s.io/v1beta1")
_INTERACTIVE_MODES = ("Never", "IfAvailable", "Always")
_TYPE_NAMES = {str: "text (put it in quotes)", bool: "true or false", list: "a list", dict: "a mapping"}
_MOST_NAMES_SHOWN = 20

T = TypeVar("T")


@dataclass(frozen=True)
class _Section:
    """A mapping in a kubeconfig. Its errors name fields and never quote values, which may be secret."""

    where: str
    values: dict[str, Any] = field(repr=False)
    # What relative paths are relative to; None for text that may not name local files or programs.
    folder: Path | None
    read: Callable[[str], str]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    def get(self, key: str, kind: type[T]) -> T:
        value = self.values.get(key)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise self.error(f"{key} must be {_TYPE_NAMES[kind]}")
        return value

    def text(self, key: str) -> str:
        return self.get(key, str)

    def texts(self, key: str) -> tuple[str, ...]:
        items = self.get(key, list)
        if not all(isinstance(item, str) for item in items):
            raise self.error(f"each item of {key} must be {_TYPE_NAMES[str]}")
        return tuple(items)

    def section(self, key: str) -> "_Section":
        return _Section(f"{self.where}, {key}", self.get(key, dict), self.folder, self.read)

    def sections(self, key: str) -> list["_Section"]:
        items = self.get(key, list)
        if not all(isinstance(item, dict) for item in items):
            raise self.error(f"each item of {key} must be a mapping")
        return [_Section(f"{self.where}, {key}", item, self.folder, self.read) for item in items]

    def path(self, key: str) -> str | None:
        if not (name := self.text(key)):
            return None
        if self.folder is None:
            raise self.error(f"{key} names a local file, which this kubeconfig may not do")
        return os.path.normpath(self.folder / name)

    def pem(self, key: str) -> str | None:
        """The text of `key`-data, or of the file that `key` names."""
        path, embedded = self.path(key), self.text(f"{key}-data")
        if path and embedded:
            raise self.error(f"{key} and {key}-data are both set; keep one")
        if path:
            try:
                return self.read(path)
            except InputError as error:
                raise self.error(f"{key}: {error.cause}") from None
        try:
            data = base64.b64decode("".join(embedded.split()), validate=True)
        except ValueError:
            raise self.error(f"{key}-data is not valid base64") from None
        return decode(data, f"{self.where}, {key}-data") or None


class _Merged:
    """Kubeconfigs laid over one another: the first to name a cluster, user or context has all of it."""

    def __init__(self, read: Callable[[str], str]) -> None:
        self._read = read
        self.sources: list[str] = []
        self.current_context = ""
        self.entries: dict[str, dict[str, _Section]] = {"cluster": {}, "user": {}, "context": {}}

    def add(self, text: str, source: str, directory: Path | None) -> None:
        document = _Section(source, _first_document(text, source), directory, self._read)
        if document.text("kind") not in ("", "Config"):
            raise document.error("this is not a kubeconfig: its kind is not Config")
        self.sources.append(source)
        self.current_context = self.current_context or document.text("current-context")
        for kind, known in self.entries.items():
            seen = set()
            for item in document.sections(f"{kind}s"):
                name = item.text("name")
                if name in seen:
                    raise document.error(f"two {kind}s are named {name!r}")
                seen.add(name)
                entry = _Section(f"{source}, {kind} {name!r}", item.get(kind, dict), directory, self._read)
                known.setdefault(name, entry)

    def add_file(self, path: str) -> None:
        self.add(self._read(path), path, Path(path).expanduser().absolute().parent)

    def find(self, kind: str, name: str) -> _Section:
        known = self.entries[kind]
        if name in known:
            return known[name]
        guess = nearest(name, known)
        hint = f"did you mean {guess!r}?" if guess else f"it has {_some_of(known) or 'none'}"
        raise InputError(f"{', '.join(self.sources)} has no {kind} {name!r}; {hint}")

    def target(self, context_name: str | None) -> Target:
        name = context_name or self.current_context
        if not name and "" in self.entries["cluster"]:
            # kubectl reads this as a context whose every name is empty; `cluster-info` is written so.
            return _server_of(self.entries["cluster"][""])
        if not name:
            choices = _some_of(self.entries["context"])
            raise InputError(
                f"{', '.join(self.sources)} sets no current-context; "
                + (f"choose one of {choices}" if choices else "it has no contexts at all")
            )
        context = self.find("context", name)
        cluster = self.find("cluster", context.text("cluster"))
        target = replace(
            _server_of(cluster),
            context=name,
            cluster_name=context.text("cluster"),
            namespace=context.text("namespace"),
        )
        user_name = context.text("user")
        return _with_user(target, self.find("user", user_name), cluster) if user_name else target


class Kubeconfigs:
    """For many targets at once, as a fleet's. Each file is read once, a broken one too."""

    def __init__(self) -> None:
        self._read = functools.cache(read_text)
        self._merged: dict[tuple[str, ...], _Merged | InputError] = {}

    def target(self, path: str | None = None, context: str | None = None) -> Target:
        if path:
            return self._merge(path).target(context)
        listed = [name for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
        candidates = list(dict.fromkeys(listed)) or [str(Path.home() / ".kube" / "config")]
        merged = self._merge(*(candidate for candidate in candidates if not _is_missing(candidate)))
        if not (context or merged.current_context or merged.entries["cluster"]) and (inside := _in_cluster()):
            return inside
        if not merged.sources:
            raise InputError(
                f"found no kubeconfig at {', '.join(candidates)}",
                next_step="name one with --kubeconfig or the KUBECONFIG variable",
            )
        return merged.target(context)

    def _merge(self, *paths: str) -> _Merged:
        if paths not in self._merged:
            self._merged[paths] = merged = _Merged(self._read)
            try:
                for path in paths:
                    merged.add_file(path)
            except InputError as error:
                self._merged[paths] = error
        if isinstance(outcome := self._merged[paths], InputError):
            raise outcome
        return outcome


def load_target(path: str | Path | None = None, context: str | None = None) -> Target:
    """The cluster that `kubectl --kubeconfig PATH --context CONTEXT` would talk to. An empty value is not passed."""
    return Kubeconfigs().target(str(path) if path else None, context or None)


def parse_target(text: str, source: str, context: str | None = None) -> Target:
    """The same for text from a cluster, which must not make this machine run a program or send a file."""
    merged = _Merged(read_text)
    merged.add(text.removeprefix("\ufeff"), source, None)
    return merged.target(context)


def _is_missing(path: str) -> bool:
    """An unreadable file is not missing: skipping it could select another cluster."""
    try:
        Path(path).expanduser().stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _some_of(names: Collection[str]) -> str:
    return some_of(sorted(names), _MOST_NAMES_SHOWN)


def _first_document(text: str, source: str) -> dict[str, Any]:
    try:
        # JSON allows tabs and escapes that YAML does not.
        documents = [json.loads(text)]
    except (ValueError, RecursionError):
        documents = parse_yaml(text, source)
    document = documents[0] if documents else {}
    if not isinstance(document, dict):
        raise InputError(f"{source}: this is not a kubeconfig: it has no clusters, users and contexts")
    return document


def _server_of(cluster: _Section) -> Target:
    server = cluster.text("server")
    try:
        url = urlsplit(server)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise cluster.error("server must be a URL such as https://HOST:6443")
    ca_pem = cluster.pem("certificate-authority")
    insecure = cluster.get("insecure-skip-tls-verify", bool)
    if ca_pem and insecure:
        raise cluster.error("a certificate authority and insecure-skip-tls-verify are both set; keep one")
    return Target(
        server=f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}",
        ca_pem=ca_pem,
        insecure=insecure,
        tls_server_name=cluster.text("tls-server-name") or None,
        proxy_url=cluster.text("proxy-url") or None,
    )


def _with_user(target: Target, user: _Section, cluster: _Section) -> Target:
    extra = user.section("as-user-extra")
    target = replace(
        target,
        cert_pem=user.pem("client-certificate"),
        key_pem=user.pem("client-key"),
        token=user.text("token") or None,
        token_file=user.path("tokenFile"),
        username=user.text("username") or None,
        password=user.text("password") or None,
        plugin=_plugin_of(user, cluster),
        oidc_token=_oidc_token_of(user),
        as_user=user.text("as"),
        as_groups=user.texts("as-groups"),
        as_uid=user.text("as-uid"),
        as_extra=tuple((str(key), value) for key in extra.values for value in extra.texts(key)),
    )
    if target.cert_pem and not target.key_pem:
        raise user.error("a client certificate needs client-key or client-key-data")
    if (target.token or target.token_file) and target.username:
        raise user.error("a token and a username are both set; keep one")
    if target.plugin and target.oidc_token:
        raise user.error("exec and auth-provider are both set; keep one")
    if (target.as_groups or target.as_uid or target.as_extra) and not target.as_user:
        raise user.error("as-groups, as-uid and as-user-extra need a user to act as, set with `as`")
    return target


def _plugin_of(user: _Section, cluster: _Section) -> Plugin | None:
    if user.values.get("exec") is None:
        return None
    plugin = user.section("exec")
    if plugin.folder is None:
        raise user.error("exec names a program to run, which this kubeconfig may not do")
    command, version = plugin.text("command"), plugin.text("apiVersion")
    if not command:
        raise plugin.error("command is missing")
    if version not in _PLUGIN_VERSIONS:
        raise plugin.error(f"apiVersion {not_one_of(version, _PLUGIN_VERSIONS)}")
    mode = plugin.text("interactiveMode") or ("" if version == _PLUGIN_V1 else "IfAvailable")
    if mode not in _INTERACTIVE_MODES:
        raise plugin.error(f"interactiveMode {not_one_of(mode, _INTERACTIVE_MODES)}")
    extensions = {item.text("name"): item.values.get("extension") for item in cluster.sections("extensions")}
    return Plugin(
        # A bare name is looked up in PATH.
        command=os.path.normpath(plugin.folder / command) if os.sep in command else command,
        args=plugin.texts("args"),
        env=tuple((item.text("name"), item.text("value")) for item in plugin.sections("env")),
        api_version=version,
        interactive_mode=mode,
        install_hint=plugin.text("installHint"),
        provide_cluster_info=plugin.get("provideClusterInfo", bool),
        cluster_config=extensions.get("client.authentication.k8s.io/exec"),
    )


def _oidc_token_of(user: _Section) -> str | None:
    if user.values.get("auth-provider") is None:
        return None
    provider = user.section("auth-provider")
    if provider.folder is None:
        raise user.error("auth-provider is a plugin, which this kubeconfig may not use")
    if (name := provider.text("name")) != "oidc":
        raise provider.error(f"kubectl has dropped the provider {name!r}; use its credential plugin (exec)")
    if not (token := provider.section("config").text("id-token")):
        fetching = advised_kubectl("version", "kubeconfig")
        raise provider.error(f"there is no id-token yet; `{fetching}` fetches one")
    return token


def _in_cluster() -> Target | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, ca, namespace = (SERVICE_ACCOUNT_DIR / name for name in ("token", "ca.crt", "namespace"))
    if not (host and port and token.is_file()):
        return None
    return Target(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        ca_pem=read_text(ca) if ca.is_file() else None,
        token_file=str(token),
        namespace=os.environ.get("POD_NAMESPACE")
        or (read_text(namespace).strip() if namespace.is_file() else ""),
    )
