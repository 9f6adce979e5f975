"""The optimiser with which the small models learn in minutes."""

import torch


class Muon(torch.optim.Optimizer):
    """In float32: torch's own works in bfloat16, which is ten times slower on many CPUs."""

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for p in group["params"]:
            mean = self.state[p].setdefault("mean", torch.zeros_like(p)).lerp_(p.grad, 0.05)
            is_tall = p.shape[0] > p.shape[1]
            x = p.grad.lerp(mean, 0.95)
            x = (x.T if is_tall else x) / (x.norm() + 1e-7)
            for _ in range(5):  # Newton-Schulz steps bring each singular value near 1
                gram = x @ x.T
                x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
            p.mul_(1 - 0.1 * group["lr"])
            p.sub_(x.T if is_tall else x, alpha=0.2 * max(p.shape) ** 0.5 * group["lr"])


def optimizers_for(model, steps):
    """Muon for the layers' matrices and AdamW for the rest, each with its schedule."""
    is_matrix = {p: p.ndim == 2 and ".layers." in name for name, p in model.named_parameters()}
    optimizers = [
        Muon([p for p in is_matrix if is_matrix[p]], {"lr": 3e-3}),
        torch.optim.AdamW([p for p in is_matrix if not is_matrix[p]], lr=3e-3),
    ]
    return [
        (o, torch.optim.lr_scheduler.LambdaLR(o, lambda s: min(1, (s + 1) / 20, 2 - 2 * s / steps)))
        for o in optimizers
    ]


def update(model, optimizers):
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    for optimizer, schedule in optimizers:
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
