"""A real OpenID provider on loopback, which gives ID tokens by the authorization code flow."""

import os
from contextlib import contextmanager

import httpx
import pytest

from tests.daemons import free_port, running


class Provider:
    def __init__(self, url):
        self.url = url

    def issue(self, subject, audience="gatekeeper", **claims):
        client = {"client_id": audience, "redirect_uri": "http://127.0.0.1/back"}
        asked = client | {"response_type": "code", "scope": "openid email", "nonce": "n"}
        with httpx.Client(base_url=self.url, trust_env=False) as http:
            http.put(f"/users/{subject}", json=claims).raise_for_status()
            back = http.post("/oauth2/authorize", params=asked, data={"sub": subject})
            code = httpx.URL(back.headers["location"]).params["code"]
            form = client | {"grant_type": "authorization_code", "code": code, "client_secret": "s"}
            return http.post("/oauth2/token", data=form).json()["id_token"]


@contextmanager
def provider(port=None, seconds=3600):
    """Run a provider with new keys, whose tokens last `seconds`."""
    if not (program := os.environ.get("OIDC_PROVIDER")):
        pytest.skip("OIDC_PROVIDER does not name an oidc-provider-mock program; see .ci/run")
    port = port or free_port()
    options = ["--port", str(port), "--token-max-age", str(seconds)]
    with running(program, options, {}, port, may_be_root=True):
        yield Provider(f"http://127.0.0.1:{port}")
