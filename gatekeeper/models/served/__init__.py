"""A model behind an HTTP endpoint. Only `connection` sends anything."""

NOT_ALLOWED = "endpoint_not_allowed"
NO_TOKEN = "endpoint_token_missing"
UNAVAILABLE = "endpoint_unavailable"
REFUSED = "endpoint_refused"
WRONG_ANSWER = "endpoint_wrong_answer"
ENDPOINT_CODES = (NOT_ALLOWED, NO_TOKEN, UNAVAILABLE, REFUSED, WRONG_ANSWER)
