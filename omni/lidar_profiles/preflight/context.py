"""What is known of the application that will play the stage."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pxr import Usd

from ..core.errors import LidarError
from ..prims.attributes import OVRTX
from ..prims.detection import detect_runtime, other_runtimes
from ..prims.runtimes import Runtime, runtime_for
from ..prims.versions import ISAAC_RUNTIMES, MOTION_BVH_BY_DEFAULT, Fact, is_version, isaac_runtime

MOTION_BVH = "/renderer/raytracingMotion/enabled"
STABLE_IDS = "/rtx-transient/stableIds/enabled"
GPU_BUFFERS = "/app/sensors/nv/lidar/outputBufferOnGPU"
MULTI_GPU = "/renderer/multiGpu/enabled"
DRIVE_STATES = "/exts/omni.lidar_profiles/driveStates"

_VERSION = re.compile(r"\d+(\.\d+){0,2}(?!\d)")


@dataclass(frozen=True)
class Context:
    runtime: Runtime
    isaac: str | None  # such as "6.0.1"; None if unknown
    settings: Mapping[str, Any]  # as in effect, by path; an unknown one is missing
    ovrtx: str | None = None  # such as "0.4"
    others: tuple[Runtime, ...] = ()  # the runtime was a guess, and these are as likely

    def has(self, fact: Fact) -> bool:
        """Whether the fact is known to hold here."""
        if (version := self.isaac or self.ovrtx) and is_version(version, *fact.but_not):
            return False
        is_listed = self.is_isaac(*fact.isaac) or bool(self.ovrtx and is_version(self.ovrtx, *fact.ovrtx))
        return is_listed or self.runtime.id in fact.runtimes

    def may_have(self, fact: Fact) -> bool:
        """Also where the version is unknown, and could be one for which it holds."""
        return self.has(fact) or (not self.isaac and self.shares_runtime(fact))

    def shares_runtime(self, fact: Fact) -> bool:
        """Whether the fact holds for some version of Isaac Sim with this runtime."""
        return self.runtime.id in map(isaac_runtime, fact.isaac)

    def is_isaac(self, *versions: str) -> bool:
        return bool(self.isaac and is_version(self.isaac, *versions))

    @property
    def motion_bvh(self) -> bool | None:
        """As set, or else that version's default."""
        return self.settings.get(MOTION_BVH, self.has(MOTION_BVH_BY_DEFAULT) if self.isaac else None)


def make_context(
    target: str | None,
    isaac: str | None,
    settings: Mapping[str, Any] | None,
    ovrtx: str | None = None,
    lidars: Sequence[Usd.Prim] = (),
    *,
    must_agree: bool = False,
) -> Context:
    """The runtime is the one that is named, or that a version implies, or else that of `lidars`."""
    named = {f'`target="{target}"`': runtime_for(target).id} if target else {}
    if isaac is not None:
        named[f"Isaac Sim {isaac}"] = target_of(isaac := _parsed(isaac, "Isaac Sim", "6.0.1"))
    if ovrtx is not None:
        named[f"ovrtx {ovrtx}"], ovrtx = OVRTX, _parsed(ovrtx, "ovrtx", "0.7")
    if len(set(named.values())) > 1:
        meanings = ", and ".join(f"{given} runs {runtime}" for given, runtime in named.items())
        raise LidarError(f"{meanings}; give only one of them.")
    if named:
        return Context(runtime_for(named.popitem()[1]), isaac, settings or {}, ovrtx)
    runtime = detect_runtime(lidars, must_agree=must_agree)
    return Context(runtime, None, settings or {}, others=other_runtimes(lidars, runtime))


def target_of(isaac: str) -> str:
    version = _parsed(isaac, "Isaac Sim", "6.0.1")
    # Before 4.0, versions were years.
    if len(version.partition(".")[0]) > 2 or (runtime := isaac_runtime(version)) is None:
        raise LidarError(f"The Isaac Sim version is {isaac!r}; give {min(ISAAC_RUNTIMES)} or later, such as 6.0.1.")
    return runtime


def _parsed(version: str, product: str, example: str) -> str:
    if not (numbers := _VERSION.match(version)):
        raise LidarError(f"The {product} version is {version!r}; give its numbers, such as {example}.")
    return numbers[0]
