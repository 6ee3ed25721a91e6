"""Contrastive pre-training with no labels, and then fine-tuning on the training sample."""

import math
from copy import deepcopy
from typing import cast

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from aml_compact_pipeline.boosters.gcpal.inputs import Inputs
from aml_compact_pipeline.boosters.gcpal.network import Network
from aml_compact_pipeline.boosters.samples import RowSample
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.metrics import average_precision

_BATCH, _ILLICIT_IN_BATCH = 512, 128
_RATE = 0.001
_EDGES_DROPPED, _COLUMNS_DROPPED, _TEMPERATURE = 0.3, 0.1, 0.5
_ILLICIT_WEIGHT = 5
_STEPS_A_CHECK, _PATIENCE = 40, 80
# What is validated and kept is a moving average of the weights, which evens out the noise of small batches.
_MEMORY = 0.95


def pretrain(network: Network, inputs: Inputs, settings: BoosterSettings, rng: np.random.Generator) -> None:
    """Draw a row's views together, and push those of different rows apart."""

    def view(rows: np.ndarray, *, thinned: bool) -> Tensor:
        if thinned:
            batch = inputs.around(rows, inputs.neighbours, (rng, _EDGES_DROPPED))
            dropped = rng.random(inputs.values.shape[1]) < _COLUMNS_DROPPED
            batch.own[:, dropped] = batch.around[:, dropped] = 0
        else:
            batch = inputs.around(rows, inputs.nearest)
        return functional.normalize(network.projector(network.embed(batch, rng)), dim=1)

    optimiser = torch.optim.Adam(network.parameters(), _RATE)
    for _ in range(settings.gcpal_pretraining):
        rows = rng.choice(inputs.pretrained, min(_BATCH, len(inputs.pretrained)), replace=False)
        first, second = view(rows, thinned=True), view(rows, thinned=True)
        others = [first, view(rows, thinned=False)] if settings.gcpal_third_view else [first]
        optimiser.zero_grad()
        torch.stack([info_nce(second, other) for other in others]).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()


def info_nce(one: Tensor, other: Tensor) -> Tensor:
    """The loss of picking each row's twin out of the other view, both ways (van den Oord et al., 2018)."""
    alike = one @ other.T / _TEMPERATURE
    return (alike.logsumexp(0) + alike.logsumexp(1)).mean() / 2 - alike.diagonal().mean()


def fine_tune(
    network: Network,
    inputs: Inputs,
    samples: tuple[RowSample, RowSample],
    most_steps: int,
    rng: np.random.Generator,
) -> tuple[Network, int]:
    """The network of the best validation average precision, and its step.

    A batch holds more illicit rows than the partition does, and weights undo that. Its loss is then an
    unbiased estimate of the loss on the whole partition.
    """
    training, validation = samples
    classes = [np.flatnonzero(training.label == value) for value in (0, 1)]
    sizes = (_BATCH - _ILLICIT_IN_BATCH, _ILLICIT_IN_BATCH)
    weight = training.loss_weight(_ILLICIT_WEIGHT)
    weight = weight / weight.sum() * np.divide([len(each) for each in classes], sizes)[training.label]
    # Starting from the prevalence spares the first steps from learning only that.
    share = np.average(training.label, weights=training.loss_weight(_ILLICIT_WEIGHT))
    network.get_parameter("classifier.2.bias").data.fill_(math.log(share / (1 - share)))

    optimiser = torch.optim.Adam(network.parameters(), _RATE)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(_MEMORY), use_buffers=True).eval()
    best, best_step, highest = network, 0, -1.0
    for step in range(1, most_steps + 1):
        at = np.concatenate([rng.choice(each, size) for each, size in zip(classes, sizes, strict=True)])
        log_odds = network(inputs.around(training.row[at], inputs.neighbours), rng)
        label, weights = log_odds.new_tensor(training.label[at]), log_odds.new_tensor(weight[at])
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(log_odds, label, weights, reduction="sum").backward()
        optimiser.step()
        average.update_parameters(network)
        if step % _STEPS_A_CHECK == 0 or step == most_steps:
            averaged = cast(Network, average.module)
            scores = predict(averaged, inputs, validation.row)
            if (precision := average_precision(validation.label, scores, validation.weight)) > highest:
                best, best_step, highest = deepcopy(averaged), step, precision
            elif step - best_step >= _PATIENCE:
                break
    return best, best_step


@torch.no_grad()
def predict(network: Network, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """Probabilities, with the illicit weight taken out so that they can be averaged with the boosters'."""
    batches = np.append(rows, np.full(-len(rows) % _BATCH, -1)).reshape(-1, _BATCH)
    log_odds = torch.cat([network(inputs.around(batch, inputs.neighbours)) for batch in batches])
    return expit(log_odds.cpu().numpy()[: len(rows)].astype(np.float64) - math.log(_ILLICIT_WEIGHT)).astype(
        np.float32
    )
