"""One lidar's run on the test range."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pxr import Usd

from ..api import add_lidar, inspect_lidar, read_lidar, resolve_sensor
from ..api.resolve import SensorArgument, is_usd_file, lidar_in_file
from ..core.detector import CORE, NATIVE, RATED
from ..core.errors import LidarError
from ..core.profile import Profile
from ..core.rtx_noise import range_accuracy_m
from ..prims.raw import RawLidar
from ..prims.record import is_driven, read_record
from ..prims.runtimes import EMITTER_BUDGET_BYTES, runtime_for
from ..sensors import Spec, build_profile, merge_parameters
from ..usd.stages import empty_stage, open_stage
from ..usd.transforms import world_transform
from .expected import expected_shots
from .figures import ExpectedFigures
from .measuring import TestRange
from .pattern_checks import geometry_checks, next_scan_check, timing_checks
from .report import PASS, SELF, Check, Verification, judged, not_applicable
from .return_checks import return_checks
from .scenes import LIDAR, range_with_copy

_ABOUT_CHECKS = 28  # for the progress bar
_ONLY_ITSELF = (
    "This lidar remembers no spec, so it was checked against its own attributes alone. That shows that it scans as "
    "authored, not that it matches a product: name a sensor to check it against."
)
_CORE_ONLY = (
    "The prim has the core's response, so the spec's further ratings, noise curve and reflectivity were not tried."
)


@dataclass(frozen=True, eq=False)
class Verifier:
    """Checks one lidar on the test range against a spec.

    It holds a copy of the lidar, so `run` may go on any thread while the original is edited.
    """

    stage: Usd.Stage
    name: str
    spec: Spec
    parameters: Mapping[str, Any]
    is_independent: bool = True
    is_mirrored: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of_sensor(cls, spec: Spec, parameters: Mapping[str, Any], target: str | None = None) -> "Verifier":
        stage = empty_stage()
        notes = add_lidar(stage, LIDAR, build_profile(spec, parameters), target=target, outputs=()).notes
        copy = range_with_copy(RawLidar(stage.GetPrimAtPath(LIDAR)))
        return cls(copy, spec.name, spec, parameters, notes=notes)

    @classmethod
    def of_prim(
        cls, prim: Usd.Prim, against: SensorArgument | None = None, parameters: Mapping[str, Any] | None = None
    ) -> "Verifier":
        """A verifier of an authored lidar. `parameters` change what is expected, never the prim."""
        raw = RawLidar(prim)
        if is_driven(prim):
            raise LidarError(f"{raw.path} is being driven scan by scan. Stop Play, and run the test range again.")
        chosen: Mapping[str, Any]
        if against is None:
            lidar, record = inspect_lidar(prim), read_record(prim)
            spec, chosen = lidar.spec, merge_parameters(lidar.spec, lidar.parameters, parameters or {})
            is_independent = bool(record and record.recipe)
        else:
            (spec, chosen), is_independent = resolve_sensor(against, parameters or {}), True
        if parameters:
            build_profile(spec, chosen)  # refuses what the sensor does not offer
        is_mirrored = bool(np.linalg.det(world_transform(prim)[:3, :3]) < 0)
        notes = () if is_independent else (_ONLY_ITSELF,)
        return cls(range_with_copy(raw), str(raw.path), spec, chosen, is_independent, is_mirrored, notes)

    def run(self, progress: Callable[[float], None] = lambda _: None) -> Verification:
        prim = self.stage.GetPrimAtPath(LIDAR)
        profile, runtime, notes, checks = read_lidar(prim), RawLidar(prim).runtime, self.notes, []
        figures = ExpectedFigures(self.spec, self.parameters, runtime)
        accuracy_m = range_accuracy_m(figures.detector)
        if (figures["response"], profile.detector.response) == (RATED, CORE):  # no attribute could say otherwise
            figures, notes = (
                ExpectedFigures(self.spec, {**self.parameters, "response": CORE}, runtime),
                (*notes, _CORE_ONLY),
            )
        if profile.detector.rtx_noise == NATIVE:  # its scans have RTX's noise, so the spec's noise on RTX is expected
            figures.detector = replace(figures.detector, rtx_noise=NATIVE, range_noise_m=accuracy_m)
        for check in self._checks(profile, figures):
            checks.append(replace(check, outcome=SELF) if check.outcome == PASS and not self.is_independent else check)
            progress(min(len(checks) / _ABOUT_CHECKS, 1))
        if figures.rate_hz != figures.stated_rate_hz:
            rates = f"{figures.rate_hz:g} Hz is expected, not the spec's {figures.stated_rate_hz:g} Hz"
            notes += (f"{rates}: {figures.runtime.id} takes whole scan rates.",)
        against = self.spec.id if self.is_independent else None
        return Verification(self.name, against, figures.runtime.id, tuple(checks), notes)

    def _checks(self, profile: Profile, figures: ExpectedFigures) -> Iterator[Check]:
        shots, second = (expected_shots(figures, scan, bool(profile.rotation)) for scan in (0, 1))
        if not len(shots):
            raise LidarError(f"{self.spec.name} fires no ray inside its window; widen window_deg.")
        if self.is_mirrored:
            yield judged("Mounting", False, "a right-handed transform", "mirrored by a negative scale")
        test_range = TestRange(self.stage, profile, figures, shots)
        traced = test_range.trace(0)
        yield from geometry_checks(figures, shots, traced, test_range)
        if "shot_rate_hz" in figures and len(profile.states) == 1 and _stores_one_scan(figures, len(shots)):
            yield not_applicable("Second scan", "The prim holds one scan, and repeats it.")
        else:
            is_new = len(second) != len(shots) or not np.allclose(second.azimuth_deg, shots.azimuth_deg)
            yield next_scan_check(second, test_range.trace(1), is_new)
        yield from timing_checks(figures, shots, traced, test_range)
        yield from return_checks(figures, shots, traced, test_range)


def _stores_one_scan(figures: ExpectedFigures, shots: int) -> bool:
    """Because it was asked to, or because two would not fit: a shot takes up to six 4-byte values."""
    return figures.get("stored_scans") == 1 or 2 * 24 * shots > EMITTER_BUDGET_BYTES


def verify_sensor(
    sensor: SensorArgument,
    /,
    *,
    against: SensorArgument | None = None,
    target: str | None = None,
    **parameters: Any,
) -> Verification:
    """Scan the test range with a sensor, and compare the points with its own spec's figures or those of `against`.

    A prim, or a USD file's lidar, is tested as it is authored. Any other sensor is tested as a new prim.
    """
    if is_usd_file(sensor):
        stage = open_stage(sensor)
        sensor = lidar_in_file(stage, sensor, parameters.pop("lidar", None))
    if isinstance(sensor, Usd.Prim):
        if target and runtime_for(target) is not (own := RawLidar(sensor).runtime):
            raise LidarError(f"{sensor.GetPath()} was written for {own.id}, not {target}; convert it first.")
        if against is None:
            against = parameters.pop("like", None)
        return Verifier.of_prim(sensor, against, parameters).run()
    verifier = Verifier.of_sensor(*resolve_sensor(sensor, parameters), target)
    if against is not None:
        spec, chosen = resolve_sensor(against)
        verifier = replace(verifier, spec=spec, parameters=chosen)
    elif isinstance(sensor, Profile) and not sensor.recipe:
        verifier = replace(verifier, is_independent=False, notes=(*verifier.notes, _ONLY_ITSELF))
    return verifier.run()
