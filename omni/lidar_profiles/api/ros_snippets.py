"""The script that builds Isaac Sim's own ROS 2 graph for some lidars, their static transforms and the clock."""

from collections.abc import Sequence
from itertools import count

from pxr import Usd

from ..core.arrays import rounded_list
from ..core.errors import LidarError
from ..core.poses import quaternion_of, turn_about_z
from ..formats.ros_messages import LASER_SCAN
from ..preflight.context import Context
from ..preflight.rules.consumers import misbinned_rays
from ..preflight.subject import Subject
from ..prims.attributes import KIT107
from ..prims.graphs import clock_nodes, graph_publishers, require_free_topic
from ..prims.versions import PUBLISHES_SLICES
from ..robot.body import BodyFinder
from ..robot.poses import front_azimuth_deg
from ..robot.robot import robot_of
from ..robot.tf import StaticTransform, lidar_transform, merged_transforms

_GRAPH = """\
import omni.graph.core as og
import omni.kit.app
import usdrt

LIDARS = [  # prim, message, topic, frame
{lidars}]
STATIC_TRANSFORMS = [  # parent, child, position in metres, quaternion x, y, z, w
{transforms}]
PUBLISH_CLOCK = {has_clock}
RESET_TIME_ON_STOP = {resets}  # the scans' stamps and the clock must agree in this

omni.kit.app.get_app().get_extension_manager().set_extension_enabled_immediate("isaacsim.ros2.bridge", True)
nodes = [
    ("Tick", "omni.graph.action.OnPlaybackTick"),
    ("Once", "isaacsim.core.nodes.OgnIsaacRunOneSimulationFrame"),
    ("Time", "isaacsim.core.nodes.IsaacReadSimulationTime"),
]
wires = [("Tick.outputs:tick", "Once.inputs:execIn")]
values = [("Time.inputs:resetOnStop", RESET_TIME_ON_STOP)]


def add(node, kind, trigger, **inputs):
    nodes.append((node, kind))
    wires.append((trigger, f"{{node}}.inputs:execIn"))
    values.extend((f"{{node}}.inputs:{{name}}", value) for name, value in inputs.items())


for number, (prim, message, topic, frame) in enumerate(LIDARS):
    product, publish = f"Product{{number}}", f"Publish{{number}}"
    add(product, "isaacsim.core.nodes.IsaacCreateRenderProduct", "Once.outputs:step", cameraPrim=[usdrt.Sdf.Path(prim)])
    add(publish, "isaacsim.ros2.bridge.ROS2RtxLidarHelper", f"{{product}}.outputs:execOut", type=message,
        topicName=topic, frameId=frame, resetSimulationTimeOnStop=RESET_TIME_ON_STOP{full_scan})
    wires.append((f"{{product}}.outputs:renderProductPath", f"{{publish}}.inputs:renderProductPath"))
for number, (parent, child, position, quaternion) in enumerate(STATIC_TRANSFORMS):
    add(f"Transform{{number}}", "isaacsim.ros2.bridge.ROS2PublishRawTransformTree", "Tick.outputs:tick",
        topicName="/tf_static", staticPublisher=True, parentFrameId=parent, childFrameId=child, translation=position,
        rotation=quaternion)
if PUBLISH_CLOCK:
    add("Clock", "isaacsim.ros2.bridge.ROS2PublishClock", "Tick.outputs:tick", topicName="/clock")
    wires.append(("Time.outputs:simulationTime", "Clock.inputs:timeStamp"))

keys = og.Controller.Keys
og.Controller.edit(
    {{"graph_path": {graph!r}, "evaluator_name": "execution"}},
    {{keys.CREATE_NODES: nodes, keys.CONNECT: wires, keys.SET_VALUES: values}},
)
# Press Play, then: ros2 topic hz {topic}
"""


def ros_graph_snippet(lidars: Sequence[Usd.Prim], context: Context, *, with_clock: bool) -> str:
    """A stage that publishes the clock already keeps its own, and the stamps follow that one."""
    stage, rows, transforms, notes = lidars[0].GetStage(), [], list[StaticTransform | None](), []
    finder, publishers = BodyFinder(stage), graph_publishers(stage)
    for lidar in lidars:
        robot = robot_of(lidar, finder)
        sensor = robot.sensor(lidar)
        if sensor.frame_pose is None or sensor.topic is None:
            raise LidarError(sensor.problem)
        require_free_topic(publishers, sensor.topic)
        frame, is_scan, subject = sensor.frame, sensor.message_type == LASER_SCAN, Subject(lidar, context)
        if subject["output_frame"] != "SENSOR":
            raise LidarError(
                f"{sensor.prim} gives its points in the frame {subject['output_frame']}, and Isaac Sim's graph would "
                f"publish them as if they were in {frame}. Set its outputFrameOfReference to SENSOR."
            )
        if is_scan and misbinned_rays(subject):
            raise LidarError(
                f"Isaac Sim's LaserScan would lose rays of {sensor.prim}, whose solid-state field is not centred on "
                '+X. Convert it with `form="rotary"`, or publish it with `use="ros2-driver"`.'
            )
        transforms.append(lidar_transform(robot, lidar, frame, sensor.frame_pose))
        if front_deg := front_azimuth_deg(lidar):
            frame = f"{frame}_sensor"
            transforms.append(StaticTransform(sensor.frame, frame, turn_about_z(-front_deg)))
            notes.append(f"# Isaac Sim's graph cannot turn points into {sensor.frame}, so they are in {frame}.\n")
        rows.append((sensor.prim, "laser_scan" if is_scan else "point_cloud", sensor.topic, frame))
    places = [
        (parent, child, rounded_list(pose[:3, 3]), rounded_list(quaternion_of(pose)))
        for parent, child, pose in merged_transforms(filter(None, transforms))
    ]
    clocks, name = clock_nodes(stage), "Robot" if with_clock else lidars[0].GetName()
    graphs = (f"/ROS_{name}{number or ''}" for number in count())
    return "".join(notes) + _GRAPH.format(
        lidars="".join(f"    {row!r},\n" for row in rows),
        transforms="".join(f"    {place!r},\n" for place in places),
        has_clock=f"{with_clock and not clocks}{f'  # {clocks[0].GetPath()} does' if clocks else ''}",
        resets=_resets_on_stop(clocks, context),
        full_scan=", fullScan=True" if context.has(PUBLISHES_SLICES) else "",
        graph=next(graph for graph in graphs if not stage.GetPrimAtPath(graph)),
        topic=rows[0][2],
    )


def _resets_on_stop(clocks: Sequence[Usd.Prim], context: Context) -> bool:
    """As the stage's clock does, or else as this version's nodes do by default."""
    stamps = filter(None, (clock.GetAttribute("inputs:timeStamp") for clock in clocks))
    sources = (
        stamp.GetStage().GetPrimAtPath(path.GetPrimPath()) for stamp in stamps for path in stamp.GetConnections()
    )
    stated = (source.GetAttribute("inputs:resetOnStop").Get() for source in sources if source)
    return next((bool(value) for value in stated if value is not None), context.runtime.id != KIT107)
