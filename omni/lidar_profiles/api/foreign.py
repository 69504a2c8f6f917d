"""What takes the place of a lidar that is no generic core: PhysX, Camera, WPM and stock lidars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..core.forms import in_form
from ..core.profile import ROTARY, Profile
from ..core.wording import some_named
from ..preflight import require_sound
from ..prims.attributes import OTHER, OUTPUT, SENSOR
from ..prims.axes import turn_axes
from ..prims.encode import AttributeValues
from ..prims.graphs import GraphPublisher, is_node
from ..prims.legacy import legacy_config, physx_values
from ..prims.migrate import carried_settings
from ..prims.models import WPM, WPM_MODEL
from ..prims.products import define
from ..prims.raw import RawLidar, unread_error
from ..prims.replace import become_lidar, former_attributes
from ..prims.ros_names import RosNames, frame_name, write_ros_names
from ..prims.runtimes import Axes, Runtime
from ..prims.stock import StockLidar, drop_missing_assets, stock_lidar, stock_named
from ..prims.wording import short_name, shown
from ..prims.wpm import read_wpm, wpm_notes
from ..robot.body import BASE_NAMES
from ..robot.housing import LidarPlace
from ..robot.robot import robot_of
from ..robot.surroundings import Surroundings
from ..sensors import Spec, build_profile, catalog_spec
from ..usd.lookup import LIDAR_TYPE
from ..usd.missing import ancestors, missing_at, stage_prims
from .mount import frame_rise_m, moved_transform, read_mount, write_transform
from .range_offset import cleared
from .resolve import SensorArgument, import_sensor, resolve_sensor
from .ros_names import with_names
from .update import update_lidar

_ISAAC_AXES: Axes = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_STOCK_CHILD = "sensor"
_MOST_LISTED_RAYS = 200_000  # what a prim holds, in the solid-state form


@dataclass(frozen=True)
class Replacement:
    """All is read before anything is edited, because the variants of a prim may share its type and values."""

    profile: Profile
    notes: Sequence[str]
    former: Sequence[str]  # the attributes to remove
    axes: Axes = _ISAAC_AXES  # the former lidar's
    settings: AttributeValues = field(default_factory=dict)
    inner: Sdf.Path | None = None  # where the lidar goes, if the prim only holds it
    sink_m: float = 0.0  # how far the prim goes down, so that its scan plane stays in place
    names: RosNames | None = None  # those under which a graph published the former lidar

    def apply(self, prim: Usd.Prim, runtime: Runtime, products: Sequence[Usd.Prim]) -> list[str]:
        stage, path, notes = prim.GetStage(), self.inner or prim.GetPath(), list(self.notes)
        if dropped := drop_missing_assets(prim):
            lost = ", with its housing and the sensor's offset in it" if self.inner else ""
            notes.append(f"Lost: the reference to {', '.join(dropped)}, which could not be read{lost}.")
        for step in path.GetPrefixes()[prim.GetPath().pathElementCount - 1 :] if self.inner else ():
            if not ((holder := stage.GetPrimAtPath(step)) and holder.GetTypeName()):
                define(stage, step, "Xform")
        notes += become_lidar(stage.GetPrimAtPath(path), self.profile, runtime, self.former, self.settings, products)
        notes += turn_axes(stage.GetPrimAtPath(path), self.axes, runtime)
        if self.names:
            write_ros_names(stage.GetPrimAtPath(path), self.names)
            notes.append(f"It keeps its graph's names: {', '.join(filter(None, self.names[:2]))}.")
        if self.sink_m:
            lidar = stage.GetPrimAtPath(path)
            mount = read_mount(lidar).lowered(self.sink_m)
            write_transform(lidar, moved_transform(lidar, mount.position_m, None, upright=False))
        if self.profile.recipe:
            notes += _clear_housing(stage.GetPrimAtPath(path), self.profile, runtime)
        require_sound(stage.GetPrimAtPath(path), runtime.id)
        return notes


def _clear_housing(prim: Usd.Prim, profile: Profile, runtime: Runtime) -> list[str]:
    """After the lidar is written, because only then is its pose known."""
    profile, notes = cleared(LidarPlace.of(prim, runtime), profile, Surroundings(prim.GetStage()))
    if notes:
        update_lidar(prim, {"range_offset_m": profile.detector.range_offset_m})
    return notes


def from_physx(prim: Usd.Prim, form: str | None) -> Replacement:
    from ..importers.fan import physx_spec

    if missing := missing_at(prim):
        raise unread_error(prim.GetPath(), missing[0])
    notes: list[str] = []
    profile = build_profile(physx_spec(prim.GetName(), physx_values(prim), notes), {"form": form})
    return Replacement(profile, ["The PhysX lidar became an OmniLidar.", *notes], former_attributes(prim))


def names_in_graph(lidar: Usd.Prim, publisher: GraphPublisher) -> RosNames | None:
    """The frame and the topic of a PhysX lidar, whose graph will publish nothing once the lidar is replaced."""
    # These links carry the robot, so their frames cannot be moved to where the lidar is.
    carriers = (*BASE_NAMES, robot_of(lidar).base_frame, *map(frame_name, list(ancestors(lidar))[1:]))
    frame = "" if publisher.frame in carriers else publisher.frame
    message = "PointCloud2" if is_node(publisher.node, "PublishPointCloud") else ""
    try:
        return with_names(RosNames(message=message), frame, publisher.topic) if frame or publisher.topic else None
    except LidarError:  # ROS refuses such a name too, so nothing was published under it
        return None


def from_camera(camera: Usd.Prim, folder: str | Path | None, form: str | None) -> Replacement | None:
    """From its JSON profile in `folder`, or else from the catalog. None if neither is to be had."""
    wanted = Path((legacy_config(camera) or "").replace("\\", "/")).name.removesuffix(".json")
    files = [file for file in Path(folder).rglob("*.json") if file.stem == wanted] if folder else []
    stock = stock_named(wanted)
    if len(files) == 1:
        imported = import_sensor(files[0])
        profile, notes = build_profile(imported.spec, {"form": form}), list(imported.notes)
    elif not files and stock and stock.sensor:
        profile = build_profile(catalog_spec(stock.sensor), {**stock.parameters, "form": form})
        notes = [f"Its values are the catalog's {stock.ours}. For those of {wanted}.json, give `legacy_profiles=`."]
    elif folder:
        raise LidarError(
            f"It uses the profile {wanted!r}, and {folder} has {len(files)} files named {wanted}.json; give a folder "
            "with exactly one, such as Isaac Sim's data/lidar_configs."
        )
    else:
        return None
    became = f"The Camera became an OmniLidar, {profile.name}, with +X forward and +Z up as in Isaac Sim 4."
    return Replacement(profile, [became, *notes], former_attributes(camera))


def from_wpm(raw: RawLidar, runtime: Runtime, form: str | None) -> Replacement:
    profile, notes = read_wpm(raw), [f"The {WPM_MODEL} model became the generic core.", *wpm_notes(raw)]
    if raw["form"] == "ROTARY" and (form == ROTARY or (not form and len(profile.states[0]) > _MOST_LISTED_RAYS)):
        profile = read_wpm(raw, spinning=True)
        notes.append("As a spinning lidar it has every tick, each within one step of where it was, and no subsampling.")
    elif raw["form"] == "ROTARY":
        notes.append("The solid-state form keeps its rays, which include both ends of the window.")
    profile, form_notes = in_form(profile, form or profile.form)
    carried = {attribute.name for attribute in raw.attributes()}
    if lost := sorted(short_name(name) for name in raw.authored.keys() - carried if name.startswith(WPM)):
        notes.append(f"Lost: the generic core has no counterpart of {', '.join(lost)}.")
    settings = carried_settings(raw, runtime)
    return Replacement(profile, notes + form_notes, former_attributes(raw.prim), raw.runtime.axes, settings)


def from_sensor(
    prim: Usd.Prim,
    sensor: SensorArgument | StockLidar,
    runtime: Runtime,
    form: str | None,
    aimed_at: Sequence[Sdf.Path],
) -> Replacement:
    """Any lidar replaced with a sensor. `aimed_at` are the targets of the stage's render products and graph nodes."""
    stock = stock_lidar(prim)
    inner = _lidar_in_unread_asset(prim, stock, aimed_at) if stock else None
    parameters: Mapping[str, object]
    if isinstance(sensor, StockLidar):
        spec, parameters, name = catalog_spec(sensor.sensor), sensor.parameters, f"the catalog's {sensor.ours}"
    else:
        spec, parameters = resolve_sensor(sensor, {})
        name = spec.name
    # Where a stock lidar's own prim stays, ours has the vendor's frame as it had. Elsewhere its front goes on +X.
    if inner or not isinstance(sensor, StockLidar):
        parameters = _with_front_on_x(spec, parameters)
    profile = build_profile(spec, {**parameters, **({"form": form} if form else {})})
    sink_m = frame_rise_m(prim, profile)
    kept = "its path" if sink_m else "its path and pose"
    notes = [f"It was replaced with {name}{f', at {inner}' if inner else ''}, and keeps {kept}."]
    if sink_m:
        notes.append(f"The prim moved by {1000 * abs(sink_m):.0f} mm, so that the scan plane stays in its frame.")
    elif (height_m := float(profile.states[0].vertical_offset_m.mean())) > 0.005:
        notes.append(f"The prim now stands for the sensor's base; its rays start {1000 * height_m:.0f} mm above it.")
    former = prim.GetStage().GetPrimAtPath(inner) if inner else prim
    if not former or former.GetTypeName() != LIDAR_TYPE:
        names = former_attributes(former) if former else []
        lost = [f"{short_name(name)} = {shown(former.GetAttribute(name).Get())}" for name in names if SENSOR in name]
        return Replacement(profile, notes + _overrides_note(lost), names, inner=inner)
    raw = RawLidar(former)
    own = [
        f"{short_name(attribute.name)} = {shown(raw.authored[attribute.name])}"
        for attribute in raw.attributes()
        if attribute.name in raw.authored and attribute.group not in (OUTPUT, OTHER)
        if raw.missing or len(former.GetAttribute(attribute.name).GetPropertyStack(Usd.TimeCode.Default())) > 1
    ]
    axes = _ISAAC_AXES if stock and raw.missing else raw.runtime.axes
    settings = carried_settings(raw, runtime)
    return Replacement(profile, notes + _overrides_note(own), former_attributes(former), axes, settings, inner, sink_m)


def _overrides_note(overrides: Sequence[str]) -> list[str]:
    return [f"Lost: what was set over the former sensor: {some_named(overrides, 8)}."] if overrides else []


def _lidar_in_unread_asset(holder: Usd.Prim, stock: StockLidar, aimed_at: Sequence[Sdf.Path]) -> Sdf.Path | None:
    """Where the stage expects the asset's lidar, which only the asset knows for sure. None: at the prim itself."""
    path = holder.GetPath()
    if holder.GetTypeName() == LIDAR_TYPE or stock.is_bare or path in aimed_at:
        return None
    aimed = (target for target in aimed_at if target.HasPrefix(path))
    overridden = (prim.GetPath() for prim in stage_prims(holder) if prim != holder and former_attributes(prim))
    return next(aimed, None) or next(overridden, None) or path.AppendChild(_STOCK_CHILD)


def _with_front_on_x(spec: Spec, parameters: Mapping[str, object]) -> Mapping[str, object]:
    """The pattern is turned, and not the prim, so that the cloud stays in the frame that it is published in."""
    profile = build_profile(spec, {**parameters, "form": ROTARY if spec.kind == ROTARY else None})
    if not (front_deg := profile.front_azimuth_deg):
        return parameters
    if not profile.rotation:
        raise LidarError(f"The front of {spec.name} lies {front_deg:g}° from +X, and cannot be turned. Add it instead.")
    turned = {"front_azimuth_deg": 0, "start_azimuth_deg": profile.rotation.start_azimuth_deg - front_deg}
    window = {"window_deg": [end - front_deg for end in ends]} if (ends := profile.rotation.window_deg) else {}
    return {**parameters, **turned, **window}
