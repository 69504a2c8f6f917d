"""Velodyne calibrations: the ROS driver's YAML and the factory's db.xml."""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..core.beams import Floats
from ..core.errors import LidarError, check_size, require
from ..core.wording import brief
from .calibration import Calibration, channel_order, check_channel_count
from .source import number, numbers

MAX_YAML_BYTES = 2**19
MAX_YAML_DEPTH = 8
MAX_XML_BYTES = 2**22

# Each YAML key's XML tag, and the factor from the XML's degrees and centimetres.
_FIELDS = {
    "vert_correction": ("vertCorrection_", np.pi / 180),
    "rot_correction": ("rotCorrection_", np.pi / 180),
    "dist_correction": ("distCorrection_", 0.01),
    "dist_correction_x": ("distCorrectionX_", 0.01),
    "dist_correction_y": ("distCorrectionY_", 0.01),
    "vert_offset_correction": ("vertOffsetCorrection_", 0.01),
    "horiz_offset_correction": ("horizOffsetCorrection_", 0.01),
    "focal_slope": ("focalSlope_", 1),
}


def read_velodyne_yaml(text: str, notes: list[str]) -> Calibration:
    document = _parse_yaml(text)
    lasers = document.get("lasers") if isinstance(document, dict) else None
    if not isinstance(lasers, list) or not all(isinstance(laser, dict) for laser in lasers):
        raise LidarError("A Velodyne calibration needs `lasers`: a list with each laser's vert_correction.")
    check_channel_count(len(lasers))
    if (declared := number("num_lasers", document.get("num_lasers", len(lasers)))) != len(lasers):
        raise LidarError(f"num_lasers is {declared:g}, but it lists {len(lasers)} lasers; the file may be cut short.")
    ids = numbers("laser_id", [laser.get("laser_id", row) for row, laser in enumerate(lasers)])
    order = channel_order(ids, "laser_id")
    fields = {
        key: numbers(key, [laser.get(key, None if key == "vert_correction" else 0) for laser in lasers])[order]
        for key in _FIELDS
    }
    if (steepest := np.abs(fields["vert_correction"]).max()) >= np.pi / 2:
        raise LidarError(f"vert_correction reaches {steepest:g}; this format takes radians, not degrees.")
    return _calibration(fields, number("distance_resolution", document.get("distance_resolution", 0)), notes)


def read_velodyne_xml(text: str, notes: list[str]) -> Calibration:
    check_size(len(text), MAX_XML_BYTES, "XML")
    if "<!ENTITY" in text:
        raise LidarError("It declares XML entities, which a Velodyne db.xml never does; remove them.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise LidarError(f"Not valid XML: {error}.") from error
    slots = root.findall("DB/points_/item/px")
    if not slots:
        raise LidarError("It is XML, but no Velodyne db.xml: it has no DB/points_.")
    flags = [number("enabled_", item.text) for item in root.findall("DB/enabled_/item")] or [1.0] * len(slots)
    lasers = [slot for slot, flag in zip(slots, flags, strict=False) if flag]
    check_channel_count(len(lasers))
    if not all(flags[: len(lasers)]):
        raise LidarError(f"enabled_ turns off laser {flags.index(0)} but not later ones; enable every real laser.")
    fields = {
        key: factor * numbers(tag, [_xml_field(laser, tag, key == "vert_correction") for laser in lasers])
        for key, (tag, factor) in _FIELDS.items()
    }
    if [number("id_", laser.findtext("id_", str(row))) for row, laser in enumerate(lasers)] != list(range(len(lasers))):
        notes.append("Its id_ fields do not count the lasers, so their order in the file numbers them.")
    pose = root.findall("DB/position_/xyz/item") + root.findall("DB/orientation_/rpy/item")
    if any(number("position_", item.text) for item in pose):
        notes.append("Its position_ and orientation_ were not applied; place the lidar with its prim's transform.")
    return _calibration(fields, number("distLSB_", root.findtext("DB/distLSB_", "0")) / 100, notes)


def _xml_field(laser: ElementTree.Element, tag: str, required: bool) -> str | None:
    misspelt = tag.replace("Correction", "Corection")  # as in VeloView's own VLS-128 file
    return laser.findtext(tag) or laser.findtext(misspelt) or (None if required else "0")


def _parse_yaml(text: str) -> Any:
    check_size(len(text), MAX_YAML_BYTES, "YAML")
    yaml = require("yaml", "import")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # it builds only text, lists and tables
    depth = 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH or isinstance(event, yaml.AliasEvent):
                raise LidarError(
                    f"Line {event.start_mark.line + 1}: a calibration has no YAML aliases and at most "
                    f"{MAX_YAML_DEPTH} levels; write its values out."
                )
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise LidarError(f"Not valid YAML: {brief(' '.join(str(error).split()), 300)}.") from error


def _without_empty_slots(fields: Mapping[str, Floats], notes: list[str]) -> Mapping[str, Floats]:
    """A db.xml has 64 slots for any model, and some converters keep them all. No two real lasers are all zeros."""
    is_filled = np.any(list(fields.values()), axis=0)
    lasers = len(np.trim_zeros(is_filled, "b"))
    if not 0 < lasers < len(is_filled) - 1:
        return fields
    notes.append(f"Its last {len(is_filled) - lasers} lasers hold only zeros, and were left out as empty slots.")
    return {key: column[:lasers] for key, column in fields.items()}


def _calibration(fields: Mapping[str, Floats], resolution_m: float, notes: list[str]) -> Calibration:
    fields = _without_empty_slots(fields, notes)
    # HDL-64E units differ by degrees, and no two Velodyne models with as many lasers come that close.
    found = Calibration("Imported Velodyne calibration", vendors=("Velodyne",), match_deg=2.5, own_frame=True)
    elevation, added_m = fields["vert_correction"], fields["dist_correction"]
    found.mode = "hardware" if len(elevation) == 128 else ""
    found.add("elevation_deg", np.degrees(elevation), "Each laser's vertical correction.")
    found.add("azimuth_deg", np.degrees(fields["rot_correction"]), "Its rotational correction, counter-clockwise.")
    found.add("turns_while_firing", True, "As Velodyne's decoders assume.")
    for name, column, derivation in (
        ("horizontal_offset_m", fields["horiz_offset_correction"], "Each laser's horizontal offset."),
        ("vertical_offset_m", fields["vert_offset_correction"], "Each laser's vertical offset."),
        ("distance_correction_m", 0 - added_m, "The file's correction, negated: decoders add it to a reported range."),
    ):
        if column.any():  # zeros stand for offsets that were not measured, which the catalog may know
            found.add(name, column, derivation)

    if len(elevation) == 128 and resolution_m == 0.007:
        notes.append("Its distance_resolution of 0.007 m was not used: the VLS-128 reports steps of 0.004 m.")
    elif resolution_m > 0:
        found.add("range_resolution_m", resolution_m, "The step of reported ranges.")
    near_m = np.array([fields["dist_correction_x"], fields["dist_correction_y"]])
    if near_m.any() and (spread_m := np.abs(near_m - added_m).max()):
        notes.append(
            f"Its two-point range corrections vary with range and azimuth, which no runtime models. Reported ranges "
            f"take the 25 m correction throughout, so at 2 m they differ from the unit's by up to {spread_m:.3f} m."
        )
    if fields["focal_slope"].any():
        notes.append("Its intensity corrections (focal distance and slope) are not used: runtimes ignore them.")
    return found
