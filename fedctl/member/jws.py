"""The detached signature with which a control plane proves that it knows a token."""

import base64
import hashlib
import hmac
import json


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def is_signed_by(signature: str, payload: str, token_id: str, token_secret: str) -> bool:
    header, separator, mac = signature.partition("..")
    try:
        fields = json.loads(base64.urlsafe_b64decode(header + "=" * (-len(header) % 4)))
        signed = f"{header}.{_encode(payload.encode())}".encode()
        expected = _encode(hmac.digest(token_secret.encode(), signed, hashlib.sha256))
        matches = hmac.compare_digest(mac.encode(), expected.encode())
    except (ValueError, RecursionError):
        return False
    return bool(separator) and matches and fields == {"alg": "HS256", "kid": token_id}
