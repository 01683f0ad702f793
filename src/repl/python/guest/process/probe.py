"""Describes this Python and its packages, for the prompt. It imports none of them."""

import json
import os
import sys
from pathlib import Path

#: Listed first, and also where they were installed only as another package's dependency.
NOTABLE = (
    *("numpy", "pandas", "scipy", "polars", "pyarrow", "duckdb", "scikit_learn", "statsmodels", "matplotlib"),
    *("seaborn", "sympy", "networkx", "torch", "jax", "tensorflow", "xgboost", "pillow", "openpyxl"),
)
INSTALLERS = ("pip", "setuptools", "wheel", "uv")
MAX_PACKAGES = 30


def _module_of(name: str, info: Path) -> str:
    """The name to import, which for scikit-learn or pillow is not the package's."""
    try:
        paths = [line.split(",")[0].split("/") for line in (info / "RECORD").read_text("utf-8").splitlines()]
    except (OSError, ValueError):
        return name
    modules = [parts[0] for parts in paths if parts[1:] == ["__init__.py"] and not parts[0].startswith("_")]
    return name if name in modules or not modules else modules[0]


def report() -> None:
    found: dict[str, tuple[str, Path]] = {}
    for info in (info for folder in sys.path for info in sorted(Path(folder).glob("*.*-info"))):
        name, version, *_ = [*info.stem.lower().split("-"), ""]
        found.setdefault(name, (".".join(version.split(".")[:2]), info))
    # An installer leaves this file in a package that the user asked for by name.
    requested = sorted(name for name, (_, info) in found.items() if (info / "REQUESTED").exists())
    names = [name for name in dict.fromkeys([*NOTABLE, *requested]) if name in found and name not in INSTALLERS]
    description = {
        "version": f"{sys.version_info.major}.{sys.version_info.minor}",
        "pid": os.getpid(),
        "executable": sys.executable,
        "packages": [[_module_of(name, found[name][1]), found[name][0]] for name in names[:MAX_PACKAGES]],
    }
    # On a line of its own, since a `sitecustomize` may have printed.
    print(f"\n{json.dumps(description)}")
