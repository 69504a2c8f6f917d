"""3D boxes around the labelled objects that a sweep hits."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from ..core.arrays import rounded_list
from ..core.beams import Floats
from ..core.classes import ObjectClass
from ..core.cloud import Cloud
from ..core.poses import inverse, pose_from, rotation_from, rotation_vector_of, turn_about_z
from ..formats.rows import time_us
from ..formats.writer import Box, Files, FrameData, Writer, json_bytes
from ..scan import Scene
from ..scan.outlines import Outline, Outlines
from ..usd.transforms import some_of
from .gate import class_of
from .headings import ForwardAxes
from .mounted import to_z_up, upright_turn
from .skew import deskew, follows_stage

BOXES_FILE = "boxes.json"
MARGIN_M = 0.001  # on each side, so that rounding leaves a point on a face inside
_MOVING_M_S = 0.1
_STRIDE_S = 1.0  # about the time of two steps
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))

_Fitted = tuple[Floats, Floats]  # a box's pose in the world, and its size


class BoxMaker:
    """The boxes of a stage's objects. `forward` has the axes that the user stated, by a prim, a label or a class."""

    def __init__(self, scene: Scene, classes: Mapping[str, ObjectClass], forward: Mapping[str, str]) -> None:
        self._scene, self._classes = scene, classes
        self._outlines = Outlines(scene, scene.contents_at(0))
        self._turns: dict[int, Floats] = {}
        self._still: dict[int, _Fitted] = {}
        # One instance stands for all points of an instancer that share a label.
        kinds = {(thing.path, class_of(thing)): number for number, thing in scene.instances.items()}
        samples = {number: scene.instances[number] for number in kinds.values() if self._gets_a_box(number)}
        self._forward = ForwardAxes(forward, classes, samples.values())
        # The instances whose front is not stated, and may well be another than the one that is taken.
        self.in_doubt = [number for number in samples if self._heading(number)[1]]

    def boxes(self, cloud: Cloud, record: Mapping[str, Any]) -> list[Box]:
        """At the sweep's start, in the frame that the sensor has then. `record` has the frame's `motion` and `own`."""
        boxes = self._without_counts(cloud, record["own"]["instances"])
        if boxes:
            xyz = at_sweep_start(cloud.xyz, time_us(cloud), cloud.instance, record, boxes)
            _count_points(xyz.astype(np.float32), boxes)  # as the layouts store them
        return boxes

    def _without_counts(self, cloud: Cloud, own: list[int]) -> list[Box]:
        if (contents := self._scene.contents_at(cloud.start_s)) is not self._outlines.contents:
            self._outlines, self._turns, self._still = Outlines(self._scene, contents), {}, {}
        counts, start_s, period_s = np.bincount(cloud.instance), cloud.start_s, 1 / cloud.profile.rate_hz
        seen = [number for number in np.flatnonzero(counts).tolist() if number not in own and self._gets_a_box(number)]
        # Within a sweep, the scanner moves an object and keeps its shape.
        at_start, swept = (self._fitted(time_s, seen, start_s) for time_s in (start_s, start_s + period_s))
        walking = [instance for instance in seen if self._travels_by_deforming(instance, start_s)]
        deformed = self._fitted(start_s + period_s, walking, start_s + period_s)
        to_sensor, boxes = inverse(cloud.pose), []
        for instance, (pose, size_m) in at_start.items():
            swept_pose, swept_size_m = swept[instance]
            end_pose = deformed.get(instance, swept[instance])[0]
            pose, swept_pose, end_pose = to_sensor @ np.array([pose, swept_pose, end_pose])
            linear_m_s = (end_pose[:3, 3] - pose[:3, 3]) / period_s
            thing = self._scene.instances[instance]
            label = class_of(thing) or ""
            boxes.append(
                Box(
                    track=instance,
                    prim=thing.path,
                    label=label,
                    category=self._classes[label].name,
                    points=0,
                    returns=int(counts[instance]),
                    centre_m=rounded_list(pose[:3, 3]),
                    size_m=rounded_list(np.maximum(size_m, swept_size_m) + 2 * MARGIN_M),  # its parts may move too
                    rotation=rounded_list(pose[:3, :3]),
                    yaw_rad=rounded_list(np.arctan2(pose[1, 0], pose[0, 0])),
                    linear_m_s=rounded_list(linear_m_s),
                    angular_rad_s=rounded_list(rotation_vector_of(end_pose[:3, :3] @ pose[:3, :3].T) / period_s),
                    swept_m_s=rounded_list((swept_pose[:3, 3] - pose[:3, 3]) / period_s),
                    moving=bool(np.linalg.norm(linear_m_s) > _MOVING_M_S),
                )
            )
        return boxes

    def _gets_a_box(self, instance: int) -> bool:
        """A road or a wall gets none."""
        label = class_of(self._scene.instances[instance])
        return label is not None and self._classes[label].kitti is not None

    def _travels_by_deforming(self, instance: int, time_s: float) -> bool:
        """A skeleton may carry its walker along. Limbs that only swing move the box too, but get nowhere."""
        if not self._outlines.deforms(instance):
            return False
        middles_m = []
        for shaped_at_s in (time_s - _STRIDE_S, time_s + _STRIDE_S):
            if outline := self._outlines.at(time_s, [instance], shaped_at_s).get(instance):
                middles = [matrix @ [*points.mean(axis=0), 1] for points, matrix in outline.pieces]
                middles_m.append(np.average(middles, axis=0, weights=[len(points) for points, _ in outline.pieces]))
        return len(middles_m) == 2 and bool(np.linalg.norm(np.subtract(*middles_m)) > 2 * _STRIDE_S * _MOVING_M_S)

    def _fitted(self, time_s: float, instances: list[int], shaped_at_s: float) -> dict[int, _Fitted]:
        unknown = [instance for instance in instances if instance not in self._still]
        outlines = self._outlines.at(time_s, unknown, shaped_at_s)
        fitted = {}
        for instance in instances:
            if outline := outlines.get(instance):
                fitted[instance] = _fit(outline, self._turn(instance))
                if not self._outlines.moves(instance):
                    self._still[instance] = fitted[instance]
            elif instance in self._still:
                fitted[instance] = self._still[instance]
        return fitted

    def _turn(self, instance: int) -> Floats:
        if instance not in self._turns:
            self._turns[instance] = self._heading(instance)[0]
        return self._turns[instance]

    def _heading(self, instance: int) -> tuple[Floats, bool]:
        """The turn from the box's axes to the object's own, and whether there is reason to doubt its front.

        It depends on the stage alone, so that it is the same whichever frame first sees the object.
        """
        thing, times_s = self._scene.instances[instance], some_of(self._outlines.key_times_s(instance), 8) or [0.0]
        if not (shown := [each for at_s in times_s for each in self._outlines.at(at_s, [instance], None).values()]):
            return np.eye(4), False  # it has no shape yet
        turn = upright_turn(to_z_up(self._scene) @ shown[0].pose)
        if (stated := self._forward.stated_turn(thing, turn)) is not None:
            return stated, False
        if self._classes[class_of(thing) or ""].nuscenes.startswith("vehicle."):
            length_m, width_m, _ = _fit(shown[0], turn)[1]
            if width_m > length_m + MARGIN_M:  # its X lies across it, so its other level axis is taken, as +Y or +Z
                return turn @ turn_about_z(90 * turn[:3, 1].sum()), True
        poses = np.array([outline.pose for outline in shown]) @ turn
        ahead_m, left_m = (inverse(poses[:-1]) @ poses[1:])[:, :2, 3].sum(axis=0)
        return turn, bool(max(-ahead_m, abs(left_m)) > max(ahead_m, 0.1))


def _count_points(xyz: Any, boxes: list[Box]) -> None:
    """As the layouts' tools do, whichever object a point came from."""
    xyz = xyz[np.argsort(xyz[:, 0])].astype(float)
    along_x = xyz[:, 0].copy()
    for box in boxes:
        reach_m = np.linalg.norm(box["size_m"]) / 2
        first, end = np.searchsorted(along_x, [box["centre_m"][0] - reach_m, box["centre_m"][0] + reach_m])
        in_box = (xyz[first:end] - box["centre_m"]) @ np.array(box["rotation"])
        box["points"] = int((np.abs(in_box) <= np.divide(box["size_m"], 2)).all(axis=1).sum())


def _fit(outline: Outline, turn: Floats) -> _Fitted:
    pose = outline.pose @ turn
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for points, matrix in outline.pieces:
        to_box = inverse(pose) @ matrix
        along = to_box[:3, :3] @ points.T
        low, high = np.fmin(low, along.min(axis=1) + to_box[:3, 3]), np.fmax(high, along.max(axis=1) + to_box[:3, 3])
    return pose @ pose_from(np.eye(3), (low + high) / 2), high - low


def pose_of_box(box: Box) -> Floats:
    return pose_from(box["rotation"], box["centre_m"])


def corners_of(box: Box) -> Floats:
    """8 × 3."""
    return (_CORNERS * box["size_m"]) @ np.transpose(box["rotation"]) + box["centre_m"]


def at_sweep_start(xyz: Any, times_us: Any, instance: Any, record: Mapping[str, Any], boxes: list[Box]) -> Floats:
    """The deskewed points. Those of these boxes' objects are also moved to where they were at the sweep's start."""
    xyz, time_s = deskew(xyz, times_us, record, instance), times_us.astype(float) * 1e-6
    if not follows_stage(record["motion"]):  # objects stood still during the sweep
        return xyz
    for box in boxes:
        if any(box["swept_m_s"]) or any(box["angular_rad_s"]):
            own = np.flatnonzero(instance == box["track"])
            from_centre = xyz[own] - box["centre_m"] - np.outer(time_s[own], box["swept_m_s"])
            turned_back = rotation_from(np.outer(-time_s[own], box["angular_rad_s"]))
            xyz[own] = np.einsum("nij,nj->ni", turned_back, from_centre) + box["centre_m"]
    return xyz


class BoxWriter(Writer):
    frame_files = (BOXES_FILE,)

    def encode(self, frame: FrameData) -> Files:
        return {BOXES_FILE: [json_bytes({"time_s": frame.cloud.start_s, "boxes": frame.boxes})]}
