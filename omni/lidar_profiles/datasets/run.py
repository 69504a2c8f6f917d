"""A whole capture."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pxr import Usd

from ..core.errors import LidarError, require, suggest
from ..core.parameter import Parameter
from ..scan import backend
from ..usd.raw import RawLidar
from ..usd.stages import open_stage
from .bag import BAG_FILES, write_bag
from .description import describe
from .folder import Folder, Frame, claimed, read_frame
from .frames import FrameMaker, Made
from .options import FRAMES, Options
from .stage_copy import StageCopy, require_at_rest

_WORKERS = Parameter("workers", "Workers", int, "", 1, 256)
_BAG_SHARE = 0.4  # of the work, for the progress
_MOST_NOTES = 10


@dataclass(frozen=True)
class Captured:
    folder: Path
    frames: int  # in the folder, refused ones included
    new: int  # of those, how many this run made
    refused: Mapping[int, str]  # by frame, why the gate refused it
    notes: tuple[str, ...]

    def __str__(self) -> str:
        kept = self.frames - len(self.refused)
        earlier = f"; {self.frames - self.new:,} done earlier" * (self.new < self.frames)
        refused = f"; {len(self.refused):,} refused" * bool(self.refused)
        return f"{self.folder} holds {kept:,} frame{'s' * (kept != 1)}{earlier}{refused}."


def capture(
    stage: Usd.Stage | str | Path,
    folder: str | Path,
    frames: int = 1,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
    **options: Any,
) -> Captured:
    """Write frames 0 to `frames` - 1, or those of them that the folder lacks. `options` are the fields of `Options`.

    `progress` is called with the share that is done; raise from it to cancel.
    """
    if unknown := options.keys() - (names := {each.name for each in fields(Options)}):
        raise LidarError(f"Unknown option {min(unknown)!r}. {suggest(min(unknown), names)}")
    chosen, frames, workers = Options(**options), FRAMES.parse(frames), _WORKERS.parse(workers)
    if chosen.motion == "measured" and frames < 2:
        raise LidarError("Measured motion takes its velocity from the previous frame; ask for 2 frames or more.")
    if scheduler is not None and workers > 1:
        raise LidarError("A scheduler brings its own workers; give either workers or a scheduler.")
    for library in ("distributed", "cryptography") if workers > 1 else ("distributed",) if scheduler else ():
        require(library, "datasets")
    stage = stage if isinstance(stage, Usd.Stage) else open_stage(stage)
    require_at_rest(stage)
    maker = FrameMaker(stage, chosen)
    backend.load(maker.scanner.scene.device)  # if it is missing, say so before the folder is made
    description, has_bag = describe(maker), "mcap" in maker.options.formats

    with claimed(folder, description) as output:
        before, begun, wanted = output.check(), output.begun(), maker.file_names
        finished = {index for index, names in begun.items() if names is None or names >= wanted}
        frames = max(frames, max(begun, default=0) + 1)
        missing = [each for each in range(frames) if each not in finished]
        was_whole = before.get("complete") and before.get("frames") == frames
        # Restored files have the bytes that the bag was made from.
        needs_bag = has_bag and not (was_whole and all((output.path / "bag" / each).exists() for each in BAG_FILES))
        is_current = was_whole and not missing
        if not is_current:
            output.declare(frames, complete=False)
        scans_share, done, causes = 1 - _BAG_SHARE * needs_bag, 0, _Causes()
        with closing(_written(maker, missing, scheduler or min(workers, len(missing)), output)) as new:
            for made in new:
                if made:
                    causes.add(made)
                    done += 1
                progress(scans_share * (len(finished) + done) / frames)
        refusals = output.refusals()
        if needs_bag:
            kept = [each for each in range(frames) if each not in refusals]
            read = _read(output, kept, lambda share: progress(scans_share + _BAG_SHARE * share))
            with output.drafting(output.path / "bag") as draft:
                write_bag(draft, read, maker.scanner.profile, maker.options.layout, description["stage"]["up_axis"])
        if not is_current:
            output.declare(frames, complete=True)
    return Captured(Path(folder), frames, done, refusals, (*causes.notes(), *_stage_notes(maker, frames)))


def _written(maker: FrameMaker, indices: list[int], workers: int | str, output: Folder) -> Generator[Made | None]:
    """Each frame once it is in the folder, and None now and then while waiting for workers."""
    if workers != 1 and indices:
        from .workers import made_by_workers

        stage = StageCopy.of(maker.scanner.scene.stage)
        with closing(made_by_workers(stage, maker.options, indices, workers)) as frames:
            yield from (made and output.add(made) for made in frames)
        return
    with ThreadPoolExecutor(1, "lidar-profiles writer") as writer:  # a frame is written while the next is traced
        writing = None
        for scanned in map(maker.scan, indices):
            if writing:
                yield writing.result()
            writing = writer.submit(lambda encode: output.add(encode()), scanned)
        if writing:
            yield writing.result()


def _read(output: Folder, indices: list[int], progress: Callable[[float], None]) -> Iterator[Frame]:
    for done, index in enumerate(indices, 1):
        yield read_frame(output.frame(index))
        progress(done / len(indices))


class _Causes:
    """What users should hear about the frames of this run."""

    _WORDING = (
        ("empty", "no points; run `lidar-profiles check` on the stage"),
        ("first-frame", "no skew, as there is no previous frame to measure a velocity from"),
        ("cut", "no skew, as the sensor jumps there"),
        ("instant", "no skew, as the prim is an instant lidar"),
    )

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def add(self, made: Made) -> None:
        if made.files:
            for cause in (made.record["motion"].get("refused", ""), "" if made.record["points"] else "empty"):
                self._counts[cause] += 1
                self._first[cause] = min(made.index, self._first.get(cause, made.index))

    def notes(self) -> Iterator[str]:
        for cause, wording in self._WORDING:
            if count := self._counts[cause]:
                yield f"Frame {self._first[cause]} {f'and {count - 1:,} more have' if count > 1 else 'has'} {wording}."


def _stage_notes(maker: FrameMaker, frames: int) -> Iterator[str]:
    scanner, until_s = maker.scanner, maker.motion.moves_until_s
    raw = RawLidar(scanner.scene.stage.GetPrimAtPath(scanner.path))
    if (raw["output_frame"], raw["motion_compensation"]) != ("SENSOR", "NONCOMPENSATED"):
        yield "Points are in the sensor frame and not compensated, whatever the prim's output settings say."
    if not maker.motion.is_animated and maker.options.motion != "off":
        yield f"{scanner.path} is not animated, so its own motion adds no skew."
    if until_s is not None and (frames - 1) / scanner.profile.rate_hz > until_s + 1e-6:
        yield f"The lidar's animation ends after {max(until_s, 0):g} s; it stands still in later frames."
    yield from maker.notes[:_MOST_NOTES]
    if len(maker.notes) > _MOST_NOTES:
        yield f"{len(maker.notes) - _MOST_NOTES:,} more prims are left out; `Scanner.skipped` lists them."
