"""USD meshes as triangles."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from ..core.errors import LidarError
from ..core.geometry import Geometry, Indices
from .uvs import corner_uvs

TOPOLOGY = {"faceVertexCounts", "faceVertexIndices", "holeIndices"}
_THREE = np.int32(3).tobytes()
_BATCH_CORNERS = 65_536  # few enough for the processor's cache, and for one frame of a UI


class Extras(NamedTuple):
    """What to read of a mesh besides its points and faces."""

    subsets: Sequence[Usd.Prim] = ()
    has_holes: bool = False
    uvs: Sequence[UsdGeom.Primvar | None] = ()  # for its own faces, and then for each subset's


def array_of(prim: Usd.Prim, name: str, time_code: float, dtype: Any) -> NDArray[Any]:
    """Empty if the attribute has no value."""
    value = prim.GetAttribute(name).Get(time_code)
    try:
        return np.asarray(() if value is None else value, dtype)
    except (TypeError, ValueError) as error:
        raise LidarError(f"its {name} does not hold numbers") from error


def read_mesh(prim: Usd.Prim, extras: Extras, time_code: float, pause: Callable[[], None]) -> Geometry:
    """Raises LidarError with the reason if the mesh cannot be drawn. `pause` is called within a large mesh."""
    points = array_of(prim, "points", time_code, np.float32)
    counts = array_of(prim, "faceVertexCounts", time_code, np.int32).ravel()
    corners = array_of(prim, "faceVertexIndices", time_code, np.int32).ravel()
    if points.shape[1:] != (3,) or not points.size or not corners.size:
        raise LidarError("it has no points or no faces")
    # For a small mesh, comparing bytes takes a fraction of the time of NumPy's sums.
    has_only_triangles = len(corners) == 3 * len(counts) and counts.tobytes() == _THREE * len(counts)
    if not has_only_triangles and (counts.sum() != len(corners) or counts.min() < 0):
        raise LidarError(f"its faces have {counts.sum():,} corners in all, but {len(corners):,} indices are given")
    if corners.view(np.uint32).max() >= len(points):
        raise LidarError(f"a face uses a point outside its {len(points):,} points")
    if not np.isfinite(points).all():
        raise LidarError("a point is not finite")
    is_plain = has_only_triangles and not (extras.subsets or extras.has_holes)
    if is_plain and not any(extras.uvs):
        return Geometry(points, corners.reshape(-1, 3))
    subset = _subset_of(prim, extras, len(counts), time_code)
    uvs = _corner_uvs(extras, counts, corners, subset, time_code) if any(extras.uvs) else None
    if is_plain:
        return Geometry(points, corners.reshape(-1, 3), None, None if uvs is None else uvs.reshape(-1, 3, 2))
    if uvs is None:
        triangles, marks = face_triangles(points, counts, corners, subset, pause)
        return Geometry(points, triangles, marks if extras.subsets else None)
    # Each corner counts as a point of its own, so that the triangles say which corners they have.
    chosen, marks = face_triangles(points[corners], counts, np.arange(len(corners), dtype=np.int32), subset, pause)
    return Geometry(points, corners[chosen], marks if extras.subsets else None, uvs[chosen])


def _subset_of(prim: Usd.Prim, extras: Extras, face_count: int, time_code: float) -> Indices:
    """For each face: 0, its subset counted from 1, or -1 for a hole."""
    subset = np.zeros(face_count, np.int32)
    marked = [(source, "indices", number) for number, source in enumerate(extras.subsets, 1)]
    for source, name, mark in [*marked, (prim, "holeIndices", -1)] if extras.has_holes else marked:
        faces = array_of(source, name, time_code, np.int64)
        subset[faces[(faces >= 0) & (faces < face_count)]] = mark
    return subset


def _corner_uvs(
    extras: Extras, counts: Indices, corners: Indices, subset: Indices, time_code: float
) -> NDArray[Any] | None:
    """None if some do not fit."""
    primvars = {primvar.GetName(): primvar for primvar in extras.uvs if primvar}
    uvs = None
    for name, primvar in primvars.items():
        if (own := corner_uvs(primvar, counts, corners, time_code)) is None:
            return None
        users = [number for number, used in enumerate(extras.uvs) if used and used.GetName() == name]
        uvs = own if uvs is None else np.where(np.repeat(np.isin(subset, users), counts)[:, None], own, uvs)
    return uvs


def face_triangles(
    points: NDArray[Any], counts: Indices, corners: Indices, subset: Indices, pause: Callable[[], None] = lambda: None
) -> tuple[Indices, Indices]:
    """The triangles of faces with any number of corners, and each triangle's subset."""
    first = np.cumsum(counts) - counts
    triangles, marks = [np.empty((0, 3), np.int32)], [np.empty(0, np.int32)]
    for size in np.flatnonzero(np.bincount(counts)[3:]) + 3:
        faces = np.flatnonzero((counts == size) & (subset >= 0))
        whole = len(faces) == len(counts)
        polygons = corners.reshape(-1, size) if whole else corners[first[faces, None] + np.arange(size)]
        for number, batch in enumerate(np.array_split(polygons, polygons.size // _BATCH_CORNERS + 1)):
            if number:
                pause()
            triangles.append(_triangulated(points, batch).reshape(-1, 3))
        marks.append(np.repeat(subset[faces], size - 2))
    return np.concatenate(triangles), np.concatenate(marks)


def _triangulated(points: NDArray[Any], polygons: Indices) -> Indices:
    """Polygons × triangles × 3: a fan, unless that would fold over, as it may in a concave polygon."""
    size = polygons.shape[1]
    fan = np.array([(0, corner, corner + 1) for corner in range(1, size - 1)])
    triangles = polygons.take(fan, axis=1)
    if size == 3:
        return triangles
    corners = points.take(polygons, axis=0).T.copy()  # axis × corner × polygon
    spokes = corners[:, 1:] - corners[:, :1]
    (ax, ay, az), (bx, by, bz) = spokes[:, :-1], spokes[:, 1:]
    areas = np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
    normals = areas.sum(axis=1)
    folded = np.flatnonzero(((areas * normals[:, None]).sum(axis=0) < 0).any(axis=0))
    if size == 4:  # the other diagonal
        triangles[folded] = polygons[folded][:, (fan + 1) % 4]
        return triangles
    for face in folded:
        triangles[face] = polygons[face][_clip_ears(points[polygons[face]], normals[:, face])]
    return triangles


def _clip_ears(corners: NDArray[Any], normal: NDArray[Any]) -> list[tuple[int, int, int]]:
    axis = int(np.abs(normal).argmax())
    flat = corners[:, (axis + 1) % 3].astype(float) + 1j * np.sign(normal[axis]) * corners[:, (axis + 2) % 3]
    left, ears, at, tries = list(range(len(corners))), [], 0, 0
    while len(left) > 2:
        at %= len(left)
        ear = (left[at - 2], left[at - 1], left[at])
        # A polygon that crosses itself may have no ear; any corner then has to do.
        if tries > len(left) or _is_ear(flat[list(ear)], flat):
            ears.append(ear)
            del left[at - 1]
            tries = 0
        at, tries = at + 1, tries + 1
    return ears


def _is_ear(triangle: NDArray[Any], corners: NDArray[Any]) -> bool:
    """Points are complex numbers, and the polygon runs counter-clockwise."""
    a, b, c = triangle
    turn = ((b - a).conjugate() * (c - b)).imag
    if turn <= 0:
        return turn == 0
    covered = (corners != a) & (corners != b) & (corners != c)
    for start, end in ((a, b), (b, c), (c, a)):
        covered &= ((end - start).conjugate() * (corners - start)).imag >= 0
    return not covered.any()
