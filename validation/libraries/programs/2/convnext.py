"""A training step of ConvNeXt and inference with MobileNet, in half precision with the channels first."""

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.convnext_tiny().cuda()
optimizer = torch.optim.RMSprop(model.parameters())
images, labels = torch.randn(48, 3, 160, 160).cuda(), torch.randint(1000, (48,)).cuda()
with torch.autocast("cuda", torch.float16):
    loss = torch.nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
loss.backward()
optimizer.step()
with torch.no_grad():
    scores = torchvision.models.mobilenet_v3_large().cuda().half().eval()(images.half())
print(f"loss {loss.item():.3f}, score {scores.max().item():.3f}")
