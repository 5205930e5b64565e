import os

os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}

import jax

from common import report


@jax.jit
def step(weights, inputs):
    def loss(weights):
        state = inputs
        for layer in weights:
            state = jax.numpy.tanh(state @ layer)
        return (state**2).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    return value, [layer - gradient for layer, gradient in zip(weights, gradients, strict=True)]


assert jax.default_backend() == "gpu"
*layers, batch = (jax.random.normal(jax.random.key(i), (512, 512)) / 22 for i in range(7))
losses = []
for _ in range(6):
    latest, layers = step(layers, batch)
    losses.append(float(latest))
report(losses, None)
