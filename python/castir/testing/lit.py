"""A lit configuration that needs no CMake and no PATH."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

# A test that needs one of these says `REQUIRES: <its name>`.
_OPTIONAL_TOOLS = ("mlir-opt", "mlir-opt-22")


def configure_lit(
    config: Any,
    root: str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
) -> None:
    """Set lit's `config` up to run the .mlir files under `root`: by default, the caller's folder.

    RUN lines may use `castir-opt`, `FileCheck`, `not` and `%python`. Temporary files go under
    `output`, by default `root`/build/lit.
    """
    import lit.formats  # type: ignore[import-untyped]

    folder = Path(root or Path(sys._getframe(1).f_code.co_filename).parent).resolve()
    config.name = folder.name
    config.test_format = lit.formats.ShTest()
    config.suffixes = {".mlir"}
    config.excludes = {"build", "Inputs"}
    config.test_source_root = str(folder)
    config.test_exec_root = str(output or folder / "build" / "lit")

    environment = config.environment
    environment.update({key: value for key, value in os.environ.items() if "CASTIR_" in key})
    environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), environment["PATH"]])
    config.substitutions += [
        ("%python", shlex.quote(sys.executable)),
        (r"(?<![\w/.-])FileCheck(?![\w/.-])", "filecheck"),
    ]
    config.available_features.update(filter(shutil.which, _OPTIONAL_TOOLS))
