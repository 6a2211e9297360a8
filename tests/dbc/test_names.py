import pytest

from drivenorm_dbc.names import rate_name, split_unit


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("speed", ["WheelBasedVehicleSpeed", "Speed (GPS)", "WHL_SPD_FL", "Engine speed"]),
        ("pedal", ["Accelerator PedalPosition D", "PEDAL_E", "Throttle", "BrakePedalPos"]),
        ("brake", ["BRAKE_PRESSED", "BrakeLight", "ParkingBrake"]),
        ("cruise", ["CruiseActive", "CRUISE_STATE", "CRUISE_MAIN_ON"]),
    ],
)
def test_names_rank_from_plain_to_something_else(role, names):
    scores = [rate_name(role, name).score for name in names]
    assert scores == sorted(set(scores), reverse=True)
    assert (scores[0], scores[-1]) == (1, 0)


@pytest.mark.parametrize(
    ("role", "title", "unit"),
    [
        ("speed", "speed_m_s", "m/s"),
        ("speed", "Speed (OBD)(km/h)", "km/h"),
        ("speed", "SpeedMph", "mph"),
        ("speed", "Speed in miles per hour", "mph"),
        ("speed", "Speed [cm/s]", None),
        ("speed", "Speed [0.01 km/h]", None),
        ("fuel", "Fuel flow (gal/h)", None),
        ("time", "Times", None),
        ("time", "t/ms", "ms"),
    ],
)
def test_a_unit_in_a_title_is_taken_only_whole(role, title, unit):
    assert split_unit(role, title)[1] == unit
