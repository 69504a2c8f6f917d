"""The saved OmniGraph nodes of a stage that publish lidars or the clock to ROS."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..usd.lookup import LIDAR_TYPE, find_prim
from ..usd.missing import stage_prims
from .legacy import CAMERA_TYPE, PHYSX_TYPE, physx_reader_targets
from .products import PRODUCT_INPUT, targets

RTX_HELPER = "RtxLidarHelper"
# By the end of a node's type: the input that takes the lidar's data, and the node's default topic.
_PHYSX_PUBLISHERS = {
    "PublishLaserScan": ("inputs:linearDepthData", "scan"),
    "PublishPointCloud": ("inputs:data", "point_cloud"),
}


class GraphPublisher(NamedTuple):
    """A node that publishes a lidar. A name is empty if another node supplies it at run time."""

    node: Usd.Prim
    lidar: Sdf.Path
    topic: str
    frame: str


def node_input(node: Usd.Prim, name: str, default: Any = None) -> Any:
    """The saved value; None if another node supplies it at run time."""
    attribute = node.GetAttribute(name)
    if attribute and attribute.GetConnections():
        return None
    return default if not attribute or attribute.Get() is None else attribute.Get()


def is_node(node: Usd.Prim, kind: str) -> bool:
    """`kind` is the end of the node's type, because its extension's name differs between versions."""
    return str(node_input(node, "node:type")).endswith(kind)


def rendered_prims(helper: Usd.Prim) -> list[Sdf.Path] | None:
    """The prims that a helper node's render product is aimed at. None if that is decided at run time."""
    source = helper.GetAttribute(PRODUCT_INPUT)
    if source and source.GetConnections():
        maker = _source_node(helper, PRODUCT_INPUT)
        cameras = targets(maker, "inputs:cameraPrim") if maker else []
        is_static = not maker or is_node(maker, "CreateRenderProduct")
        return cameras if is_static and not any(path.IsPropertyPath() for path in cameras) else None
    # A path with no prim names a product that a script makes at run time.
    product = find_prim(helper.GetStage(), node_input(helper, PRODUCT_INPUT, ""))
    return targets(product, "camera") if product else None


def graph_publishers(stage: Usd.Stage) -> list[GraphPublisher]:
    return list(filter(None, map(publisher_of, _nodes(stage))))


def clock_nodes(stage: Usd.Stage) -> list[Usd.Prim]:
    """The nodes that publish /clock to ROS 2, or whose topic is decided at run time."""
    clocks = (node for node in _nodes(stage) if is_node(node, "ROS2PublishClock"))
    return [node for node in clocks if _topic(node, "clock") in ("/clock", "")]


def publisher_of(node: Usd.Prim) -> GraphPublisher | None:
    """None unless the node is turned on, and reads a lidar of the kind that it is made for."""
    if node_input(node, "inputs:enabled") is False:
        return None
    if is_node(node, RTX_HELPER):
        for lidar in filter(None, map(node.GetStage().GetPrimAtPath, rendered_prims(node) or [])):
            if lidar.GetTypeName() in (LIDAR_TYPE, CAMERA_TYPE):
                return _publisher(node, lidar, "scan")
    for kind, (data_input, default_topic) in _PHYSX_PUBLISHERS.items():
        reader = _source_node(node, data_input) if is_node(node, kind) else None
        for lidar in physx_reader_targets(reader) if reader else ():
            if lidar.GetTypeName() == PHYSX_TYPE:
                return _publisher(node, lidar, default_topic)
    return None


def require_free_topic(publishers: Iterable[GraphPublisher], topic: str) -> None:
    """Raise if one of these nodes publishes on this topic of ROS 2."""
    for each in publishers:
        if each.topic == topic and "ROS1" not in str(node_input(each.node, "node:type")):
            raise LidarError(
                f"{each.node.GetPath()} publishes {each.lidar} on {topic} already, so that topic would carry two "
                "streams of scans. Remove that node, or give the lidar another topic, on the panel's Data tab or "
                "with `lidar-profiles update --topic`."
            )


def _nodes(stage: Usd.Stage) -> Iterator[Usd.Prim]:
    return (prim for prim in stage_prims(stage.GetPseudoRoot()) if prim.GetTypeName() == "OmniGraphNode")


def _publisher(node: Usd.Prim, lidar: Usd.Prim, default_topic: str) -> GraphPublisher:
    frame = node_input(node, "inputs:frameId", "sim_lidar") or ""
    return GraphPublisher(node, lidar.GetPath(), _topic(node, default_topic), frame)


def _topic(node: Usd.Prim, default: str) -> str:
    """As an absolute name. It is empty if it is decided at run time."""
    topic, namespace = node_input(node, "inputs:topicName", default), node_input(node, "inputs:nodeNamespace", "")
    if topic and topic.startswith("/"):
        return str(topic)
    return "/" + "/".join(filter(None, [namespace.strip("/"), topic])) if topic and namespace is not None else ""


def _source_node(node: Usd.Prim, name: str) -> Usd.Prim | None:
    connections = attribute.GetConnections() if (attribute := node.GetAttribute(name)) else []
    return (node.GetStage().GetPrimAtPath(connections[0].GetPrimPath()) or None) if connections else None
