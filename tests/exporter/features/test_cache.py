import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from limner_exporter.features.cache import Cache

MIB = 2**20


def entries(name, count, size=4000):
    rng = np.random.default_rng(list(name.encode()))
    return {f"{name}{number}".encode(): rng.bytes(size) for number in range(count)}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


def test_entries_come_back_and_only_the_user_can_read_them(folder):
    Cache(folder, MIB).put(some := entries("a", 5))
    assert Cache(folder, MIB).get([*some, b"other"]) == some
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))


def test_it_stays_bounded_by_dropping_the_longest_unused(folder):
    old, used, new = (entries(name, 100) for name in ("old", "used", "new"))
    Cache(folder, MIB).put(used)
    Cache(folder, MIB).put(old)
    Cache(folder, MIB).get(list(used))
    Cache(folder, MIB).put(new)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= MIB
    found = Cache(folder, MIB).get([*old, *used, *new])
    assert found.items() >= (used | new).items()
    assert len(found) < 300


def test_too_large_a_data_set_keeps_its_first_part(folder):
    cache, first = Cache(folder, MIB), entries("first", 100)
    for part in (first, entries("second", 200), entries("third", 200)):
        cache.put(part)
    assert cache.get(list(first)) == first


def test_it_can_be_deleted_while_in_use(folder):
    cache, some = Cache(folder, MIB), entries("a", 3)
    cache.put(some)
    shutil.rmtree(folder)
    assert cache.get(list(some)) == {}
    cache.put(some)
    assert cache.get(list(some)) == some


def test_damage_is_a_miss_and_heals(folder):
    Cache(folder, MIB).put(some := entries("a", 3))
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes().replace(some[b"a1"][:8], bytes(8)))
    assert list(Cache(folder, MIB).get(list(some))) == [b"a0", b"a2"]
    file.write_bytes(b"no database" * 1000)
    cache = Cache(folder, MIB)
    assert cache.get(list(some)) == {}
    cache.put(some)
    assert cache.get(list(some)) == some


def test_a_place_that_cannot_be_written_costs_one_warning(folder, caplog):
    folder.write_text("a file")
    cache = Cache(folder, MIB)
    cache.put(entries("a", 1))
    assert cache.get([b"a0"]) == {}
    assert caplog.text.count("Going on without the feature cache") == 1


def test_exports_can_share_it(folder, caplog):
    def use(name):
        cache, own = Cache(folder, 8 * MIB), entries(name, 20) | entries("shared", 20)
        for key, value in own.items():
            cache.put({key: value})
        return cache.get(list(own)) == own

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, "abcd"))
    assert not caplog.text


def test_a_size_of_zero_turns_it_off(folder, monkeypatch):
    monkeypatch.setenv("LIMNER_CACHE", str(folder))
    monkeypatch.setenv("LIMNER_CACHE_MIB", "0")
    Cache.of_user().put(entries("a", 1))
    assert not folder.exists()
