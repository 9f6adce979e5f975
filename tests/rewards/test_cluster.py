import pytest

from rewardvet.errors import InputError
from rewardvet.rewards.cluster import Placement, place

LAPTOP = [{"CPU": 8}]
TWO_NODES = [{"CPU": 8}, {"CPU": 8}]
GPU_CLUSTER = [{"memory": 1}, {"CPU": 64, "GPU": 4}, {"CPU": 64, "GPU": 4}]


@pytest.mark.parametrize(
    ("nodes", "workers", "device", "has_weights", "expected"),
    [
        (LAPTOP, 2, None, True, Placement(2, cpus=4, gpus=0)),
        (LAPTOP, 2, None, False, Placement(2, cpus=1, gpus=0)),
        (LAPTOP, 20, None, False, Placement(20, cpus=0.3333, gpus=0)),
        (TWO_NODES, None, None, True, Placement(2, cpus=8, gpus=0)),
        (TWO_NODES, None, None, False, Placement(16, cpus=1, gpus=0)),
        # Five CPUs each would leave the third replica no node to run on.
        (TWO_NODES, 3, None, True, Placement(3, cpus=4, gpus=0)),
        (GPU_CLUSTER, None, None, True, Placement(8, cpus=0, gpus=1)),
        (GPU_CLUSTER, 2, "cuda", True, Placement(2, cpus=0, gpus=1)),
        (GPU_CLUSTER, 2, "auto", True, Placement(2, cpus=0, gpus=4)),
        (GPU_CLUSTER, 16, None, True, Placement(16, cpus=0, gpus=0.5)),
        (GPU_CLUSTER, 2, "cpu", True, Placement(2, cpus=8, gpus=0)),
        (GPU_CLUSTER, 2, None, False, Placement(2, cpus=1, gpus=0)),
        (GPU_CLUSTER, 2, "cuda", False, Placement(2, cpus=0, gpus=1)),
        ([{"memory": 1}], 3, None, True, Placement(3, cpus=1, gpus=0)),
    ],
)
def test_placement(nodes, workers, device, has_weights, expected):
    options = {"workers": workers, "device": device, "has_weights": has_weights}
    assert place(nodes, **options, own_machine=len(nodes) == 1) == expected


def test_cuda_without_a_gpu():
    with pytest.raises(InputError, match="finds no GPU"):
        place(LAPTOP, workers=1, device="cuda", has_weights=True, own_machine=True)
