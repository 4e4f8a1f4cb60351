"""An image's name in the three parts that an ImageOverrider can change."""

import re
from typing import NamedTuple, Self

from fedctl.base.objects import Obj

_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9_+.-]*:[0-9a-fA-F]{32,}")


class Image(NamedTuple):
    registry: str
    repository: str
    tag: str
    """Or the digest. Of an image with both, Karmada drops the digest."""

    @classmethod
    def of(cls, text: str) -> Self:
        name, _, digest = text.partition("@")
        first, slash, rest = name.partition("/")
        has_registry = slash and (first == "localhost" or "." in first or ":" in first)
        repository, _, tag = (rest if has_registry else name).partition(":")
        return cls(first if has_registry else "", repository, tag or digest)

    def __str__(self) -> str:
        tag = self.tag and f"{'@' if ':' in self.tag else ':'}{self.tag}"
        return f"{self.registry}{self.registry and '/'}{self.repository}{tag}"

    def overridden(self, overrider: Obj) -> Self:
        part, given = overrider["component"].lower(), overrider.get("value", "")
        value = {"add": getattr(self, part) + given, "replace": given, "remove": ""}[overrider["operator"]]
        is_valid = _TAG.fullmatch(value) or _DIGEST.fullmatch(value) or overrider["operator"] == "remove"
        # Karmada ignores a tag that is not valid.
        return self._replace(**{part: value}) if is_valid or part != "tag" else self
