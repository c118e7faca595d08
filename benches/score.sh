scripts/develop --release
torch_env
export PYTHONPATH=$PWD/python
score() { "$ENVS/torch/bin/python" benches/score.py "$1"; }

score loss
printf '\nThe same, with huge pages for PyTorch:\n'
THP_MEM_ALLOC_ENABLE=1 score loss
score clearing
score logits
k2_python benches/score.py general
score align
# Large blocks then always go back to the system, so freed memory hides no peak.
MALLOC_MMAP_THRESHOLD_=65536 score memory
