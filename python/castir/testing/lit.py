"""A lit configuration that needs no CMake and no PATH."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from castir.testing.checks import llvm_tools

# A test that needs one of these says `REQUIRES: <its name>`.
_OPTIONAL_TOOLS = ("mlir-opt", "mlir-opt-22")


def configure_lit(
    config: Any,
    root: str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
) -> None:
    """Set lit's `config` up to run the .mlir files under `root`: by default, the caller's folder.

    RUN lines may use `castir-opt`, `FileCheck`, `not`, `count`, `split-file` and `%python`.
    Temporary files go under `output`, by default `root`/build/lit. `lit --param
    filecheck=COMMAND` puts another program in the place of FileCheck.
    """
    import lit.formats  # type: ignore[import-untyped]

    caller = sys._getframe(1)
    folder = Path(root or Path(caller.f_code.co_filename).parent).resolve()
    config.name = folder.name
    config.test_format = lit.formats.ShTest()
    config.suffixes = {".mlir"}
    config.excludes = {"build", "Inputs"}
    config.test_source_root = str(folder)
    config.test_exec_root = str(output or folder / "build" / "lit")

    environment = config.environment
    environment["CASTIR_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")
    environment.update({key: value for key, value in os.environ.items() if "CASTIR_" in key})
    folders = [sysconfig.get_path("scripts"), str(llvm_tools()), environment["PATH"]]
    environment["PATH"] = os.pathsep.join(folders)
    config.substitutions.append(("%python", shlex.quote(sys.executable)))
    if other := getattr(caller.f_globals.get("lit_config"), "params", {}).get("filecheck"):
        config.substitutions.append((r"(?<![\w/.-])FileCheck(?![\w/.-])", other))
    config.available_features.update(filter(shutil.which, _OPTIONAL_TOOLS))
