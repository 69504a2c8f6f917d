"""The snippets cannot run in Isaac Sim here, so they run against mocks, and are compared with its real source."""

import ast
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from pxr import Sdf

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.api import isaac_snippet
from omni.lidar_profiles.formats.gmo import gmo_bytes
from omni.lidar_profiles.scan import Scanner
from tests.rtx.renderer import room_with


def run(snippet, **modules):
    """Run it with every import but numpy mocked; gives its variables."""
    modules = {name: modules.get(name, MagicMock()) for name in ("omni", "carb", "usdrt", "isaacsim")}

    def fake_import(name, _globals, _locals, members, _level):
        root, *path = name.split(".")
        if root not in modules:
            return __import__(name, fromlist=members)
        module = modules[root]
        for part in path if members else ():
            module = getattr(module, part)
        return module

    printed = []
    builtins = {"__import__": fake_import, "print": lambda *_: printed.append(sys._getframe(1).f_locals["xyz"])}
    variables = {"__builtins__": vars(sys.modules["builtins"]) | builtins, "printed": printed}
    exec(snippet, variables)
    return variables


@pytest.mark.parametrize(("coordinates", "xyz"), [("SPHERICAL", [0, np.sqrt(3), 1]), ("CARTESIAN", [90, 30, 2])])
def test_the_isaac_6_writer_decodes_the_prims_coordinates(stage, coordinates, xyz):
    prim = create_lidar(stage, "/Robot/Head", load_profile("custom"))
    prim.GetAttribute("omni:sensor:Core:elementsCoordsType").Set(coordinates)
    omni, isaacsim = MagicMock(), MagicMock()
    omni.replicator.core.Writer = object
    scan = SimpleNamespace(numElements=1, x=np.array([90]), y=np.array([30]), z=np.array([2]))
    isaacsim.sensors.experimental.rtx.parse_generic_model_output_data.return_value = scan
    variables = run(isaac_snippet(prim, "python"), omni=omni, isaacsim=isaacsim)
    variables["LidarPoints"]().write({"renderProducts": {"a": {"GenericModelOutput": {"data": b""}}}})
    np.testing.assert_allclose(variables["printed"], [[xyz]], atol=1e-12)
    assert variables["Lidar"].call_args.args == ("/Robot/Head",)


@pytest.mark.nvidia
@pytest.mark.parametrize("coordinates", ["SPHERICAL", "CARTESIAN"])
def test_the_isaac_6_writer_gets_the_points_of_a_real_buffer(stage, decoder, coordinates):
    prim = room_with(stage, "velodyne-vlp16")
    prim.GetAttribute("omni:sensor:Core:elementsCoordsType").Set(coordinates)
    cloud, omni, isaacsim = Scanner(stage).scan(0), MagicMock(), MagicMock()
    omni.replicator.core.Writer = object
    isaacsim.sensors.experimental.rtx.parse_generic_model_output_data = decoder.getModelOutputFromBuffer
    buffer = np.frombuffer(gmo_bytes(cloud, coordinates=coordinates), np.uint8).copy()
    variables = run(isaac_snippet(prim, "python"), omni=omni, isaacsim=isaacsim)
    variables["LidarPoints"]().write({"renderProducts": {"a": {"GenericModelOutput": {"data": buffer}}}})
    np.testing.assert_allclose(variables["printed"], [cloud.xyz], atol=1e-5)


def test_the_isaac_5_snippet_renders_the_prim_and_says_if_it_needs_converting(stage):
    prim = create_lidar(stage, "/Head", load_profile("custom"))
    snippet = isaac_snippet(prim, "python", "5.1")
    assert "--target kit107" in snippet.splitlines()[0]
    assert run(snippet)["rep"].create.render_product.call_args.args[0] == "/Head"


def graph_of(snippet):
    """The graph's path, each node's type, its inputs and the wires."""
    variables = run(snippet)
    graph, edits = variables["og"].Controller.edit.call_args.args
    nodes, values, wires = (edits[getattr(variables["keys"], key)] for key in ("CREATE_NODES", "SET_VALUES", "CONNECT"))
    assert len(dict(nodes)) == len(nodes)
    return SimpleNamespace(path=graph["graph_path"], nodes=dict(nodes), values=dict(values), wires=wires)


@pytest.mark.parametrize(
    ("sensor", "form", "target", "message", "full_scan"),
    [
        ("hokuyo-ust10lx", "rotary", "kit110", "laser_scan", None),
        ("hokuyo-ust10lx", "solid-state", "kit110", "laser_scan", None),
        ("velodyne-vlp32c", "rotary", "kit107", "point_cloud", True),
    ],
)
def test_the_ros_graph_suits_the_lidar(stage, sensor, form, target, message, full_scan):
    prim = create_lidar(stage, "/Robot/Eye", load_profile(sensor, form=form), target=target)
    stage.DefinePrim("/ROS_Eye")
    graph = graph_of(isaac_snippet(prim, "ros2"))
    values = graph.values
    assert (values["Publish0.inputs:type"], values.get("Publish0.inputs:fullScan")) == (message, full_scan)
    assert (values["Publish0.inputs:frameId"], graph.path) == ("Eye", "/ROS_Eye1") and "Clock" not in graph.nodes


def test_a_laser_scan_that_would_lose_rays_is_refused(stage):
    with pytest.raises(LidarError, match=r"not centred.*ros2-driver"):
        isaac_snippet(create_lidar(stage, "/Robot/Eye", load_profile("sick-tim781", form="solid-state")), "ros2")


def test_the_graph_publishes_a_turned_sensor_in_a_turned_frame(stage):
    create_lidar(stage, "/Robot/Eye", "sick-tim781", position_m=(1, 0, 0), frame="laser")
    values = graph_of(isaac_snippet(stage, "ros2")).values
    keys = ("parentFrameId", "childFrameId", "translation", "rotation")
    laser, turned = ([values[f"Transform{number}.inputs:{key}"] for key in keys] for number in (0, 1))
    assert laser == ["base_link", "laser", pytest.approx([1, 0, 0.06246]), pytest.approx([0, 0, 0, 1])]
    # SICK counts its angles from the device's right.
    assert turned == ["laser", "laser_sensor", [0, 0, 0], pytest.approx([0, 0, -(0.5**0.5), 0.5**0.5])]
    assert values["Publish0.inputs:frameId"] == "laser_sensor"


@pytest.mark.parametrize(
    ("target", "stated", "resets"), [("kit107", None, False), ("kit107", True, True), ("kit110", None, True)]
)
def test_the_stamps_follow_the_stages_own_clock(stage, target, stated, resets):
    create_lidar(stage, "/Robot/Eye", "hokuyo-ust10lx", target=target)
    assert "Clock" in graph_of(isaac_snippet(stage, "ros2")).nodes
    clock, time = (stage.DefinePrim(f"/Graph/{name}", "OmniGraphNode") for name in ("Clock", "Time"))
    clock.CreateAttribute("node:type", Sdf.ValueTypeNames.Token).Set("isaacsim.ros2.bridge.ROS2PublishClock")
    clock.CreateAttribute("inputs:timeStamp", Sdf.ValueTypeNames.Double).AddConnection(
        "/Graph/Time.outputs:simulationTime"
    )
    if stated is not None:
        time.CreateAttribute("inputs:resetOnStop", Sdf.ValueTypeNames.Bool).Set(stated)
    graph = graph_of(isaac_snippet(stage, "ros2"))
    assert "Clock" not in graph.nodes and graph.values["Publish0.inputs:resetSimulationTimeOnStop"] is resets


@pytest.mark.nvidia
def test_the_graphs_ros_nodes_have_the_inputs_that_it_sets(stage):
    create_lidar(stage, "/Robot/Eye", "velodyne-vlp16", target="kit107")
    graph, folder = (
        graph_of(isaac_snippet(stage, "ros2")),
        Path(os.environ["ISAAC_SIM_FILES"], "exts/isaacsim.ros2.nodes"),
    )
    ros_nodes = {node: kind.rpartition(".")[2] for node, kind in graph.nodes.items() if ".ros2." in kind}
    assert len(ros_nodes) == 3
    for node, kind in ros_nodes.items():
        inputs = next(iter(json.loads(next(folder.rglob(f"Ogn{kind}.ogn")).read_text()).values()))["inputs"]
        ports = [*graph.values, *(end for _, end in graph.wires)]
        assert {port.partition(":")[2] for port in ports if port.startswith(f"{node}.")} <= inputs.keys()


def test_an_ovrtx_lidar_has_no_isaac_snippet(stage):
    with pytest.raises(LidarError, match="Convert it to kit110"):
        isaac_snippet(create_lidar(stage, "/Head", load_profile("custom"), target="ovrtx"), "python")


@pytest.mark.nvidia
def test_the_isaac_6_snippet_uses_names_that_isaac_sims_source_has(stage):
    source = Path(find_spec("sensor_checker").origin).resolve().parents[1] / "impl"
    definitions = [
        node for file in source.glob("*.py") for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
    ]
    named = {node.name: node for node in definitions if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    snippet = ast.parse(isaac_snippet(create_lidar(stage, "/Head", load_profile("custom")), "python"))
    calls = {
        node.func.id: node for node in ast.walk(snippet) if isinstance(node, ast.Call) and hasattr(node.func, "id")
    }
    assert {"LidarSensor", "parse_generic_model_output_data", "attach_writer", "detach_writer"} <= named.keys()
    for call, owner in (("Lidar", "Lidar"), ("LidarSensor", "SensorRuntime")):
        constructor = next(node for node in named[owner].body if getattr(node, "name", "") == "__init__")
        assert {each.arg for each in calls[call].keywords} <= {each.arg for each in constructor.args.kwonlyargs}


@pytest.mark.parametrize("frame", ["WORLD", "CUSTOM"])
def test_the_graph_is_refused_for_points_that_are_not_in_the_sensor_frame(stage, frame):
    lidar = create_lidar(stage, "/Robot/Eye", "velodyne-vlp16")
    lidar.GetAttribute("omni:sensor:Core:outputFrameOfReference").Set(frame)
    with pytest.raises(LidarError, match="outputFrameOfReference"):
        isaac_snippet(stage, "ros2")


@pytest.mark.parametrize(
    ("inputs", "is_taken"),
    [
        ("", True),  # the node's default topic is scan
        ('string inputs:topicName = "/scan"; string inputs:nodeNamespace = "left"', True),
        ('string inputs:nodeNamespace = "left"', False),
        ("bool inputs:enabled = 0", False),
    ],
)
def test_a_topic_that_a_saved_graph_publishes_gets_no_second_stream(stage, inputs, is_taken):
    stage.GetRootLayer().ImportFromString(f"""#usda 1.0
        def OmniGraphNode "Product" {{
            token node:type = "isaacsim.core.nodes.IsaacCreateRenderProduct"
            rel inputs:cameraPrim = </Eye>
        }}
        def OmniGraphNode "Helper" {{
            token node:type = "isaacsim.ros2.bridge.ROS2RtxLidarHelper"
            token inputs:renderProductPath.connect = </Product.outputs:renderProductPath>
            {inputs}
        }}""")
    create_lidar(stage, "/Eye", "hokuyo-ust10lx")
    if is_taken:
        with pytest.raises(LidarError, match="/Helper publishes /Eye on /scan already"):
            isaac_snippet(stage, "ros2")
    else:
        assert graph_of(isaac_snippet(stage, "ros2")).values["Publish0.inputs:topicName"] == "/scan"


@pytest.mark.parametrize(
    ("kind", "inputs", "needs_clock"),
    [
        ("omni.isaac.ros_bridge.ROS1PublishClock", "", True),
        ("isaacsim.ros2.bridge.ROS2PublishClock", 'string inputs:nodeNamespace = "left"', True),
        ("isaacsim.ros2.bridge.ROS2PublishClock", 'string inputs:topicName = "sim_time"', True),
        ("omni.isaac.ros2_bridge.ROS2PublishClock", 'string inputs:topicName = "/clock"', False),
    ],
)
def test_only_a_clock_that_ros_2_nodes_hear_replaces_ours(stage, kind, inputs, needs_clock):
    stage.GetRootLayer().ImportFromString(
        f'#usda 1.0\ndef OmniGraphNode "Saved" {{ token node:type = "{kind}"\n{inputs}\n}}'
    )
    create_lidar(stage, "/Eye", "hokuyo-ust10lx")
    assert ("Clock" in graph_of(isaac_snippet(stage, "ros2")).nodes) == needs_clock
