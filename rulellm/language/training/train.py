"""Train the parser's adapter: ``python -m rulellm.language.training.train --help``."""

from __future__ import annotations

import argparse
import re
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from rulellm.language.network import ADAPTER, ParserNetwork, Reader
from rulellm.language.program import OPERATIONS
from rulellm.language.training import lexicon
from rulellm.language.training.examples import Example, Examples
from rulellm.vectors import ENCODER, fast_dtype

Batch = list[Tensor]


class LowRank(nn.Module):
    """LoRA: a frozen layer plus a trained product of two thin matrices."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.layer = layer
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(
            self.layer(x).flatten(0, 1), x.flatten(0, 1) @ self.down.T, self.up.T
        ).unflatten(0, x.shape[:2])


class Batches(IterableDataset[Batch]):
    def __init__(self, fields: list[lexicon.Field], encoder: str, size: int, seed: int) -> None:
        self.fields, self.encoder, self.size, self.seed = fields, encoder, size, seed

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        seed = 1000 * self.seed + (worker.id if worker else 0)
        examples = Examples(self.fields, Reader(self.encoder), seed)
        while True:
            # Examples of like length share a batch, which saves padding.
            pool = sorted(
                (examples.draw() for _ in range(4 * self.size)), key=lambda e: len(e.layout.tokens)
            )
            for part in examples.rng.sample(range(4), 4):
                yield _batch(pool[part * self.size : (part + 1) * self.size])


def _batch(drawn: list[Example]) -> Batch:
    columns = [
        ([e.layout.tokens for e in drawn], 0),
        ([e.layout.positions for e in drawn], 0),
        ([e.actions for e in drawn], -100),
        ([[int(flag) for flag in e.unsupported] for e in drawn], -1),
        ([e.layout.mentions for e in drawn], 0),
        ([e.layout.labels for e in drawn], 0),
    ]
    return [_padded(rows, filler) for rows, filler in columns]


def _padded(rows: list[list[int]], filler: int) -> Tensor:
    width = -(-max(map(len, rows)) // 8) * 8  # few shapes, since kernels are tuned for each
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows], dtype=torch.long)


def assess(network: ParserNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss on a batch, and the share of its programs that are wholly right."""
    tokens, positions, actions, flags, mentions, labels = batch
    encoded = network.encode(tokens, positions)
    scores = network.decode(encoded, functional.pad(actions[:, :-1].clamp(min=0), (1, 0))).float()
    blank = torch.zeros_like(tokens, dtype=torch.bool)
    named, labelled = (blank.scatter(1, at, at > 0) for at in (mentions, labels))
    allowed = torch.stack([named, labelled, labelled], -1).flatten(1)
    allowed = functional.pad(allowed, (len(OPERATIONS), 0), value=True)
    scores = scores.masked_fill(~allowed[:, None], -1e4)
    loss = functional.cross_entropy(scores.flatten(0, 1), actions.flatten(), reduction="sum")
    tagging = functional.binary_cross_entropy_with_logits(
        encoded.unsupported[:, : flags.shape[1]].float(),
        (flags > 0).float(),
        flags >= 0,
        reduction="sum",
    )
    right = ((scores.argmax(-1) == actions) | (actions < 0)).all(1)
    return (loss + 0.4 * tagging) / len(tokens), right.float().mean()


def trained(network: ParserNetwork) -> dict[str, Tensor]:
    """The adapter's parameters, under the names that they have in its file."""
    return {
        re.sub(r"\.(up|down)$", r".weight.\1", name): parameter
        for name, parameter in network.named_parameters()
        if parameter.requires_grad
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Train the question and claim parser.")
    parser.add_argument("--out", type=Path, default=ADAPTER)
    parser.add_argument("--start", type=Path, help="an adapter to go on training")
    parser.add_argument(
        "--upper", action="store_true", help="leave the lower layers as they are: faster"
    )
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--hold-out", nargs="*", default=[], help="fields to test on, not train on")
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--seconds", type=float, default=1e9, help="finish sooner if need be")
    parser.add_argument("--batch", type=int, default=192)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0, help="of the data")
    parser.add_argument("--rank", type=int, default=32)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args(arguments)
    torch.manual_seed(0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape, which is slow
    device = "cuda" if torch.cuda.is_available() else "cpu"
    fields = [lexicon.load(path) for path in sorted(lexicon.FOLDER.glob("*.toml"))]
    unseen = [field for field in fields if field.name in options.hold_out]
    seen = [field for field in fields if field not in unseen]
    tests = list(islice(Batches(unseen or seen, options.encoder, options.batch, 1), 4))

    network = ParserNetwork(options.encoder)
    for name, module in list(network.encoder.named_modules()):
        if isinstance(module, nn.Linear):
            network.encoder.set_submodule(
                name, LowRank(module.to(fast_dtype(device)), options.rank)
            )
    parameters = trained(network.to(device).eval())  # the data never repeats, so no dropout
    for name, tensor in load_file(options.start).items() if options.start else ():
        parameters[name].data.copy_(tensor)
    if options.upper:
        lower = re.compile(r"markers|echo|encoder\.encoder\.layer\.[012]\.")
        for name in filter(lower.match, parameters):
            parameters[name].requires_grad_(False)
    # Muon learns matrices from far fewer examples than Adam does.
    matrices = {n for n, p in parameters.items() if p.ndim == 2 and min(p.shape) > 2 and "." in n}
    optimisers = [
        torch.optim.Muon(
            [parameters[n] for n in sorted(matrices)],
            options.rate,
            0.05,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.AdamW([p for n, p in parameters.items() if n not in matrices], options.rate),
    ]
    precision = torch.autocast(device, torch.bfloat16, enabled=fast_dtype(device) is torch.bfloat16)
    data = Batches(seen, options.encoder, options.batch, 2 + options.seed)
    loader = DataLoader(data, batch_size=None, num_workers=options.workers)
    start, reported = time.monotonic(), 0
    for step, batch in enumerate(loader, 1):
        done = min(1, max(step / options.steps, (time.monotonic() - start) / options.seconds))
        with precision:
            loss, right = assess(network, [part.to(device) for part in batch])
        loss.backward()
        nn.utils.clip_grad_norm_(parameters.values(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = options.rate * min(step / 40, 1.01 - done)
            optimiser.step()
            optimiser.zero_grad()
        if int(10 * done) > reported:
            reported = int(10 * done)
            with torch.no_grad(), precision:
                scores = [assess(network, [p.to(device) for p in test]) for test in tests]
            test_loss, test_right = torch.tensor(scores).mean(0)
            print(
                f"step {step}: loss {loss.item():.2f}, right {right:.3f}; "
                f"test loss {test_loss:.2f}, right {test_right:.3f}",
                flush=True,
            )
            save_file({n: p.detach().half().cpu() for n, p in parameters.items()}, options.out)
        if done == 1:
            break


if __name__ == "__main__":
    main()
