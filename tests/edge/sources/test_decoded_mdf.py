import numpy as np
import pytest
from asammdf import MDF, Signal

from drivenorm import InputError
from drivenorm.pipeline.signals import BRAKE, PEDAL, SPEED, TIME
from drivenorm.sources.recording import Recording
from raw_logs import CASES


def values(path, column):
    samples = np.concatenate(list(Recording(path, None).samples()))[:-1]
    present = samples[~np.isnan(samples[:, column])]
    return present[:, TIME] - samples[0, TIME], present[:, column]


def test_decoded_signals_are_found_by_name():
    for column in (SPEED, PEDAL):
        times_s, found = values(CASES / "decoded_signals.mf4", column)
        assert times_s == pytest.approx([0, 0.1, 0.2], abs=1e-6)
        assert found.tolist() == [10, 20, 30]


def test_units_conversions_texts_and_invalid_samples_are_obeyed(tmp_path):
    times_s = np.arange(3.0)
    pedal = {"val_0": 255, "text_0": b"not available", "default_addr": {"a": 0.5, "b": 0}}
    brake = {"val_0": 0, "text_0": b"off", "val_1": 1, "text_1": b"on"}
    with MDF() as mdf:
        invalid = np.array([False, True, False])
        mdf.append(Signal([10, 99, 20], times_s, "m/s", "VehicleSpeed", invalidation_bits=invalid))
        mdf.append(Signal([20, 255, 40], times_s + 0.5, "%", "AccelPedalPos", conversion=pedal))
        mdf.append(Signal([0, 1, 0], times_s, name="BrakeSwitch", conversion=brake))
        path = mdf.save(tmp_path / "decoded.mf4")
    assert np.array(values(path, SPEED)).tolist() == [[0, 2], [36, 72]]
    assert np.array(values(path, PEDAL)).tolist() == [[0.5, 2.5], [10, 20]]
    assert values(path, BRAKE)[1].tolist() == [0, 1, 0]


@pytest.mark.parametrize("others", [[], ["Foot"]])
def test_speed_alone_gets_a_warning_if_a_channel_is_left_over(others, tmp_path):
    with MDF() as mdf:
        mdf.append([Signal([7, 8], [0, 1], "km/h", "VehicleSpeed")])
        for name in others:
            mdf.append([Signal([1, 2], [0, 1], "%", name)])
        recording = Recording(mdf.save(tmp_path / "decoded.mf4"), None)
    assert np.concatenate(list(recording.samples()))[:-1, SPEED].tolist() == [7, 8]
    assert ["--pedal" in text for text in recording.warnings] == [True] * len(others)


def test_a_cut_file_gets_a_message(tmp_path):
    (tmp_path / "cut").write_bytes((CASES / "decoded_signals.mf4").read_bytes()[:900])
    with pytest.raises(InputError, match="incomplete or damaged"):
        values(tmp_path / "cut", SPEED)
