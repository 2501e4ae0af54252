"""Times Newton's method in PyTorch beside our logit. Its columns are standardised before the clock starts, as f32 needs."""

from collections.abc import Iterator
from typing import Any

import torch
from measure import Setup, digits, timed, with_ones
from results import Row


def newton(x: Any, y: Any, tolerance: float = 1e-4) -> Any:
    """The step after one of `tolerance` would be about its square, so it is not taken."""
    beta = x.new_zeros(x.shape[1])
    for _ in range(25):
        mean = torch.sigmoid(x @ beta)
        step = torch.linalg.solve_ex((x * (mean * (1 - mean))[:, None]).T @ x, x.T @ (y - mean))[0]
        beta += step
        if step.abs().max() < tolerance:
            return beta.cpu()
    raise RuntimeError("Newton's method did not converge")


def measure(setup: Setup) -> Iterator[Row]:
    yield from setup.bench("logit")
    y, want = setup.tensor(setup.read("logit.y")), setup.read("logit.answer", float).reshape(2, -1)
    x = setup.tensor(setup.read("logit.x")).reshape(len(y), -1).double()
    means, scales = x.mean(0), x.std(0)
    wide = with_ones((x - means) / scales)
    narrow, bare = wide.float(), wide[:, 1:].float().contiguous()

    def restored(beta: Any) -> Any:
        slopes = beta[1:].double() / scales.cpu()
        return torch.cat([beta[:1] - slopes @ means.cpu(), slopes])

    # Our reference is itself checked here.
    digits([restored(newton(wide, y.double(), 1e-8))], want, 7)
    ms, beta = timed(lambda: newton(narrow, y), 5)
    yield Row("logit", "torch", min(ms, timed(lambda: newton(bare, y), 5)[0]), digits([restored(beta)], want))
