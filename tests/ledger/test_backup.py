import re
import shutil
import subprocess

import pytest

from tests.ledger.builders import champion, first, problems
from tests.manual import PAGES


@pytest.mark.skipif(not shutil.which("pg_dump"), reason="no pg_dump")
def test_the_manuals_backup_restores_a_ledger(postgres):
    import psycopg

    page = re.sub(r"postgresql://USER@HOST/\w+", postgres, PAGES["server.md"].read_text())
    dump, restore = re.findall(r"(?m)^pg_.*", page)
    first(postgres)
    subprocess.run(dump.split(), check=True)
    with psycopg.connect(postgres) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    subprocess.run(restore.split(), check=True)
    assert champion(postgres) == "1"
    assert not problems(postgres)
