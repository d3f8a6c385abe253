"""Time the stacked step beside a per-member autograd loop, in one run on one thread.

All run the paper's step: ReLU, 256 rows of 8 columns, cross-entropy + cos², fused Adam.
"loop" is Equation 2 as written, over members and then pairs; the targets refer to it.
"batched" is a harder baseline: the same loop over members, with all the pairs in one product.
Exits with status 1 if a target is missed.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.folder import read_run
from rulesplit.nn.independence import squared_cosines
from rulesplit.training.local_independence import OrthogonalGradients
from rulesplit.training.runtime import Runtime

ROWS, LAM, PAPER_STEPS = 256, 2.56, 39_200
TARGETS = {(4, 256): 2.0, (4, 64): None, (16, 64): 5.0}  # (members, width): least speed-up
Step = Callable[[], object]


def make_stacked(members: int, width: int, device: str) -> Step:
    shape = {"n_members": members, "width": width, "activation": "relu", "rescale": False}
    ensemble = OrthogonalGradients(n_features=8, lam=LAM, lam_ramp=(0, 0), **shape).to(device)

    def loss(x: Tensor, y: Tensor) -> Tensor:
        return ensemble.training_step(ensemble.batch((x, y, y, x[:0], None), 0), 0)["loss"]

    return _step(ensemble, loss, device)


def make_loop(members: int, width: int, device: str, batched_pairs: bool) -> Step:
    def network() -> nn.Module:
        hidden = nn.Linear(8, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        return nn.Sequential(*hidden, nn.Linear(width, 1))

    networks = nn.ModuleList(network() for _ in range(members)).to(device)

    def loss(x: Tensor, y: Tensor) -> Tensor:
        x = x.float().requires_grad_()
        total, gradients = x.new_zeros(()), []
        for net in networks:
            z = net(x).squeeze(1)
            total = total + nn.functional.binary_cross_entropy_with_logits(z, y.float())
            gradients.append(torch.autograd.grad(z.sum(), x, create_graph=True)[0])
        if batched_pairs:
            return total + LAM * squared_cosines(torch.stack(gradients)).sum() / len(x)
        with_norms = [(g, g.square().sum(1)) for g in gradients]
        for (a, aa), (b, bb) in itertools.combinations(with_norms, 2):
            total = total + LAM * ((a * b).sum(1).square() / (aa * bb + 1e-6)).mean()
        return total

    return _step(networks, loss, device)


def _step(model: nn.Module, loss: Callable[[Tensor, Tensor], Tensor], device: str) -> Step:
    adam = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    data = ProblemDataModule("toy8d", rows_per_class=25_000, batch_size=ROWS)
    batches = iter(data.train_dataloader())

    def step() -> None:
        adam.zero_grad()
        loss(*(tensor.to(device) for tensor in next(batches)[:2])).backward()
        adam.step()

    return step


def make_products(members: int, width: int, device: str) -> Step:
    """The three H × H products that the closed form cannot do without."""
    w = torch.randn(members, width, width, device=device)
    h = torch.randn(members, width, ROWS, device=device)
    out, dw = torch.empty_like(h), torch.empty_like(w)
    return lambda: (
        torch.bmm(w, h, out=out),
        torch.bmm(w.mT, h, out=out),
        torch.bmm(h, out.mT, out=dw),
    )


def milliseconds(
    steps: list[Step], device: str, rounds: int = 15, repeats: int = 20
) -> list[float]:
    """Median time of each, taken in turns so that a change in the machine's speed hits all."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    clock = time.perf_counter if device == "cuda" else time.process_time
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds + 1):
        for step, record in zip(steps, times, strict=True):
            wait()
            started = clock()
            for _ in range(repeats):
                step()
            wait()
            record.append((clock() - started) / repeats * 1000)
    return [statistics.median(record[1:]) for record in times]


def toy8d_cpu_seconds(seed: int) -> float:
    """`train_cpu_seconds` of the real command, logging and restarts included."""
    with tempfile.TemporaryDirectory() as folder:
        overrides = [f"seed={seed}", "trainer.accelerator=cpu", "baselines.enabled=false"]
        command = [sys.executable, "-m", "rulesplit", "train", "experiment=toy8d", *overrides]
        subprocess.run([*command, f"hydra.run.dir='{folder}'"], check=True, capture_output=True)
        return float(read_run(Path(folder)).metrics["train_cpu_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seeds", type=int, default=5, help="toy8d runs to time (default 5)")
    parser.add_argument(
        "--profile", action="store_true", help="list the step's costliest operators"
    )
    options = parser.parse_args()
    device, missed, loop_ms = options.device, False, {}

    print("                 milliseconds a step               speed-up over        ours over")
    print("members  width   loop  batched   ours  products   loop  target  batched  products")
    for (members, width), target in TARGETS.items():
        shape = members, width, device
        steps = [make_loop(*shape, batched_pairs=False), make_loop(*shape, batched_pairs=True)]
        steps += [make_stacked(*shape), make_products(*shape)]
        loop, batched, ours, bare = milliseconds(steps, device)
        loop_ms[members, width] = loop
        missed |= target is not None and loop / ours < target
        print(
            f"{members:7}{width:7}{loop:7.1f}{batched:9.1f}{ours:7.2f}{bare:10.2f}"
            f"{loop / ours:7.2f}{target or '-':>8}{batched / ours:9.2f}{ours / bare:10.2f}"
        )
        if options.profile:
            with torch.profiler.profile() as profile:
                for _ in range(50):
                    steps[2]()
            print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=15))

    if device == "cpu" and options.seeds:
        paper = loop_ms[4, 256] * PAPER_STEPS / 1000
        print(f"\nThe loop needs {paper:.0f} CPU s for the paper's {PAPER_STEPS:,} steps.")
        for seed in range(options.seeds):
            fast = toy8d_cpu_seconds(seed)
            missed |= paper / fast < 25
            print(f"toy8d, seed {seed}: {fast:.1f} CPU s, 1/{paper / fast:.0f} (target 1/25)")
    sys.exit("a target was missed" if missed else 0)


if __name__ == "__main__":
    with Runtime(threads=1).isolated(seed=0):
        main()
