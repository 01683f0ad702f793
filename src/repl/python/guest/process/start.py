"""Loads the guest package, then serves the host (`start.py serve BYTES`) or describes this Python (`start.py probe`).

Any version of Python can parse this file, so that an old one gets as far as the message.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("it is Python " + sys.version.split()[0] + ", and 3.11 or later is needed")
# This script's folder, whose modules agent code must not find under their bare names.
if not sys.flags.safe_path:
    del sys.path[0]

import os
from importlib import import_module, util

folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
spec = util.spec_from_file_location("_jaz", folder + "/__init__.py", submodule_search_locations=[folder])
sys.modules["_jaz"] = util.module_from_spec(spec)
# The folder belongs to the package manager, so no bytecode is cached there.
keeps_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
engine = import_module("_jaz.process.engine")
if sys.argv[1] == "probe":
    import_module("_jaz.process.probe").report()
else:
    sys.dont_write_bytecode = keeps_no_bytecode
    memory_bytes, sys.argv = int(sys.argv[2]), [""]
    engine.serve(memory_bytes)
