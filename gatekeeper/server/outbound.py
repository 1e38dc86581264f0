"""The client for the server's own requests, which go only to addresses that the operator gave."""

import ssl

import httpx

SECONDS = 10.0
FAILURES = (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError)


def open_client(url: str) -> httpx.Client:
    """Return a client for `url`. It follows no redirect, and uses a proxy only for HTTPS."""
    secure = url.startswith("https://")
    # The system's authorities and SSL_CERT_FILE, and not the bundle that httpx would use.
    trust = ssl.create_default_context() if secure else False
    return httpx.Client(verify=trust, trust_env=secure, timeout=SECONDS, follow_redirects=False)
