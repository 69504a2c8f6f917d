"""A ROS 2 bag that is a dataset's only output, written while its frames are scanned.

No frame is stored anywhere else. A run that was stopped leaves the unfinished bag, whose chunks have checksums of their
own. The next run writes the same bytes over it from the start, and takes the sweeps from it for as long as they are
whole.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from ..analysis.losses import has_few_points
from ..formats.bag_writer import MCAP_FILE, whole_messages
from ..formats.ros_messages import Published
from ..formats.rows import as_stored
from ..formats.writer import FrameData
from .bag import Bag
from .checksums import Checksum
from .folder import Folder
from .frame_maker import EncodedFrame, FrameMaker, Sweep
from .overlap import overlapped
from .plan import SPOOL, ResumePlan
from .records import record_of
from .slam_configs import Reach

_Made = tuple[Published, EncodedFrame | None]


def lone_bag(maker: FrameMaker, plan: ResumePlan) -> Bag | None:
    """The bag, if nothing else needs the frames' files. A camera's images reach a bag only through those."""
    readers = [output for output in plan.outputs if output.reads_frames]
    if maker.options.frame_files or maker.rig.cameras or plan.done or len(readers) != 1:
        return None
    return readers[0] if isinstance(readers[0], Bag) and not readers[0].is_ros1 else None


class DirectBag:
    def __init__(
        self, bag: Bag, maker: FrameMaker, dataset: Folder, after_sweep: Callable[[EncodedFrame | None], None]
    ) -> None:
        """`after_sweep` is given each new frame, which has no files, and None for each that an earlier run made."""
        self._bag, self._maker, self._dataset, self._after_sweep = bag, maker, dataset, after_sweep
        self._unfinished = dataset.path / SPOOL / MCAP_FILE

    def write(self, root: Path, frames: int) -> dict[Path, Checksum]:
        self._unfinished.parent.mkdir(exist_ok=True)
        reach, counts = self._bag.new_reach(frames), self._maker.rig.frame_counts(frames)
        sweeps = [self._sweeps(lidar, count, reach) for lidar, count in enumerate(counts)]
        return self._bag.write_sweeps(root, frames, sweeps, reach, self._unfinished)

    def _sweeps(self, lidar: int, count: int, reach: Reach) -> Iterator[Published]:
        for published, new in overlapped(self._jobs(lidar, count, reach)):
            self._after_sweep(new)
            yield published

    def _jobs(self, lidar: int, count: int, reach: Reach) -> Iterator[Callable[[], _Made]]:
        """A few of the sweeps that are kept are scanned again, for `reach` and to see that they come out the same."""
        with closing(whole_messages(self._unfinished, self._bag.topic_of(lidar))) as kept:
            for sweep in (Sweep(lidar, frame) for frame in range(count)):
                earlier = next(kept, None)
                is_scanned = earlier is None or sweep.frame == 0 or reach.wants(*sweep)
                frame = self._maker.scan(sweep, with_path=False) if is_scanned else None
                yield partial(self._made, sweep, frame, earlier, reach)

    def _made(self, sweep: Sweep, frame: FrameData | None, earlier: bytes | None, reach: Reach) -> _Made:
        if frame is None:
            return self._bag.logged(*sweep, earlier), None
        published = self._bag.sweep(sweep.lidar, as_stored(frame.cloud), frame.own["instances"], reach)
        if earlier is None:
            return published, EncodedFrame(sweep, record_of(frame), has_few_points(frame.cloud), {}, None)
        if bytes(self._bag.serialised(published)) != earlier:
            raise self._dataset.other_build(f"Frame {sweep.frame} of {published.topic}")
        return published, None
