"""A calibration laid over a model, which supplies whatever the files lack."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core.beams import Floats
from ..core.detector import RATED
from ..core.errors import LidarError
from ..core.provenance import Confidence, Provenance
from ..core.rays import wrap_deg
from ..sensors import Spec, Value
from ..sensors.detector_values import GENERIC_SOURCE
from ..sensors.kinds import KINDS, SPINNING, kind_parameters
from ..sensors.spec import CLOCKWISE_VENDORS, TABLE_COLUMNS, vendor_of
from .calibration import Calibration, ChannelSelection, Firetimes
from .models import by_channel, identify, row_channels, stray_deg

Section = dict[str, Value]

_MODE_FIGURES = ("rate_hz", "points_per_turn")
_NOTABLE_DEG = 1.0


def complete(
    found: Calibration | None,
    firetimes: Firetimes | None,
    selection: ChannelSelection | None,
    like: Spec | None,
    notes: list[str],
) -> Spec:
    model = _model(found, like, notes)
    lasers = len(by_channel(model, "elevation_deg"))
    shares_table = found is None or len(found.elevation_deg) == lasers
    if found:
        if found.mode in model.modes:
            model = replace(model, modes={found.mode: model.modes[found.mode], **model.modes})
        is_same_product = shares_table and _align(found, model, notes)
        _settle_azimuths(found, model, is_same_product, notes)
        if found.own_frame and shares_table and "vertical_offset_m" not in found.values:
            _borrow_heights(found, model, notes)
        spec = _overlaid(_named(model, found, is_same_product), found, shares_table)
        lasers = len(found.elevation_deg)
    else:
        spec = replace(model, id=_imported_id(model), text="")

    if found and "time_ns" not in found.values and not firetimes and not found.model:
        notes.append(
            f"The firing times are those of {model.id}."
            if shares_table and "time_ns" in spec.values
            else "No firing times are known for these lasers, so they fire together."
        )
    if len(spec.modes) > 1 and not (found and found.mode):
        notes.append(
            f"The file names no mode, so the first of these applies until you set one: {', '.join(spec.modes)}."
        )
    sections = {"": dict(spec.values)} | {name: dict(mode) for name, mode in spec.modes.items()}
    tables = {name: section for name, section in sections.items() if "elevation_deg" in section}
    for section in tables.values():
        if firetimes:
            _retime(section, firetimes, lasers)
        if selection:
            _select(section, selection)
        _put_in_firing_order(section, notes)
    return replace(spec, values=sections.pop(""), modes=sections)


def _model(found: Calibration | None, like: Spec | None, notes: list[str]) -> Spec:
    if like and not KINDS[like.kind].when_calibrated:
        raise LidarError(f"{like.id} does not sweep a table of lasers; give `like=` a spinning sensor, or custom.")
    if found is None:
        if like is None or not len(by_channel(like, "elevation_deg")):
            raise LidarError(
                "It has no beam angles. Import it together with its angle file, or name its model with `like=`."
            )
        return like
    if model := like or identify(found):
        how = "as asked" if like else "the model that it names" if found.family else "whose beams it matches"
        notes.append(f"What the file lacks comes from {model.id}, {how}.")
        return model
    if "rate_hz" in found.values:
        notes.append("No catalog model matches it, so its ranges and noise are generic; set them, or use `like=`.")
        why = "Noise, detection and reflectivity follow the ratings, or their estimates."
        rated = Value(RATED, Provenance(Confidence.CALIBRATION, GENERIC_SOURCE, why))
        return Spec("imported", "", "", SPINNING.id, {"response": rated})
    unmatched = f" No {' or '.join(found.vendors)} model in the catalog has these beams." if found.vendors else ""
    raise LidarError(
        f"It gives {len(found.elevation_deg)} beams, but no scan rate, points per turn or range.{unmatched} "
        'Take those from a sensor with `like=`, or start from `like="custom"` and set them.'
    )


def _align(found: Calibration, model: Spec, notes: list[str]) -> bool:
    """Whether the beams are the model's. A table that was sorted by elevation gets the model's channels back."""
    unit_deg, model_deg = found.elevation_deg, by_channel(model, "elevation_deg")
    if found.model or stray_deg(unit_deg, model_deg) <= found.match_deg:
        return True
    order = np.argsort(unit_deg)[np.argsort(np.argsort(model_deg))]
    if stray_deg(unit_deg[order], model_deg) > found.match_deg:
        notes.append(
            f"Its elevations differ from those of {model.id} by up to {np.abs(unit_deg - model_deg).max():.1f}°."
        )
        return False
    notes.append(f"Its rows are in another order than the channels of {model.id}, and were matched by elevation.")
    for name in found.values.keys() & TABLE_COLUMNS:
        found.values[name] = replace(found.values[name], value=found.values[name].value[order])
    return True


def _settle_azimuths(found: Calibration, model: Spec, is_same_product: bool, notes: list[str]) -> None:
    if "azimuth_deg" not in found.values:
        return
    given = found.values["azimuth_deg"]
    model_deg = by_channel(model, "azimuth_deg") if is_same_product else np.zeros(len(given.value))
    if not found.azimuth_sign_known and given.value.any():
        agreement = np.mean(np.sin(np.radians(given.value)) * np.sin(np.radians(model_deg)))
        vendor = vendor_of(model) if vendor_of(model) in CLOCKWISE_VENDORS else ""
        if found.vendors:
            clockwise, why = True, f"as {' and '.join(found.vendors)} files count them"
        elif abs(agreement) > np.radians(_NOTABLE_DEG / 2) ** 2:
            clockwise, why = agreement < 0, f"which agrees with {model.id}"
            if vendor and not clockwise:
                raise _unknown_sign(f"{vendor} counts them clockwise, but they fit {model.id} counter-clockwise")
        elif vendor:
            clockwise, why = True, f"as {vendor} counts them"
        elif not (is_same_product and model.vendor) and (twin := identify(replace(found, vendors=CLOCKWISE_VENDORS))):
            raise _unknown_sign(f"its elevations are those of {twin.id}, and {twin.vendor} counts azimuths clockwise")
        else:
            clockwise, why = False, "the default"
        note = f"Its azimuths were read as {'' if clockwise else 'counter-'}clockwise, {why}."
        notes.append(f"{note} A column named azimuth_cw or azimuth_ccw says otherwise.")
        found.add("azimuth_deg", 0 - given.value if clockwise else given.value, note)
    apart_deg = np.abs(wrap_deg(found.values["azimuth_deg"].value - model_deg)).max()
    if model_deg.any() and apart_deg > _NOTABLE_DEG and not found.model:
        notes.append(
            f"Its azimuth offsets differ from those of {model.id} by up to {apart_deg:.1f}°; the file's are used."
        )


def _unknown_sign(why: str) -> LidarError:
    return LidarError(
        f"Its azimuths may be clockwise or counter-clockwise: {why}. Name the column azimuth_cw if the numbers are "
        "the vendor's, or else azimuth_ccw."
    )


def _borrow_heights(found: Calibration, model: Spec, notes: list[str]) -> None:
    """The model's vertical offsets, counted from a level beam as the file's frame does, not from the housing's base."""
    elevation_deg, up_m = by_channel(model, "elevation_deg"), by_channel(model, "vertical_offset_m")
    order = np.argsort(elevation_deg)
    if level_m := round(float(np.interp(0, elevation_deg[order], up_m[order])), 5):
        notes.append(f"Its frame starts at the optical centre, {1000 * level_m:g} mm above the origin of {model.id}.")
        provenance = Provenance(Confidence.DERIVED, f"The catalog's {model.id}", notes[-1])
        found.values["vertical_offset_m"] = Value((up_m - level_m).round(9), provenance)


def _named(model: Spec, found: Calibration, is_same_product: bool) -> Spec:
    summary = f"{found.source}, completed from {model.id}." if model.values else f"{found.source}."
    spec = replace(model, summary=summary, table="one unit" if found.vendors else "nominal", text="")
    if found.model:
        vendor = found.vendors[0]
        return replace(
            spec, id=f"{vendor}-{found.model}-imported".lower(), vendor=vendor, model=found.model, market_name=""
        )
    if not is_same_product:
        return replace(spec, id="imported", vendor="", model="Imported lidar", market_name="")
    is_model_table = stray_deg(found.elevation_deg, by_channel(model, "elevation_deg")) < 1e-3
    return replace(spec, id=_imported_id(model), table=model.table if is_model_table else spec.table)


def _imported_id(model: Spec) -> str:
    return f"{model.id.removesuffix('-imported')}-imported"


def _overlaid(model: Spec, found: Calibration, shares_table: bool) -> Spec:
    """The model with the file's values. Each mode that has beam columns gets a whole table."""
    kind = KINDS[model.kind].when_calibrated
    columns = {name: entry for name, entry in found.values.items() if name in TABLE_COLUMNS}
    figures = {name: entry for name, entry in found.values.items() if name in kind_parameters(kind)}
    pinned = {name: figures.pop(name) for name in _MODE_FIGURES if name in figures and model.modes}
    allowed = {*kind_parameters(kind), *(TABLE_COLUMNS if shares_table else ())} - figures.keys()
    allowed -= _superseded(found, model)

    def overlay(section: Mapping[str, Value], base: Section) -> Section:
        values = {name: entry for name, entry in section.items() if name in allowed}
        if not shares_table or not values.keys() & TABLE_COLUMNS:
            return values
        values = {name: entry for name, entry in base.items() if name in TABLE_COLUMNS} | values
        channel = row_channels(values)
        return values | {name: replace(entry, value=entry.value[channel]) for name, entry in columns.items()}

    base = {name: entry for name, entry in model.values.items() if name in allowed}
    values = overlay(base, {}) | figures | ({} if shares_table else columns)
    modes = {name: overlay(mode, base) for name, mode in model.modes.items()}
    if pinned:
        own = {name: replace(entry, choices=(entry.value,)) for name, entry in pinned.items()}
        first = modes.pop(found.mode, {}) | own
        modes = {found.mode: first} | modes
    return replace(model, kind=kind, values=values, modes=modes)


def _superseded(found: Calibration, model: Spec) -> set[str]:
    """The model's values that would contradict the file's, or count an offset twice."""
    names = set()
    if found.values.keys() & {"horizontal_offset_m", "vertical_offset_m"}:
        names |= {"beam_origin_m", "range_from"}
    if "beam_origin_m" in found.values:
        names |= {"horizontal_offset_m", "distance_correction_m"}
    if found.own_frame:
        names |= {"start_azimuth_deg", "front_azimuth_deg"}
    return names


def _retime(table: Section, firetimes: Firetimes, lasers: int) -> None:
    """Take the times from the file's sequence that fires this table's channels, and is the nearest to it."""
    channel = row_channels(table)
    state = np.broadcast_to(table["state"].value if "state" in table else 0, channel.shape)
    state = np.unique(state, return_inverse=True)[1]
    listed = max((int(offered.channel.max(initial=-1)) for offered in firetimes.sequences), default=-1) + 1
    if listed != lasers:
        raise LidarError(
            f"The firing times are for {listed} channels and the angles for {lasers}; use one model's files."
        )
    offers: list[Floats] = []
    for sequence in firetimes.sequences:
        by_state = np.full((sequence.state.max(initial=0) + 1, lasers), np.nan)
        by_state[sequence.state, sequence.channel] = sequence.time_ns
        if np.isfinite(time_ns := by_state[state % len(by_state), channel]).all():
            offers.append(time_ns)
    if not offers:
        raise LidarError("The firing times leave out channels that this model fires; use one model's files.")
    old_ns = table["time_ns"].value if "time_ns" in table else 0
    time_ns = min(offers, key=lambda offer_ns: float(np.ptp(offer_ns - old_ns)))
    provenance = Provenance(Confidence.DIRECT, firetimes.source, "Each channel's firing time, from the first firing.")
    table["time_ns"] = Value(time_ns - time_ns.min(), provenance)


def _select(table: Section, selection: ChannelSelection) -> None:
    channel = row_channels(table)
    state = np.unique(table["state"].value, return_inverse=True)[1] if "state" in table else 0 * channel
    kept = np.zeros(len(channel), bool)
    for index, chosen in enumerate(selection.channels):
        kept |= (state == index) & np.isin(channel, chosen)
    if state.max() + 1 != len(selection.channels) or kept.sum() != sum(map(len, selection.channels)):
        raise LidarError(
            "The channel selection names loops or channels that this model does not fire; it is a QT128's."
        )
    _take_rows(table, np.flatnonzero(kept))


def _put_in_firing_order(table: Section, notes: list[str]) -> None:
    channel = row_channels(table)
    if "time_ns" not in table:
        return
    times = table["time_ns"]
    if (first_ns := np.min(times.value)) < 0:
        note = f"Its firing times start at {first_ns:,.0f} ns, and were shifted to start at 0."
        notes.append(note)
        table["time_ns"] = Value(times.value - first_ns, replace(times.provenance, derivation=note))
    keys = [channel, times.value, table["state"].value if "state" in table else 0]
    _take_rows(table, np.lexsort(np.broadcast_arrays(*keys)))


def _take_rows(table: Section, rows: np.ndarray) -> None:
    channel = row_channels(table)
    table.setdefault("channel", Value(channel, replace(table["elevation_deg"].provenance, derivation="From 0.")))
    for name in table.keys() & TABLE_COLUMNS:
        table[name] = replace(table[name], value=np.broadcast_to(table[name].value, channel.shape)[rows])
