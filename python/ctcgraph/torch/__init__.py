"""CTC, LF-MMI and transducer losses and forced alignment for any PyTorch 2.x. Tensors are shared, not copied.

CUDA tensors are scored on their own GPU and its current stream, in memory from PyTorch's allocator.
Tensors on any other device are scored on the CPU, and the results and the gradient come back to
them. Half and bfloat16 are scored in float32, which is then the type of the loss.
"""

from ..results import TokenSpan
from ._align import align, decode, forced_align, merge_tokens
from ._data import Batch, CorpusDataset
from ._fused import joiner_loss
from ._install import install
from ._loss import CTCLoss, ctc_loss, graph_loss, mmi_loss
from ._nemo import RNNTLossNumba, TDTLossNumba
from ._rnnt import RNNTLoss, rnnt_loss
from ._tdt import tdt_loss
from ._transducer import TransducerDecoder, TransducerStream

__all__ = [
    "Batch",
    "CTCLoss",
    "CorpusDataset",
    "RNNTLoss",
    "RNNTLossNumba",
    "TDTLossNumba",
    "TokenSpan",
    "TransducerDecoder",
    "TransducerStream",
    "align",
    "ctc_loss",
    "decode",
    "forced_align",
    "graph_loss",
    "install",
    "joiner_loss",
    "merge_tokens",
    "mmi_loss",
    "rnnt_loss",
    "tdt_loss",
]
