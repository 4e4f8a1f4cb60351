"""Manifests and indexes, in OCI's format or Docker's, and choosing among their platforms."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fedctl.base.allowance import Allowance, parse_json
from fedctl.base.errors import FedctlError, InputError, not_one_of
from fedctl.base.objects import Obj, dig
from fedctl.registry.names import Wanted

INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
EVERY_ARCHITECTURE = "all"
_ARCHITECTURES = (
    "amd64",
    "arm64",
    "arm",
    "ppc64le",
    "s390x",
    "riscv64",
    "loong64",
    "386",
    EVERY_ARCHITECTURE,
)
_KERNEL_SPELLINGS = {"x86_64": "amd64", "aarch64": "arm64"}
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class MalformedError(FedctlError):
    """A document is not what its place says it is."""


def is_descriptor(value: object) -> bool:
    """A digest becomes a file's name, so no other shape may pass."""
    return bool(_DIGEST.fullmatch(str(dig(value, "digest")))) and isinstance(dig(value, "size"), int)


@dataclass(frozen=True)
class Manifest:
    """An image of one platform, or an index of such. Its bytes are kept, since they are its identity."""

    raw: bytes
    fields: Obj

    @classmethod
    def parse(cls, raw: bytes, what: object, allowance: Allowance | None = None) -> "Manifest":
        try:
            manifest = cls(raw, parse_json(raw.decode(), allowance or Allowance(str(what))))
            if manifest.fields["schemaVersion"] == 2 and all(map(is_descriptor, manifest.parts)):
                return manifest
        except InputError as error:
            raise MalformedError(error.cause) from None
        except (ValueError, KeyError, TypeError):
            pass
        raise MalformedError(f"{what} is not an OCI or Docker schema 2 manifest with SHA-256 digests")

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.raw).hexdigest()}"

    @property
    def is_index(self) -> bool:
        return "manifests" in self.fields

    @property
    def parts(self) -> list[Obj]:
        """An index's manifests, or an image's configuration and layers."""
        fields = self.fields
        return list(fields["manifests"]) if self.is_index else [fields["config"], *fields["layers"]]

    @property
    def descriptor(self) -> Obj:
        kind = self.fields.get("mediaType") or (INDEX_TYPE if self.is_index else MANIFEST_TYPE)
        return {"mediaType": kind, "digest": self.digest, "size": len(self.raw)}

    @property
    def platforms(self) -> list[object]:
        return [part.get("platform") for part in self.parts]

    def narrowed(self, architectures: Sequence[str]) -> "Manifest":
        """The index with only these. If that drops nothing, its digest stays as it is."""
        kept = [
            part
            for part in self.parts
            if EVERY_ARCHITECTURE in architectures
            or set(linux_architectures([part.get("platform")])) & set(architectures)
        ]
        if kept == self.parts:
            return self
        fields = self.fields | {"manifests": kept}
        return Manifest(json.dumps(fields, indent=2).encode(), fields)


@dataclass(frozen=True)
class Image:
    wanted: Wanted
    top: Manifest
    """What its tag points at."""
    members: list[Manifest]
    """One a platform; only `top` itself unless that is an index."""
    architectures: list[str]

    @property
    def blob_sizes(self) -> dict[str, int]:
        return {part["digest"]: part["size"] for member in self.members for part in member.parts}


def linux_architectures(platforms: Iterable[object]) -> list[str]:
    return sorted({str(dig(each, "architecture")) for each in platforms if dig(each, "os") == "linux"})


def parse_architectures(typed: Sequence[str]) -> list[str]:
    words = [word.strip().lower().removeprefix("linux/") for text in typed for word in text.split(",")]
    chosen = sorted({_KERNEL_SPELLINGS.get(word, word) for word in words})
    if wrong := [word for word in chosen if word not in _ARCHITECTURES]:
        raise InputError.of([f"--arch: {not_one_of(word, _ARCHITECTURES)}" for word in wrong])
    return [EVERY_ARCHITECTURE] if EVERY_ARCHITECTURE in chosen else chosen


def in_mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"
