"""Write THIRD-PARTY-NOTICES.txt from the crates that a wheel links. Run it after `cargo update`."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
TARGETS = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]


def cargo(command):
    return subprocess.check_output(["cargo", *command.split()], cwd=ROOT, text=True)


def licence_files(crate):
    files = [
        file
        for file in sorted(Path(crate["manifest_path"]).parent.iterdir())
        if file.is_file() and file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))
    ]
    mit = [file for file in files if "MIT" in file.name.upper()]
    # Where a crate offers a choice, the wheel takes it under MIT.
    return mit if mit and "AND" not in crate["license"] and crate["license"] != "MIT" else files


targets = " ".join(f"--target {target}" for target in TARGETS)
tree = cargo(f"tree --features python --edges normal,no-proc-macro --prefix none {targets}")
linked = {tuple(line.split()[:2]) for line in tree.splitlines() if line}
texts = {}
for crate in json.loads(cargo("metadata --features python --format-version 1"))["packages"]:
    if crate["name"] != "kpca" and (crate["name"], "v" + crate["version"]) in linked:
        found = [file.read_text("utf-8").strip() for file in licence_files(crate)]
        authors = ", ".join(crate["authors"]) or "its authors"
        for text in found or [f"Copyright {authors}. The crate ships no licence text."]:
            texts.setdefault(text, []).append(
                f"{crate['name']} {crate['version']} ({crate['license']})"
            )

sections = ["\n".join([*crates, "", text]) for text, crates in texts.items()]
intro = "kpca's wheels contain these Rust crates, under the licences that follow each list."
(ROOT / "THIRD-PARTY-NOTICES.txt").write_text(
    f"\n\n{'=' * 79}\n".join([intro, *sections]) + "\n", "utf-8"
)
