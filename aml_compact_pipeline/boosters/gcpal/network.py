"""Two GIN layers (Xu et al., ICLR 2019) under a projector and a classifier.

Every random number comes from a NumPy generator that the caller owns, since PyTorch's own is shared by the
seeds that train side by side.
"""

import numpy as np
import torch
from torch import Tensor, nn

from aml_compact_pipeline.boosters.gcpal.inputs import Neighbourhoods

_WIDTH = 128
_DROPPED_ONE_IN = 10


def _perceptron(inputs: int, outputs: int, rng: np.random.Generator) -> nn.Sequential:
    first, second = (
        nn.utils.skip_init(nn.Linear, inputs, _WIDTH),
        nn.utils.skip_init(nn.Linear, _WIDTH, outputs),
    )
    for layer in (first, second):
        for weights in layer.parameters():
            weights.data.copy_(torch.from_numpy(rng.uniform(-1, 1, weights.shape) / layer.in_features**0.5))
    return nn.Sequential(first, nn.ReLU(), second)


class _Layer(nn.Module):
    def __init__(self, inputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.perceptron, self.norm = _perceptron(inputs, _WIDTH, rng), nn.BatchNorm1d(_WIDTH)

    def forward(self, own: Tensor, around: Tensor, rng: np.random.Generator | None) -> Tensor:
        state = self.norm(self.perceptron(torch.addcmul(around, own, 1 + self.epsilon))).relu()
        if rng is None:
            return state
        kept = rng.integers(_DROPPED_ONE_IN, size=state.shape, dtype=np.uint8) > 0
        return state * state.new_tensor(kept * np.float32(_DROPPED_ONE_IN / (_DROPPED_ONE_IN - 1)))


class Network(nn.Module):
    def __init__(self, inputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.first, self.second = _Layer(inputs, rng), _Layer(_WIDTH, rng)
        self.projector = _perceptron(_WIDTH, _WIDTH, rng)
        self.classifier = _perceptron(_WIDTH + inputs, 1, rng)

    def embed(self, batch: Neighbourhoods, rng: np.random.Generator | None) -> Tensor:
        """`rng` is given in training alone."""
        device, (targets, places) = self.first.epsilon.device, batch.present.shape
        present, own, around = (torch.as_tensor(each, device=device) for each in batch)
        if rng is None:
            # Shapes that depend on no other target keep a target's arithmetic, and so its last bits, its own.
            states = self.first(own, around, None) * present.reshape(-1, 1)
        else:
            # Empty places must not count in the batch's statistics.
            filled = present.ravel().nonzero()[:, 0]
            states = self.first(own.index_select(0, filled), around.index_select(0, filled), rng)
            states = own.new_zeros(len(own), _WIDTH).index_copy(0, filled, states)
        itself, others = states.view(targets, places, _WIDTH).split([1, places - 1], dim=1)
        return self.second(itself[:, 0], others.sum(dim=1), rng)

    def forward(self, batch: Neighbourhoods, rng: np.random.Generator | None = None) -> Tensor:
        """Each target's log-odds."""
        embedding = self.embed(batch, rng)
        own = embedding.new_tensor(batch.own[:: batch.present.shape[1]])
        return self.classifier(torch.cat([embedding, own], dim=1))[:, 0]
