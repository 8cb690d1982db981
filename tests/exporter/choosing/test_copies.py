import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from limner_exporter.choosing.copies import are_copies, find_copies, find_groups, linking
from limner_exporter.choosing.copies.grouping import merged
from limner_exporter.choosing.copies.neighbours import Index
from limner_exporter.choosing.copies.warps import unit
from limner_exporter.datasets import Dataset
from tests.support import copying
from tests.support.pictures import encoded

CHANGES = "re_encoded", "resized", "brightened", "cropped", "tilted", "turned", "augmented"


@pytest.fixture(scope="module")
def photos():
    rng = np.random.default_rng(0)
    return [copying.scenery(rng) for _ in range(60)]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def groups_of(images, labels=None, given=None):
    labels = np.zeros(len(images), int) if labels is None else labels
    return find_groups(Dataset.from_labels(images, labels, given), seed=0)


def noisy(picture, rng):
    pixels = np.asarray(picture)
    return (pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_photo_joins_its_original_and_no_other(photos, rng, change):
    copies = [getattr(copying, change)(photo, rng) for photo in photos]
    originals, changed = groups_of(photos + copies).reshape(2, -1)
    assert len(set(originals)) == len(photos)
    assert np.mean(originals == changed) >= 0.95


def test_a_copy_with_burnt_out_highlights_joins_its_original(photos):
    burnt = [photo.point(lambda level: min(255, int(1.9 * level))) for photo in photos]
    originals, changed = groups_of(photos + burnt).reshape(2, -1)
    assert np.mean(originals == changed) >= 0.95


def test_garments_stay_apart_and_their_copies_join_them(sample, rng):
    images, labels = sample["train_images"][:400], sample["train_labels"][:400]
    assert len(set(groups_of(images, labels))) >= 390
    changes = copying.brightened, copying.cropped, copying.tilted
    copies = [[change(Image.fromarray(image), rng) for image in images] for change in changes]
    groups = groups_of(np.concatenate([images, *copies]), np.tile(labels, 4)).reshape(4, -1)
    assert len(set(groups[0])) >= 385
    assert np.mean(groups[1:] == groups[0]) >= 0.85


def test_repeats_are_one_group_however_many_and_under_any_label(photos):
    groups = groups_of(photos + [photos[0]] * 100, np.arange(160) % 2)
    assert np.bincount(groups).tolist() == [101] + [1] * 59


def test_long_bursts_are_one_group_each(photos, rng):
    bursts = np.arange(900) // 150
    frames = [noisy(photos[burst].resize((32, 32)), rng) for burst in bursts]
    assert groups_of(frames, bursts % 2).tolist() == bursts.tolist()


def test_a_class_of_one_burst_can_still_be_split(photos, rng):
    classes = np.arange(60) % 2
    groups = groups_of([noisy(photos[each], rng) for each in classes], classes)
    assert 1 < np.bincount(groups).max() <= 15


def test_parts_under_a_fixed_camera_are_no_copies(photos, rng):
    stage = np.asarray(photos[0], float)
    parts = [(0.9 * stage + 0.1 * np.asarray(photo)).astype(np.uint8) for photo in photos[1:]]
    assert len(set(groups_of(parts, np.arange(len(parts)) % 2))) == len(parts)


def test_a_mirror_image_or_another_colour_under_another_label_is_no_copy(photos):
    grey = np.asarray(photos[0].convert("L"))[..., None]
    red, blue = ((grey * tint).astype(np.uint8) for tint in ([1, 0.5, 0.5], [0.5, 0.5, 1]))
    images = [*photos[1:], photos[1].transpose(Image.FLIP_LEFT_RIGHT), red, blue]
    found = find_copies(Dataset.from_labels(images, ["a"] * 59 + ["b", "a", "b"]), seed=0)
    assert len(set(found.groups)) == len(set(found.duplicates)) == len(images)


def test_unreadable_images_are_alone(photos):
    black = np.zeros((8, 8), np.uint8)
    assert groups_of([b"junk", b"junk", black, black, photos[0]]).tolist() == [0, 1, 2, 2, 3]
    assert groups_of([b"junk"]).tolist() == [0]


def test_twelve_bit_pictures_are_compared_at_their_depth(photos, rng):
    pictures = photos[:20] + [copying.tilted(photo, rng) for photo in photos[:20]]
    files = [
        encoded(np.asarray(picture.convert("L")).astype(np.uint16) * 16) for picture in pictures
    ]
    assert groups_of(files).tolist() == [*range(20)] * 2


def test_given_groups_are_kept_and_joined_by_copies(photos, rng):
    images = [*photos[:4], copying.cropped(photos[0], rng), *photos[4:6]]
    assert groups_of(images, given=["a", "a", "b", "b", "c", "c", None]).tolist() == [
        *(0, 0, 1, 1, 0, 0, 2)
    ]


def test_one_shared_frame_does_not_join_large_given_groups():
    patients, found = np.arange(300) // 100, np.arange(300)
    found[[100, 200]] = 0
    assert merged(patients, np.unique(found, return_inverse=True)[1]).tolist() == patients.tolist()


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 9)), min_size=1, max_size=20))
def test_merging_splits_no_small_group(pairs):
    given, found = np.array(pairs).T
    groups = merged(given, np.unique(found, return_inverse=True)[1])
    for numbers in (given, found):
        assert len(set(zip(numbers, groups, strict=True))) == len(set(numbers))


def test_the_search_stops_early_but_after_the_copies(sample, rng, monkeypatch):
    aligned, align = [], linking.align
    monkeypatch.setattr(linking, "_ROUND", 64)
    monkeypatch.setattr(
        linking, "align", lambda *args: aligned.append(len(args[0])) or align(*args)
    )
    images = sample["train_images"]
    copies = [copying.re_encoded(Image.fromarray(image), rng) for image in images[:50]]
    groups = groups_of(np.concatenate([images, copies]))
    assert groups[-50:].tolist() == groups[:50].tolist()
    assert sum(aligned) < len(images) / 2


def test_the_index_finds_near_vectors_without_comparing_them_all(rng):
    vectors = unit(rng.standard_normal((10_000, 24), np.float32))
    queries = unit(vectors[:500] + 0.03 * rng.standard_normal((500, 24), np.float32))
    rows, cosines = Index(vectors, rng).nearest(queries, count=3, probes=4)
    assert np.mean(rows[:, 0] == np.arange(500)) > 0.99
    assert np.allclose(cosines, np.einsum("qd,qkd->qk", queries, vectors[rows]), atol=1e-5)


def test_only_copies_of_training_images_are_flagged(sample, rng):
    train, test = sample["train_images"][:500], list(sample["test_images"][:100])
    copies = [copying.re_encoded(Image.fromarray(image), rng) for image in train[:20]]
    flags = are_copies([*test, test[0], b"junk", train[30], *copies], train)
    assert flags.tolist() == [False] * 102 + [True] * 21
    assert not are_copies([], train).size
