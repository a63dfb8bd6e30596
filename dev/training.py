"""The training loop that the small models share."""

from __future__ import annotations

import copy
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

WARMUP = 100
AVERAGE_OVER = 100  # steps in the moving average of the weights, which is what is saved
SAVE_EVERY = 500
MOMENTUM, WEIGHT_DECAY = 0.95, 0.02

_ZEROED = (
    *("bias", "out_layers.3.weight", "proj_out.weight", "out.2.weight"),  # a UNet's
    *("lin.weight", "adaLN_modulation.1.weight", "final_layer.linear.weight"),  # Flux's
)


@dataclass(frozen=True)
class Plan:
    steps: int
    cooldown: int
    """The last steps, over which the learning rate falls to nothing."""
    rate: float
    seed: int = 0


def trainable(network: nn.Module) -> nn.Module:
    """A copy outside inference mode, in which every residual branch starts at zero."""
    network = copy.deepcopy(network).cpu().requires_grad_()
    for name, parameter in network.named_parameters():
        if name.endswith(_ZEROED):
            nn.init.zeros_(parameter)
    return network


def orthogonalise(matrices: Tensor) -> Tensor:
    """Muon's Newton-Schulz iteration (Jordan et al. 2024). (matrix, rows, columns)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimiser:
    """Muon for the hidden matrices and kernels, AdamW for the rest.

    PyTorch's own Muon computes in bf16, which many CPUs lack.
    """

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        rest: list[Tensor] = []
        for p in network.parameters():
            hidden = p.ndim > 1 and min(p.shape[:2]) > 4
            (self.alike[p.flatten(1).shape] if hidden else rest).append(p)
        self.momenta = [torch.zeros(len(group), *shape) for shape, group in self.alike.items()]
        self.adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def step(self, loss: Tensor, rate: float) -> None:
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for (shape, group), momentum in zip(self.alike.items(), self.momenta, strict=True):
            gradients = torch.stack([p.grad.flatten(1) for p in group])  # type: ignore[union-attr]
            momentum.lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp(momentum, MOMENTUM))
            size = 0.2 * rate * max(shape) ** 0.5  # as large as AdamW's
            for p, update in zip(group, updates, strict=True):
                p.detach().mul_(1 - rate * WEIGHT_DECAY).sub_(update.reshape(p.shape), alpha=size)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()


def fit(network: nn.Module, loss_at: Callable[[int], Tensor], plan: Plan, folder: Path) -> None:
    """Train, saving `model.safetensors` in fp16 along the way. A rerun continues."""
    average, optimiser = copy.deepcopy(network), Optimiser(network)
    stateful: list[nn.Module | torch.optim.Optimizer] = [network, average, optimiser.adam]
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint, done, mean_loss = folder / "checkpoint.pt", 0, 0.0
    if checkpoint.exists():
        done, optimiser.momenta, states = torch.load(checkpoint)
        for part, state in zip(stateful, states, strict=True):
            part.load_state_dict(state)
    for step in range(done + 1, plan.steps + 1):
        torch.manual_seed(plan.seed << 24 | step)
        loss = loss_at(step)
        rate = plan.rate * min(step / WARMUP, 1, (plan.steps + 1 - step) / plan.cooldown)
        optimiser.step(loss, rate)
        for mean, parameter in zip(average.parameters(), network.parameters(), strict=True):
            mean.detach().lerp_(parameter.detach(), 1 / AVERAGE_OVER)
        mean_loss += (loss.item() - mean_loss) / min(step - done, AVERAGE_OVER)
        if step % SAVE_EVERY == 0 or step == plan.steps:
            states = [part.state_dict() for part in stateful]
            torch.save((step, optimiser.momenta, states), checkpoint)
            halves = {name: p.half().contiguous() for name, p in average.state_dict().items()}
            save_file(halves, folder / "model.safetensors")
            print(f"step {step}: loss {mean_loss:.4f}, {time.process_time():.0f} s", flush=True)
