"""Hiding keys, tokens and passwords in what fedctl prints or hands on."""

import itertools
import json
import re
from typing import Any

HIDDEN = "<redacted>"
_SHORTEST_SECRET = 6
_SECRET_NAME = (
    r"[\w.-]*(?:password|passwd|secret|token|credential|api[-_]?key|access[-_]?key|authorization)[\w.-]*"
)
# A key such as secretName only refers to a secret, so here the word must come last.
_SECRET_KEY = re.compile(r".*(?:password|passwd|token|api-?key|authorization)", re.I)
_PATTERNS = (
    (re.compile(r"(://)[^/\s\"']+@"), rf"\1{HIDDEN}@"),
    (re.compile(r"\beyJ[\w-]+\.[\w-]+\.[\w-]*"), HIDDEN),
    (re.compile(rf"(--{_SECRET_NAME}=\"?)(?!/|(?:true|false)\b)[^\s\"]+", re.I), rf"\1{HIDDEN}"),
    (re.compile(r"\b(Bearer|Basic) [\w+/=.-]{12,}"), rf"\1 {HIDDEN}"),
)
_SECRET_TEXT = re.compile(
    r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END.*?$|\Z)", re.S | re.M
)


def redacted(text: str) -> str:
    """Without bootstrap tokens and private keys."""
    return _SECRET_TEXT.sub(HIDDEN, text)


def _is_value_of_secret_flag(flag: Any, word: Any) -> bool:
    are_words = isinstance(flag, str) and isinstance(word, str)
    return (
        are_words and bool(re.fullmatch(f"--{_SECRET_NAME}", flag, re.I)) and not word.startswith(("-", "/"))
    )


def _spellings(text: str) -> set[str]:
    """As it stands inside a quoted text of YAML or JSON. libyaml escapes what lies beyond U+FFFF."""
    quoted = json.dumps(text, ensure_ascii=False)[1:-1]
    escaped = re.sub("[\U00010000-\U0010ffff]", lambda found: f"\\U{ord(found[0]):08X}", quoted)
    return {text, text.replace("'", "''"), quoted, escaped, json.dumps(text)[1:-1]}


class Scrubber:
    """It remembers each value that it hides, and hides it wherever else it turns up, as in a log."""

    def __init__(self, *, for_strangers: bool = True) -> None:
        """For strangers, it also hides every environment variable and the data of ConfigMaps."""
        self._for_strangers = for_strangers
        self._seen: set[str] = set()

    def _hide(self, value: Any) -> str:
        self._seen.update(_spellings(str(value)))
        return HIDDEN

    def value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return [
                self._hide(entry) if _is_value_of_secret_flag(before, entry) else self.value(entry, key)
                for before, entry in itertools.pairwise([None, *value])
            ]
        if not isinstance(value, dict):
            return self._hide(value) if isinstance(value, str) and _SECRET_KEY.fullmatch(key) else value
        if key == "proxyHeader":
            return {name: self._hide(entry) for name, entry in value.items()}
        if key in ("data", "stringData") and self._for_strangers:
            return dict.fromkeys(value, HIDDEN)
        has_secret_name = key in ("extraArgs", "env") and re.fullmatch(
            _SECRET_NAME, value.get("name", ""), re.I
        )
        if (
            has_secret_name or key == "httpHeaders" or (key == "env" and self._for_strangers)
        ) and "value" in value:
            return value | {"value": self._hide(value["value"])}
        dropped = ("managedFields", "kubectl.kubernetes.io/last-applied-configuration")
        return {name: self.value(entry, name) for name, entry in value.items() if name not in dropped}

    def text(self, text: str) -> str:
        for secret in sorted((s for s in self._seen if len(s) >= _SHORTEST_SECRET), key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        for pattern, replacement in _PATTERNS:
            text = pattern.sub(replacement, text)
        return redacted(text)
