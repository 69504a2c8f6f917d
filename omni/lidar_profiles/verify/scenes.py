"""The range's scenes: a dome around the lidar, and flat targets on single rays. All are Z up, in metres."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, Vt

from ..core.beams import Floats
from ..prims.raw import RawLidar
from ..robot.poses import sensor_frame
from ..usd.stages import empty_stage
from ..usd.transforms import set_transform
from .expected import unit_vectors

LIDAR = "/Lidar"
_MERIDIANS, _PARALLELS = 48, 24


def _dome() -> Floats:
    """Triangles × 3 × 3. Each reaches a little past its edges, so that no ray slips between two."""
    azimuth_deg, elevation_deg = np.linspace(0, 360, _MERIDIANS + 1), np.linspace(-90, 90, _PARALLELS + 1)
    grid = unit_vectors(azimuth_deg, elevation_deg[:, None])
    lower = np.stack([grid[1:-1, :-1], grid[1:-1, 1:], grid[2:, 1:]], 2)
    upper = np.stack([grid[:-2, :-1], grid[1:-1, 1:], grid[1:-1, :-1]], 2)
    corners = np.concatenate([lower, upper]).reshape(-1, 3, 3)
    return corners + 0.01 * (corners - corners.mean(axis=1, keepdims=True))


_DOME = _dome()
_DOME_PLANES = np.linalg.inv(_DOME).sum(axis=2)  # a face holds the points with plane · p = 1


def dome_radius_m(points_m: Floats) -> Floats:
    """The size of the dome whose wall passes through each point."""
    return (points_m @ _DOME_PLANES.T).max(axis=1)


@dataclass(frozen=True)
class Plate:
    """A square target. By default it is retroreflective, so that no detection limit gets in the way."""

    range_m: float
    reflectance: float | None = None
    is_clear: bool = False
    tilt_deg: float = 0
    aside: float = 0  # how far off the ray its centre is, in half widths


def range_with_copy(raw: RawLidar) -> Usd.Stage:
    """A stage of its own for the lidar, whose sensor frame is the world's."""
    stage = empty_stage()
    prim = stage.DefinePrim(LIDAR, raw.prim.GetTypeName())
    for key in ("apiSchemas", "customData"):
        if raw.prim.HasAuthoredMetadata(key):
            prim.SetMetadata(key, raw.prim.GetMetadata(key))
    spec = stage.GetRootLayer().GetPrimAtPath(LIDAR)
    with Sdf.ChangeBlock():
        for attribute in raw.prim.GetAuthoredAttributes():
            if attribute.GetName().startswith("omni:") and attribute.HasAuthoredValue():
                copy = Sdf.AttributeSpec(spec, attribute.GetName(), attribute.GetTypeName())
                copy.default = attribute.Get(Usd.TimeCode.EarliestTime())
        set_transform(stage, spec, sensor_frame(raw.runtime).T)
    return stage


def with_dome(lidar_stage: Usd.Stage, radii_m: dict[float, float], reflectance: float) -> Usd.Stage:
    """A stage with the lidar inside a dome. `radii_m` gives the dome's size at each time in seconds."""
    stage = _beside(lidar_stage)
    mesh = _mesh(stage, "/Dome", _DOME.reshape(-1, 3), np.arange(3 * len(_DOME)).reshape(-1, 3))
    mesh.CreateDisplayColorAttr([(reflectance,) * 3])
    scale = mesh.AddScaleOp(UsdGeom.XformOp.PrecisionDouble)
    for time_s, radius_m in radii_m.items():
        scale.Set(Gf.Vec3d(radius_m), time_s * stage.GetTimeCodesPerSecond())
    return stage


def with_plates(lidar_stage: Usd.Stage, placed: Sequence[tuple[Plate, Floats, Floats, float]]) -> Usd.Stage:
    """Each plate comes with the point where its ray meets it, that ray's direction, and its half width."""
    stage = _beside(lidar_stage)
    materials = [_retroreflector(stage, is_clear) for is_clear in (False, True)]
    for index, (plate, centre_m, direction, half_m) in enumerate(placed):
        across = np.cross(direction, np.eye(3)[np.abs(direction).argmin()])
        across /= np.linalg.norm(across)
        along = np.cross(direction, across) + direction * np.tan(np.radians(plate.tilt_deg))
        # The ray passes well clear of the diagonal where the two triangles meet.
        corners = np.add([(-1, -1), (1, -1), (1, 1.5), (-1, 1.5)], (plate.aside, 0)) * half_m @ [across, along]
        mesh = _mesh(stage, f"/Plate{index}", centre_m + corners, np.array([[0, 1, 2, 3]]))
        if plate.reflectance is None:
            UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(materials[plate.is_clear])
        else:
            mesh.CreateDisplayColorAttr([(plate.reflectance,) * 3])
    return stage


def _beside(lidar_stage: Usd.Stage) -> Usd.Stage:
    """A new stage that shares the lidar's layer, and is edited in a layer of its own."""
    stage = Usd.Stage.Open(lidar_stage.GetRootLayer())
    stage.SetEditTarget(stage.GetSessionLayer())
    return stage


def _mesh(stage: Usd.Stage, path: str, points_m: Floats, faces: np.ndarray) -> UsdGeom.Mesh:
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(points_m))
    mesh.CreateFaceVertexCountsAttr([faces.shape[1]] * len(faces))
    mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(faces.ravel().astype(np.int32)))
    return mesh


def _retroreflector(stage: Usd.Stage, is_clear: bool) -> UsdShade.Material:
    material = UsdShade.Material.Define(stage, "/Clear" if is_clear else "/Opaque")
    attribute = material.GetPrim().CreateAttribute("omni:simready:nonvisual:attributes", Sdf.ValueTypeNames.TokenArray)
    attribute.Set(["retroreflective", "visually_transparent"] if is_clear else ["retroreflective"])
    return material
