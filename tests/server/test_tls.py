"""The client, a reverse proxy with TLS in front of the server, and a CI runner's proxy."""

import base64
import ipaddress
import os
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from gatekeeper import GatekeeperError
from gatekeeper.client import calls as client
from gatekeeper.client.connection import Server
from gatekeeper.client.upload import collect_upload
from tests.server.harness import predictions

LOGIN = base64.b64encode(b"runner:p@ssword")


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    who, day = x509.Name.from_rfc4514_string("CN=gate"), timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    made = x509.CertificateBuilder(who, who, key.public_key(), 1, now - day, now + day)
    certificate = made.add_extension(names, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM) + private


def relay(near, port, seen):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
        while data := (source := select.select([near, far], [], [], 60)[0][0]).recv(2**16):
            seen += data
            (far if source is near else near).sendall(data)


@contextmanager
def listening(answer):
    with ThreadingTCPServer(("127.0.0.1", 0), lambda near, *_: answer(near)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.fixture
def secure(gate, write, monkeypatch):
    """The server's https:// address."""
    for variable in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("GATEKEEPER_TOKEN", gate.tokens["submitter"])
    monkeypatch.setenv("SSL_CERT_FILE", write("gate.pem", self_signed()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("gate.pem")

    def answer(near):
        with suppress(OSError), context.wrap_socket(near, server_side=True) as inside:
            relay(inside, urlsplit(gate.url).port, bytearray())

    with listening(answer) as port:
        yield f"https://127.0.0.1:{port}"


@pytest.fixture
def proxy(secure):
    """Its address, and every byte that it has seen. It leads only to `secure`."""
    seen = bytearray()

    def answer(near):
        with near.makefile("rb") as file:
            asked = b"".join(iter(file.readline, b"\r\n"))
        seen.extend(asked)
        if LOGIN not in asked:
            return near.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return relay(near, urlsplit(secure).port, seen)

    with listening(answer) as port:
        yield f"127.0.0.1:{port}", seen


def test_a_proxy_carries_a_submission_that_it_cannot_read(gate, secure, proxy, write, monkeypatch):
    address, seen = proxy
    monkeypatch.setenv("HTTPS_PROXY", f"http://runner:p%40ssword@{address}")
    parcel = collect_upload(write("tunnelled.csv", predictions(9)))
    assert client.submit(Server(secure), parcel, "floor", None, promote=False).passed
    assert seen.startswith(f"CONNECT {urlsplit(secure).netloc} ".encode())
    assert gate.tokens["submitter"].encode() not in seen


def test_no_proxy_and_plain_http_go_straight_there(gate, secure, proxy, monkeypatch):
    address, seen = proxy
    for variable in ("HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(variable, address)
    assert Server(gate.url).get("/v1/me")["name"] == "ci"
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    assert (Server(secure).get("/v1/me")["name"], seen) == ("ci", b"")


@pytest.mark.parametrize(
    ("scheme", "said"), [("http", "through the proxy .*407"), ("socks5", "HTTPS_PROXY must be")]
)
def test_a_proxy_that_will_not_do_is_named(secure, proxy, monkeypatch, scheme, said):
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://runner:mistyped@{proxy[0]}")
    with pytest.raises(GatekeeperError, match=said) as refused:
        Server(secure).get("/v1/me")
    assert "mistyped" not in str(refused.value)


def test_an_unknown_certificate_is_refused(secure, write, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", write("another.pem", self_signed()))
    with pytest.raises(GatekeeperError, match=r"not trusted .* set SSL_CERT_FILE"):
        Server(secure).get("/v1/me")
