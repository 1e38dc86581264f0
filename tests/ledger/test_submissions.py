"""What awaits approval, against a plain reading of the records."""

import random

from gatekeeper.ledger import submissions
from gatekeeper.ledger.provenance import Provenance
from tests.ledger.builders import opened


def test_waiting_agrees_with_a_replay_of_the_records(ledger):
    chance, passes, reigning, lengths = random.Random(0), {}, {}, set()
    since = {"a": 0, "b": 0}
    with opened(ledger).writing(Provenance("ci")) as writer:
        for _ in range(80):
            name, policy = chance.choice("ab"), chance.choice(["prod", "floor"])
            content = f"{name}{chance.randrange(3)}"
            said = chance.choice(["pass"] * 6 + ["fail", "fail", "error", "error", "promoted"])
            body = {"submission": {"content": content, "answers": ""}, "policy_name": policy}
            body |= {"submitted_by": "ci", "verdict": {"verdict": said}}
            body |= {"files": {}} if said == "pass" else {}
            record = writer.append("promotion" if said == "promoted" else "verdict", name, body)
            submissions.index(writer, record)
            if said == "promoted":
                reigning[name], since[name] = content, record.id
            elif said == "fail":
                passes.pop((content, policy), None)
            elif said == "pass":
                passes.setdefault((content, policy), []).append((record, reigning.get(name)))
            wanted = []
            for (content, _), open_passes in passes.items():
                fresh = [each for each in open_passes if each[0].id > since[content[0]]]
                shown, champion_then = fresh[0] if fresh else open_passes[-1]
                if content not in (champion_then, reigning.get(content[0])):
                    wanted.append(shown)
                    assert submissions.Queue(writer).find_place(shown).stale == (not fresh)
            wanted.sort(key=lambda each: -each.id)
            assert submissions.waiting(writer, 100) == wanted
            assert (
                submissions.waiting(writer, 1, "a") == [w for w in wanted if w["name"] == "a"][:1]
            )
            assert submissions.is_waiting(writer, record) == (record in wanted)
            lengths.add(len(wanted))
    assert max(lengths) > 5
