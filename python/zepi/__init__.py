"""Runs the SYCL work of this interpreter, such as dpnp's, on zepi.

Call `activate` before dpctl or dpnp is imported.
"""

from ._activate import ActivationError, activate
from ._findings import Finding, take_findings

__all__ = ["ActivationError", "Finding", "activate", "take_findings"]
