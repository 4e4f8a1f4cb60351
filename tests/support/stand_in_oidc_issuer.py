"""A stand-in for an OpenID Connect provider: it publishes its key over TLS and signs ID tokens, but logs nobody in."""

import base64
import json
import time
from http.server import BaseHTTPRequestHandler

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from fedctl.cert import issue
from tests.lab.network import DESK_IP
from tests.support.relay import BackgroundServer

CLIENT = "karmada"


def _encoded(value):
    if isinstance(value, int):
        value = value.to_bytes((value.bit_length() + 7) // 8)
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(self.server.documents[self.path]).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class StandInOidcIssuer(BackgroundServer):
    def __init__(self, folder):
        super().__init__((DESK_IP, 0), _Handler)
        self.url, self.ca_file = f"https://{DESK_IP}:{self.server_address[1]}", folder / "issuer-ca.crt"
        self.ca_file.write_text(self.use_tls())
        self._key = issue.new_key("RSA-2048")
        numbers = self._key.public_key().public_numbers()
        key = {"kty": "RSA", "alg": "RS256", "use": "sig", "kid": "1"}
        self.documents = {
            "/.well-known/openid-configuration": {"issuer": self.url, "jwks_uri": f"{self.url}/keys"},
            "/keys": {"keys": [key | {"n": _encoded(numbers.n), "e": _encoded(numbers.e)}]},
        }

    def token(self, **claims):
        usual = {"iss": self.url, "aud": CLIENT, "exp": int(time.time()) + 3600}
        signed = f"{_encoded({'alg': 'RS256', 'kid': '1'})}.{_encoded(usual | claims)}"
        return f"{signed}.{_encoded(self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
