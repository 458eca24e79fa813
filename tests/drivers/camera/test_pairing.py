from hypothesis import given
from hypothesis import strategies as st

from gazed.drivers.camera.pairing import FRAME_PERIOD_S, Pairing

WRAP_S = 1000.0


@given(st.integers(0, 6), st.integers(1, 4), st.integers(1, 2), st.floats(-0.5, 0.5), st.integers(0, 3))
def test_pairs_keep_coming_in_order_and_show_one_scene(lag, depth_stride, color_stride, offset, phase):
    pairing, pairs, start_s = Pairing(WRAP_S), [], WRAP_S - 10 * FRAME_PERIOD_S
    for count in range(40):
        if count % color_stride == 0:
            pairing.add(True, (start_s + count * FRAME_PERIOD_S) % WRAP_S, count)
        if (count + phase) % depth_stride == 0:
            pairing.add(
                False, (start_s + (count - lag + offset) * FRAME_PERIOD_S) % WRAP_S, count - lag + offset
            )
        if pair := pairing.take(0):
            pairs.append((pair[0].frame, pair[1].frame))
    assert len(pairs) >= 7 and all(abs(color - depth) <= 1.06 for color, depth in pairs)
    assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))
