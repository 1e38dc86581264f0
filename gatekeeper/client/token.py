"""The token that a client sends: the one in the environment, or else its CI job's own."""

import os
import re
import ssl
import time

import httpx

from gatekeeper.common.errors import GatekeeperError

VARIABLE = "GATEKEEPER_TOKEN"
_JOB_URL, _JOB_SECRET = "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
_FORM = re.compile(r"[!-~]{1,16384}")
_RENEW_SECONDS = 60


class Token:
    def __init__(self, audience: str) -> None:
        """`audience` is the server's URL, so that a job's token is of no use anywhere else."""
        self._audience, self._text = audience, os.environ.get(VARIABLE, "").strip()
        self._is_fetched = not self._text and {_JOB_URL, _JOB_SECRET} <= os.environ.keys()
        self._renew_at = time.monotonic()
        self.origin = "this job's ID token" if self._is_fetched else f"the token in {VARIABLE}"
        if not self._is_fetched and not _FORM.fullmatch(self._text):
            found = "is not a token" if self._text else "is not set"
            raise GatekeeperError(
                f"{VARIABLE} {found}. Set it to one from `gatekeeper token create`, or to an ID "
                "token. On GitHub Actions, give the job `permissions: id-token: write` instead."
            )

    def read(self) -> str:
        """Return the token. A job's own lasts only minutes, so it is fetched again when old."""
        if self._is_fetched and time.monotonic() >= self._renew_at:
            self._text, self._renew_at = self._fetch(), time.monotonic() + _RENEW_SECONDS
        return self._text

    def hide(self, text: str) -> str:
        """Return `text` without the token. Whatever answered has had it, and might quote it."""
        return text.replace(self._text, "***") if len(self._text) > 15 else text

    def _fetch(self) -> str:
        try:
            answer = httpx.get(
                httpx.URL(os.environ[_JOB_URL]).copy_set_param("audience", self._audience),
                headers={"Authorization": f"Bearer {os.environ[_JOB_SECRET]}"},
                verify=ssl.create_default_context(),
                timeout=30,
            )
            if answer.is_success and _FORM.fullmatch(token := answer.json()["value"]):
                return str(token)
            cause = f"it answered {answer.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
            cause = type(error).__name__
        raise GatekeeperError(
            f"GitHub gave this job no ID token ({cause}). Check that the job has `permissions: "
            "id-token: write`, and run it again.",
            code="no_id_token",
        )
