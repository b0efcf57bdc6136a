import pytest
import torch
from torch import nn

from flows.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(3, 5, 20), (3, 20, 5)])
def test_it_keeps_a_matrixs_directions_and_evens_their_lengths(shape):
    torch.manual_seed(0)
    matrices = (
        torch.randn(shape) * torch.logspace(0, 1, shape[2]) * torch.tensor([1e-3, 1, 1e3])[:, None, None]
    )
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    seen = left.mT @ orthogonalise(matrices).float() @ right.mT
    torch.testing.assert_close(seen, torch.eye(5).expand(3, 5, 5) * 0.93, atol=0.3, rtol=0)


def test_it_steps_as_pytorchs_muon_for_matrices_and_as_adamw_for_the_rest():
    torch.manual_seed(0)
    own, theirs, x = nn.Linear(12, 6), nn.Linear(12, 6), torch.randn(40, 12)
    theirs.load_state_dict(start := {name: one.clone() for name, one in own.state_dict().items()})
    options = {"lr": 0.01, "weight_decay": 0.5}
    optimizers = [
        Muon(own.parameters(), [own.weight], **options),
        torch.optim.Muon([theirs.weight], momentum=0.9, adjust_lr_fn="match_rms_adamw", **options),
        torch.optim.AdamW([theirs.bias], **options),
    ]
    for _ in range(4):
        for network in (own, theirs):
            network.zero_grad()
            (network(x) - 1).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
    assert (own.weight - start["weight"]).abs().max() > 0.01
    torch.testing.assert_close(own.state_dict(), theirs.state_dict(), atol=0.001, rtol=0)
