"""Names the argument at fault when Python or NumPy, and not a rule, is first to reject it."""

import sys
from collections.abc import Mapping

import numpy as np

from nki_cpu.errors import Kind, NkiError


def blame(error: Exception, label: str, arguments: Mapping[str, object]) -> None:
    """Refuse the call if one of its arguments explains ``error``."""
    for name, value in arguments.items():
        if isinstance(error, ValueError) and isinstance(value, np.ndarray) and value.size != 1:
            rule, found = f"{name} cannot be a NumPy array.", f"an array of shape {value.shape}"
            fix = "Pass a Python value, or a tuple where several are needed."
        elif type(value) is int and abs(value) > sys.float_info.max:
            rule, found = f"{name} must fit a float.", f"an integer of {value.bit_length():,} bits"
            fix = 'For infinity, pass float("inf").'
        else:
            continue
        refusal = NkiError(Kind.ARGUMENT, rule, found, fix)
        refusal.api = label
        raise refusal from error
