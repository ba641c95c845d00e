"""What the compiled density reads and writes, and how that crosses a C callback."""

# mypy: disable-error-code="untyped-decorator, misc"

from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from choicegym.support.arrays import Floats, Ints


class Arrays(NamedTuple):
    """Each array is declared with its type and its axes.

    The processor works on WIDTH *lanes* at once, and these make a *batch*. A lane holds one
    participant, or one of the two *twins* of a participant with two modes (see twins.py), who lie
    side by side in the first lanes. A *group* is one stretch of trials from each lane of a batch.
    """

    kernel: int
    kernel_room: int
    units: int
    lane_units: Annotated[Ints, np.int64, "lane"]
    # The trials, and how effects become the model's parameters.
    batch_starts: Annotated[Ints, np.int64, "batch"]
    groups: Annotated[Ints, np.int64, "group first_step_and_restart"]
    steps: Annotated[Floats, np.float64, "step field lane"]
    uses: Annotated[Ints, np.int64, "parameter effect"]
    links: Annotated[Floats, np.float64, "parameter kind_low_high"]
    loadings: Annotated[Floats, np.float64, "group parameter effect lane"]
    offsets: Annotated[Floats, np.float64, "group parameter lane"]
    # The population; see regressions.py and density_prior.py.
    terms: Annotated[Floats, np.float64, "batch coefficient lane"]
    targets: Annotated[Ints, np.int64, "coefficient kind_and_effect"]
    coefficient_priors: Annotated[Floats, np.float64, "coefficient mean_and_sd"]
    free: Annotated[Ints, np.int64, "effect effect"]
    sigma_priors: Annotated[Floats, np.float64, "effect scale_cauchy_and_softplus_width"]
    # Each lane's site, and its other ways to explain the choices; see density_mixtures.py.
    pull: Annotated[Floats, np.float64, "batch effect lane"]
    precision: Annotated[Floats, np.float64, "batch effect effect lane"]
    divides: Annotated[Floats, np.float64, "batch effect_then_constant lane"]
    weights: Annotated[Floats, np.float64, "batch lane"]
    chance: Annotated[Floats, np.float64, "batch lane"]
    guessers: int
    # One chain's own.
    written: Annotated[Ints, np.int64, "one"]
    position: Annotated[Floats, np.float64, "number"]
    twin_picks: Annotated[Floats, np.float64, "draw pair"]
    kept_coefficients: Annotated[Floats, np.float64, "draw coefficient"]
    kept_factors: Annotated[Floats, np.float64, "draw effect effect"]
    kept_effects: Annotated[Floats, np.float32, "draw effect unit"]
    guessing_totals: Annotated[Floats, np.float64, "unit"]


def _numba_type(declared: Any) -> Any:
    if declared is int:
        return types.int64
    _, dtype, axes = get_args(declared)
    return types.Array(from_dtype(np.dtype(dtype)), len(axes.split()), "C")


_TYPES = [_numba_type(declared) for declared in Arrays.__annotations__.values()]


def table_of(arrays: Arrays) -> Ints:
    """Each number, and each array's address and shape, since a C callback takes only a pointer."""
    table = []
    for name, value, kind in zip(Arrays._fields, arrays, _TYPES, strict=True):
        if not isinstance(value, np.ndarray):
            table.append(value)
        elif (from_dtype(value.dtype), value.ndim) == (kind.dtype, kind.ndim) and value.flags["C"]:
            table += [value.ctypes.data, *value.shape]
        else:
            raise TypeError(f"The density's {name} must be {kind}.")
    return np.array(table, np.int64)


@intrinsic
def arrays_of(typing: Any, table: Any) -> Any:
    """The inverse of `table_of`."""
    result = types.NamedTuple(_TYPES, Arrays)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        start = builder.bitcast(arguments[0], integer.as_pointer())
        numbers = (builder.load(builder.gep(start, [integer(place)])) for place in range(10**6))

        def read(kind: Any) -> Any:
            if kind == types.int64:
                return next(numbers)
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(next(numbers), array.data.type)
            shape = [next(numbers) for _ in range(kind.ndim)]
            strides = [integer(kind.dtype.bitwidth // 8)]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            return populate_array(array, data, shape, strides, strides[-1], None)._getvalue()

        return context.make_tuple(builder, result, [read(kind) for kind in _TYPES])

    return result(types.voidptr), lower
