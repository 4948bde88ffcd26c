"""A training step of a language model of two layers, in mixed precision."""

import torch
from torch import nn

WORDS, WIDTH, LENGTH, BATCH = 8192, 1024, 1024, 4

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, activation="gelu", batch_first=True, norm_first=True)
layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
model = nn.ModuleList([nn.Embedding(WORDS, WIDTH), layers, nn.Linear(WIDTH, WORDS)]).cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
words = torch.randint(WORDS, (BATCH, LENGTH + 1)).cuda()
mask = nn.Transformer.generate_square_subsequent_mask(LENGTH).cuda()
for _ in range(2):
    with torch.autocast("cuda", torch.bfloat16):
        scores = model[2](model[1](model[0](words[:, :-1]), mask, is_causal=True))
        loss = nn.functional.cross_entropy(scores.flatten(0, 1), words[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
print(f"loss {loss.item():.3f}")
