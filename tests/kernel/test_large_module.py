import warpgauge
from warpgauge.kernel.load import load_kernel


def test_a_module_with_more_literals_than_a_launch_has_buffers(tmp_path):
    texts = "".join(f'out[{number}] = "text {number}";' for number in range(1010))
    (source := tmp_path / "many.cu").write_text(
        f"__global__ void talks(const char** out) {{ {texts} }}\n"
        '__global__ void reads(char* out, int i) { *out = "its own text"[i]; }'
    )
    assert [x.initial for x in load_kernel(source, "reads").symbols] == [b"its own text\0"]
    assert warpgauge.predict(source, "reads", grid=1, block=1, args=["u8:1", 3], advice=False).time_us > 0
