"""The entry point of `pythonTools`. Any Python 3 can read this file, so an old one gets a clear message."""

import os
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("pythonTools needs Python 3.11 or later, and this is " + sys.version.split()[0])

# A worker of multiprocessing imports this file again, under another name.
if __name__ == "__main__":
    # Python has put this folder first on the path, unless PYTHONSAFEPATH is set.
    if sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(__file__))
    # The package's folder may be read-only or shared, so no cache is written there.
    sys.dont_write_bytecode, given = True, sys.dont_write_bytecode
    from jaz_tools.server import serve

    sys.dont_write_bytecode = given
    del sys.path[0]
    serve()
