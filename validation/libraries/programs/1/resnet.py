"""A training step of ResNet-18 in mixed precision, with the channels last."""

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.resnet18().cuda().to(memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images = torch.randn(32, 3, 224, 224).cuda().to(memory_format=torch.channels_last)
labels = torch.randint(1000, (32,)).cuda()
for _ in range(2):
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.3f}")
