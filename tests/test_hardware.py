import pytest
import torch

from reid_engine.hardware import pick_precision


@pytest.mark.parametrize(
    ("native", "width", "expected"), [(True, 128, "bf16"), (False, 128, "fp32"), (True, 32, "fp32")]
)
def test_a_cpu_uses_bf16_only_where_it_is_native_and_sound(native, width, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert pick_precision(torch.device("cpu"), "auto", width) == expected
