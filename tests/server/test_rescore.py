"""A test window that moves, on a server."""

import polars as pl

from tests.ledger.builders import problems, table
from tests.server.harness import Gate, predictions


def test_an_approver_rescores_the_champion_on_a_new_window(tmp_path, write, cli):
    with Gate(tmp_path / "server").started() as gate:
        gate.approve(gate.submit("churn", 1, 40, policy="prod", baseline="trivial"))
        moved = table(0).drop("prediction").with_columns(label=1 - pl.col("label"))
        moved.write_csv(gate.policies / "test.csv")
        stale = gate.submit("churn", 2, 140, policy="prod").json()
        assert [error["code"] for error in stale["errors"]] == ["stale_champion"]
        sent = {"to": "rescores", "policy": "prod"}
        assert gate.submit("churn", 1, 160, **sent).status_code == 403
        other = gate.submit("churn", 2, 160, "approver", **sent)
        assert (other.status_code, other.json()["errors"][0]["code"]) == (422, "not_the_champion")
        write("new.csv", predictions(160).decode())
        write("m.json", {"name": "churn", "version": 1, "predictions": "new.csv"})
        asked = ("rescore", "m.json", "--policy", "prod", "--server", gate.url)
        assert cli(*asked, env=gate.env("approver")).returncode == 0
        record = gate.history("churn")["records"][0]
        assert record["kind"] == "rescore"
        assert "rows" not in gate.get(f"/v1/records/{record['id']}").json()
        for page in (f"/records/{record['id']}", "/model?name=churn", "/"):
            shown = gate.http.get(page, headers=gate.headers("reader"), follow_redirects=True)
            assert shown.status_code == 200
        worse = gate.submit("churn", 2, 140, policy="prod").json()
        assert (worse["verdict"], gate.figures(worse)["baseline_value"]) == ("fail", 0.8)
        assert gate.approve(gate.submit("churn", 3, 195, policy="prod")).json()["ledger"][
            "promoted"
        ]
        assert not problems(gate.ledger)


def test_a_rescore_tells_the_approver_nothing_of_the_labels(tmp_path):
    with Gate(tmp_path / "server").started() as gate:
        gate.approve(gate.submit("churn", 1, 40, policy="prod", baseline="trivial"))
        waiting = gate.submit("churn", 2, 5, policy="prod")
        moved = table(0).drop("prediction").with_columns(label=1 - pl.col("label"))
        moved.write_csv(gate.policies / "test.csv")
        manifest = {"name": "churn", "version": 1, "predictions": "test.csv"}
        # The first is a right guess at every label, which a sanity check would refuse.
        for score in (pl.col("label") * 1.0, 0.9 - 0.8 * pl.col("label").sort()):
            files = {"test.csv": moved.select("id", score=score).write_csv().encode()}
            sent = gate.send(manifest, files, "approver", to="rescores", policy="prod")
            assert sent.status_code == 200
        assert "output_is_label" in gate.log
        asked = {"name": "churn", "policy": "prod"}
        for answer in (gate.post("/v1/rechecks", "approver", json=asked), gate.approve(waiting)):
            path = f"/v1/records/{answer.json()['ledger']['id']}"
            for verdict in (answer.json(), gate.get(path, "approver").json()["verdict"]):
                assert [(r["id"], r["value"]) for r in verdict["rules"]] == [("sealed", None)]
            [rule] = gate.get(path, "second approver").json()["verdict"]["rules"][:1]
            assert rule["baseline_value"] is not None
