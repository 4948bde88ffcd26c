from launch import Buffer, Launch


def launches():
    for elements in (512, 13_824):
        field = Buffer("f64", elements * 512)
        args = field, Buffer("f64", 6 * field.count), Buffer("f64", 64), field
        yield Launch(f"spectral_element/e{elements}", "spectral_element", (elements,), (8, 8), args, "shared")
