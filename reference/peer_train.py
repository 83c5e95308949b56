"""Take two training steps of the gated ConvNeXt-Swin network in PyTorch at batch 8, for their peak memory."""

import torch

import networks

BATCH, CLASSES = 8, 2


def main() -> None:
    model = networks.build("convnext-swin", CLASSES)
    optimiser = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        optimiser.zero_grad()
        outputs = model(networks.imagenet(torch.rand(BATCH, 1, 224, 224)))
        networks.loss(outputs, torch.arange(BATCH) % CLASSES, torch.ones(CLASSES)).backward()
        optimiser.step()


if __name__ == "__main__":
    main()
