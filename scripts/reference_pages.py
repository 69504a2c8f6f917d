"""Write the reference pages of the commands, Python and Kit: `python -m scripts.reference_pages`."""

import argparse
import ast
import inspect
import re
from collections import defaultdict
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path

import omni.lidar_profiles as package
from omni.lidar_profiles.cli import make_parser

CHECKOUT = Path(__file__).parents[1]
_GENERATED = "This page is generated from the code by `python -m scripts.reference_pages`."
_TOPICS = {  # by the package that a name comes from
    "Sensors and profiles": ("core", "sensors", "importers"),
    "Stages and robots": ("usd", "robot"),
    "Making and editing lidars": ("api", "prims"),
    "Checking": ("preflight", "verify"),
    "Scanning": ("scan", "engine", "analysis"),
    "Datasets, ROS and packets": ("datasets", "formats", "live", "streaming"),
    "Recordings": ("calibrate",),
    "Isaac Lab": ("isaac_lab",),
}
_LONGEST_LINE = 100


def commands_page() -> str:
    lines = ["# Commands", "", f"{_GENERATED} [The command line](cli.md) has what all commands share.", ""]
    for name, parser in make_parser()[1].items():
        lines += [f"## {name}", "", _one_line(parser.description), "", "| Argument | Meaning |", "|---|---|"]
        actions = [action for action in parser._actions if action.dest != "help" and action.help != argparse.SUPPRESS]
        lines += [f"| {_cell(_usage(action))} | {_cell(_meaning(action))} |" for action in actions]
        lines.append("")
    return "\n".join(lines)


def python_page() -> str:
    lines = ["# Python", "", f"{_GENERATED} Import each name from `omni.lidar_profiles`.", ""]
    topic_of = {home: topic for topic, homes in _TOPICS.items() for home in homes}
    by_topic = defaultdict(list)
    for name in package.__all__:
        by_topic[topic_of[package._HOMES[name].split(".")[1]]].append(name)
    for topic in _TOPICS:
        lines += [f"## {topic}", ""]
        for name in sorted(by_topic[topic], key=str.lower):
            lines += _entry(name, getattr(package, name))
    return "\n".join(lines)


def kit_page() -> str:
    """Kit's modules load only in Kit, so their source is read."""
    lines = ["# Kit's commands and settings", "", f"{_GENERATED} [The Kit extension](kit.md) explains their use.", ""]
    module = ast.parse((CHECKOUT / "omni/lidar_profiles/kit/commands.py").read_bytes())
    lines += ["## Commands", ""]
    for command in (node for node in module.body if isinstance(node, ast.ClassDef) and node.name[0] != "_"):
        for start in (node for node in command.body if getattr(node, "name", "") == "__init__"):
            defaults = [None] * (len(start.args.args) - len(start.args.defaults)) + start.args.defaults
            pairs = list(zip(start.args.args, defaults, strict=True))[1:]
            arguments = [each.arg + (f"={ast.unparse(default)}" if default else "") for each, default in pairs]
            lines += [f"### {command.name}", "", *_call(command.name, arguments), ast.get_docstring(command), ""]
    lines += ["## Settings", "", "| Setting | Default | Meaning |", "|---|---|---|"]
    manifest = (CHECKOUT / "extension.toml").read_text(encoding="utf-8")
    for meaning, name, default in re.findall(r'^# (.*)\nexts\."omni\.lidar_profiles"\.(\w+) = (.*)', manifest, re.M):
        lines.append(f"| `/exts/omni.lidar_profiles/{name}` | `{default}` | {meaning} |")
    return "\n".join([*lines, ""])


PAGES = {"commands.md": commands_page, "python.md": python_page, "kit-commands.md": kit_page}


def _usage(action: argparse.Action) -> str:
    values = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
    values = "" if action.nargs == 0 else values if isinstance(values, str) else " ".join(values)
    words = [", ".join(action.option_strings), values + ("…" if action.nargs in ("+", "*") else "")]
    return f"`{' '.join(filter(None, words))}`"


def _meaning(action: argparse.Action) -> str:
    text = _one_line(action.help).replace("%%", "%")
    needed = " It is required." if action.required and action.option_strings else ""
    return f"{text[:1].upper()}{text[1:].rstrip('.')}.{needed}" if text else needed.strip()


def _entry(name: str, value: object) -> list[str]:
    if not callable(value):
        return [f"### {name}", "", f"The constant `{value!r}`.", ""]
    is_made_by_users = not inspect.isclass(value) or ("__init__" in vars(value) and not is_dataclass(value))
    lines = [
        f"### {name}",
        "",
        *(_call(name, _arguments(value)) if is_made_by_users else []),
        inspect.getdoc(value),
        "",
    ]
    if not inspect.isclass(value):
        return lines
    if is_made_by_users and value.__init__.__doc__:
        lines += [inspect.cleandoc(value.__init__.__doc__), ""]
    members = [*_field_rows(value), *_method_rows(value)]
    return lines + (["| Member | Meaning |", "|---|---|", *members, ""] if members else [])


def _field_rows(cls: type) -> list[str]:
    """A field's meaning is the comment at the end of its line."""
    source = "".join(map(inspect.getsource, _our_classes(cls)))
    comments = dict(re.findall(r"^    (\w+): .*?  # (.*)", source, re.M))
    names = [field.name for field in fields(cls)] if is_dataclass(cls) else getattr(cls, "_fields", ())
    return [f"| `{name}` | {_cell(comments.get(name, ''))} |" for name in names if name[0] != "_"]


def _method_rows(cls: type) -> list[str]:
    rows = []
    for name, member in _members(cls).items():
        is_property = isinstance(member, property | cached_property)
        if name[0] != "_" and (is_property or inspect.isroutine(member)) and member.__doc__:
            usage = name if is_property else f"{name}({', '.join(_arguments(getattr(cls, name)))})"
            rows.append(f"| {_cell(f'`{usage}`')} | {_cell(_one_line(member.__doc__))} |")
    return rows


def _members(cls: type) -> dict[str, object]:
    """Its own, and those that it inherits from our classes."""
    return {name: member for each in reversed(_our_classes(cls)) for name, member in vars(each).items()}


def _our_classes(cls: type) -> list[type]:
    return [each for each in cls.__mro__ if each.__module__.startswith(package.__name__)]


def _arguments(function: object) -> list[str]:
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        has_function = callable(each.default) and each.default is not each.empty  # which would print as an address
        if each.name != "self":
            words.append(f"{each.name}=..." if has_function else str(each.replace(annotation=each.empty)))
    return words


def _call(name: str, arguments: list[str]) -> list[str]:
    lines = [f"{name}("]
    for argument in arguments:
        if len(lines[-1]) + len(argument) > _LONGEST_LINE:
            lines[-1:] = [lines[-1].rstrip(), "    "]
        lines[-1] += f"{argument}, "
    lines[-1] = lines[-1].removesuffix(", ") + ")"
    return ["```text", *lines, "```", ""]


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


if __name__ == "__main__":
    for file, page in PAGES.items():
        (CHECKOUT / "docs/reference" / file).write_text(page(), encoding="utf-8")
