"""What awaits approval, against a plain reading of the records."""

import random

from gatekeeper.ledger import submissions
from gatekeeper.ledger.provenance import Provenance
from tests.ledger.builders import opened


def test_waiting_agrees_with_a_replay_of_the_records(ledger):
    chance, passes, reigning, lengths = random.Random(0), {}, {}, set()
    with opened(ledger).writing(Provenance("ci")) as writer:
        for _ in range(150):
            name, policy = chance.choice("ab"), chance.choice(["prod", "floor"])
            content = f"{name}{chance.randrange(3)}"
            said = chance.choice(["pass"] * 6 + ["fail", "fail", "error", "error", "promoted"])
            body = {"submission": {"content": content, "answers": ""}, "policy_name": policy}
            body |= {"submitted_by": "ci", "verdict": {"verdict": said}}
            body |= {"files": {}} if said == "pass" else {}
            record = writer.append("promotion" if said == "promoted" else "verdict", name, body)
            submissions.index(writer, record)
            if said == "promoted":
                passes = {key: each for key, each in passes.items() if each["name"] != name}
                reigning[name] = content
            elif said == "fail":
                passes.pop((content, policy), None)
            elif said == "pass" and content != reigning.get(name):
                passes.setdefault((content, policy), record)
            wanted = sorted(passes.values(), key=lambda each: -each.id)
            assert submissions.waiting(writer, 100) == wanted
            assert (
                submissions.waiting(writer, 1, "a") == [w for w in wanted if w["name"] == "a"][:1]
            )
            assert submissions.is_waiting(writer, record) == (record in wanted)
            lengths.add(len(wanted))
    assert max(lengths) > 5
