"""Several lidars from one ROS 2 node, with their static transforms and the clock."""

from collections.abc import Sequence
from typing import Any

from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..core.poses import places_of
from ..formats import ros_messages
from ..prims.graphs import GraphPublisher, graph_publishers, require_free_topic
from ..robot.body import BodyFinder
from ..robot.robot import robot_of
from ..robot.tf import StaticTransform, lidar_transform, merged_transforms
from .clock import SimulationClock
from .publisher import BufferPublisher
from .ros import close_node, message_class, open_node, ros_module


class RobotPublisher:
    """One node that publishes lidars from their RTX buffers. `lidars` has each one's publisher, by its path."""

    def __init__(self) -> None:
        tf_class, qos = message_class(ros_messages.TF), ros_module("rclpy.qos")
        self.lidars: dict[Sdf.Path, BufferPublisher] = {}
        self._transforms: dict[Sdf.Path, StaticTransform] = {}
        self._node = open_node()
        self.clock = SimulationClock(self._node)
        latched = qos.QoSProfile(depth=1, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        self._tf = self._node.create_publisher(tf_class, ros_messages.STATIC_TF_TOPIC, latched)

    def add(
        self,
        lidar: Usd.Prim,
        *,
        tf: bool = True,
        finder: BodyFinder | None = None,
        graphs: Sequence[GraphPublisher] | None = None,
        **options: Any,
    ) -> BufferPublisher:
        """Start a lidar's topic and, with `tf`, its frame's transform. The options are `BufferPublisher`'s.

        Give `finder` and the stage's `graphs` to share them among its lidars.
        """
        path, robot = lidar.GetPath(), robot_of(lidar, finder)
        self.remove(path)
        added = BufferPublisher(lidar, **{"node": self._node, "clock": self.clock, "robot": robot, **options})
        try:
            topic, sensor = added.publisher.topic, added.sensor
            for other in (other for other, each in self.lidars.items() if each.publisher.topic == topic):
                raise LidarError(f"{other} is published on {topic} already; give {path} another `topic=`.")
            require_free_topic(graph_publishers(lidar.GetStage()) if graphs is None else graphs, topic)
            if tf:
                if sensor.frame_pose is None:
                    raise LidarError(sensor.problem)
                if transform := lidar_transform(robot, lidar, added.publisher.frame_id, sensor.frame_pose):
                    self._publish_transforms(self._transforms | {path: transform})
        except BaseException:
            added.close()
            raise
        self.lidars[path] = added
        return added

    def remove(self, path: Sdf.Path) -> None:
        if path in self.lidars:
            self.lidars.pop(path).close()
            self._transforms.pop(path, None)

    def close(self) -> None:
        self.clock.close()
        close_node(self._node)

    def _publish_transforms(self, transforms: dict[Sdf.Path, StaticTransform]) -> None:
        """All in one message, because a late subscriber gets only the last one."""
        stamped = [
            ros_messages.transforms(0, parent, [(child, places_of(pose).tolist())]).transforms[0]
            for parent, child, pose in merged_transforms(transforms.values())
        ]
        message = ros_messages.message(ros_messages.TF, stamped)
        self._tf.publish(bytes(ros_messages.serialised(message, ros_messages.TF)))
        self._transforms = transforms
