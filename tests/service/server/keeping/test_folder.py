import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner.server.errors import StartError
from limner.server.keeping.folder import Folder, Record, digest, prepare_folder

KIB = 1024


def add(folder, picture, outcome="unsure"):
    name = f"{digest(picture)}.png"
    return folder.add(picture, Record(name, "m", "v", outcome, "a", 0.5, 1, "", datetime.now(UTC)))


def picture(number, kib=4):
    return b"%8d" % number * (kib * KIB // 8)


def pictures(root):
    return {path.read_bytes() for path in root.glob("m/*/*.png")}


def taken(root):
    return sum(path.stat().st_size for path in root.glob("m/*/*"))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20), st.integers(1, 120)), max_size=30))
def test_several_writers_never_pass_the_limit(tmp_path_factory, writes):
    root = tmp_path_factory.mktemp("kept")
    writers = [Folder(root, 100 * KIB) for _ in range(3)]
    for writer, number, kib in writes:
        result = add(writers[writer], picture(number, kib))
        assert taken(root) <= 100 * KIB
        assert (picture(number, kib) in pictures(root)) == (result != "dropped") == (kib <= 88)


def test_writers_at_once_keep_each_picture_once(tmp_path):
    def write(_):
        return [add(Folder(tmp_path, 2**20), picture(number)) for number in range(40)].count("kept")

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(4))) == len(pictures(tmp_path)) == 40
    assert add(Folder(tmp_path, 2**20), picture(0), "unfamiliar") == "duplicate"


def test_the_oldest_go_first_and_room_that_a_user_frees_is_used(tmp_path):
    folder = Folder(tmp_path, 800 * KIB)
    for number in range(150):
        add(folder, picture(number))
    assert {picture(number) for number in range(80, 150)} <= pictures(tmp_path)
    assert not {picture(number) for number in range(30)} & pictures(tmp_path)
    shutil.rmtree(tmp_path / "m")
    for number in range(94):
        add(folder, picture(number))
    assert len(pictures(tmp_path)) == 94


def test_nothing_of_a_users_is_removed(tmp_path):
    root, outside = tmp_path / "kept", tmp_path / "outside"
    folder = Folder(root, 80 * KIB)
    for number in range(3):
        add(folder, picture(number))
    for copy in (
        root / "backup/unsure",
        root / "m/scratches",
        root / "m/unfamiliar",
        outside / "unsure",
    ):
        shutil.copytree(root / "m/unsure", copy)
    (root / "link").symlink_to(outside)
    edited = root / f"m/unsure/{digest(picture(0))}.png"
    others = [root / "notes.txt", *(root / f"m/unsure/{'0' * 32}{s}" for s in (".png", ".json"))]
    for path in (edited, *others):
        path.write_bytes(b"mine")
    ours = set(root.glob("m/unsure/*")) - {edited, *others}
    theirs = {path: path.read_bytes() for path in set(tmp_path.rglob("[!.]*.*")) - ours}
    for number in range(3, 40):
        add(folder, picture(number))
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert not any(path.exists() for path in ours)


def test_a_lost_count_or_folder_is_made_again(tmp_path):
    folder = Folder(tmp_path / "kept", 80 * KIB)
    add(folder, picture(0))
    shutil.rmtree(tmp_path / "kept")
    for number in range(30):
        assert add(folder, picture(number)) == "kept"
        (tmp_path / "kept/.limner-kept").write_text("spoiled")
    assert taken(tmp_path / "kept") <= 80 * KIB


def test_a_folder_with_other_uses_keeps_its_mode(tmp_path):
    for name in ("empty", "used"):
        (tmp_path / name).mkdir(0o755)
    (tmp_path / "used/file").touch()
    for name, mode in {"new/deep": 0o700, "empty": 0o700, "used": 0o755}.items():
        prepare_folder(tmp_path / name)
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == mode
    with pytest.raises(StartError, match=r"cannot keep pictures in .*used/file"):
        prepare_folder(tmp_path / "used/file")
