"""Computes with dpnp on the default device, and checks that the device is zepi's."""

import sys

import dpctl  # type: ignore[import-not-found, unused-ignore]
import dpnp  # type: ignore[import-not-found, unused-ignore]


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what} is {got}, expected {want}")


def main() -> None:
    device = dpctl.select_default_device()
    platform = device.sycl_platform.name
    print(f"dpnp: {dpnp.__version__}\nplatform: {platform}\ndevice: {device.name}")
    expect("the platform", platform[:4], "zepi")

    host = [i * 7919 % 1009 for i in range(10_000)]
    values = dpnp.arange(len(host)) * 7919 % 1009
    expect("the array's device", values.sycl_device, device)
    expect("the array", values.asnumpy().tolist(), host)
    expect("the sum of squares", int((values * values).sum()), sum(x * x for x in host))
    expect("the sorted array", dpnp.sort(values).asnumpy().tolist(), sorted(host))
    expect(
        "a selection",
        values[values > 1000].asnumpy().tolist(),
        [x for x in host if x > 1000],
    )
    print("ok")


if __name__ == "__main__":
    main()
