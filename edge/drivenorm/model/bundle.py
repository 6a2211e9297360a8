"""The model bundle: a zip of `manifest.json` and `model.onnx`. It is data only.

A bundle is opened only if it speaks this pipeline's contract and reproduces its own golden
vectors on this machine.
"""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from drivenorm.model.calibration import Calibration
from drivenorm.model.cycle import Cycle
from drivenorm.model.network import OUTPUT_NAMES, Network
from drivenorm.pipeline.signals import TICKS_PER_S
from drivenorm.pipeline.tally import BAND_STARTS_KMH
from drivenorm.pipeline.windows import FEATURE_NAMES
from drivenorm_dbc.errors import InputError, naming

FORMAT = 1
SHIPPED_BUNDLE = Path(__file__).with_name("default.bundle")
MAX_BUNDLE_BYTES = 32 << 20  # packed, and for each member unpacked
GOLDEN_TOLERANCE = 1e-3

_MANIFEST, _NETWORK = "manifest.json", "model.onnx"


class Contract(msgspec.Struct, frozen=True):
    """What a network takes and gives. The defaults are this pipeline's."""

    ticks_per_s: int = TICKS_PER_S
    features: tuple[str, ...] = FEATURE_NAMES
    outputs: tuple[str, ...] = OUTPUT_NAMES
    band_starts_kmh: tuple[float, ...] = BAND_STARTS_KMH


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    contract: Contract
    calibration: Calibration
    training: dict[str, str | int | float]  # for people: seed, steps, data
    cycle_name: str
    cycle_speed_kmh: list[float]
    golden_features: list[list[float]]
    golden_outputs: list[list[float]]  # as torch computed them


class _Header(msgspec.Struct):
    format: int


@dataclass(frozen=True, eq=False)
class Model:
    identity: str  # the cycle's name and a hash of the bundle
    network: Network
    cycle: Cycle
    calibration: Calibration
    manifest: Manifest
    onnx_model: bytes


def load_model(path: str | Path | None = None) -> Model:
    """Open a bundle; by default the shipped one."""
    path = Path(path or SHIPPED_BUNDLE)
    if not path.is_file():
        raise InputError(f"{path}: no such model bundle.")
    if path.stat().st_size > MAX_BUNDLE_BYTES:
        raise InputError(f"{path}: over the {MAX_BUNDLE_BYTES >> 20} MiB limit for a bundle.")
    with naming(path):
        return unpack_bundle(path.read_bytes())


def pack_bundle(manifest: Manifest, onnx_model: bytes) -> bytes:
    """The same content always gives the same bytes, and so the same identity."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {
            _MANIFEST: msgspec.json.encode(manifest),
            _NETWORK: onnx_model,
        }.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def unpack_bundle(packed: bytes) -> Model:
    try:
        return _unpack(packed)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and ONNX Runtime share no base class
        raise InputError(
            f"damaged, or not a model bundle ({str(error)[:200]}). "
            "Copy it again, or write one with `drivenorm export`."
        ) from None


def _unpack(packed: bytes) -> Model:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        text, onnx_model = _read_member(archive, _MANIFEST), _read_member(archive, _NETWORK)
    if (found := msgspec.json.decode(text, type=_Header).format) != FORMAT:
        raise InputError(f"bundle format {found}, and this drivenorm reads {FORMAT}. Upgrade it.")
    manifest = msgspec.json.decode(text, type=Manifest)
    if manifest.contract != Contract():
        raise InputError("made for other windows than this drivenorm cuts. Train the model again.")
    network = Network(onnx_model)
    _check_golden_vectors(network, manifest)
    cycle = Cycle(manifest.cycle_name, np.array(manifest.cycle_speed_kmh))
    identity = f"{cycle.name}-{hashlib.sha256(packed).hexdigest()[:12]}"
    return Model(identity, network, cycle, manifest.calibration, manifest, onnx_model)


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        content = member.read(MAX_BUNDLE_BYTES + 1)
    if len(content) > MAX_BUNDLE_BYTES:
        raise InputError(f"{name} unpacks to over the limit of {MAX_BUNDLE_BYTES >> 20} MiB.")
    return content


def _check_golden_vectors(network: Network, manifest: Manifest) -> None:
    outputs = network.run(np.array(manifest.golden_features, np.float32))
    expected = np.array(manifest.golden_outputs)
    has_shape = outputs.shape == expected.shape == (len(expected), len(OUTPUT_NAMES))
    if not (has_shape and np.allclose(outputs, expected, GOLDEN_TOLERANCE, GOLDEN_TOLERANCE)):
        raise InputError("its network does not reproduce its golden vectors. Export it again.")
