"""What `import k2` finds in the processes that `python -m ctcgraph.k2` starts."""

import sys

from ctcgraph.k2._install import install_for_launcher

if __name__ == "k2":
    # The import then gives what `install` puts in this module's place.
    del sys.modules["k2"]
    install_for_launcher()
