"""Makes near-copies of pictures, as cameras and exports with augmentation do."""

import io

import numpy as np
from PIL import Image, ImageEnhance
from scipy.ndimage import gaussian_filter

from tests.support.pictures import encoded


def scenery(rng, size=(96, 72)):
    """A picture that is like no other, with detail at several scales."""
    noises = rng.standard_normal((3, size[1], size[0], 3))
    shades = sum(
        sigma * gaussian_filter(noise, (sigma, sigma, 1))
        for sigma, noise in zip((1.5, 3, 8), noises, strict=True)
    )
    return Image.fromarray((120 + 35 * shades / shades.std()).clip(0, 255).astype(np.uint8))


def re_encoded(picture, rng):
    quality = int(rng.integers(40, 96))
    return Image.open(io.BytesIO(encoded(picture, "JPEG", quality=quality))).copy()


def resized(picture, rng):
    return picture.resize((np.array(picture.size) * rng.uniform(1.2, 2)).astype(int).tolist())


def brightened(picture, rng):
    return ImageEnhance.Brightness(picture).enhance(rng.uniform(1.1, 1.3) ** rng.choice([-1, 1]))


def cropped(picture, rng):
    share = rng.uniform(0.8, 0.95)
    corner = rng.uniform(0, 1 - share, 2)
    box = np.r_[corner, corner + share] * (picture.size * 2)
    return picture.resize(picture.size, Image.BILINEAR, tuple(box))


def tilted(picture, rng):
    return picture.rotate(rng.uniform(3, 15) * rng.choice([-1, 1]), Image.BILINEAR)


def turned(picture, rng):
    return picture.transpose(Image.Transpose(rng.integers(7)))


def augmented(picture, rng):
    for change in (tilted, cropped, brightened, re_encoded):
        picture = change(picture, rng)
    return picture
