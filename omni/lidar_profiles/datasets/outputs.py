"""What is made from all frames once they are finished, such as the bag."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .checksums import Checksum
from .records import Frame, read_frame


@dataclass(frozen=True)
class Finished:
    """A dataset's frames, without the refused ones."""

    count: int  # of the first lidar's, refused ones included
    indices: Sequence[Sequence[int]]  # for each lidar
    folder_of: Callable[[int, int], Path]  # from a lidar and a frame
    after_reading: Callable[[Frame], None]

    def frames(self, lidar: int) -> Iterator[Frame]:
        """In order, one at a time. A frame's files may be gone once the next is asked for."""
        for index in self.indices[lidar]:
            frame = read_frame(self.folder_of(lidar, index))
            yield frame
            self.after_reading(frame)


class Output:
    names: tuple[str, ...]  # of its files and folders, at the top of the dataset
    reads_frames = True

    def write(self, root: Path, finished: Finished) -> Mapping[Path, Checksum] | None:
        """Put `names` into an empty folder. It may return the checksums of large files, to spare reading them."""
        raise NotImplementedError
