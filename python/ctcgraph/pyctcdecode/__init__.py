"""pyctcdecode's interface, over `ctcgraph.LmDecoder`. It needs neither pyctcdecode nor kenlm.

>>> import numpy
>>> from ctcgraph.pyctcdecode import build_ctcdecoder
>>> build_ctcdecoder(["", " ", "a", "b"]).decode(numpy.eye(4)[[2, 0, 2, 1, 3]])
'aa b'

After `install()`, `import pyctcdecode` and `import kenlm` give these modules.
"""

from ._install import install
from .alphabet import Alphabet
from .decoder import BeamSearchDecoderCTC, build_ctcdecoder
from .language_model import LanguageModel

__version__ = "0.5.0"
"""The version of pyctcdecode whose interface this is."""

__all__ = ["Alphabet", "BeamSearchDecoderCTC", "LanguageModel", "build_ctcdecoder", "install"]
