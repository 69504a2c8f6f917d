"""List the catalog's ratings that no source gives, with the estimate that stands in for each."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from omni.lidar_profiles.sensors.figures import RATINGS, catalog_figures
from omni.lidar_profiles.sensors.library import FOLDERS_VARIABLE


def main() -> None:
    os.environ.pop(FOLDERS_VARIABLE, None)
    sensors = [sensor for sensor in catalog_figures() if sensor.id != "custom"]
    for name, meaning in RATINGS.items():
        estimated = [sensor for sensor in sensors if name in sensor.estimated]
        print(f"The {meaning} is an estimate for {len(estimated)} of {len(sensors)} sensors:")
        for sensor in estimated:
            print(f"  {sensor.id}: {getattr(sensor, name):g} m")


if __name__ == "__main__":
    main()
