"""The flight of the manual's job page, tracked by RKO-LIO and scored by evo, both as installed."""

import re
import shlex

import numpy as np
import pytest

from omni.lidar_profiles.cli import main
from tests.docs.examples import lay_out_checkout, read_examples, run_command, run_page

WAREHOUSE_PATH = "1.5,-8,1; 1.5,6.8,1.5; -3.5,6.8,2; -3.5,-4,1.5; 0,-4,1"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    pytest.importorskip("rko_lio"), pytest.importorskip("mcap"), pytest.importorskip("evo")
    monkeypatch.chdir(tmp_path)
    lay_out_checkout()


def test_rko_lio_tracks_the_flight_within_two_centimetres(checkout):
    _, printed = run_page("docs/jobs/fly-a-lidar.md")
    assert tracking_error_m() < 0.02 and float(re.search(r"rmse\s+(\S+)", printed)[1]) < 0.02


@pytest.mark.exhaustive
def test_rko_lio_tracks_a_flight_through_a_warehouse_as_well(shared, checkout):
    scan, track, score, *_ = (example.text for example in read_examples("docs/jobs/fly-a-lidar.md"))
    arguments = shlex.split(scan)[1:]
    arguments[1] = str(shared / "real/warehouse/warehouse.usda")
    arguments[arguments.index("--follow") + 1] = WAREHOUSE_PATH
    assert main(arguments) == 0
    run_command(track)
    assert tracking_error_m() < 0.02 and float(re.search(r"rmse\s+(\S+)", run_command(score))[1]) < 0.02


def tracking_error_m():
    """Of the run named flight in the current folder, as a root mean square after aligning it."""
    rotation = pytest.importorskip("scipy.spatial.transform").Rotation
    tracked, truth = np.loadtxt("results/flight_0/flight_0_tum.txt"), np.loadtxt("flight/groundtruth.tum")
    true_m = np.column_stack([np.interp(tracked[:, 0], truth[:, 0], truth[:, axis]) for axis in (1, 2, 3)])
    true_m, tracked_m = (positions - positions.mean(axis=0) for positions in (true_m, tracked[:, 1:4]))
    errors_m = rotation.align_vectors(true_m, tracked_m)[0].apply(tracked_m) - true_m
    assert len(tracked) > 120
    return np.sqrt(np.square(errors_m).sum(axis=1).mean())
