import pytest

from gatekeeper import GatekeeperError
from gatekeeper.tables.table import Table
from gatekeeper.tables.times import read_instants
from tests.helpers import frame

DAY = 86_400


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["2024/1/31", "2024/2/1"],
        ["31.01.2024", "01.02.2024"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24"],
        ["31 Jan 2024", "1 February 2024"],
        ["Jan 31, 2024", "Feb 1, 2024"],
        ["2024-01-31T00:00:00Z", "2024-02-01T01:00:00+01:00"],
        ["2024-01-31", "2024-02-01 00:00:00.000"],
        ["1/31/2024 12:00 AM", "2/1/2024 12:00 AM"],
    ],
)
def test_spellings_of_two_days(cells):
    assert (read_instants(Table.of("t", frame(t=cells)), "t") / DAY).tolist() == [19753, 19754]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["01/02/2024", "03/02/2024"], "day first or month first"),
        (["2024-01-31", "soon"], "'soon'"),
        (["2024-01-31", ""], "missing"),
    ],
)
def test_dates_are_not_guessed(cells, said):
    with pytest.raises(GatekeeperError, match=said):
        read_instants(Table.of("t", frame(t=cells)), "t")
