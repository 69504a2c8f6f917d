"""Why a lidar will give no points, or wrong ones, and how to put it right."""

from .check import cautions, cautions_in_steps, check_in_steps, check_stage, require_sound
from .findings import Finding, Report, Severity
from .fix import fix_in_steps, fix_stage, preview_fixes, preview_in_steps
from .validation import register_validator

__all__ = [
    "Finding",
    "Report",
    "Severity",
    "cautions",
    "cautions_in_steps",
    "check_in_steps",
    "check_stage",
    "fix_in_steps",
    "fix_stage",
    "preview_fixes",
    "preview_in_steps",
    "register_validator",
    "require_sound",
]
