"""Saved OmniGraph nodes that publish to ROS."""

from collections.abc import Iterator

import numpy as np
from pxr import Sdf, Usd

from ...prims.graphs import RTX_HELPER, is_node, node_input, rendered_prims
from ...prims.legacy import legacy_config
from ...prims.products import PRODUCT_INPUT
from ...prims.ros_names import frame_name
from ...prims.versions import LASER_SCAN_IGNORES_WINDOW, PUBLISHES_SLICES
from ...usd.missing import missing_for, stage_prims
from ...usd.shapes import SHAPES
from ...usd.transforms import world_transform
from ..findings import Evidence
from ..rule import ERROR, NOTE, STAGE_RULES, WARNING, Problem, rule
from ..subject import Subject
from ..survey import Survey
from .consumers import misbinned_rays
from .mounting import sensor_axes

_LINK_TYPES = ("Xform", "", "Mesh", *SHAPES)


def _helpers(survey: Survey, kind: str) -> Iterator[tuple[Usd.Prim, list[Sdf.Path] | None]]:
    """Nodes of this kind, each with the prims that it renders; None where that is decided at run time."""
    return ((node, rendered_prims(node)) for node in survey.prims["OmniGraphNode"] if is_node(node, kind))


def _published(survey: Survey) -> Iterator[tuple[Usd.Prim, Subject]]:
    for node, cameras in _helpers(survey, RTX_HELPER):
        if cameras and (lidar := survey.lidars.get(cameras[0])) in survey.known:
            yield node, lidar


def _may_be_unread(survey: Survey, path: Sdf.Path) -> bool:
    """Whether an asset that could not be read may say what is at this path."""
    nearest = next(filter(None, map(survey.stage.GetPrimAtPath, (*path.GetAncestorsRange(), "/"))))
    return (nearest.GetPath() != path or nearest.GetTypeName() in ("", "OmniGraphNode")) and bool(missing_for(nearest))


@rule("ros-source", ERROR, STAGE_RULES)
def ros_source(survey: Survey) -> Iterator[Problem]:
    """A lidar helper's render product is not aimed at an OmniLidar, or a camera helper's is."""
    for node, cameras in _helpers(survey, RTX_HELPER):
        prim = survey.stage.GetPrimAtPath(cameras[0]) if cameras else None
        if cameras is None or _may_be_unread(survey, cameras[0] if cameras else node.GetPath()):
            continue
        if prim and (prim.GetPath() in survey.lidars or legacy_config(prim) is not None):
            continue
        aimed = f"{cameras[0]} ({prim.GetTypeName() or 'typeless' if prim else 'missing'})" if cameras else "nothing"
        below = [path for path in survey.lidars if cameras and path.HasPrefix(cameras[0])] or list(survey.lidars)
        fix = f"Feed it a render product whose camera is {below[0] if len(below) == 1 else 'the OmniLidar itself'}."
        message = f"Its render product is aimed at {aimed}, so the topic exists and never publishes."
        yield Problem(PRODUCT_INPUT, message, fix, prim=node)
    for node, cameras in _helpers(survey, "CameraHelper"):
        if cameras and cameras[0] in survey.lidars:
            message = f"A camera helper is aimed at the lidar {cameras[0]}, which renders no image."
            yield Problem(PRODUCT_INPUT, message, "Use ROS2RtxLidarHelper.", prim=node)


@rule("ros-laser-scan", WARNING, STAGE_RULES, evidence=Evidence.SOURCE)
def ros_laser_scan(survey: Survey) -> Iterator[Problem]:
    """A LaserScan is published from a lidar that is not planar, or whose solid-state field is lopsided. For a rotary
    lidar with a window it is a note: Isaac Sim 6.0 always reports 360°."""
    for node, lidar in _published(survey):
        if node_input(node, "inputs:type", "laser_scan") != "laser_scan":
            continue
        if not lidar.is_planar:
            message = (
                f"It publishes laser_scan from {lidar.path}, whose beams have several elevations: no scan, or a jumble."
            )
            yield Problem("inputs:type", message, "Publish point_cloud, or use a planar lidar.", prim=node)
        elif lost := misbinned_rays(lidar):
            message = f"On Isaac Sim 6.0, {lost} of the {lidar['emitters']} rays of {lidar.path} fall outside its bins."
            yield Problem("inputs:type", message, "Switch the lidar to its rotary form.", prim=node)
        elif (
            survey.context.may_have(LASER_SCAN_IGNORES_WINDOW)
            and lidar.profile
            and lidar.profile.rotation
            and lidar.profile.rotation.window_deg
        ):
            message = f"Isaac Sim 6.0 describes {lidar.path} as a full turn; the bins outside its window stay empty."
            yield Problem("inputs:type", message, "Crop the scan downstream if that matters.", None, NOTE, node)


@rule("ros-slices", WARNING, STAGE_RULES, evidence=Evidence.SOURCE)
def ros_slices(survey: Survey) -> Iterator[Problem]:
    """On Isaac Sim 5, a spinning lidar's cloud is published without fullScan, so each message holds one sector. Where
    frames are skipped, sectors are lost; otherwise it is a note."""
    for node, lidar in _published(survey) if survey.context.has(PUBLISHES_SLICES) else ():
        is_sliced = (
            node_input(node, "inputs:type") == "point_cloud" and node_input(node, "inputs:fullScan", False) is False
        )
        if is_sliced and lidar.is_rotary and not lidar["instant"]:
            message = f"fullScan is off, so each message holds only the sector that {lidar.path} swept in one frame."
            if skipped := node_input(node, "inputs:frameSkipCount", 0):
                message += f" With frameSkipCount {skipped}, that can be the same sector in every message."
            fix = "Turn on Publish Full Scan (inputs:fullScan)."
            yield Problem("inputs:fullScan", message, fix, None, WARNING if skipped else NOTE, node)


@rule("ros-frame", WARNING, STAGE_RULES, evidence=Evidence.REPORTED)
def ros_frame(survey: Survey) -> Iterator[Problem]:
    """Points in the sensor's frame are published under the name of a link that is turned another way."""
    published = [(node, lidar, node_input(node, "inputs:frameId")) for node, lidar in _published(survey)]
    names = {frame_id for _, _, frame_id in published}
    candidates = survey.all_prims() if names else ()
    links = [prim for prim in candidates if prim.GetTypeName() in _LINK_TYPES and frame_name(prim) in names]
    for node, lidar, frame_id in published:
        named = [link for link in links if frame_name(link) == frame_id]
        if not named or frame_name(lidar.prim) == frame_id or lidar["output_frame"] != "SENSOR":
            continue
        # Several robots have links of one name, and a link often holds a visual of its own name.
        link = max(named, key=lambda link: _closeness(link.GetPath(), lidar.path))
        if missing_for(link) or missing_for(lidar.prim):
            continue
        frames = sensor_axes(lidar), world_transform(link)[:3, :3].T
        sensor, axes = (frame / np.linalg.norm(frame, axis=1, keepdims=True) for frame in frames)
        if (angle_deg := np.degrees(np.arccos(np.clip((np.trace(sensor @ axes.T) - 1) / 2, -1, 1)))) > 1:
            message = (
                f"frameId is {frame_id!r}, which is turned {angle_deg:.0f}° from {lidar.path}; so will the cloud be."
            )
            fix = f"Publish in the lidar's own frame, {frame_name(lidar.prim)!r}."
            yield Problem("inputs:frameId", message, fix, prim=node)


@rule("ros-world-frame", WARNING, STAGE_RULES)
def ros_world_frame(survey: Survey) -> Iterator[Problem]:
    """Points in world coordinates are published under the name of a frame on the robot."""
    for node, lidar in _published(survey):
        if lidar["output_frame"] != "WORLD":
            continue
        frame_id, robot = node_input(node, "inputs:frameId"), survey.stage.GetPrimAtPath(survey.robot_path(lidar))
        if any(frame_name(prim) == frame_id for prim in (lidar.prim, *stage_prims(robot))):
            message = (
                f"{lidar.path} gives world coordinates, and frameId is {frame_id!r}, which moves with it. "
                "ROS then applies the robot's pose twice."
            )
            fix = "Set the lidar's outputFrameOfReference to SENSOR, or publish in the world's frame."
            yield Problem("inputs:frameId", message, fix, prim=node)


def _closeness(link: Sdf.Path, lidar: Sdf.Path) -> tuple[int, int]:
    return link.GetCommonPrefix(lidar).pathElementCount, -link.pathElementCount
