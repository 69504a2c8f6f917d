"""Coverage against closed forms, and against full scans with the object in the stage."""

import math
from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.analysis import Need, find_coverage, read_preview
from omni.lidar_profiles.analysis.coverage.outline import RobotOutline
from omni.lidar_profiles.core.errors import LidarError
from omni.lidar_profiles.scan import Scanner

EXAMPLES = Path(__file__).parents[2] / "data/examples"
RINGS_DEG = np.arange(-15.0, 16, 2)


def tan(degrees):
    return np.tan(np.radians(degrees))


def from_foot(face_m, length_m=0.3):
    """Along an axis, the distance from the foot's outline to the middle of an object whose near face is here."""
    return face_m + length_m / 2 - 0.02


def within_a_percent(expected):
    return pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("elevations_deg", [RINGS_DEG, [0]], ids=["spinning", "planar"])
def test_a_mast_blocks_the_angle_that_it_fills(workshop, elevations_deg):
    workshop.box("/World/Robot/Mast", (-0.55, 0, 1), (0.1, 0.2, 2))
    workshop.mount(workshop.spinning(elevations_deg), (0, 0, 1))
    sight = find_coverage(workshop.stage).lidars[0].sight
    half_deg = math.degrees(math.atan(0.1 / 0.5))
    assert sight.blocked_share == within_a_percent(2 * half_deg / 360)
    (part,) = sight.parts
    assert (part.path, part.share) == ("/World/Robot/Mast", sight.blocked_share)
    assert part.bearing_deg == pytest.approx((180 - half_deg, 180 + half_deg), abs=0.1)


def test_a_label_on_the_assets_root_hides_no_part(workshop):
    workshop.box("/World/Robot/Base/Mast", (-0.55, 0, 1), (0.1, 0.2, 2))
    workshop.stage.GetPrimAtPath("/World/Robot/Base").AddAppliedSchema("PhysicsRigidBodyAPI")
    robot = workshop.stage.GetPrimAtPath("/World/Robot")
    robot.CreateAttribute("semantics:labels:class", Sdf.ValueTypeNames.TokenArray).Set(["robot"])
    workshop.mount(workshop.spinning([0]), (0, 0, 1.5), name="Base/Lidar")
    share = within_a_percent(math.atan(0.2) / math.pi)
    (part,) = find_coverage(workshop.stage).lidars[0].sight.parts
    assert (part.path, part.share) == ("/World/Robot/Base/Mast", share)
    assert read_preview(workshop.stage)().blockage.share == share


def test_a_stale_extent_hides_no_part(workshop):
    workshop.box("/World/Robot/Mast", (-0.55, 0, 1), (0.1, 0.2, 2)).CreateExtentAttr([(-0.01,) * 3, (0.01,) * 3])
    workshop.mount(workshop.spinning([0]), (0, 0, 1.5))
    assert find_coverage(workshop.stage).lidars[0].sight.blocked_share == within_a_percent(math.atan(0.2) / math.pi)


def test_a_mast_blocks_less_of_a_tilted_plane(workshop):
    workshop.box("/World/Robot/Mast", (-0.55, 0, 1), (0.1, 0.4, 2))
    workshop.mount(workshop.spinning([0]), (0, 0, 1), (0, 30, 0))
    share = find_coverage(workshop.stage).lidars[0].sight.blocked_share
    assert share == within_a_percent(math.atan(0.2 * math.cos(math.radians(30)) / 0.5) / math.pi)


@pytest.mark.parametrize(
    ("elevations_deg", "rpy_deg", "steepest_deg"),
    [
        (RINGS_DEG, (0, 0, 0), 15),
        (RINGS_DEG, (0, 20, 0), 35),
        (RINGS_DEG + 10, (180, 0, 0), 25),
        ([0], (0, 12, 40), 12),
    ],
    ids=["spinning", "tilted", "upside down", "tilted planar"],
)
def test_the_blind_radius_is_the_height_over_the_steepest_slope(workshop, elevations_deg, rpy_deg, steepest_deg):
    workshop.mount(workshop.spinning(elevations_deg), (0.3, 0.1, 0.8), rpy_deg)
    sight = find_coverage(workshop.stage).lidars[0].sight
    assert sight.nearest_ground_m == within_a_percent(0.8 / tan(steepest_deg))
    assert (sight.height_m, sight.tilt_deg) == pytest.approx((0.8, rpy_deg[1]))


def test_a_level_plane_sees_no_ground(workshop):
    workshop.mount(workshop.spinning([0]), (0, 0, 0.2))
    (lidar,) = find_coverage(workshop.stage, need=Need("leg")).as_json()["lidars"]
    assert (lidar["nearest_ground_m"], lidar["ground_share"], lidar["blocked_share"]) == (None, 0, 0)


def test_the_near_range_and_a_deck_push_the_nearest_ground_out(workshop):
    workshop.mount(workshop.spinning([-60, -45, -30, -10], near_m=1.3), (0, 0, 1))
    assert find_coverage(workshop.stage).lidars[0].sight.nearest_ground_m == within_a_percent(1)
    workshop.box("/World/Robot/Deck", (0, 0, 0.75), (0.8, 0.8, 0.1))  # it stops all that is steeper than 26.6°
    assert find_coverage(workshop.stage).lidars[0].sight.nearest_ground_m == within_a_percent(1 / tan(10))


def test_the_ground_map_has_the_areas_of_blind_zones_shadows_and_overlaps(workshop):
    workshop.box("/World/Robot/Post", (-0.21, 0, 0.6), (0.02, 0.2, 1.2))
    workshop.mount(workshop.spinning(RINGS_DEG), (0, 0, 0.5))
    workshop.mount(workshop.spinning(2 * RINGS_DEG, window_deg=(-45, 45)), (0, 0, 1), name="Front")
    coverage = find_coverage(workshop.stage, need=Need(within_m=5))
    # The outline reaches from the foot, 2 cm ahead, to the post, 22 cm behind.
    shadow, ground = math.atan(0.1 / 0.2) / math.pi, coverage.ground
    whole_m2 = math.pi * 25 + 5 * (0.04 + 2 * math.hypot(0.22, 0.08) + 0.04 + 0.2)
    blind_m2, front_blind_m2 = math.pi * (0.5 / tan(15)) ** 2, math.pi * (1 / tan(30)) ** 2
    shadow_m2 = shadow * (math.pi * 5.22**2 - blind_m2)
    assert coverage.lidars[0].ground.seen_share == within_a_percent(1 - (blind_m2 + shadow_m2) / whole_m2)
    assert ground.overlap_share == within_a_percent((math.pi * 5.02**2 - blind_m2) / 4 / whole_m2)
    assert ground.blind_area_m2 == within_a_percent(0.75 * blind_m2 + front_blind_m2 / 4 + shadow_m2)
    ahead_m = coverage.ground.ahead_m[np.nonzero(coverage.ground.is_shadow)[0]]
    assert ahead_m.max() < -1.6


def test_the_side_view_is_the_wedge_of_the_vertical_field(workshop):
    workshop.mount(workshop.spinning(RINGS_DEG, window_deg=(-90, 90)), (0, 0, 1))
    side = find_coverage(workshop.stage, need=Need(within_m=3)).side
    ahead_m, up_m = np.meshgrid(side.ahead_m, side.across_m, indexing="ij")
    expected = (np.abs(up_m - 1) <= ahead_m * tan(15)) & (np.hypot(ahead_m, up_m - 1) >= 0.1)
    assert (side.lidars == expected).mean() > 0.9999


@pytest.mark.parametrize("elevations_deg", [RINGS_DEG, [0]], ids=["spinning", "planar"])
def test_points_on_a_face_are_its_width_in_steps_times_its_rings(workshop, elevations_deg):
    workshop.mount(workshop.spinning(elevations_deg, points=9000, near_m=0.9), (0, 0, 1))
    objects = find_coverage(workshop.stage, need=Need((0.3, 0.5, 1.75))).objects
    for distance_m in (1, 2.5, 6):
        meets_at_m = 1 + distance_m * tan(elevations_deg)
        expected = ((meets_at_m > 0) & (meets_at_m < 1.75)).sum() * 9000 * math.atan(0.25 / distance_m) / math.pi
        assert objects.points_at([0, 90, 180], from_foot(distance_m)) == within_a_percent(expected)


def test_a_tilted_plane_meets_an_object_on_its_top_and_then_on_its_face(workshop):
    workshop.mount(workshop.spinning([0], points=18_000), (0, 0, 1), (0, 20, 0))
    objects = find_coverage(workshop.stage, need=Need((0.4, 0.6, 0.5))).objects

    def across(ahead_m):
        return within_a_percent(18_000 * math.atan(0.3 * math.cos(math.radians(20)) / ahead_m) / math.pi)

    top_m, floor_m = 0.5 / tan(20), 1 / tan(20)
    assert objects.points_at(0, from_foot(1.1, 0.4)) == across(top_m)
    assert objects.points_at(0, from_foot(2, 0.4)) == across(2)
    # With its narrow side to the robot, the object reaches 0.2 m from its middle.
    assert from_foot(top_m, -0.4) <= objects.reach_ahead.from_m < from_foot(top_m, -0.4) + 0.06
    assert from_foot(floor_m, 0.4) - 0.08 < objects.reach_ahead.to_m <= from_foot(floor_m, 0.4)
    assert objects.reach is None and not objects.points_at(180, np.arange(0.5, 5)).any()


def test_the_reach_ends_where_the_object_is_as_wide_as_its_points(workshop):
    workshop.mount(workshop.spinning([0], points=997, near_m=0.6), (0, 0, 0.3))
    coverage = find_coverage(workshop.stage, need=Need("upright:0.5,1", points=5, within_m=30))
    to_m, reach = 0.25 / math.sin(math.radians(5 * 360 / 997 / 2)), coverage.summary.reach
    assert 0.9 * to_m < reach.to_m < to_m
    assert 0.6 < reach.from_m < 1.2
    assert 0.9 * to_m**2 / 30**2 < coverage.summary.object_share < 1.25 * to_m**2 / 30**2


def test_a_sector_leaves_out_the_directions_that_do_not_matter(workshop):
    workshop.mount(workshop.spinning([0], 720, window_deg=(-135, 135), near_m=0.03, echo_gap_m=0.03), (0, 0, 0.3))
    all_round = find_coverage(workshop.stage, need=Need("upright:0.5,1")).summary
    assert 0.2 < all_round.reach.to_m < 0.25 / math.sin(math.radians(47))  # behind, its edges still show
    front = find_coverage(workshop.stage, need=Need("upright:0.5,1", sector_deg="-120,120")).summary
    assert front.object_share == 1 and 0.9 < front.reach.to_m * tan(1.25) / 0.25 < 1


def test_a_dark_object_is_lost_where_the_core_says(workshop):
    workshop.mount(workshop.spinning([0], min_reflectance=0.1, min_reflectance_range_m=20), (0, 0, 0.3))
    objects = find_coverage(workshop.stage, need=Need("upright:1,1", reflectance=0.025, points=1)).objects
    assert 0.96 < objects.reach.to_m / from_foot(20 * math.sqrt(0.025 / 0.1), 1) <= 1


def scanned_points(workshop, scanners, coverage, bearing_deg, distance_m, scans=1):
    obstacle = coverage.need.obstacle
    radius_m = float(coverage.site.outline.radius_at(math.radians(bearing_deg), distance_m))
    centre_m = (radius_m, 0, obstacle.size_m[2] / 2)
    workshop.box("/World/Object", centre_m, obstacle.size_m, float(bearing_deg), obstacle.reflectance)
    count = 0
    for scanner in scanners:
        for cloud in map(scanner.scan, range(scans)):
            numbers = [number for number, found in scanner.instances.items() if found.path == "/World/Object"]
            count += int(np.isin(cloud.instance, numbers).sum())
    return count


@pytest.mark.parametrize("response", ["rated", "core"])
@pytest.mark.parametrize(
    ("sensor", "rpy_deg", "obstacle", "scans"),
    [
        ("velodyne-vlp16", (0, 0, 0), "person", 1),
        ("hesai-xt32", (5, 15, 30), "car", 1),
        ("sick-tim781", (0, 10, 0), "person", 1),
        ("livox-mid360", (180, 0, 0), "obstacle", 3),
        ("ouster-os0-32", (0, -10, 170), (0.6, 0.3, 0.4), 1),
    ],
)
def test_the_map_agrees_with_full_scans_of_the_object_itself(workshop, sensor, rpy_deg, obstacle, scans, response):
    workshop.box("/World/Floor", (0, 0, -0.05), (900, 900, 0.1))
    workshop.box("/World/Robot/Mast", (-0.1, 0.05, 0.6), (0.05, 0.05, 1.2))
    workshop.mount(load_profile(sensor, response=response), (0.45, -0.2, 0.7), rpy_deg)
    need = Need(obstacle, reflectance=0.05, time_s=scans / 10)
    coverage, scanner = find_coverage(workshop.stage, need=need), Scanner(workshop.stage, noise=False)
    bearings_deg, distances_m = np.arange(3, 360, 7.1), np.geomspace(need.obstacle.outer_radius_m + 0.6, 150, 50)
    points = coverage.objects.points_at(bearings_deg[:, None], distances_m)
    random, has_points = np.random.default_rng(1), points > 0
    for kind in (has_points, has_points != np.roll(has_points, 1, axis=1), ~has_points & (distances_m < 60)):
        for row, step in random.choice(np.argwhere(kind), 8) if kind.any() else ():
            scanned = scanned_points(workshop, [scanner], coverage, bearings_deg[row], distances_m[step], scans)
            assert abs(points[row, step] - scanned) <= 1, (bearings_deg[row], distances_m[step])


def test_surroundings_count_when_asked_and_a_rigs_points_add_up(workshop):
    workshop.box("/World/Floor", (0, 0, -0.05), (100, 100, 0.1))
    workshop.box("/World/Crate", (2, 0.3, 0.4), (0.5, 0.6, 0.8))
    prims = [
        workshop.mount(workshop.spinning(RINGS_DEG, 900), (0, left, 0.6), name=f"L{left:.0f}") for left in (0.0, 1.0)
    ]
    scanners = [Scanner(workshop.stage, prim.GetPath(), noise=False) for prim in prims]
    alone, among = (find_coverage(workshop.stage, surroundings=counts) for counts in (False, True))
    scanned = scanned_points(workshop, scanners, among, 3, 4)
    assert abs(among.objects.points_at(3, 4) - scanned) <= 1 and scanned < 0.9 * alone.objects.points_at(3, 4)
    assert among.ground.is_shadow.any() and not among.lidars[0].sight.blocked_share


@pytest.mark.parametrize(
    ("max_returns", "glass_m", "looks_through"), [(2, 0.5, True), (1, 0.5, False), (2, 0.08, False)]
)
def test_a_window_is_looked_through_where_a_scan_would(workshop, max_returns, glass_m, looks_through):
    workshop.box("/World/Robot/Window", (glass_m, 0, 0.5), (0.002, 0.4, 0.4)).CreateDisplayOpacityAttr([0.1])
    workshop.mount(workshop.spinning([0], max_returns=max_returns), (0, 0, 0.5))
    coverage, scanner = find_coverage(workshop.stage), Scanner(workshop.stage, noise=False)
    scanned = scanned_points(workshop, [scanner], coverage, 0, 3)
    assert coverage.objects.points_at(0, 3) == scanned
    assert (scanned > 0) == looks_through == (coverage.lidars[0].sight.blocked_share == 0)


def test_time_fills_in_a_non_repeating_pattern_and_no_other(workshop):
    workshop.mount(load_profile("livox-mid70"), (0, 0, 0.5))
    workshop.mount(load_profile("velodyne-vlp16"), (0, 0, 0.6), name="Puck")
    short, long = (find_coverage(workshop.stage, need=Need(time_s=time_s)).lidars for time_s in (None, 0.45))
    assert [len(lidar.sight.direction) for lidar in long] == [45_000, len(short[1].sight.direction)]
    assert long[0].objects.points_at(20, 3) == pytest.approx(4.5 * short[0].objects.points_at(20, 3), rel=0.2)
    with pytest.raises(LidarError, match="shorter time"):
        find_coverage(workshop.stage, need=Need(time_s=60))


def test_the_floor_is_the_stages_or_under_the_robot_or_given(workshop):
    workshop.stage.RemovePrim("/World/Robot/Foot")
    wheel = UsdGeom.Cylinder.Define(workshop.stage, "/World/Robot/Wheel")
    wheel.CreateAxisAttr("Y"), wheel.CreateRadiusAttr(0.3), wheel.CreateHeightAttr(0.1)
    wheel.AddRotateYOp().Set(45)  # so its box reaches 0.42 m down
    workshop.mount(workshop.spinning(RINGS_DEG), (0, 0, 0.5))
    assert find_coverage(workshop.stage).site.floor == (within_a_percent(-0.3), "implied")
    workshop.box("/World/Floor", (0, 0, -0.4), (50, 50, 0.1))
    assert find_coverage(workshop.stage).site.floor == (pytest.approx(-0.35, abs=1e-4), "stage")
    assert find_coverage(workshop.stage, floor_m=-1).lidars[0].sight.height_m == pytest.approx(1.5)
    with pytest.raises(LidarError, match="not above the floor"):
        find_coverage(workshop.stage, floor_m=2)


def test_a_lidar_on_a_pole_has_the_floor_round_it_and_is_blocked_by_the_stage(workshop):
    workshop.stage.RemovePrim("/World/Robot")
    workshop.box("/World/Floor", (0, 0, 4.95), (100, 100, 0.1))
    workshop.box("/World/Pole", (7, 3, 5.9), (0.1, 0.1, 1.8))
    workshop.box("/World/Wall", (6, 3, 7), (0.1, 100, 4))
    create_lidar(workshop.stage, "/World/Lidar", workshop.spinning(RINGS_DEG), position_m=(7, 3, 7))
    coverage = find_coverage(workshop.stage)
    assert coverage.lidars[0].sight.nearest_ground_m == within_a_percent(2 / tan(15))
    assert coverage.objects.points_at(0, 5) > 0 == coverage.objects.points_at(180, 5)


def test_a_turned_robot_in_a_y_up_room_in_centimetres_covers_what_the_bare_one_does(workshop):
    found = []
    for name, robot in (("robot", "/Robot"), ("room", "/World/Robot")):
        stage = Usd.Stage.Open(Usd.Stage.Open(str(EXAMPLES / f"{name}.usda")).Flatten())
        if name == "room":
            xform = UsdGeom.Xformable(stage.GetPrimAtPath(robot))
            own, place, turn = xform.GetOrderedXformOps(), xform.AddTranslateOp(), xform.AddRotateYOp()
            place.Set((-100, 0, 80)), turn.Set(35), xform.SetXformOpOrder([place, turn, *own])
        create_lidar(stage, f"{robot}/Lidar", load_profile("vlp16"), position_m=(0.1, 0.05, 0.4), rpy_deg=(0, 8, 0))
        found.append(find_coverage(stage, need=Need("upright:0.3,1.75")))
    bare, placed = (coverage.as_json()["lidars"][0] for coverage in found)
    for key in ("height_m", "tilt_deg", "blocked_share", "nearest_ground_m", "ground_share", "reach_ahead_m"):
        assert placed[key] == within_a_percent(bare[key]), key
    assert placed["height_m"] == pytest.approx(0.4, abs=1e-4)
    assert placed["blocked_share"] == within_a_percent(read_preview(stage, noise=False)().blockage.share)


def test_lidars_on_two_robots_need_a_choice(workshop):
    workshop.mount(workshop.spinning([0]), (0, 0, 0.5))
    workshop.box("/World/Other/Base", (3, 0, 0.1), (0.2, 0.2, 0.2))
    create_lidar(workshop.stage, "/World/Other/Lidar", workshop.spinning([0]), position_m=(3, 0, 0.5))
    with pytest.raises(LidarError, match="2 robots: /World/Robot, /World/Other"):
        find_coverage(workshop.stage)
    coverage = find_coverage(workshop.stage, body="/World/Other")
    assert [lidar.sight.lidar.path for lidar in coverage.lidars] == ["/World/Other/Lidar"]
    assert coverage.site.floor_pose[:3, 3] == pytest.approx((3, 0, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"obstacle": "dog"}, "obstacle, person, car"),
        ({"obstacle": "lying:0.2"}, "lying:DIAMETER,LENGTH"),
        ({"field_m": 0}, "field_m is 0"),
        ({"distances_m": range(1, 30)}, "at most 20"),
        ({"obstacle": "1,2"}, "length, width and height"),
        ({"obstacle": "1,0,1"}, "0.001 to 100 m"),
        ({"reflectance": 10}, "0.001 to 1"),
        ({"points": 0}, "points is 0"),
        ({"sector_deg": "60,-60"}, "counter-clockwise"),
        ({"time_s": "1s"}, "without its unit"),
    ],
)
def test_a_mistaken_need_is_refused(options, message):
    with pytest.raises(LidarError, match=message):
        Need(**options)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 40])
def test_the_place_at_a_distance_from_the_outline_has_that_distance(count):
    random = np.random.default_rng(count)
    points_m = random.normal(0, (1, 0.2), (count, 2))
    outline = RobotOutline.around(points_m - points_m.sum(axis=0) / max(count, 1))
    bearing = np.append(random.uniform(-4, 4, 500), np.arctan2(*outline.corners_m.T[::-1]))
    distance_m = np.array([[0], [0.001], [0.5], [900]])
    radius_m = outline.radius_at(bearing, distance_m)
    for beyond_m in (0, 1e-4):
        found_m = outline.distance_m((radius_m + beyond_m) * np.cos(bearing), (radius_m + beyond_m) * np.sin(bearing))
        assert (found_m > distance_m).all() if beyond_m else np.abs(found_m - distance_m).max() < 1e-7
