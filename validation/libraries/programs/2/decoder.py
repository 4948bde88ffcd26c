"""The parts of a language model's inference: large and narrow products, attention, and sampling."""

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.manual_seed(0)
x, weights = (torch.randn(*shape, device="cuda", dtype=torch.float16) for shape in ((4096, 4096), (11008, 4096)))
for rows in (4096, 640, 128, 32, 1):
    hidden = functional.silu(functional.rms_norm(x[:rows], (4096,)) @ weights.T)
    hidden @ weights
one = torch.ones((), device="cuda")
torch._scaled_mm(x.to(torch.float8_e4m3fn), x.to(torch.float8_e4m3fn).T, one, one, out_dtype=torch.bfloat16)
torch._int_mm(x.to(torch.int8), x.to(torch.int8).T)
heads = x.view(2, 32, 2048, 128)
for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
    with sdpa_kernel(backend):
        functional.scaled_dot_product_attention(heads, heads, heads)
        functional.scaled_dot_product_attention(heads[:, :, :1], heads, heads)
chances = torch.randn(64, 50304, device="cuda").softmax(-1)
chances.topk(50)
torch.multinomial(chances.sort(descending=True).values.cumsum(-1), 1)
torch.cuda.synchronize()
