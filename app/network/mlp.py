"""A stack of fully connected layers."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.arrays import Floats
from app.network.layers import (
    Layer,
    dense,
    dense_backward,
    dense_gradients,
    rectify_backward_in_place,
    rectify_in_place,
    softmax,
)


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Layer, ...]
    leaky_slope: float = 0.0  # 0 is plain ReLU

    @property
    def sizes(self) -> tuple[int, ...]:
        """The input's width, then each layer's."""
        return (len(self.layers[0].weights), *(len(layer.bias) for layer in self.layers))

    def forward(self, inputs: Floats) -> list[Floats]:
        """The inputs [N, in], then every layer's outputs, ending with the logits [N, C]."""
        activations = [inputs]
        for layer in self.layers[:-1]:
            activations.append(dense(activations[-1], layer))
            rectify_in_place(activations[-1], self.leaky_slope)
        activations.append(dense(activations[-1], self.layers[-1]))
        return activations

    def backward(
        self, activations: Sequence[Floats], logit_gradient: Floats, *, out: Sequence[Layer]
    ) -> None:
        """Write each layer's gradients to `out`, which a trainer reuses from step to step."""
        gradient = logit_gradient
        for depth in reversed(range(len(self.layers))):
            dense_gradients(activations[depth], gradient, out=out[depth])
            if depth:  # nothing needs the gradient of the pixels, the costliest of all
                gradient = dense_backward(self.layers[depth], gradient)
                rectify_backward_in_place(gradient, activations[depth], self.leaky_slope)

    def logits(self, inputs: Floats) -> Floats:
        return self.forward(inputs)[-1]

    def probabilities(self, inputs: Floats) -> Floats:
        return softmax(self.logits(inputs))
