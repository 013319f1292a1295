"""Lists what a program may rely on in a workspace's public crates, from rustdoc's JSON.

Each fact is a name and a value, such as a function's path and its signature. A later version is
compatible if it has every fact of the release with the same value. So what an addition would
break is a fact too: the list of an exhaustive enum's variants, of a struct literal's fields, and
of a trait's required items.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = Any
# An item's kind and the path of its definition. Unlike an id, it is the same in each crate's JSON.
Definition = tuple[str, ...]
Fact = tuple[str, str]

FORMAT_VERSION = 57
UNSTABLE_TRAITS = {"Freeze", "UnsafeUnpin", "TrivialClone"}


@dataclass(frozen=True)
class Item:
    """An item, with the JSON of the crate in which its ids are valid."""

    crate: Json
    id: int

    @property
    def data(self) -> Json:
        return self.crate["index"][str(self.id)]

    @property
    def kind(self) -> str:
        return str(next(iter(self.data["inner"])))

    @property
    def inner(self) -> Json:
        return self.data["inner"][self.kind]

    @property
    def name(self) -> str:
        return str(self.data["name"])

    @property
    def definition(self) -> Definition:
        summary = self.crate["paths"][str(self.id)]
        return (summary["kind"], *summary["path"])

    def members(self, ids: list[int | None]) -> list["Item"]:
        """Those of the items that are documented."""
        index = self.crate["index"]
        return [Item(self.crate, i) for i in ids if i is not None and str(i) in index]


class Surface:
    """The documented API of the crates in `public`, wherever in the workspace it is defined."""

    def __init__(self, folder: Path, public: list[str]) -> None:
        self.crates = {
            f.stem: json.loads(f.read_bytes()) for f in folder.glob("*.json")
        }
        self.definitions: dict[Definition, Item] = {}
        for name, crate in self.crates.items():
            if crate["format_version"] != FORMAT_VERSION:
                raise SystemExit(
                    f"{name}.json is not of format {FORMAT_VERSION}: update {__file__}"
                )
            for key, summary in crate["paths"].items():
                if summary["crate_id"] == 0 and key in crate["index"]:
                    item = Item(crate, int(key))
                    self.definitions[item.definition] = item

        self.exports: list[tuple[str, Item]] = []
        for name in public:
            if name in self.crates:
                root = Item(self.crates[name], self.crates[name]["root"])
                self.exports.extend(self.walk(name, root, ()))
        self.exports.sort(key=lambda export: (export[0].count("::"), export[0]))
        # What facts call each exported item: its shortest path.
        self.names = {item.definition: path for path, item in reversed(self.exports)}

    def adopt_names(self, release: "Surface") -> None:
        """Calls each type what the release calls it, so that moving its definition changes no fact."""
        released = {(path, kind) for (kind, *_), path in release.names.items()}
        for path, item in self.exports:
            if (path, item.definition[0]) in released:
                self.names[item.definition] = path

    def resolve(self, reference: Item) -> Item:
        """The item in the JSON of the crate that defines it, if that is in the workspace."""
        return self.definitions.get(reference.definition, reference)

    def walk(
        self, path: str, item: Item, parents: tuple[Definition, ...]
    ) -> Iterator[tuple[str, Item]]:
        yield path, item
        if (
            item.definition in self.definitions
            and item.kind == "module"
            and item.definition not in parents
        ):
            for name, child in self.children(item):
                yield from self.walk(
                    f"{path}::{name}", child, (*parents, item.definition)
                )

    def children(self, parent: Item) -> Iterator[tuple[str, Item]]:
        for child in parent.members(
            parent.inner.get("items") or parent.inner.get("variants", [])
        ):
            if child.kind == "use":
                if child.inner["id"] is None:
                    continue
                target = Item(child.crate, child.inner["id"])
                if child.inner["is_glob"]:
                    yield from self.children(
                        target
                        if str(target.id) in target.crate["index"]
                        else self.resolve(target)
                    )
                elif str(target.id) in target.crate["paths"]:
                    yield child.inner["name"], self.resolve(target)
            elif str(child.id) in child.crate["paths"]:
                yield child.name, child

    def facts(self) -> dict[str, str]:
        facts: dict[str, str] = {}
        for path, item in self.exports:
            kind, crate, *_ = item.definition
            if item.definition in self.definitions:
                facts.update(self.describe(path, item))
            elif crate not in self.crates:
                facts[f"{kind} {path}"] = "::".join(item.definition[1:])
        return facts

    def describe(self, path: str, item: Item) -> Iterator[Fact]:
        """The facts about an item and its members."""
        kind, inner = item.kind, item.inner
        title = f"{kind} {path}"
        for attribute in item.data["attrs"]:
            if isinstance(attribute, dict) and "repr" in attribute:
                yield f"repr of {path}", self.show(item, attribute["repr"])
        exhaustive = "non_exhaustive" not in item.data["attrs"]

        if kind == "function":
            signature = {
                **inner["sig"],
                "inputs": [type_ for _, type_ in inner["sig"]["inputs"]],
            }
            is_method = any(name == "self" for name, _ in inner["sig"]["inputs"])
            header = {**inner["header"], "is_const": False, "is_method": is_method}
            yield title, self.show(item, {**signature, **inner["generics"], **header})
            if inner["header"]["is_const"]:
                yield f"const on {path}", ""
        elif kind in ("struct", "variant", "union"):
            yield title, self.show(item, inner.get("generics"))
            yield from self.describe_fields(path, item, exhaustive)
        elif kind == "enum":
            yield title, self.show(item, inner["generics"])
            yield from self.describe_variants(path, item, exhaustive)
        elif kind == "trait":
            yield (
                title,
                self.show(
                    item,
                    {key: inner[key] for key in ("is_unsafe", "generics", "bounds")},
                ),
            )
            if inner["is_dyn_compatible"]:
                yield f"dyn {path}", ""
            members = item.members(inner["items"])
            required = sorted(
                member.name for member in members if not has_default(member)
            )
            yield f"required items of {path}", ", ".join(required)
            for member in members:
                yield from self.describe(f"{path}::{member.name}", member)
        elif kind in ("module", "macro", "proc_macro"):
            yield title, ""
        elif kind in ("constant", "assoc_const", "static"):
            yield title, self.show(item, inner["type"])
        else:
            yield title, self.show(item, inner)

        if kind in ("struct", "enum", "union", "trait"):
            for block in item.members(
                inner.get("impls") or inner.get("implementations", [])
            ):
                yield from self.describe_impl(path, block)

    def describe_fields(
        self, path: str, item: Item, exhaustive: bool
    ) -> Iterator[Fact]:
        shape = item.inner.get("kind", {"union": item.inner})
        form, body = (
            (shape, []) if isinstance(shape, str) else next(iter(shape.items()))
        )
        ids = body if isinstance(body, list) else body["fields"]
        has_private = None in ids or (
            isinstance(body, dict) and body["has_stripped_fields"]
        )
        fields = item.members(ids)
        for field in fields:
            yield from self.describe(f"{path}::{field.name}", field)
        if exhaustive and not has_private:
            yield (
                f"all fields of {path}",
                f"{form}: " + ", ".join(sorted(field.name for field in fields)),
            )

    def describe_variants(
        self, path: str, item: Item, exhaustive: bool
    ) -> Iterator[Fact]:
        variants = item.members(item.inner["variants"])
        if exhaustive and not item.inner["has_stripped_variants"]:
            yield (
                f"all variants of {path}",
                ", ".join(sorted(variant.name for variant in variants)),
            )
        can_be_cast = all(variant.inner["kind"] == "plain" for variant in variants)
        value = -1
        for variant in variants:
            yield from self.describe(f"{path}::{variant.name}", variant)
            stated = variant.inner["discriminant"]
            value = int(stated["value"]) if stated else value + 1
            if can_be_cast:
                yield f"discriminant of {path}::{variant.name}", str(value)

    def describe_impl(self, path: str, block: Item) -> Iterator[Fact]:
        inner = block.inner
        members = block.members(inner["items"])
        if inner["trait"] is None:
            for member in members:
                for title, value in self.describe(f"{path}::{member.name}", member):
                    yield (
                        title,
                        f"{value} {self.show(block, inner['generics'])}".strip(),
                    )
        elif (
            not inner["blanket_impl"]
            and not inner["is_negative"]
            and inner["trait"]["path"] not in UNSTABLE_TRAITS
        ):
            title = f"impl {self.show(block, inner['trait'])} for {self.show(block, inner['for'])}"
            if "internal::" not in title:
                types = {
                    member.name: member.inner["type"]
                    for member in members
                    if member.kind == "assoc_type"
                }
                # With no parameter, bounds hold or do not compile. defmt's derive lists each field's type there.
                generics = inner["generics"] if inner["generics"]["params"] else {}
                yield title, self.show(block, {**generics, **types})

    def show(self, context: Item, node: Json) -> str:
        """A type or a signature as text with no ids in it. What is empty or false is left out."""
        if isinstance(node, list):
            return (
                "[" + ", ".join(self.show(context, element) for element in node) + "]"
            )
        if not isinstance(node, dict):
            return "" if node is None else str(node)
        if "id" in node and "path" in node:
            return self.type_name(
                Item(context.crate, node["id"]), node["path"]
            ) + self.show(context, node["args"])
        if len(node) == 1 and node.keys() <= {
            "resolved_path",
            "primitive",
            "generic",
            "type",
            "angle_bracketed",
        }:
            return self.show(context, *node.values())
        shown = {key: self.show(context, value) for key, value in node.items() if value}
        text = ", ".join(f"{key}: {value}" for key, value in shown.items() if value)
        return f"{{{text}}}" if text else ""

    def type_name(self, reference: Item, as_written: str) -> str:
        if str(reference.id) not in reference.crate["paths"]:
            return "internal::" + as_written.rpartition("::")[2]
        _, crate, *rest = definition = reference.definition
        if definition in self.names:
            return self.names[definition]
        return (
            f"internal::{rest[-1]}"
            if crate in self.crates
            else "::".join([crate, *rest])
        )


def has_default(member: Item) -> bool:
    key = {"function": "has_body", "assoc_const": "value", "assoc_type": "type"}[
        member.kind
    ]
    return bool(member.inner[key])
