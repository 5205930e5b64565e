"""Stock models, built from their configurations. Each function returns one request, or one training step."""

from collections.abc import Callable
from functools import partial

import torch

Step = Callable[[], object]


def captured(step: Step) -> Step:
    """The step as one CUDA graph, replayed and waited for."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return lambda keep=step: (graph.replay(), torch.cuda.current_stream().synchronize())


def for_inference(make: Callable[[], torch.nn.Module]) -> torch.nn.Module:
    with torch.device("cuda"):
        return make().bfloat16().eval().requires_grad_(False)


def bert(batch: int, **config: int) -> tuple[torch.nn.Module, torch.Tensor]:
    from transformers import BertConfig, BertModel

    return for_inference(lambda: BertModel(BertConfig(**config))), torch.randint(30000, (batch, 384), device="cuda")


def bert_graph(batch: int, **config: int) -> Step:
    model, tokens = bert(batch, **config)
    return captured(partial(model.encoder, model.embeddings(tokens)))


def bert_eager() -> Step:
    model, tokens = bert(4)
    return lambda: model(tokens).pooler_output[0, 0].item()


def decoder() -> Step:
    """Two tokens of a model of a billion parameters, each read by the host."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "num_key_value_heads": 8}
    model = for_inference(lambda: LlamaForCausalLM(LlamaConfig(**sizes)))
    prompt = torch.randint(30000, (1, 512), device="cuda")

    def request() -> None:
        tokens, cache = prompt, None
        for _ in range(2):
            output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
            tokens, cache = output.logits.argmax(-1), output.past_key_values
            tokens.item()

    return request


def training(loss: Callable[[], torch.Tensor], optimizer: torch.optim.Optimizer, as_graph: bool = False) -> Step:
    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=not as_graph):
            value = loss()
        value.backward()
        optimizer.step()
        return value.detach()

    return captured(step) if as_graph else lambda: step().item()


def vision(name: str, batch: int, as_graph: bool = False) -> Step:
    import torchvision

    with torch.device("cuda"):
        model = torchvision.models.get_model(name).to(memory_format=torch.channels_last)
        images = torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)
        labels = torch.randint(1000, (batch,))
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
    return training(lambda: torch.nn.functional.cross_entropy(model(images), labels), optimizer, as_graph)


def gpt2() -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model, tokens = GPT2LMHeadModel(GPT2Config(vocab_size=50304)), torch.randint(50000, (8, 1024))
    return training(lambda: model(tokens, labels=tokens).loss, torch.optim.AdamW(model.parameters(), 1e-4, fused=True))


def launch_bound() -> Step:
    counter = torch.zeros(1, device="cuda")
    return lambda: [counter.add_(1) for _ in range(1000)][-1].item()


def products(size: int, dtype: torch.dtype) -> Step:
    matrix = torch.randn(size, size, device="cuda", dtype=dtype)
    return lambda: [matrix @ matrix for _ in range(4)][-1][0, 0].item()


MODELS: dict[str, Callable[[], Step]] = {
    "bert": partial(bert_graph, 4),
    "bert-batch": partial(bert_graph, 24),
    "bert-eager": bert_eager,
    "decoder": decoder,
    "resnet": partial(vision, "resnet50", 128),
    "resnet-graph": partial(vision, "resnet50", 128, as_graph=True),
    "gpt2": gpt2,
    "vit": partial(vision, "vit_b_16", 64),
    "launches": launch_bound,
    "fp32-products": partial(products, 4096, torch.float32),
    "bf16-products": partial(products, 8192, torch.bfloat16),
}
