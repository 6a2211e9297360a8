"""The kernel cache survives what a power cut and a read-only root do to it."""

import runpy

import numba
import pytest

SOURCE = "from drivenorm.jit import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Define the kernel anew and run it. Return whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "kernels.py").write_text(SOURCE)

    def run():
        double = runpy.run_path(str(tmp_path / "kernels.py"), run_name=__name__)["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("is_emptied", [True, False])
def test_a_damaged_cache_is_rebuilt(start, tmp_path, suffix, is_emptied):
    start()
    [path] = tmp_path.rglob(f"*.{suffix}")
    content = path.read_bytes()
    path.write_bytes(b"" if is_emptied else content[:100] + bytes(300) + content[400:])
    assert [start(), start()] == [False, True]


def test_kernels_run_with_no_writable_folder(start, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    assert [start(), start()] == [False, False]
