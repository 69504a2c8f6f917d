"""The panel's sections, one a file. To add one, subclass `Section` and list it in a tab here."""

from .. import live_scan
from ..tab import Tab
from ..view3d.view import View3D
from .capture import CaptureSection
from .convert import ConvertSection
from .coverage import CoverageSection
from .importing import ImportSection
from .libraries import LibrariesSection
from .motion import MotionSection
from .mount import MountSection
from .mount_search import MountSearchSection
from .noise import NoiseSection
from .output import OutputSection
from .packets import PacketsSection
from .parameters import ParametersSection
from .pattern import PatternSection
from .preflight import PreflightSection
from .preview import PreviewSection
from .recording import RecordingSection
from .ros_names import RosNamesSection
from .rtx import LiveRosSection, SelfCheckSection
from .scans import ScansSection
from .sensors import SensorsSection
from .snippets import SnippetsSection
from .sources import SourcesSection
from .verification import VerificationSection

TABS = (
    Tab(
        "Choose",
        "Find a sensor, set its parameters and create it.",
        left=(SensorsSection, ImportSection, ParametersSection),
        right=(PatternSection, ScansSection, OutputSection, NoiseSection, SourcesSection),
    ),
    Tab(
        live_scan.TAB,
        "Mount the lidar, and see what it covers.",
        pinned=View3D,
        right=(MountSection, PreviewSection, CoverageSection, MountSearchSection, ParametersSection),
    ),
    Tab(
        "Check",
        "Preflight, Motion BVH and the test range.",
        left=(MotionSection, PreflightSection),
        right=(ConvertSection, VerificationSection, SelfCheckSection),
    ),
    Tab(
        "Data",
        "Get points out, and compare with a real recording.",
        left=(CaptureSection, LiveRosSection, PacketsSection, SnippetsSection),
        right=(RosNamesSection, RecordingSection, LibrariesSection),
    ),
)
