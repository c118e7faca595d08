"""What `k2.version` tells about a build, for recipes that log it."""

import ctcgraph

# Recipes compare this with the releases of k2, so it leads with the one that we are held against.
__version__ = f"1.23.4+ctcgraph.{ctcgraph.__version__}"
__build_type__ = "ctcgraph"
__git_sha1__ = ""
__git_date__ = ""
