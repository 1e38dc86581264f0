"""A server never calls a served model, whatever a manifest says."""

from tests.probes.servers import serving


def test_a_submitted_address_is_not_called(gate, name):
    with serving() as model:
        manifest = {"name": name, "model": {"url": model.url, "protocol": "mlflow"}}
        answer = gate.send(manifest, {})
        assert answer.json().get("verdict") != "pass" and answer.status_code < 500
        assert model.seen == []
