"""A camera's image, instance mask and calibration."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import require
from .writer import Files, FrameData, Writer, json_bytes

CAMERA_FILE = "camera.json"


class CameraFiles(NamedTuple):
    image: str
    mask: str
    calibration: str

    @classmethod
    def named(cls, prefix: str, instances: int) -> "CameraFiles":
        mask = "mask.png" if instances < 2**16 else "mask.tiff"  # a PNG holds 16 bits a pixel
        return cls(f"{prefix}image.png", prefix + mask, prefix + CAMERA_FILE)


class ImageWriter(Writer):
    def __init__(self, cameras: Sequence[CameraFiles]) -> None:
        self._pillow, self._cameras = require("PIL.Image", "scan"), cameras
        self.frame_files = tuple(name for names in cameras for name in names)

    def encode(self, frame: FrameData) -> Files:
        files: Files = {}
        for names, picture in zip(self._cameras, frame.pictures, strict=True):
            mask, is_png = picture.mask, names.mask.endswith("png")
            files[names.image] = [self._png(picture.colour)]
            files[names.mask] = [self._png(mask.astype(np.uint16)) if is_png else self._saved(mask, "tiff")]
            files[names.calibration] = [json_bytes(picture.calibration)]
        return files

    def _png(self, pixels: NDArray[Any]) -> bytes:
        return self._saved(pixels, "png", compress_level=1)

    def _saved(self, pixels: NDArray[Any], encoding: str, **options: int) -> bytes:
        self._pillow.fromarray(pixels).save(file := io.BytesIO(), encoding, **options)
        return file.getvalue()


def read_image(file: Path) -> NDArray[Any]:
    with require("PIL.Image", "scan").open(file) as image:
        return np.asarray(image)
