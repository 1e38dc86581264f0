"""The way to an https:// server: straight there, or through the proxy that HTTPS_PROXY names."""

import base64
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from gatekeeper.common.errors import GatekeeperError


@dataclass(frozen=True)
class Proxy:
    """It is asked for a tunnel, and so sees neither the token nor the upload."""

    host: str
    port: int
    headers: dict[str, str] = field(repr=False)


def proxy_for(netloc: str) -> Proxy | None:
    from urllib.request import getproxies, proxy_bypass

    named = getproxies().get("https", "").strip()
    if not named or proxy_bypass(netloc):
        return None
    try:
        parts = urlsplit(named if "://" in named else f"http://{named}")
        if parts.scheme != "http" or not parts.hostname:
            raise ValueError
        headers = {}
        if parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        return Proxy(parts.hostname, parts.port or 80, headers)
    except ValueError:  # it is not quoted, since it may hold a password
        raise GatekeeperError(
            "HTTPS_PROXY must be a URL such as http://proxy.example.com:3128. Fix it, or list the "
            "server in NO_PROXY."
        ) from None
