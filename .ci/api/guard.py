"""Fails if a program written against a released workspace might not compile against today's.

Usage: guard.py RELEASE_FOLDER CURRENT_FOLDER PUBLIC_PACKAGE...
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from surface import Json, Surface


def libraries(workspace: Path, public: list[str]) -> tuple[dict[str, Json], Path]:
    """The public packages with the members that they depend on, and the target folder."""
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    metadata = json.loads(subprocess.check_output(command, cwd=workspace))
    members = {package["name"]: package for package in metadata["packages"]}
    used: dict[str, Json] = {}
    pending = list(public)
    while pending:
        name = pending.pop()
        if name in members and name not in used:
            used[name] = members[name]
            pending += [
                dependency["name"]
                for dependency in used[name]["dependencies"]
                if not dependency["kind"]
            ]
    return used, Path(metadata["target_directory"])


def document(workspace: Path, public: list[str], all_features: bool) -> Surface:
    packages, target = libraries(workspace, public)
    with tempfile.TemporaryDirectory() as scratch:
        # JSON output is unstable. Only rustdoc gets RUSTC_BOOTSTRAP, which would make cargo rebuild the macros.
        rustdoc = Path(scratch, "rustdoc")
        rustdoc.write_text(
            '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@" -Zunstable-options --output-format=json\n'
        )
        rustdoc.chmod(0o755)
        files = [target / "doc" / f"{crate_name(name)}.json" for name in packages]
        for file in files:
            file.unlink(missing_ok=True)
        # New flags each time, so that cargo never takes the HTML of an earlier run for this one's output.
        environment = {
            **os.environ,
            "RUSTDOC": str(rustdoc),
            "RUSTDOCFLAGS": f"--cap-lints=allow -L{scratch}",
        }
        command = [
            "cargo",
            "doc",
            "--quiet",
            "--lib",
            "--no-deps",
            *(f"--package={name}" for name in packages),
        ]
        subprocess.run(
            command + ["--all-features"] * all_features,
            cwd=workspace,
            env=environment,
            check=True,
        )
        for file in files:
            Path(scratch, file.name).write_bytes(file.read_bytes())
        return Surface(Path(scratch), [crate_name(name) for name in public])


def crate_name(package: str) -> str:
    return package.replace("-", "_")


def manifest_facts(workspace: Path, public: list[str], api: str) -> dict[str, str]:
    """Each feature, and the version of each outside crate whose types appear in `api`."""
    packages, _ = libraries(workspace, public)
    facts = {}
    for name, package in packages.items():
        if name in public:
            facts.update(
                {f"feature {name}/{feature}": "" for feature in package["features"]}
            )
        for dependency in package["dependencies"]:
            series = re.search(r"(0\.)*\d+", dependency["req"])
            if (
                series
                and not dependency.get("path")
                and re.search(rf"\b{crate_name(dependency['name'])}::", api)
            ):
                facts[f"dependency {dependency['name']} {series[0]}"] = ""
    return facts


def breaks(release: Path, current: Path, public: list[str]) -> list[str]:
    """One message for each fact of the release that no longer holds."""
    found: dict[str, str] = {}
    for all_features in (True, False):
        old, new = (
            document(workspace, public, all_features)
            for workspace in (release, current)
        )
        new.adopt_names(old)
        before, after = old.facts(), new.facts()
        if missing := [
            name for name in public if f"module {crate_name(name)}" not in before
        ]:
            raise SystemExit(f"the release has no library named {', '.join(missing)}")
        api = str(before)
        before |= manifest_facts(release, public, api)
        after |= manifest_facts(current, public, api)

        features = "all features" if all_features else "default features"
        print(f"{features}: compared {len(before)} facts of the release")
        for title, value in before.items():
            if title not in after:
                found.setdefault(title, f"removed ({features}): {title}")
            elif after[title] != value:
                found.setdefault(
                    title,
                    f"changed ({features}): {title}\n  was: {value}\n  now: {after[title]}",
                )
    return list(found.values())


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    if messages := breaks(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]):
        sys.exit(
            "\n".join(
                [
                    *messages,
                    "A program written against the release may no longer compile.",
                ]
            )
        )
