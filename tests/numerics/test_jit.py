"""The cache of compiled code can only cost time."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from tutelage._numerics import jit


@pytest.fixture
def compile_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def compile_anew():
        def double(x):
            return 2 * x

        function = jit.compiled(double)
        assert function(3) == 6
        return bool(function.stats.cache_hits)

    return compile_anew


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_replaced(compile_anew, tmp_path, suffix, share):
    assert [compile_anew(), compile_anew()] == [False, True]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert [compile_anew(), compile_anew()] == [False, True]


def test_a_full_disk_only_keeps_nothing(compile_anew, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert [compile_anew(), compile_anew()] == [False, False]
