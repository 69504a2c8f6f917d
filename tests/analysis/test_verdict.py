"""Verdicts, their blind spots, ratings without a source, distances and the report."""

import json
import math
from html.parser import HTMLParser

import numpy as np
import pytest
from pxr import Usd

from omni.lidar_profiles import load_profile
from omni.lidar_profiles.analysis import Need, find_coverage, rank_mounts
from omni.lidar_profiles.analysis.coverage import proof, statements, tables
from omni.lidar_profiles.analysis.coverage.picture import coverage_sheet
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.errors import LidarError
from omni.lidar_profiles.core.provenance import CORE_DEFAULT
from omni.lidar_profiles.core.wording import percent


def scanner(workshop, **detector):
    """A safety scanner, with steps of 0.2°."""
    rating = {"response": "rated", "min_reflectance": 0.018, "min_reflectance_range_m": 6}
    return workshop.spinning([0], 1800, **{"near_m": 0.03, "echo_gap_m": 0.03} | rating | detector)


def verdict_of(workshop, obstacle="leg", field_m=3, points=1):
    return find_coverage(workshop.stage, need=Need(obstacle, points=points, field_m=field_m)).verdict


def is_blind(found, ahead_m, left_m):
    return bool(found.is_blind[found.cell_of(ahead_m, left_m)])


@pytest.fixture
def run(workshop, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, *words):
        workshop.stage.GetRootLayer().Export("robot.usda")
        if layer := Usd.Stage.Open("robot.usda"):
            layer.Reload()
        capsys.readouterr()
        return main(["coverage", "robot.usda", *line.split(), *words]), "".join(capsys.readouterr())

    return run


def test_a_post_of_a_few_millimetres_fails_a_field_from_where_its_shadow_is_as_wide_as_the_leg(workshop, run):
    workshop.mount(scanner(workshop), (0, 0, 0.15))
    status, text = run("--object leg --points 1 --field 3")
    assert status == 0 and "PASSED" in text and "no safety certificate" in text
    workshop.box("/World/Robot/Post", (0.1, 0, 0.15), (0.001, 0.004, 0.3), turn_deg=30)
    status, text = run("--object leg --points 1 --field 3 --json")
    result = json.loads(text)
    (spot,) = result["field"]["blind_spots"]
    assert (status, result["field"]["passed"], spot["causes"][0]["prim"]) == (1, False, "/World/Robot/Post")
    assert math.degrees(math.atan2(*spot["position_m"][::-1])) == pytest.approx(30, abs=1.2)
    # The shadow is 2.3° wide, and the free rays beside it stand up to a step further out.
    nearest_m, furthest_m = (0.035 / math.sin(math.radians(width_deg / 2)) - 0.1 for width_deg in (2.7, 2.3))
    assert nearest_m - 0.15 < result["rig"]["reach_m"][1] <= furthest_m
    assert nearest_m - 0.15 < spot["distance_m"][0] <= furthest_m and spot["distance_m"][1] > 2.95


def test_the_floor_under_an_overhang_counts_unless_the_object_would_touch_it(workshop):
    workshop.box("/World/Robot/Wall", (0.5, 0, 0.6), (0.1, 1, 1.2))
    workshop.box("/World/Robot/Load", (1.15, 0, 1.1), (1.2, 1, 0.2))
    workshop.mount(scanner(workshop), (0, 0, 0.15))
    verdict = verdict_of(workshop, field_m=0.5)
    assert is_blind(verdict.map, 1.15, 0) and verdict.blind_spots[0].distance_m[0] == 0
    assert verdict.blind_spots[0].causes[0][1:3] == ("hidden", "/World/Robot/Wall")
    tall = verdict_of(workshop, "upright:0.07,1.5", field_m=0.5).map
    assert not tall.is_judged[tall.cell_of(1.15, 0)] and is_blind(tall, 1.9, 0)


def test_a_lying_body_is_judged_end_on_and_at_the_height_of_the_plane(workshop):
    workshop.mount(workshop.spinning([0], 720, near_m=0.03, echo_gap_m=0.03), (0, 0, 0.16))
    objects = find_coverage(
        workshop.stage, need=Need("lying-person", points=3, within_m=0.5, sector_deg=(-1, 1))
    ).objects
    # At 6 cm above its axis, the body is 16 cm wide. Three steps of 0.5° fit into its near end up to this distance.
    limit_m = 0.08 / math.tan(math.radians(0.75)) + 0.3
    assert 0.8 * limit_m < objects.reach.to_m < limit_m
    assert objects.points_at(0, 3, turn_deg=90) == pytest.approx(720 / math.pi * math.atan(0.3 / 2.94), abs=1)


@pytest.mark.parametrize(
    ("options", "height_m", "kind"),
    [
        ({"near_m": 0.5}, 0.15, "too near"),
        ({"min_reflectance_range_m": 1}, 0.15, "too dark"),
        ({"far_m": 1}, 0.15, "too far"),
        ({}, 0.6, "out of view"),
    ],
)
def test_a_blind_spot_names_its_cause(workshop, options, height_m, kind):
    workshop.mount(scanner(workshop, **options), (0, 0, height_m))
    verdict = verdict_of(workshop, field_m=1.5)
    assert verdict.blind_spots[0].causes[0].kind == kind
    assert verdict.geometric.is_blind.any() == (kind != "too dark")


def test_the_gaps_between_rays_are_found_from_their_angles(workshop):
    workshop.mount(workshop.spinning([0], 90, near_m=0.03, echo_gap_m=0.03), (0, 0, 0.15))
    verdict, limit_m = verdict_of(workshop, field_m=1.2), 0.035 / math.sin(math.radians(2))
    assert {spot.causes[0].kind for spot in verdict.blind_spots} == {"between rays"}
    assert 0.9 * limit_m < verdict.objects.reach.to_m + 0.02 <= limit_m


@pytest.mark.parametrize("obstacle", ["upright:0.2,0.2", (0.2, 0.2, 0.2)])
def test_a_search_that_runs_out_of_its_budget_errs_towards_blind(workshop, monkeypatch, obstacle):
    workshop.mount(workshop.spinning([-20, -14, -10, -7, -3], 360), (0, 0, 0.4))
    need, random = Need(obstacle, points=2, within_m=4, sector_deg=(-20, 20)), np.random.default_rng(0)
    shares = []
    for budgets in (proof._BUDGETS, (100, 100)):
        monkeypatch.setattr(proof, "_BUDGETS", budgets)
        objects = find_coverage(workshop.stage, need=need).objects
        poses = random.uniform((-20, objects.reach.from_m, 0), (20, objects.reach.to_m, 90), (20_000, 3))
        assert objects.points_at(*poses.T).min() >= 2
        shares.append(objects.share)
    assert 0 < shares[1] < shares[0]


def test_a_range_without_a_source_passes_no_verdict_and_wins_no_ranking(workshop):
    guessed = scanner(workshop, min_reflectance_range_m=90).noting(min_reflectance_range_m=CORE_DEFAULT)
    workshop.mount(guessed, (0, 0, 0.15))
    coverage = find_coverage(workshop.stage, need=Need("leg", points=1, field_m=1))
    verdict = coverage.verdict
    assert not (verdict.passed or verdict.rated.is_blind.any() or verdict.geometric.is_blind.any())
    assert verdict.blind_spots[0].causes[0].kind == "no source" and "no source" in statements.verdict_text(verdict)
    assert "100.0%*" in tables.lidar_rows(coverage)[1] and "No source says" in statements.rating_notes(coverage)[0]
    short = scanner(workshop, min_reflectance_range_m=2)
    best, other = rank_mounts(workshop.stage, need=Need("leg", points=1, within_m=3), sensors=[short]).trials
    assert best.sensor is short and best.summary.object_share < other.summary.object_share == 1
    assert best.summary.reach.to_m < 2 < 15 < best.summary.geometric_reach.to_m


def test_an_object_darker_than_the_rating_is_trusted_by_the_inverse_square_law(workshop):
    workshop.mount(scanner(workshop, min_reflectance=0.072, min_reflectance_range_m=4), (0, 0, 0.15))
    assert verdict_of(workshop, field_m=1.9).passed
    verdict = verdict_of(workshop, field_m=2.2)
    assert not verdict.passed and not verdict.rated.is_blind.any()


def test_a_field_in_which_the_object_has_no_room_is_refused(workshop):
    workshop.mount(scanner(workshop), (0, 0, 0.15))
    with pytest.raises(LidarError, match="larger `field_m=`"):
        verdict_of(workshop, (1, 1, 1), field_m=0.1).as_json()


def test_distances_run_from_the_outline_and_try_takes_parameters(workshop, run):
    workshop.box("/World/Robot/Body", (0, 0, 0.05), (4, 4, 0.1))
    workshop.mount(scanner(workshop), (0, 0, 0.3))
    tried = "--try custom:points_per_turn=3600,far_m=60 --try custom:points_per_turn=1800,far_m=60"
    need = "--object upright:0.5,0.35 --sector -1,1 --within 1 --distances 8,30"
    status, text = run(f"--body /World/Robot {need} {tried} --json")
    trials = {
        trial["sensor"].partition("points_per_turn=")[2][:4]: trial["distances"] for trial in json.loads(text)["trials"]
    }
    assert status == 0 and len(trials) == 3
    for at in trials[""]:
        steps = 1800 / math.pi * math.asin(0.25 / (at["distance_m"] + 2))
        assert 0.7 * steps < at["geometric"]["least"] <= steps and abs(at["geometric"]["typical"] - steps) < 1
    assert [at["rated"]["least"] > 0 for at in trials[""]] == [True, False]
    fine, coarse = (trials[str(count)][0]["geometric"]["typical"] for count in (3600, 1800))
    assert fine == pytest.approx(2 * coarse, rel=0.15)


def test_a_share_below_all_never_prints_as_all():
    assert [percent(share) for share in (0.99996, 1.0)] == ["99.9%", "100.0%"]
    assert [tables.seen_text(share) for share in (0.99996, 0.9789, 1.0, 0)] == ["99.9%", "97.8%", "100.0%", "0%"]


def test_the_report_is_one_file_in_which_users_text_stays_text(workshop, run):
    pytest.importorskip("matplotlib")
    name = '<script>alert("$x^$")</script> & Co'
    workshop.mount(scanner(workshop, near_m=0.3), (0.1, 0, 0.15), (0, 0, 40)).GetAttribute(
        "omni:sensor:marketName"
    ).Set(name)
    assert run("--object leg --points 1 --field 1 --distances 2 -o", "<b>&.html")[0] == 1

    class Page(HTMLParser):
        def __init__(self):
            super().__init__()
            self.tags, self.links, self.text = set(), [], ""

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)
            self.links += [value for key, value in attributes if key in ("src", "href")]

        def handle_data(self, data):
            self.text += data

    with open("<b>&.html", encoding="utf-8") as file:  # noqa: PTH123
        (page := Page()).feed(file.read())
    assert not page.tags & {"script", "b"} and [link[:15] for link in page.links] == ["data:image/png;"]
    for part in (name, "FAILED", "near range", "0.1, 0, 0.15 m", "0°, 0°, 40°", "6 m at 1.8%", "-o '<b>&.html'"):
        assert part in page.text


def test_every_lidar_of_a_rig_is_in_the_picture(workshop):
    pytest.importorskip("matplotlib")
    for number in range(5):
        workshop.mount(workshop.spinning([-10, 0], 90), (0, 0, 0.3 + 0.1 * number), name=f"L{number}")
    sheet = coverage_sheet(find_coverage(workshop.stage, need=Need("upright:0.5,1", points=1, field_m=1)))
    titles = " ".join(text.get_text() for text in sheet.figure.texts)
    assert all(f"rays of L{number}" in titles for number in range(5))


def test_the_thin_post_case(shared):
    pytest.importorskip("mitsuba")
    need = Need((0.07, 0.07, 0.5), points=1, field_m=4)
    coverage = find_coverage(shared / "cases/coverage/thin-post.usda", need=need)
    assert is_blind(coverage.verdict.map, 3.415, 2.306) and coverage.objects.share < 1
    assert coverage.objects.reach.to_m < math.hypot(3.415 - 0.767, 2.306 - 0.514)
    assert coverage.verdict.blind_spots[0].causes[0].prim == "/AMR/Post"


def test_the_raised_load_case(shared):
    pytest.importorskip("mitsuba")
    stage = Usd.Stage.Open(Usd.Stage.Open(str(shared / "cases/coverage/raised-load.usda")).Flatten())
    need = Need("leg", points=2, field_m=1)
    loaded = find_coverage(stage, need=need).verdict.map
    stage.RemovePrim("/F/Load")
    assert is_blind(loaded, 1.15, 0)
    assert loaded.blind_area_m2 == pytest.approx(find_coverage(stage, need=need).verdict.map.blind_area_m2, rel=0.02)


def test_the_datasheet_case(shared, workshop):
    workshop.mount(load_profile(shared / "cases/coverage/datasheet.toml"), (0, 0, 0.15))
    objects = find_coverage(
        workshop.stage, need=Need("person", reflectance=0.02, within_m=0.1, sector_deg=(-1, 1))
    ).objects
    # Its face is seen up to 3.1 m. Turned by 45°, it shows no face at a cosine above 0.71.
    distances_m = np.arange(2.5, 4, 0.01)
    assert distances_m[objects.points_at(0, distances_m) >= 5].max() + 0.02 - 0.15 == pytest.approx(3.1, abs=0.03)
    assert 2.5 < objects.reach.to_m < 3.1


def test_a_pocket_of_the_outline_is_no_reach_for_a_lidar_that_looks_one_way(workshop):
    """So near to the outline, the leg has room only between the two prongs, where the lidar sees it."""
    workshop.box("/World/Robot/Body", (0, 0, 0.05), (0.4, 0.4, 0.1))
    for name, left_m in (("Left", 0.18), ("Right", -0.18)):
        workshop.box(f"/World/Robot/{name}", (0.4, left_m, 0.05), (0.4, 0.04, 0.1))
    workshop.mount(workshop.spinning([0], 1800, window_deg=(-90, 90)), (0, 0, 0.15))
    coverage = find_coverage(workshop.stage, need=Need("leg", points=1))
    assert coverage.objects.points_at(0, 0.01) > 0 and coverage.objects.points_at(180, 0.1) == 0
    assert coverage.objects.reach is None
