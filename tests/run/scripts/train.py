"""Trains a small model on both devices, and prints the losses. The argument `compiled` compiles it for the GPU."""

import copy
import json
import sys

import torch
from torch import nn

torch.manual_seed(0)
first = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 8))
inputs, targets = torch.randn(16, 32), torch.randn(16, 8)
printed = {}
for device in ("cpu", "cuda"):
    model, x, y = copy.deepcopy(first).to(device), inputs.to(device), targets.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    if device == "cuda" and "compiled" in sys.argv:
        model = torch.compile(model)
    for _ in range(5):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        printed.setdefault(device, []).append(loss.item())

printed["peak_bytes"] = torch.cuda.max_memory_allocated()
try:
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    printed["out_of_memory"] = True
print(json.dumps(printed))
