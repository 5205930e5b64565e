"""The tenants of the kind `model`: stock architectures with seeded random weights, so that nothing is downloaded.

On a GPU they compute in bfloat16, and on cores in float32.
"""

import math
import os

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ON_GPU = DEVICE.type == "cuda"
# Of an output's norm. Libraries choose other kernels on other SMs or cores, which round differently.
TOLERANCE = 0.05 if ON_GPU else 1e-3
KEPT_REQUESTS = 256
STEPS_TO_LEARN = 10


def build(name: str, layers: int, positions: int) -> torch.nn.Module:
    if name == "resnet50":
        import torchvision

        return torchvision.models.resnet50().to(memory_format=torch.channels_last)
    import transformers

    shared = {"num_hidden_layers": layers}
    if name == "bert":
        config = transformers.BertConfig(max_position_embeddings=max(512, positions), **shared)
        return transformers.BertForMaskedLM(config)
    if name == "gpt2":
        config = transformers.GPT2Config(vocab_size=50304, n_positions=max(1024, positions), **shared)
        return transformers.GPT2LMHeadModel(config)
    config = transformers.LlamaConfig(hidden_size=2048, intermediate_size=8192, num_key_value_heads=8, **shared)
    return transformers.LlamaForCausalLM(config)


def deviation(output: torch.Tensor, expected: torch.Tensor) -> float:
    return ((output.float() - expected.float()).norm() / expected.float().norm()).item()


class Service:
    """Every request has the same input, so its output must be that of the first."""

    def __init__(self, model: torch.nn.Module, inputs: torch.Tensor) -> None:
        precision = torch.bfloat16 if ON_GPU else torch.float32
        self.model = model.to(precision).eval().requires_grad_(False)
        self.inputs = inputs.to(precision) if inputs.is_floating_point() else inputs
        self.expected = None
        self.outputs = []

    def __call__(self):
        if self.inputs.is_floating_point():
            output = self.model(self.inputs)
        else:
            output = self.model.base_model(self.inputs).last_hidden_state[:, 0]
        self.keep(output.to("cpu", copy=True))

    def keep(self, output: torch.Tensor) -> None:
        if self.expected is None:
            self.expected = output
        self.outputs.append(output)
        del self.outputs[:-KEPT_REQUESTS]

    def check(self):
        outputs, self.outputs = self.outputs, []
        for output in outputs:
            if not (off := deviation(output, self.expected)) <= TOLERANCE:
                return f"an output differs from the first by {off:.2g} of its norm"
        return None


class Decoder(Service):
    """Reads a prompt and yields tokens. Random weights make near ties, so it goes on with the prompt's own tokens."""

    def __init__(self, model: torch.nn.Module, inputs: torch.Tensor, tokens: int) -> None:
        super().__init__(model, inputs)
        self.tokens = tokens

    def __call__(self):
        tokens, cache = self.inputs, None
        for position in range(self.tokens):
            output = self.model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
            yield output.logits.argmax(-1).tolist()
            tokens, cache = self.inputs[:, position % self.inputs.shape[1], None], output.past_key_values
        self.keep(output.logits[:, -1, :1024].to("cpu", copy=True))


class Training:
    """Steps on one batch, whose loss must stay finite and come below the first."""

    def __init__(self, model: torch.nn.Module, inputs: torch.Tensor) -> None:
        self.model, self.inputs = model.train(), inputs
        self.labels = torch.randint(1000, inputs.shape[:1])
        if inputs.is_floating_point():
            self.optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
        else:
            self.optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
        self.losses = []

    def __call__(self) -> None:
        self.optimizer.zero_grad()
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=ON_GPU):
            if self.inputs.is_floating_point():
                loss = torch.nn.functional.cross_entropy(self.model(self.inputs), self.labels)
            else:
                loss = self.model(self.inputs, labels=self.inputs).loss
        loss.backward()
        self.optimizer.step()
        self.losses.append(loss.item())

    def check(self):
        if not all(map(math.isfinite, self.losses)):
            return "the loss is not finite"
        if len(self.losses) >= STEPS_TO_LEARN and min(self.losses[1:]) >= self.losses[0]:
            return f"the loss went from {self.losses[0]:.3g} to {self.losses[-1]:.3g} in {len(self.losses)} steps"
        return None


def make(name: str, task: str, batch: int, length: int, layers: int, tokens: int):
    if os.environ["CUDA_VISIBLE_DEVICES"] and not ON_GPU:
        raise SystemExit("this PyTorch finds no GPU; to run on cores, give the tenant 'devices: cpu'")
    torch.manual_seed(0)
    with DEVICE:
        model = build(name, layers, length + tokens)
        if name == "resnet50":
            inputs = torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)
        else:
            inputs = torch.randint(30000, (batch, length))
        if task == "train":
            return Training(model, inputs)
    return Decoder(model, inputs, tokens) if name in ("gpt2", "llama") else Service(model, inputs)
