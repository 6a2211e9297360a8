import numpy as np
import pytest

from drivenorm.sources.cycle_file import load_cycle
from drivenorm_dbc.errors import InputError


@pytest.mark.parametrize(
    ("name", "reference", "seconds", "distance_km"),
    [
        ("ftp72", "udds", 1369, 11.99),
        ("udds", "udds", 1369, 11.99),
        ("US06", "us06", 600, 12.89),
        ("hwfet", "hwfet", 765, 16.51),
        ("wltc-3b", "wltc_3b", 1800, 23.27),
    ],
)
def test_built_in_cycles_are_the_regulations(shared, name, reference, seconds, distance_km):
    speed_kmh = load_cycle(name).speed_kmh
    expected = np.loadtxt(shared / f"data/cycles/{reference}.csv", delimiter=",", skiprows=1)
    assert speed_kmh == pytest.approx(expected[:, 1], abs=0.01)
    assert len(speed_kmh) - 1 == seconds
    assert speed_kmh.sum() / 3600 == pytest.approx(distance_km, abs=0.005)


def test_a_faster_table_is_resampled(tmp_path):
    path = tmp_path / "depot.csv"
    path.write_text("time_s,speed_kmh\n" + "".join(f"{5 + k / 2},{k}\n" for k in range(7)))
    cycle = load_cycle(path)
    assert (cycle.name, cycle.speed_kmh.tolist()) == ("depot", [0, 2, 4, 6])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0 1,5 9,0", "at 9 s: a cycle needs one row for every second"),
        ("0,0 1,5 1,6 2,0", "at 1 s: a cycle needs one row for every second"),
        ("0,0 1, 2,5", "at 1 s: a cycle needs a speed"),
        ("0,0 1,-5 2,5", "at 1 s: a cycle needs a speed"),
        ("0,0 1,5 2,90", "at 2 s: a cycle needs steps under 12"),
        ("0,0 1,5 2,5 3,5 90000,0", "at most 6 hours"),
        ("", "holds no"),
        ("0,0 1,0", "must accelerate"),
    ],
)
def test_a_faulty_cycle_is_refused(tmp_path, rows, message):
    path = tmp_path / "bad.csv"
    path.write_text("\n".join(["time_s,speed_kmh", *rows.split(), ""]))
    with pytest.raises(InputError, match=message):
        load_cycle(path)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="ftp72, hwfet, us06, wltc3b"):
        load_cycle("nedc")
