"""The gate, which refuses a frame in whose image an object got no return."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from ..core.wording import some_named
from ..formats.writer import FrameData
from ..scan import Instance


class MissedObject(TypedDict):
    instance: int
    prim: str
    label: str | None
    pixels: int


class Refusal(TypedDict):
    """A file in refused/."""

    frame: int
    time_s: float
    reason: str
    objects: list[MissedObject]


def class_of(instance: Instance) -> str | None:
    """Its first label in the taxonomy "class", or else in any."""
    labels = instance.labels.get("class") or next(iter(instance.labels.values()), None)
    return labels[0] if labels else None


def refusal_of(frame: FrameData, instances: Mapping[int, Instance], least_pixels: int) -> Refusal | None:
    pixels = np.max([np.bincount(shot.mask.ravel(), minlength=len(instances) + 1) for shot in frame.pictures], axis=0)
    pixels[0] = pixels[frame.cloud.instance] = 0
    missed = [
        MissedObject(
            instance=number, prim=instances[number].path, label=class_of(instances[number]), pixels=int(pixels[number])
        )
        for number in np.flatnonzero(pixels >= least_pixels).tolist()
    ]
    if not missed:
        return None
    names = some_named([f"{thing['prim']} (instance {thing['instance']})" for thing in missed], 5)
    reason = f"In the image but without a return: {names}."
    return Refusal(frame=frame.cloud.index, time_s=frame.cloud.start_s, reason=reason, objects=missed)
