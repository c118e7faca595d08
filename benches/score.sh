worker=$(executable bench score)
python_env torch torch==2.11.0 torchaudio==2.11.0 numpy
score() { "$ENVS/torch/bin/python" benches/score.py "$worker" "$@"; }

score loss --title "Loss and gradient"
THP_MEM_ALLOC_ENABLE=1 score loss --full-lengths-only --title "The same, with huge pages for PyTorch"
score logits --title "From logits"
k2_python benches/score.py "$worker" general --full-lengths-only --title "The general kernel"
score align --title "Alignment"
score memory
