import pytest

from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import compile_plan
from drivenorm_dbc.profile import Profile, Quantity, load_profile

DEMO_DBC = load_profile("demo").dbc


@pytest.mark.parametrize(
    ("speed", "cause"),
    [
        ("CHASIS.VEHICLE_SPED", "Nearest: CHASSIS.VEHICLE_SPEED"),
        ("vehicle_speed", "Nearest: CHASSIS.VEHICLE_SPEED"),
        ("CHASSIS.VEHICLE_SPEED:knots", "'knots' is not a known speed unit"),
        ("CHASSIS.BRAKE_SWITCH", "gives no unit"),
    ],
)
def test_a_wrong_name_or_unit_is_explained(speed, cause):
    with pytest.raises(InputError, match=cause):
        compile_plan(Profile(DEMO_DBC, Quantity.parse(speed)))


@pytest.mark.parametrize(
    "content", [None, b"", b"\0\1\2\xff" * 99, b"time_s,speed_kmh\n0,0\n"], ids=range(4)
)
def test_a_file_that_is_no_dbc_is_named(content, tmp_path):
    dbc = tmp_path / "car.dbc"
    if content is not None:
        dbc.write_bytes(content)
    with pytest.raises(InputError, match=r"car\.dbc: .*DBC"):
        compile_plan(Profile(str(dbc), Quantity("A.B")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('dbc = "a.dbc"\n[speed]', "signal"),
        ('dbc = "a.dbc"\n[speed]\nsignal = "A.B"\nunits = "mph"', "units"),
        ('format = 2\ndbc = "a.dbc"\n[speed]\nsignal = "A.B"', "format"),
        ("dbc = a.dbc", "line 1"),
    ],
)
def test_a_faulty_profile_names_its_fault(text, cause, tmp_path):
    path = tmp_path / "car.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=rf"car\.toml: .*{cause}"):
        load_profile(path)


def test_an_unknown_vehicle_lists_the_built_in_ones():
    with pytest.raises(InputError, match=r"one of: .*demo"):
        load_profile("dmeo")
