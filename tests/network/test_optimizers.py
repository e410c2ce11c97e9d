import numpy as np
import pytest

from app.network.optimizers import OPTIMIZERS
from app.network.parameters import Parameters

SIZES = (200, 180, 3)  # more weights than fit in one chunk

CASES = [
    ("sgd", {}, "SGD", {}),
    ("sgd", {"l2": 0.1}, "SGD", {"weight_decay": 0.1}),
    ("momentum", {"momentum": 0.8, "l2": 0.1}, "SGD", {"momentum": 0.8, "weight_decay": 0.1}),
    ("rmsprop", {"square_decay": 0.95}, "RMSprop", {"alpha": 0.95}),
    ("adam", {}, "Adam", {}),
    ("adam", {"l2": 0.1}, "Adam", {"weight_decay": 0.1}),
    (
        "adamw",
        {"momentum": 0.8, "square_decay": 0.99, "weight_decay": 0.3},
        "AdamW",
        {"betas": (0.8, 0.99), "weight_decay": 0.3},
    ),
]


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "options", "torch_name", "torch_options"), CASES)
def test_every_step_matches_pytorch(name, options, torch_name, torch_options):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    parameters = Parameters(SIZES)
    parameters.values[:] = random.normal(size=len(parameters.values))
    ours = OPTIMIZERS[name](parameters, **options)
    weights, biases = (
        torch.tensor(part) for part in np.split(parameters.values, [parameters.weight_count])
    )
    groups = [{"params": [weights]}, {"params": [biases], "weight_decay": 0}]
    theirs = getattr(torch.optim, torch_name)(groups, lr=1, **torch_options)
    # Down to where epsilon matters, and each value's sign steady, so that rounding cannot flip it.
    scales = np.sign(parameters.values) * 10 ** random.uniform(-9, 0, len(parameters.values))

    for step in range(70):
        rate = 0.01 * 0.98**step
        ours.gradients.values[:] = scales * random.uniform(0.1, 2, len(scales))
        weights.grad, biases.grad = torch.tensor(ours.gradients.values).split(len(weights))
        for group in theirs.param_groups:
            group["lr"] = rate
        ours.step(rate)
        theirs.step()
        expected = torch.cat([weights, biases]).numpy()
        np.testing.assert_allclose(parameters.values, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("name", ["momentum", "rmsprop", "adam"])
def test_running_means_never_become_denormal(name):
    optimizer = OPTIMIZERS[name](Parameters((4, 3)), square_decay=0.9)
    optimizer.gradients.values[:] = 1
    for _ in range(1_200):
        optimizer.step(0.01)
        optimizer.gradients.values[:] = 0
        assert not ((optimizer.state > 0) & (optimizer.state < np.finfo(np.float32).tiny)).any()
