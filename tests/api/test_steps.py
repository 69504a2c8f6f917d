"""The panel drops an edit that it has begun whenever the stage changes, so only an edit's last step may write."""

import pytest
from pxr import UsdGeom

from omni.lidar_profiles.api import add_lidar, load_profile
from omni.lidar_profiles.ui import edits

LIDAR = "/Robot/Lidar"
MOUNT = {"position_m": (0.01, 0, 0), "rpy_deg": (0, 0, 0), "upright": False}
REQUESTS = {
    "create": edits.create("/Robot/Other", "livox-mid70", {"stored_scans": 2}, target=None, outputs=None, **MOUNT),
    "move within the housing": edits.move(LIDAR, **MOUNT),
    "move out of it": edits.move(LIDAR, position_m=(0, 0, 1)),
    "update": edits.update(LIDAR, {"far_m": 5}),
    "form": edits.set_form(LIDAR, "solid-state"),
    "fix": edits.fix(None, None, {}),
    "convert": edits.convert(target="kit107"),
    "replace": edits.convert(replace={LIDAR: "sick-tim781"}),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_only_the_last_step_writes_and_undo_is_exact(stage, name):
    stage.DefinePrim("/Robot", "Xform")
    UsdGeom.Cube.Define(stage, "/Robot/Housing").CreateSizeAttr(0.1)
    for path in (LIDAR, "/Robot/Second"):
        add_lidar(stage, path, load_profile("hokuyo-ust10lx"))
    stage.GetPrimAtPath("/Robot/Second").GetAttribute("omni:sensor:tickRate").Set(7)
    text = stage.GetRootLayer().ExportToString
    before, steps, count = text(), REQUESTS[name].steps(stage), 0
    with pytest.raises(StopIteration) as end:
        while text() == before:
            count += 1
            next(steps)
    assert count > 1 and text() != before
    end.value.value.undo()
    assert text() == before
