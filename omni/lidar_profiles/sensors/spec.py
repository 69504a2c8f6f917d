"""A sensor's published figures, each with its source: what a TOML spec holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.beams import COLUMNS
from ..core.provenance import Provenance

SPEC_FORMAT = 1
FOURIER_COLUMNS = ("laser", "frequency_hz", "x_cos", "y_cos", "z_cos", "x_sin", "y_sin", "z_sin")  # kind "prisms"
TABLE_COLUMNS = ("state", *COLUMNS, *FOURIER_COLUMNS)
EVENLY_SPREAD = "evenly spread"
TABLE_ORIGINS = ("nominal", "one unit", "derived", EVENLY_SPREAD)
CLOCKWISE_VENDORS = ("Hesai", "Ouster", "RoboSense")  # their calibration files count azimuths clockwise
_KNOWN_VENDORS = (*CLOCKWISE_VENDORS, "Livox", "Velodyne")


@dataclass(frozen=True, eq=False)
class Value:
    """A figure or a beam-table column. Limits, where given, are those that the hardware offers."""

    value: Any
    provenance: Provenance
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class Spec:
    """A sensor's published figures and beam table, each with its source. A profile is generated from it."""

    id: str  # such as "velodyne-vlp16"
    vendor: str  # the maker's name
    model: str  # the product's name
    kind: str  # which generator makes the pattern
    values: Mapping[str, Value]  # figures and beam-table columns, by name
    summary: str = ""  # one line for lists
    market_name: str = ""  # if given, users see it in place of the vendor and the model
    table: str = ""  # one of TABLE_ORIGINS, where there is a beam table
    # Each mode replaces some values. The first is the default.
    modes: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)  # the values that each mode replaces
    # The file's text, for prims to carry. Empty for the bundled catalog, which a prim names by id.
    text: str = ""  # the TOML that a prim stores; empty for a spec of the catalog
    revision: int = 1  # of the bundled catalog's entry; not part of the TOML
    # Set for a prim of release 0.2 or earlier, which keeps that release's defaults for the ratings.
    has_first_defaults: bool = False  # whether it is completed with the defaults of release 0.2
    predates_realistic_noise: bool = False  # as a stored prim's `Recipe` says; not part of the TOML

    @property
    def name(self) -> str:
        return self.market_name or f"{self.vendor} {self.model}".strip()


def vendor_of(spec: Spec) -> str:
    """The vendor's usual name, such as "Ouster" for "OUSTER, Inc.". Empty if we know no conventions of theirs."""
    # A spec that was made from a prim or from Isaac Sim's JSON has no vendor, and begins a word of its name with it.
    stated = spec.vendor or spec.name
    return next((vendor for vendor in _KNOWN_VENDORS if re.search(rf"(?<![a-z])(?i:{vendor})|{vendor}", stated)), "")
