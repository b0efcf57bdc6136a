import torch

from sequence.config import DecoderConfig
from vision.captioner import Captioner


def test_a_place_counts_by_the_direction_of_its_features_and_not_their_length():
    torch.manual_seed(0)
    captioner = Captioner(7, 5, DecoderConfig(width=8), 4).eval()
    grid = torch.randn(3, 4, 7)
    lengths = torch.tensor([1.0, 30.0, 0.2, 5.0])[:, None]
    keys = captioner.read(grid)[0]
    torch.testing.assert_close(captioner.read(grid * lengths)[0], keys)
    assert not torch.allclose(captioner.read(-grid)[0], keys)
