"""Each step of the network beside its gradient. N counts images and C classes."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats


class Layer(NamedTuple):
    """A fully connected layer's parameters, or their gradients."""

    weights: Floats  # [in, out]
    bias: Floats  # [out]


def dense(inputs: Floats, layer: Layer) -> Floats:
    outputs = inputs @ layer.weights  # [N, out]
    outputs += layer.bias
    return outputs


def dense_gradients(inputs: Floats, output_gradient: Floats, *, out: Layer) -> None:
    np.matmul(inputs.T, output_gradient, out=out.weights)
    np.sum(output_gradient, axis=0, out=out.bias)


def dense_backward(layer: Layer, output_gradient: Floats) -> Floats:
    return output_gradient @ layer.weights.T  # [N, in]


def rectify_in_place(values: Floats, leaky_slope: float) -> None:
    """ReLU, leaky if the slope is above 0. The slope must be below 1."""
    np.maximum(values, values * leaky_slope if leaky_slope else 0, out=values)


def rectify_backward_in_place(gradient: Floats, outputs: Floats, leaky_slope: float) -> None:
    # Rectifying keeps the sign, so the outputs tell which side each input was on.
    active = outputs > 0
    gradient *= np.maximum(active, np.float32(leaky_slope)) if leaky_slope else active


def softmax(logits: Floats) -> Floats:
    probabilities: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))  # cannot overflow
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def cross_entropy(logits: Floats, targets: Floats) -> tuple[float, Floats]:
    """The mean loss against target distributions [N, C], and its gradient for the logits."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probabilities = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    loss = -float((targets * log_probabilities).sum()) / len(logits)
    return loss, (np.exp(log_probabilities) - targets) / len(logits)
