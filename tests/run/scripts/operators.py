"""Prints how far operators that call libraries are from the CPU, in their results and their gradients."""

import json

import torch
from torch.nn import functional

torch.manual_seed(0)
BF16 = torch.bfloat16
attention = functional.scaled_dot_product_attention
CASES = {
    "mm": (torch.mm, [(5, 7), (7, 3)], torch.float32),
    "linear": (functional.linear, [(5, 8), (16, 8), (16,)], BF16),
    "bmm": (torch.bmm, [(2, 5, 7), (2, 7, 3)], torch.half),
    "mv": (torch.mv, [(5, 7), (7,)], torch.float32),
    "dot": (torch.dot, [(7,), (7,)], torch.float32),
    "conv": (lambda x, w: functional.conv2d(x, w, None, 2, 1, 1, 2), [(2, 4, 9, 9), (6, 2, 3, 3)], torch.float32),
    "norm": (lambda x, w, b: functional.batch_norm(x, None, None, w, b, True), [(2, 4, 5, 5), 4, 4], torch.float32),
    "causal": (lambda *x: attention(*x, is_causal=True), [(2, 2, 64, 64)] * 3, BF16),
    "grouped": (lambda *x: attention(*x, enable_gqa=True), [(2, 4, 64, 64), *[(2, 2, 128, 64)] * 2], BF16),
}


def results(operator, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    output = operator(*inputs)
    output.backward(torch.arange(output.numel()).cos().reshape(output.shape).to(output))
    return [x.detach().cpu().float() for x in (output, *(x.grad for x in inputs))]


differences = {}
for name, (operator, shapes, dtype) in CASES.items():
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    pairs = zip(
        results(operator, [x.float() for x in inputs]), results(operator, [x.cuda() for x in inputs]), strict=True
    )
    worst = max(((wanted - got).abs().max() / wanted.abs().max()).nan_to_num(1).item() for wanted, got in pairs)
    differences[name] = worst, 1e-5 if dtype == torch.float32 else 2e-2

# With the identity for its values, attention gives its weights. Their columns' sums are the values' gradient.
zeros = torch.zeros(1, 1, 64, 64).to("cuda", BF16)
values = torch.eye(64)[None, None].to("cuda", BF16).requires_grad_()
weights = attention(zeros, zeros, values, dropout_p=0.25)
weights.backward(torch.ones(weights.shape).to(weights))
weights, gradient = weights.detach().cpu().float(), values.grad.cpu().float()
differences["dropped"] = abs((weights == 0).float().mean().item() - 0.25), 0.03
differences["kept"] = abs(weights.max().item() * 64 * 0.75 - 1), 0.01
differences["same mask"] = (weights.sum(2) - gradient[..., 0]).abs().max().item(), 0.01
print(json.dumps(differences))
