"""Reading age's and SSH's keys. No message quotes a line, since any line may be a private key."""

import base64
import logging
import re
from collections.abc import Sequence
from typing import Any

from fedctl.base.documents import decode, read_bytes, read_text
from fedctl.base.errors import InputError
from fedctl.config.load.validation import MOST_PROBLEMS

_COMMENT = re.compile(r"(^|\s)#.*")
_SSH_TYPE = re.compile(r"(ssh|ecdsa|sk)-\S+")
_PEM_BEGIN = re.compile(r"-----BEGIN ([A-Z ]+)-----")
_SMALLEST_RSA_BITS = 2048
# The age command has no upper limit, but the library does.
_LARGEST_RSA_BITS = 4096
_EXPECTED = "expected a public key that starts with age1 or ssh-"
_DAMAGED = "the key is incomplete or has a wrong character"
_NEEDS_AGE = "fedctl cannot use it, so decrypt the backup with `age --decrypt` and restore the result"

log = logging.getLogger(__name__)


class _UnusableKeyError(Exception):
    """Says what is wrong with one key."""


class _SkippableKeyError(_UnusableKeyError):
    """A valid SSH key that is of no use, and no obstacle if there is another."""


def library() -> Any:
    """Imported when first needed, so that other commands start sooner."""
    import pyrage

    return pyrage


def _key_lines(text: str) -> list[tuple[int, str]]:
    lines = (_COMMENT.sub("", line).strip() for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def recipients(keys: Sequence[str], files: Sequence[str]) -> list[Any]:
    try:
        found = [_recipient(_COMMENT.sub("", key)) for key in keys]
    except _UnusableKeyError as problem:
        raise InputError(f"--recipient: {problem}") from None
    return found + [recipient for file in files for recipient in _recipients_in(file)]


def _recipients_in(file: str) -> list[Any]:
    found, ignored, problems = [], [], []
    for number, line in _key_lines(read_text(file)):
        try:
            found.append(_recipient(line))
        except _SkippableKeyError as problem:
            ignored.append(f"{file}, line {number}: {problem}")
        except _UnusableKeyError as problem:
            problems.append(f"{file}, line {number}: {problem}")
            if "PRIVATE KEY-----" in line or len(problems) == MOST_PROBLEMS:
                break
    if problems or not found:
        raise InputError.of((problems or ignored)[:MOST_PROBLEMS] or [f"{file} holds no public key"])
    for warning in ignored:
        # With no handler set, `logging` writes a warning's bare text to stderr.
        log.warning("Warning: %s; this key will not open the backup", warning)
    return found


def _recipient(line: str) -> Any:
    key, *rest = line.split() or [""]
    if key.startswith(("AGE-SECRET-KEY-", "AGE-PLUGIN-")) or "PRIVATE KEY-----" in line:
        raise _UnusableKeyError(f"this is a private key; {_EXPECTED}")
    if "\n" in line.strip():
        raise _UnusableKeyError(
            "this has several lines; repeat the flag for each key, or use --recipients-file"
        )
    if _SSH_TYPE.fullmatch(key):
        return _ssh_recipient(key, rest[0] if rest else "")
    if not key.lower().startswith("age1"):
        raise _UnusableKeyError(_EXPECTED)
    if rest:
        raise _UnusableKeyError(
            "there is text after the key; put one key on each line, and start a comment with #"
        )
    try:
        return library().x25519.Recipient.from_str(key)
    except library().RecipientError:
        # Bech32 has no 1 in its data, so a second one ends the name of another type of key.
        if re.match(r"age1[a-z-]{2,20}1", key):
            raise _UnusableKeyError("fedctl cannot encrypt to an age plugin's or post-quantum key") from None
        raise _UnusableKeyError(_DAMAGED) from None


def _ssh_recipient(kind: str, encoded: str) -> Any:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    line = f"{kind} {encoded}"
    if kind not in ("ssh-rsa", "ssh-ed25519"):
        if not _is_ssh_key_of(kind, encoded):
            raise _UnusableKeyError(_DAMAGED)
        raise _SkippableKeyError("age encrypts only to SSH keys of the types ssh-ed25519 and ssh-rsa")
    try:
        bits = getattr(load_ssh_public_key(line.encode()), "key_size", _SMALLEST_RSA_BITS)
        sizes = f"this RSA key has {bits} bits, and fedctl needs {_SMALLEST_RSA_BITS} to {_LARGEST_RSA_BITS}"
        # Skip only what the age command skips too. It rounds the size up to whole bytes.
        if bits <= _SMALLEST_RSA_BITS - 8:
            raise _SkippableKeyError(sizes)
        if not _SMALLEST_RSA_BITS <= bits <= _LARGEST_RSA_BITS:
            raise _UnusableKeyError(sizes)
        return library().ssh.Recipient.from_str(line)
    except (ValueError, UnsupportedAlgorithm, library().RecipientError):
        raise _UnusableKeyError(_DAMAGED) from None


def _is_ssh_key_of(kind: str, encoded: str) -> bool:
    """A key's bytes start with the length and name of its type."""
    try:
        return base64.b64decode(encoded, validate=True)[4:].startswith(kind.encode())
    except ValueError:
        return False


def identities(files: Sequence[str]) -> list[Any]:
    skipped: list[str] = []
    found = [identity for file in files for identity in _identities_in(file, skipped)]
    if skipped and not found:
        raise InputError.of(skipped)
    for warning in skipped:
        log.warning("Warning: %s", warning)
    return found


def _identities_in(file: str, skipped: list[str]) -> list[Any]:
    found: list[Any] = []
    lines = _key_lines(_identity_text(file))
    if not lines:
        raise InputError(f"--identity: {file} holds no age key or SSH key")
    for index, (number, line) in enumerate(lines):
        try:
            if _PEM_BEGIN.fullmatch(line):
                return [*found, _ssh_identity([rest for _, rest in lines[index:]])]
            found.append(_age_identity(line))
        except _SkippableKeyError as problem:
            skipped.append(f"--identity: {file}, line {number}: {problem}")
            break
        except _UnusableKeyError as problem:
            raise InputError(f"--identity: {file}, line {number}: {problem}") from None
    return found


def _identity_text(file: str) -> str:
    data = read_bytes(file)
    if data.startswith((b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE")):
        raise InputError(f"--identity: {file} is itself encrypted; {_NEEDS_AGE}")
    return decode(data, file)


def _age_identity(line: str) -> Any:
    if line.startswith("age1") or _SSH_TYPE.match(line):
        raise _UnusableKeyError("this is a public key; pass the file with the private key")
    if line.startswith(("AGE-PLUGIN-", "AGE-SECRET-KEY-PQ-")):
        raise _UnusableKeyError(f"this is an age plugin's or post-quantum key; {_NEEDS_AGE}")
    try:
        return library().x25519.Identity.from_str(line)
    except library().IdentityError:
        expected = "expected a private key that starts with AGE-SECRET-KEY-1 or -----BEGIN"
        raise _UnusableKeyError(_DAMAGED if line.startswith("AGE-SECRET-KEY-1") else expected) from None


def _ssh_identity(lines: list[str]) -> Any:
    """The age library reads fewer forms than the age command, so the key is rewritten in OpenSSH's."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

    if "PRIVATE KEY" not in lines[0]:
        raise _UnusableKeyError("this is not a private key")
    other_type = _UnusableKeyError("age decrypts only with SSH keys of the types Ed25519 and RSA")
    pem = "\n".join([*lines, ""]).encode()
    if b"Proc-Type: 4,ENCRYPTED" in pem:
        raise _UnusableKeyError(f"this key has a passphrase; {_NEEDS_AGE}")
    load = forms.load_ssh_private_key if "OPENSSH" in lines[0] else forms.load_pem_private_key
    try:
        key = load(pem, None)
        if not isinstance(key, rsa.RSAPrivateKey | ed25519.Ed25519PrivateKey):
            raise other_type
        if isinstance(key, rsa.RSAPrivateKey) and key.key_size > _LARGEST_RSA_BITS:
            raise _SkippableKeyError(f"this RSA key has more than {_LARGEST_RSA_BITS} bits; {_NEEDS_AGE}")
        plain = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, forms.NoEncryption())
        return library().ssh.Identity.from_buffer(plain)
    except TypeError:
        raise _UnusableKeyError(f"this key has a passphrase; {_NEEDS_AGE}") from None
    except UnsupportedAlgorithm:
        raise other_type from None
    except (ValueError, library().IdentityError):
        raise _UnusableKeyError(_DAMAGED) from None
