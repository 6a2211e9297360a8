import msgspec
import numpy as np
import pytest

from drivenorm import InputError, load_model
from drivenorm.model.bundle import SHIPPED_BUNDLE, Contract, pack_bundle, unpack_bundle

MODEL = load_model()
PACKED = SHIPPED_BUNDLE.read_bytes()


def repacked(**changes):
    return pack_bundle(msgspec.structs.replace(MODEL.manifest, **changes), MODEL.onnx_model)


def test_the_shipped_model_is_small_and_holds_no_paths():
    assert len(PACKED) < 250_000
    assert b".py" not in MODEL.onnx_model


def test_the_default_cycle_is_ftp72(shared):
    published = np.genfromtxt(shared / "data/cycles/udds.csv", delimiter=",", names=True)
    np.testing.assert_allclose(MODEL.cycle.speed_kmh, published["speed_kmh"], atol=0.01)


def test_other_content_is_another_identity():
    assert unpack_bundle(repacked(training={"seed": 7})).identity != MODEL.identity


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a model bundle"),
        (PACKED[: len(PACKED) // 2], "damaged"),
        (PACKED[:30_000] + b"x" + PACKED[30_001:], "damaged"),
        (pack_bundle(MODEL.manifest, b"not onnx"), "damaged"),
        (repacked(format=2), "format 2"),
        (repacked(contract=Contract(ticks_per_s=1)), "other windows"),
        (repacked(golden_outputs=np.add(MODEL.manifest.golden_outputs, 0.1).tolist()), "golden"),
        (repacked(cycle_speed_kmh=[0.0, 0.0]), "must accelerate"),
        (pack_bundle(MODEL.manifest, bytes(40 << 20)), "limit of 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_bundle_is_refused_by_name(tmp_path, content, message):
    path = tmp_path / "bad.bundle"
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.bundle: .*{message}"):
        load_model(path)
