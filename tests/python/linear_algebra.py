"""Compares oneMKL's results under dpnp with NumPy's, for matrices of the size that is given."""

import sys
from collections.abc import Callable
from typing import Any

import dpnp  # type: ignore[import-not-found, unused-ignore]
import numpy  # type: ignore[import-not-found, unused-ignore]

JOBS: dict[str, Callable[[Any, Any], Any]] = {
    "matrix product": lambda xp, a: a @ a,
    "matrix by vector": lambda xp, a: a @ a[0],
    "solve": lambda xp, a: xp.linalg.solve(a, a + 1),
    "cholesky": lambda xp, a: xp.linalg.cholesky(a),
    "qr": lambda xp, a: abs(xp.linalg.qr(a)[1]),
    "svd": lambda xp, a: xp.linalg.svd(a)[1],
    "eigh": lambda xp, a: xp.linalg.eigh(a)[0],
    "fft": lambda xp, a: xp.fft.fft(a),
    "fft of 10 by 10 points": lambda xp, a: xp.fft.fft(a[:2] * 1j, 100),
    "real fft in two dimensions": lambda xp, a: xp.fft.rfft2(a),
}

size = int(sys.argv[1]) if sys.argv[1:] else 96
random = numpy.random.default_rng(1).random((size, size))
host = random @ random.T + size * numpy.eye(size)
device = dpnp.asarray(host, device="level_zero:gpu")
if not device.sycl_device.sycl_platform.name.startswith("zepi"):
    sys.exit("the platform is not zepi's")
for name, job in JOBS.items():
    if not numpy.allclose(dpnp.asnumpy(job(dpnp, device)), job(numpy, host), atol=1e-6):
        sys.exit(f"{name} differs from NumPy's")
print("all agree")
