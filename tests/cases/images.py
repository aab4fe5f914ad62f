"""Image operators on odd and symbolic sizes, older opsets and bad input, which the standard's tests leave out."""

import itertools

import numpy as np

from tests.cases.build import NAN, case, f16, f32, i64, node, noise, one, ramp, u8


def _images(*sizes, channels=3):
    return [{"x": noise(2, channels, *size)} for size in sizes]


def pools():
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1], "dilations": [1, 2], "ceil_mode": 1}
    nodes = [
        node("AveragePool", "x", "inside", **window),
        node("AveragePool", "x", "padded", count_include_pad=1, **window),
        node("LpPool", "x", "cubes", p=3, **window),
        node("MaxPool", "x", "top rows", **window),
        node("MaxPool", "x", "same columns", storage_order=1, **window),
    ]
    yield case("windows", nodes, *_images((7, 9), (6, 11)), opset=22).expect(max_compiles=1)
    nodes = [node("GlobalMaxPool", "x", "top"), node("GlobalLpPool", "x", "norm"), node("GlobalLpPool", "x", "y", p=1)]
    yield case("global", nodes, *_images((7, 9), (1, 2)))
    yield one("opset-7", "AveragePool", *_images((7,)), opset=7, kernel_shape=[4], strides=[2], auto_pad="SAME_LOWER")
    ties = {"x": u8(ramp(1, 2, 4, 5) % 3 // 2)}
    yield case("ties", [node("MaxPool", "x", "y at", kernel_shape=[2, 2], pads=[1, 1, 1, 1])], ties)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [node("MaxPool", "x", "top at", **halving), node("MaxUnpool", "top at", "y", **halving)]
    yield case("unpool", nodes, *_images((4, 6), (8, 2)))
    nodes = [nodes[0], node("Shape", "x", "shape"), node("MaxUnpool", "top at shape", "y", **halving)]
    yield case("unpool-to-shape", nodes, *_images((5, 7)))
    stray = {"x": ramp(1, 1, 1, 1), "at": i64([[[[4]]]])}
    yield one("unpool-out-of-range", "MaxUnpool", stray, **halving).expect(error="indices must lie in")


def transposed():
    settings = {
        "long-kernel": ((3, 5, 5, 4), {"strides": [2, 3], "pads": [2, 0, 1, 1], "output_padding": [1, 2]}),
        "short-kernel": ((3, 2, 1, 2), {"strides": [2, 5]}),
        "dilated": ((3, 2, 3, 4), {"strides": [3, 4], "dilations": [2, 6], "pads": [1, 2, 0, 3]}),
        "depthwise": ((3, 1, 3, 3), {"strides": [2, 2], "group": 3, "pads": [1, 1, 1, 1], "output_padding": [1, 1]}),
        "same-lower": ((3, 2, 3, 1), {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
    }
    for name, (shape, attributes) in settings.items():
        const = {"w": noise(*shape), "b": noise(shape[1] * attributes.get("group", 1))}
        spreading = [node("ConvTranspose", "x w b", "y", **attributes)]
        yield case(name, spreading, *_images((3, 4), (5, 2)), const=const).expect(max_compiles=1, max_dispatches=2)
    feed = {"x": noise(1, 6, 5), "w": noise(6, 2, 4)}
    yield one("groups", "ConvTranspose", feed, opset=10, group=2, strides=[3], output_shape=[13])
    yield one("wrong-channels", "ConvTranspose", feed | {"w": noise(5, 2, 4)}).expect(error="channels.*6 and 5")
    const = {"image": i64([9, 11]), "block": i64([3, 2])}
    blocks = {"strides": [2, 4], "dilations": [3, 2], "pads": [1, 0, 1, 2]}
    yield one("col2im", "Col2Im", {"x": noise(2, 12, 9)}, const, **blocks)
    yield one("col2im-wrong-count", "Col2Im", {"x": noise(2, 12, 8)}, const, **blocks).expect(error="8 and 9")


def deformable():
    feeds = [
        {"x": noise(2, 4, size, 5), "offset": 2 * noise(2, 24, size // 2, 4), "mask": noise(2, 12, size // 2, 4)}
        for size in (4, 6)
    ]
    attributes = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 0, 1], "dilations": [1, 2]}
    deform = node("DeformConv", "x w offset b mask", "y", **attributes)
    yield case("groups", [deform], *feeds, const={"w": noise(6, 2, 3, 2), "b": noise(6)}, opset=22)


def resize():
    transforms = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
    for mode, antialias in (("nearest", 0), ("linear", 0), ("cubic", 0), ("linear", 1), ("cubic", 1)):
        nodes = [
            node("Resize", "x _ scales", each, mode=mode, antialias=antialias, coordinate_transformation_mode=each)
            for each in transforms
        ]
        const = {"scales": f32([1, 1, 0.35, 1.5])}
        resizing = case(mode + "-antialias" * antialias, nodes, *_images((20, 7), (9, 4)), const=const)
        yield resizing.expect(max_compiles=1, max_readbacks=1)
    roundings = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    nodes = [
        node("Resize", "x _ _ sizes", f"{a}-{b}", nearest_mode=a, coordinate_transformation_mode=b)
        for a, b in itertools.product(roundings, ("half_pixel", "asymmetric"))
    ]
    feeds = [{"x": ramp(old), "sizes": i64([new])} for old, new in ((14, 46), (26, 22), (39, 33), (6, 82), (21, 93))]
    yield case("last-bit", nodes, *feeds).expect(compiles_end_after=1)
    for name, scale in (("thirds", 1 / 3), ("rounded-down", 1.3), ("irrational", 2**0.5)):
        feeds = [{"x": ramp(size)} for size in (7, 9, 10, 30, 90, 41)]
        yield case(name, [node("Resize", "x _ scales", "y")], *feeds, const={"scales": f32([scale])})
    doubling = [node("Resize", "x _ scales", "big"), node("Relu", "big", "y")]
    yield case("doubling", doubling, *_images((3, 4), (5, 2)), const={"scales": f32([1, 1, 2, 2])}).expect(
        max_dispatches=1
    )
    image, scales = noise(1, 2, 5, 7), f32([1, 1, 1.7, 0.6])
    for mode in ("nearest", "linear"):
        yield one(f"opset-10-{mode}", "Resize", {"x": image}, {"scales": scales}, opset=10, mode=mode)
        yield one(f"upsample-7-{mode}", "Upsample", {"x": image}, opset=7, mode=mode, scales=[1.0, 1.0, 2.5, 3.0])
    yield one("upsample-9", "Upsample", {"x": image, "scales": f32([1, 1, 2, 1.5])}, opset=9)
    linear = [node("Resize", "x _ scales", "y", mode="linear")]
    yield case("bytes", linear, {"x": u8(ramp(1, 2, 5, 7) * 37 % 256)}, const={"scales": f32([1, 1, 2, 2])})
    yield case("float16", linear, {"x": f16(image)}, const={"scales": scales})
    holed = np.concatenate([image, np.full_like(image, NAN)])
    yield case("nan-stays-in-its-image", linear, {"x": holed, "scales": scales})
    nodes = [node("Compress", "x keep", "some"), node("Resize", "some _ scales", "y")]
    feeds = [{"x": ramp(99), "keep": ramp(99) < count} for count in (90, 7)]
    yield case("size-from-data", nodes, *feeds, const={"scales": f32([1.3])})
    for policy in ("not_larger", "not_smaller"):
        fitting = [node("Resize", "x _ _ sizes", "y", mode="linear", axes=[3, 2], keep_aspect_ratio_policy=policy)]
        yield case(policy, fitting, *_images((5, 9), (11, 4)), const={"sizes": i64([7, 6])})
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    cropping = [node("Resize", "x roi _ sizes", mode, mode=mode, **crop) for mode in ("nearest", "linear", "cubic")]
    box = f32([0, 0, -0.2, 0.3, 1, 1, 0.9, 1.4])
    yield case("crop", cropping, {"x": image, "roi": box}, const={"sizes": i64([1, 2, 4, 6])})
    yield case("negative-scale", linear, {"x": image}, const={"scales": -scales}).expect(error="scale must be positive")
    yield case("no-size", [node("Resize", "x", "y")], {"x": image}).expect(error="scales or sizes")


def grids():
    for mode in ("nearest", "linear", "cubic"):
        nodes = [
            node("GridSample", "x grid", f"{edge}{corners}", mode=mode, padding_mode=edge, align_corners=corners)
            for edge, corners in itertools.product(("zeros", "border", "reflection"), (0, 1))
        ]
        feeds = [{"x": noise(2, 3, 4, size), "grid": 1.5 * noise(2, size, 3, 2)} for size in (5, 2)]
        yield case(mode, nodes, *feeds).expect(max_compiles=1, slow=mode == "cubic")
    nodes = [node("Shape", "x", "size"), node("AffineGrid", "theta size", "grid"), node("GridSample", "x grid", "y")]
    feeds = [{"x": noise(2, 1, 3, 4, size), "theta": noise(2, 3, 4)} for size in (5, 2)]
    yield case("affine-3d", nodes, *feeds).expect(max_compiles=1, max_readbacks=1)
    feed = {"x": noise(1, 1, 2, 2), "grid": noise(1, 2, 2, 2)}
    yield one("opset-16", "GridSample", feed, opset=16, mode="bilinear")
    yield one("unknown-mode", "GridSample", feed, mode="sinc").expect(error="mode must be one of.*'sinc'")


def regions():
    x = noise(2, 3, 9, 11)
    boxes = f32([[1, 2, 17, 13], [-6, -5, 4.5, 7], [15, 11, 30, 26], [3, 3, 3, 3], [9, 9, 5, 4]])
    feeds = [{"x": x, "rois": boxes[:count], "image": i64([0, 1, 1, 0, 1][:count])} for count in (4, 2, 0)]
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    yield case("adaptive", [node("RoiAlign", "x rois image", "y", **bins)], *feeds)
    yield case("max", [node("RoiAlign", "x rois image", "y", mode="max", **bins)], *feeds)
    fixed = [node("RoiAlign", "x rois image", "y", sampling_ratio=2, **bins)]
    yield case("opset-10", fixed, *feeds[:2], opset=10).expect(max_readbacks=1)
    yield case("no-such-image", fixed, feeds[1] | {"image": i64([0, 2])}).expect(error="batch indices must lie in")
    rois = np.column_stack([f32([0, 1, 1, 0, 1]), boxes])
    yield one("max-pool", "MaxRoiPool", {"x": x, "rois": rois}, pooled_shape=[2, 3], spatial_scale=0.5)
