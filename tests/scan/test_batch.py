"""Many lidars in one launch, and bodies whose poses come as arrays."""

from dataclasses import replace

import numpy as np
import pytest
from pxr import Gf, UsdGeom

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.core.poses import pose_from, rotation_from
from omni.lidar_profiles.scan import LidarBatch, Mesh, Scanner, Scene

CORNERS = np.array([(x, y, z) for x in (-1.0, 1) for y in (-1, 1) for z in (-1, 1)])
QUADS = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
FACES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def box(half_m, **more):
    return Mesh(CORNERS * half_m, FACES, **more)


def at(*positions_m, turn_rad=(0, 0, 0)):
    return pose_from(rotation_from(np.array(turn_rad, float)), np.array(positions_m, float))


def random_poses(random, count, reach_m):
    return pose_from(rotation_from(random.normal(size=(count, 3))), random.uniform(-reach_m, reach_m, (count, 3)))


def to_box_m(origins, directions, poses, half_m):
    """From outside the box; infinite for a miss."""
    start = np.einsum("...ji,...j->...i", poses[..., :3, :3], origins - poses[..., :3, 3])
    heading = np.einsum("...ji,...j->...i", poses[..., :3, :3], directions)
    with np.errstate(divide="ignore", invalid="ignore"):
        planes = np.array([(side * np.asarray(half_m) - start) / heading for side in (-1, 1)])
    enters, leaves = planes.min(axis=0).max(axis=-1), planes.max(axis=0).min(axis=-1)
    return np.where((enters > 0) & (enters < leaves), enters, np.inf)


def assert_same_cloud(cloud, expected):
    assert np.array_equal(cloud.slot, expected.slot) and np.array_equal(cloud.instance, expected.instance)
    assert np.array_equal(cloud.time_ns, expected.time_ns) and np.array_equal(cloud.channel, expected.channel)
    assert np.abs(cloud.xyz - expected.xyz).max() < 1e-4
    assert np.abs(cloud.intensity - expected.intensity).max() < 1e-4
    assert cloud.pose == pytest.approx(expected.pose) and cloud.ray_count == expected.ray_count


@pytest.mark.parametrize("sensor", ["sick-tim781", "livox-mid360", "hesai-xt16", "beam", "drifting"])
@pytest.mark.parametrize("opacity", [1, 0.4])
def test_a_noise_free_batch_equals_as_many_scanners(build, stage, sensor, opacity):
    random = np.random.default_rng(0)
    profile = {"beam": build.head(ray_type="gaussian-beam"), "drifting": build.head(360.37)}.get(sensor)
    build.box("/Room", (0, 0, 0), (24, 18, 12))
    build.wall("/Pane", 5, opacity=opacity, y=(-3, 3))
    build.animate("/Cart", {0: (-5, -6, 0), 1: (-5, 12, 0)})
    build.box("/Cart/Box", (0, 0, 0), 2)
    for number, pose in enumerate(random_poses(random, 5, 3)):
        rig = UsdGeom.Xform.Define(stage, f"/Rig{number}")
        create_lidar(stage, f"/Rig{number}/Lidar", profile or load_profile(sensor), target="ovrtx")
        rig.AddTransformOp().Set(Gf.Matrix4d(pose.T.copy()))
    scene = Scene(stage)
    scanners = [Scanner(scene, f"/Rig{number}/Lidar", noise=False) for number in range(5)]
    lidars = LidarBatch(scene, stage.GetPrimAtPath("/Rig0/Lidar"), 5, noise=False)
    for index in (0, 3, 14):
        scans = lidars.scan([scanner.pose() for scanner in scanners], index)
        for number, scanner in enumerate(scanners):
            assert_same_cloud(scans.cloud(number), cloud := scanner.scan(index))
            first = cloud.echo == 0
            assert np.array_equal(np.flatnonzero(np.isfinite(scans.range_m[number])), cloud.ray[first])
            assert np.array_equal(scans.range_m[number, cloud.ray[first]], cloud.range_m[first])
            assert np.array_equal(scans.intensity[number, cloud.ray[first]], cloud.intensity[first])
            assert np.array_equal(scans.instance[number, cloud.ray[first]], cloud.instance[first])
        missed = np.isinf(scans.range_m)
        assert not scans.intensity[missed].any() and not scans.instance[missed].any()


@pytest.mark.parametrize(("bodies", "spin_rad"), [(6, 0.3), (60, 0.05), (400, 0.6)])
def test_rays_are_skewed_and_bodies_are_met_at_each_rays_time(build, bodies, spin_rad):
    """With 400 bodies the lists of candidates overflow, and rays walk the tree themselves."""
    random, half_m, count = np.random.default_rng(bodies), (0.9, 0.3, 0.5), 4
    starts = np.concatenate([random_poses(random, count, 1), random_poses(random, bodies, 4 + bodies**0.4)])
    starts[count:, :3, 3] += np.sign(starts[count:, :3, 3]) * 2
    turns, moves = random.normal(size=(2, len(starts), 3)) * [[[spin_rad]], [[0.3]]]

    def poses(share):
        share = np.asarray(share)[..., None, None]
        return pose_from(rotation_from(share * turns) @ starts[:, :3, :3], starts[:, :3, 3] + share * moves)

    assert np.linalg.norm(turns, axis=1).max() < np.pi
    scene = Scene.from_meshes([box(half_m, body=body) for body in range(bodies)])
    scene.set_poses(poses(1)[count:], poses(0)[count:])
    profile = build.head(150, np.linspace(-40, 40, 6), near_m=0, echo_gap_m=0)
    scans = LidarBatch(scene, profile, count, noise=False).scan(poses(1)[:count], previous=poses(0)[:count])
    fired = scans.cloud(0).rays
    then = poses(fired.time_ns / 1e8)
    for lidar in range(count):
        origin, direction = then[:, lidar, :3, 3], np.einsum("nij,nj->ni", then[:, lidar, :3, :3], fired.direction)
        distances_m = to_box_m(origin[:, None], direction[:, None], then[:, count:], half_m)
        hit = np.isfinite(distances_m.min(axis=1))
        assert np.count_nonzero(scans.instance[lidar] != np.where(hit, distances_m.argmin(axis=1) + 1, 0)) <= 1
        world = scans.cloud(lidar, frame="world")
        expected = origin + distances_m.min(axis=1, where=hit[:, None], initial=1e3)[:, None] * direction
        assert np.quantile(np.linalg.norm(world.xyz - expected[world.ray], axis=1), 0.9) < 1e-3
    assert np.isfinite(scans.range_m).sum() > 20


def test_lidars_do_not_see_the_bodies_of_other_environments(build):
    count = 70
    walls = [box((0.5, 5, 5), body=body) for body in range(count + 1)]
    scene = Scene.from_meshes([*walls, box(90)], environments=[*range(count), -1])
    scene.set_poses([*at(*[(3 + body, 0, 0) for body in range(count)]), *at((-8, 0, 0))])
    profile, poses = build.pointer(3, {"azimuth_deg": [0, 180, 90]}), np.tile(np.eye(4), (count + 2, 1, 1))
    lidars = LidarBatch(scene, profile, count + 2, noise=False, environments=[*range(count), 500, -1])
    expected_m = [*([2.5 + lidar, 7.5, 90] for lidar in range(count)), [90, 7.5, 90], [2.5, 7.5, 90]]
    assert lidars.scan(poses).range_m == pytest.approx(np.array(expected_m), abs=1e-3)
    assert LidarBatch(scene, profile, count + 2, noise=False).scan(poses).range_m[:, 0] == pytest.approx(2.5)


@pytest.mark.parametrize("rays", [slice(5, None, 37), [0, 7, 19_999], np.arange(20_000) % 3 == 0, [11]])
def test_a_subset_of_the_pattern_gives_those_columns_of_the_whole(build, rays):
    scene, profile, poses = Scene.from_meshes([box((9, 7, 5))]), load_profile("livox-mid360"), at((0, 0, 0), (1, 2, 3))
    whole = LidarBatch(scene, profile, 2, noise=False).scan(poses, 7)
    lidars = LidarBatch(scene, profile, 2, noise=False, rays=rays)
    part = lidars.scan(poses, 7)
    assert np.array_equal(lidars.rays, np.arange(20_000)[rays])
    assert np.array_equal(part.range_m, whole.range_m[:, rays])
    cloud = part.cloud(1)
    assert np.array_equal(cloud.ray, lidars.rays) and cloud.ray_count == len(lidars.rays)
    assert np.abs(cloud.xyz - cloud.rays.direction[cloud.ray] * cloud.range_m[:, None]).max() < 1e-4


def test_each_lidar_has_noise_of_its_own_that_the_seed_repeats(build, stage):
    build.wall("/Wall", 10)
    profile = build.pointer(20_000, range_noise_m=0.03)
    scanners = [build.scanner(profile, path, noise=True) for path in ("/Left", "/Right")]

    def batch(count, seed=0, index=0):
        return LidarBatch(scanners[1].scene, profile, count, seed=seed).scan(at(*[(0, 0, 0)] * count), index).range_m

    errors = (
        np.array([*batch(3), *batch(1, seed=1), *batch(1, index=1), *(one.scan().range_m for one in scanners)]) - 10
    )
    assert np.abs(np.corrcoef(errors) - np.eye(7)).max() < 0.03
    assert errors.std(axis=1) == pytest.approx(0.03, rel=0.03)
    assert np.array_equal(batch(2), batch(5)[:2])


@pytest.mark.parametrize("transmittance", [0, 0.5])
def test_results_go_through_dlpack_without_a_copy_and_outlast_later_steps(build, transmittance):
    scene = Scene.from_meshes([box(4, transmittance=transmittance), box(9)])
    lidars = LidarBatch(scene, build.pointer(3), 2, noise=False)
    scans = lidars.scan(at((0, 0, 0), (1, 0, 0)))
    views = {name: np.from_dlpack(scans.dlpack(name)) for name in ("range_m", "intensity", "instance")}
    assert all(np.shares_memory(view, getattr(scans, name)) for name, view in views.items())
    del scans
    for step in range(5):
        lidars.scan(at((2, 0, 0), (3, 0, 0)), step)
    assert views["range_m"] == pytest.approx(np.array([[4] * 3, [3] * 3]))
    assert views["instance"].tolist() == [[1] * 3] * 2


def test_the_tensor_for_a_gpu_holds_the_first_echoes(build):
    from omni.lidar_profiles.engine import arrays, backend

    with backend.using("cpu"):
        tensor = arrays.first_of_each(arrays.upload(np.arange(14, dtype=np.float32)), (2, 3, 2))
        assert np.from_dlpack(tensor).tolist() == [[0, 2, 4], [6, 8, 10]]


@pytest.mark.parametrize("unit_m", [1, 0.01])
def test_given_bodies_keep_their_scale_and_carry_what_is_below_them(build, stage, unit_m):
    UsdGeom.SetStageMetersPerUnit(stage, unit_m)
    build.box("/Robot/Arm", np.array([5, 0, 0]) / unit_m, np.array([2, 1, 1]) / unit_m)
    build.box("/Robot/Arm/Hand", (0, 3, 0), 1)
    build.box("/Robot/Arm/Tool", (0, -3, 0), 1)
    scene = Scene(stage, bodies=["/Robot/Arm", "/Robot/Arm/Tool"])
    starts = [(0, 0, 0), (0, 3, 0), (0, -3, 0)]
    assert scene.cast(starts, (1, 0, 0)).distance_m == pytest.approx([4, 4, 4], abs=1e-4)
    scene.set_poses([*at((10, 0, 0)), *at((20, -3, 0), turn_rad=(0, 0, np.pi / 2))])
    assert scene.cast(starts, (1, 0, 0)).distance_m == pytest.approx([9, 9, 19.5], abs=1e-4)
    assert scene.pose_of("/Robot/Arm/Hand") == pytest.approx(at((10, 3, 0))[0])


def test_a_scanner_rides_on_a_given_body_and_sees_the_animation_on_it(build, stage):
    build.box("/Room", (0, 0, 0), 40)
    build.animate("/Robot/Flap", {0: (-2, 0, 0), 1: (-12, 0, 0)})
    build.scanner(build.pointer(100, {"azimuth_deg": [0, 180] * 50}), "/Robot/Lidar")
    build.box("/Robot/Flap/Plate", (0, 0, 0), 1)
    scanner = Scanner(scene := Scene(stage, bodies=["/Robot"]), noise=False)
    scene.set_poses(at((3, 0, 0)), previous=at((1, 0, 0)))
    cloud = scanner.scan(0)
    time_s = cloud.time_ns * 1e-9
    assert cloud.range_m[0::2] == pytest.approx(19 - 20 * time_s[0::2], abs=1e-3)
    assert cloud.range_m[1::2] == pytest.approx(1.5 + 10 * time_s[1::2], abs=1e-3)
    assert (cloud.pose[0, 3], scanner.pose()[0, 3]) == pytest.approx((1, 3))
    assert Scanner(scene, motion="off", noise=False).scan(0).range_m == pytest.approx([17, 1.5] * 50, abs=1e-3)


def test_copies_of_a_robot_share_one_shape_and_keep_their_own_surfaces(build):
    meshes = [box(1, body=body, reflectance=(body + 1) / 100, label="crate") for body in range(50)]
    scene = Scene.from_meshes(meshes)
    scene.set_poses(at(*[(5, 3 * body, 0) for body in range(50)]))
    profile = build.pointer(1, intensity_scale_percent=100)
    scans = LidarBatch(scene, profile, 50, noise=False).scan(at(*[(0, 3 * body, 0) for body in range(50)]))
    assert scans.intensity[:, 0] == pytest.approx(np.arange(1, 51) / 100)
    assert scans.instance[:, 0].tolist() == list(range(1, 51))
    assert scans.instances[7].labels == {"class": ("crate",)}
    assert [len(atlas.cell_of) for atlas in scene.world._atlases] == [1]


def test_steps_replay_one_recording(build):
    import drjit

    random, scene = np.random.default_rng(0), Scene.from_meshes([box(30), *(box(1, body=body) for body in range(9))])
    lidars, compiled = LidarBatch(scene, load_profile("livox-mid70"), 3), None
    for step in range(12):
        scene.set_poses(poses := random_poses(random, 9, 9), poses @ at((1, 0, 0), turn_rad=(0, 0, 0.1)))
        lidars.scan(
            poses := random_poses(random, 3, 2), step, previous=poses @ at((0, 0, 0), turn_rad=(step / 20, 0, 0))
        )
        compiled = compiled or drjit.detail.launch_stats()[1:]
    assert drjit.detail.launch_stats()[1:] == compiled and lidars._launcher._frozen.n_recordings == 1


def test_a_batch_also_runs_as_it_would_on_cuda_without_replay(build):
    scene = Scene.from_meshes([box(1, body=0)])
    scene.set_poses(at((6, 0, 0)), previous=at((5, 0, 0)))
    lidars, poses = LidarBatch(scene, build.pointer(), 2, noise=False), at((0, 0, 0), (1, 0, 0))
    lidars.scan(poses)
    lidars._launcher._frozen.enabled = False
    scans = lidars.scan(poses)
    assert scans.range_m == pytest.approx(np.array([[4, 4.5], [3, 3.5]]))
    assert scans.cloud(1).xyz[:, 0] == pytest.approx([3, 3.5])


def test_bad_input_is_explained(build, stage):
    build.box("/Box", (0, 0, 0), 1)
    scene, profile = Scene(stage, bodies=["/Box"]), build.pointer(4)
    lidars = LidarBatch(scene, profile, 2)
    for attempt, words in [
        (lambda: Scene(stage, bodies="/Box"), "list of prim paths"),
        (lambda: Scene(stage, bodies=["/Nowhere"]), "/Nowhere"),
        (lambda: Scene(stage, bodies=["/Box", "/Box"]), "twice"),
        (lambda: Scene(stage, bodies=["/Box"], environments=[0, 1]), "one for each body"),
        (lambda: Scene(stage, origin_m=(1, 2)), "three finite"),
        (lambda: scene.set_poses(np.eye(4)), "1 × 4 × 4"),
        (lambda: scene.set_poses([np.eye(4)], [2 * np.eye(4)]), r"previous\[0\]"),
        (lambda: LidarBatch(stage, profile), "Scene"),
        (lambda: LidarBatch(scene, None), "catalog id"),
        (lambda: LidarBatch(scene, profile, 0), "from 1"),
        (lambda: LidarBatch(scene, profile, 10**9), "limit"),
        (lambda: LidarBatch(scene, profile, 2, environments=[0, 1]), "give the scene"),
        (lambda: LidarBatch(scene, profile, rays=[9]), "4 rays"),
        (lambda: LidarBatch(scene, profile, rays=[2, 1]), "firing order"),
        (lambda: LidarBatch(scene, profile, rays=slice(0)), "at least one"),
        (lambda: lidars.scan(at((0, 0, 0), (np.nan, 0, 0))), r"poses\[1\] is not finite"),
        (lambda: lidars.scan(at((0, 0, 0), (0, 0, 0)), -1), "scan number"),
        (lambda: lidars.scan(at((0, 0, 0), (0, 0, 0))).cloud(2), "from 0 to 1"),
        (lambda: Scene.from_meshes([(CORNERS, FACES)]), "Mesh"),
        (lambda: Scene.from_meshes([box(1), Mesh(CORNERS, FACES + 1)]), r"meshes\[1\].*0 to 7"),
        (lambda: Scene.from_meshes([Mesh(CORNERS, QUADS)]), "N × 3"),
        (lambda: Scene.from_meshes([box(np.nan)]), "finite"),
        (lambda: Scene.from_meshes([replace(box(1), reflectance=80)]), "0 to 1"),
        (lambda: Scene.from_meshes([box(1, body=-1)]), "body is -1"),
        (lambda: Scene.from_meshes([box(1, body=3)], body_count=2), "4 bodies"),
        (lambda: Scanner(Scene.from_meshes([])), "LidarBatch"),
    ]:
        with pytest.raises(LidarError, match=words):
            attempt()


@pytest.mark.parametrize("scene_of_meshes", [False, True])
def test_a_batch_follows_the_edits_of_its_prim(build, scene_of_meshes):
    prim = create_lidar(build.stage, "/Lidar", build.pointer(far_m=50))
    build.box("/Box", (0, 0, 0), 40)
    scene = Scene.from_meshes([box(20)]) if scene_of_meshes else Scene(build.stage)
    lidars, pose = LidarBatch(scene, prim, noise=False), at((0, 0, 0))
    before, far = lidars.scan(pose), prim.GetAttribute("omni:sensor:Core:farRangeM")
    far.Set(10)
    assert np.isinf(lidars.scan(pose).range_m).all() and lidars.profile.detector.far_m == 10
    assert before.range_m == pytest.approx(20)
    far.Set(-1)
    for _ in range(2):  # it does not fall back on the old sensor
        with pytest.raises(LidarError, match="not a working"):
            lidars.scan(pose)
    far.Set(30)
    assert lidars.scan(pose).range_m == pytest.approx(20)
    build.stage.RemovePrim("/Lidar")
    with pytest.raises(LidarError, match="no prim at /Lidar"):
        lidars.scan(pose)


def test_moving_the_prim_of_a_batch_does_not_read_its_sensor_again(build):
    prim = create_lidar(build.stage, "/Lidar", build.pointer())
    profile = (lidars := LidarBatch(Scene(build.stage), prim)).profile
    UsdGeom.Xformable(prim).MakeMatrixXform().Set(Gf.Matrix4d().SetTranslate((1, 0, 0)))
    lidars.update()
    assert lidars.profile is profile
