"""cuFFT, cuSPARSE and cuSOLVER, and PyTorch's own kernels for grids and scattered data."""

import torch
from torch.nn import functional

torch.manual_seed(0)
x, count = torch.randn(2048, 2048, device="cuda"), 1 << 18
torch.fft.irfft2(torch.fft.rfft2(x))
torch.fft.fft(x.double().view(-1)[:4_000_000].view(-1, 1000).cdouble())
columns = torch.randint(count, (count, 16), device="cuda").sort().values.flatten().int()
starts = torch.arange(0, 16 * count + 1, 16, device="cuda").int()
sparse = torch.sparse_csr_tensor(starts, columns, x.view(-1), (count, count))
sparse @ x.view(-1)[:count]
sparse @ x.view(count, 16)
small = x.view(-1, 64, 64)
torch.linalg.solve_triangular(
    torch.linalg.cholesky(small @ small.mT + torch.eye(64, device="cuda")), small, upper=False
)
torch.cdist(x[:, :16], x[:, :16], p=1)
image = functional.interpolate(x.view(4, 4, 512, 512), scale_factor=2, mode="bilinear")
functional.grid_sample(image, torch.rand(4, 512, 512, 2, device="cuda") * 2 - 1, align_corners=False)
functional.group_norm(functional.avg_pool2d(image, 3, 2), 2)
torch.zeros(count, device="cuda").index_add_(0, columns, x.view(-1))
torch.bincount(columns % 1000)
x.roll(5, 0).tril().nonzero()
torch.cuda.synchronize()
