"""Backups in an S3 bucket. The library finds the credentials, the region and the endpoint, as the AWS CLI does."""

import base64
import contextlib
import hashlib
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any, Self, cast
from urllib.parse import urlsplit

from fedctl.base import journal
from fedctl.base.errors import FedctlError, InputError, not_one_of

SCHEME = "s3://"
# With S3's limit of 10,000 parts, this is enough for the largest snapshot that a backup may hold.
_PART_BYTES = 8 * 2**20
_ADDRESSING_STYLE = "FEDCTL_S3_ADDRESSING_STYLE"
_WITH_BUCKET_IN_HOST_NAME = (".aliyuncs.com", ".myqcloud.com")
_CHECK_ACCESS = "check the bucket's name, AWS_ENDPOINT_URL, and the credentials with their permissions"


@contextlib.contextmanager
def _failing_as(action: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError, OSError, ValueError) as error:
        raise FedctlError(f"cannot {action}: {error}", next_step=_CHECK_ACCESS) from None


def _addressing() -> dict[str, str]:
    """With an endpoint of your own, the library would put the bucket into the path."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    needs_host_name = (urlsplit(endpoint).hostname or "").endswith(_WITH_BUCKET_IN_HOST_NAME)
    style = os.environ.get(_ADDRESSING_STYLE) or "virtual" * needs_host_name
    if style not in ("", "virtual", "path"):
        raise InputError(f"{_ADDRESSING_STYLE}: {not_one_of(style, ['virtual', 'path'])}")
    return {"addressing_style": style} if style else {}


def _add_content_md5(params: dict[str, Any], **_: object) -> None:
    """A bucket with Object Lock demands a checksum of each part, and every server knows this one."""
    body = params.get("Body", b"")
    content = body.getvalue() if isinstance(body, io.BytesIO) else body
    params["ContentMD5"] = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()


def _client() -> Any:
    import logging

    try:
        import boto3
        import smart_open
        from botocore.config import Config
    except ImportError:
        raise InputError(
            "this fedctl was installed without its S3 support",
            next_step="install it again with the extra s3, as in: pip install '.[s3]'",
        ) from None
    # With no handler set, `logging` would print each retry, and a traceback for an upload that it gives up.
    logging.getLogger(smart_open.__name__).addHandler(logging.NullHandler())
    # Not every S3 server takes the newer checksums, and a backup is read back in any case.
    config = Config(
        connect_timeout=10,
        read_timeout=30,
        retries={"mode": "standard", "total_max_attempts": 5},
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        s3=_addressing(),
    )
    with _failing_as("set up the S3 client"):
        # The library reads only AWS_DEFAULT_REGION, and the AWS CLI prefers this one.
        client = boto3.client("s3", config=config, region_name=os.environ.get("AWS_REGION") or None)
    for operation in ("PutObject", "UploadPart"):
        client.meta.events.register(f"before-parameter-build.s3.{operation}", _add_content_md5)
    return client


class _Download(io.RawIOBase):
    """Whoever reads from it gets fedctl's errors, and never takes a lost connection for a damaged backup."""

    def __init__(self, stream: io.BufferedIOBase, action: str) -> None:
        self._stream, self._action = stream, action

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _failing_as(self._action):
            return self._stream.readinto(buffer)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _failing_as(self._action):
            return self._stream.seek(offset, whence)

    def close(self) -> None:
        self._stream.close()
        super().close()


@dataclass(frozen=True)
class S3Path:
    """An object, or a prefix if its key is empty or ends with a slash. Its methods are named as Path's are."""

    bucket: str
    key: str
    client: Any = field(repr=False, compare=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        bucket, _, key = url[len(SCHEME) :].partition("/")
        if not bucket or "@" in bucket or ":" in bucket:
            # The text is not quoted, since it may hold a secret key.
            raise InputError(
                "an S3 location is written s3://BUCKET/PREFIX/, without credentials or a port",
                next_step="set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL for your own server",
            )
        return cls(bucket, key, _client())

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, key=self.key + name)

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    def is_dir(self) -> bool:
        return not self.name

    def _keys_that_start_alike(self) -> list[str]:
        with _failing_as(f"list {self}"):
            pages = self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=self.key, Delimiter="/"
            )
            return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def iterdir(self) -> list["S3Path"]:
        return [replace(self, key=key) for key in self._keys_that_start_alike()]

    def exists(self) -> bool:
        return self.key in self._keys_that_start_alike()

    def size(self) -> int:
        with _failing_as(f"read {self}"):
            return int(self.client.head_object(Bucket=self.bucket, Key=self.key)["ContentLength"])

    def unlink(self) -> None:
        with _failing_as(f"delete {self}"):
            self.client.delete_object(Bucket=self.bucket, Key=self.key)

    def open(self, mode: str = "rb") -> IO[bytes]:
        """After a broken connection it continues where it was."""
        from smart_open import s3

        with _failing_as(action := f"read {self}"):
            stream = s3.open(self.bucket, self.key, mode, client=self.client)
        return io.BufferedReader(_Download(stream, action))

    @contextlib.contextmanager
    def uploading(self) -> Iterator[IO[bytes]]:
        """The object appears only if the block succeeds. A part whose connection breaks is sent again."""
        from smart_open import s3

        with (
            _failing_as(f"write {self}"),
            s3.open(self.bucket, self.key, "wb", min_part_size=_PART_BYTES, client=self.client) as stream,
        ):
            yield cast(IO[bytes], stream)
        journal.note("wrote", str(self))
