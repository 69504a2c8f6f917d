"""A small yard with a robot in it, for a sensor that has no stage."""

from pxr import Gf, Usd, UsdGeom

from ..api import add_lidar
from ..core.profile import Profile
from ..usd.stages import empty_stage

_FULL_SIZE_FROM_M = 30  # a sensor with less range gets a smaller yard
_SENSOR_HEIGHT_M = 1.4
# Each is a name, a shape, where it stands (x, y, and its underside's z), its size, its turn in degrees and its grey.
_Thing = tuple[str, str, tuple[float, float, float], tuple[float, float, float], float, float]


def _car(name: str, x: float, y: float, turn_deg: float, grey: float) -> list[_Thing]:
    return [
        (f"{name}/Body", "Cube", (x, y, 0.25), (4.3, 1.8, 0.7), turn_deg, grey),
        (f"{name}/Cabin", "Cube", (x, y, 0.95), (2.2, 1.6, 0.65), turn_deg, grey / 2),
    ]


def _tree(name: str, x: float, y: float) -> list[_Thing]:
    return [
        (f"{name}/Trunk", "Cylinder", (x, y, 0), (0.4, 0.4, 2.2), 0, 0.35),
        (f"{name}/Crown", "Cone", (x, y, 1.8), (2.8, 2.8, 3.6), 0, 0.5),
    ]


_THINGS: list[_Thing] = [
    ("Ground", "Cube", (3, 0, -0.1), (32, 26, 0.1), 0, 0.6),
    ("Hall", "Cube", (20, 3, 0), (4, 20, 6), 0, 0.7),
    ("Annex", "Cube", (16.5, -9.5, 0), (7, 7, 3.6), 0, 0.5),
    ("Shed", "Cube", (4, 13.5, 0), (28, 3, 4), 0, 0.6),
    ("BackWall", "Cube", (-13, 0, 0), (0.3, 26, 1.7), 0, 0.4),
    ("SideWall", "Cube", (0, -13, 0), (26, 0.3, 1.7), 0, 0.4),
    ("Container", "Cube", (13, 6.5, 0), (2.4, 6, 2.6), 20, 0.3),
    ("Crate", "Cube", (-4, 6.5, 0), (1.6, 1.6, 1.6), 30, 0.8),
    ("Tank", "Cylinder", (-8, -6, 0), (3, 3, 2.6), 0, 0.9),
    ("Ball", "Sphere", (6, 2.4, 0), (1.2, 1.2, 1.2), 0, 0.9),
    ("Person/Body", "Cylinder", (7.5, -0.8, 0), (0.35, 0.5, 1.5), 0, 0.4),
    ("Person/Head", "Sphere", (7.5, -0.8, 1.52), (0.25, 0.25, 0.25), 0, 0.5),
    *((f"Cone{number}", "Cone", (3 + 1.5 * number, -2.2, 0), (0.4, 0.4, 0.7), 0, 1.0) for number in range(3)),
    *((f"Post{number}", "Cylinder", (17, 3.0 * number - 4, 0), (0.5, 0.5, 4), 0, 0.8) for number in range(5)),
    *_car("Car0", 10.5, -4.2, 60, 0.8),
    *_car("Car1", 3, 7, 10, 0.5),
    *_car("Car2", 0, -8, -8, 0.7),
    *_tree("Tree0", 8.5, 9),
    *_tree("Tree1", -8, 8),
    *_tree("Tree2", 7, -9.5),
    ("Robot/Chassis", "Cube", (-0.1, 0, 0.1), (1.0, 0.7, 0.4), 0, 0.5),
    ("Robot/Mast", "Cylinder", (0, 0, 0.5), (0.05, 0.05, 0.8), 0, 0.5),
    ("Robot/Antenna", "Cylinder", (-0.5, 0.25, 0.5), (0.04, 0.04, 1.3), 0, 0.5),
]


def yard_with(profile: Profile) -> tuple[Usd.Stage, tuple[str, ...]]:
    """The stage, and notes on what the runtime forced on the lidar."""
    stage, scale = empty_stage(), min(profile.detector.far_m / _FULL_SIZE_FROM_M, 1)
    for name, shape, (x, y, z), size, turn_deg, grey in _THINGS:
        thing = UsdGeom.Gprim(stage.DefinePrim(f"/World/{name}", shape))  # each shape is 2 across by default
        thing.AddTranslateOp().Set(Gf.Vec3d(x, y, z + size[2] / 2) * scale)
        thing.AddRotateZOp().Set(turn_deg)
        thing.AddScaleOp().Set(Gf.Vec3f(*size) * scale / 2)
        thing.CreateDisplayColorAttr([(grey,) * 3])
    edit = add_lidar(stage, "/World/Robot/Lidar", profile, outputs=())
    stage.GetPrimAtPath(edit.path).GetAttribute("xformOp:translate").Set(Gf.Vec3d(0, 0, _SENSOR_HEIGHT_M * scale))
    return stage, edit.notes


def holds_geometry(stage: Usd.Stage) -> bool:
    return any(prim.IsA(UsdGeom.Boundable) for prim in stage.Traverse(Usd.TraverseInstanceProxies()))
