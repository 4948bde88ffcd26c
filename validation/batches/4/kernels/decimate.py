from launch import Buffer, Launch

OUTPUTS = 1_920_000


def launches():
    args = Buffer("f32", 2 * (8 * OUTPUTS + 96)), Buffer("f32", 96), Buffer("f32", 2 * OUTPUTS)
    for label, kind in (("direct", "strided"), ("polyphase", "shared")):
        yield Launch(f"decimate/{label}", f"decimate_{label}", (OUTPUTS // 256,), (256,), args, kind, sweep="decimate")
