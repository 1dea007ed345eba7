"""One Gibbs draw, written in explicit vector instructions, which Numba's own vectoriser cannot produce.

Each draw waits for the one before, so what counts is its latency. This one has no chain of scalar sums, and no
branch that depends on the data.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
"""Topic `k` is in lane `k % LANES`. LLVM splits a vector of this width to suit any processor."""

_INTEGER = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INTEGER, LANES)


@intrinsic
def draw_topic(
    typing_context: Any,
    counts: Any,
    one: Any,
    other: Any,
    prior: Any,
    other_prior: Any,
    factors: Any,
    sums: Any,
    share: Any,
) -> Any:
    """Returns the topic at `share` of the total weight. Call it from compiled code only; `sums` is scratch space.

    With int32 `counts`, float32 `factors` and `sums`, and a number of columns that is a multiple of LANES, it is:

        weights = (counts[one] + prior) * (counts[other] + other_prior) * factors
        sums = weights.reshape(-1, LANES).cumsum(axis=0)        # down each lane
        ends = sums[-1].cumsum()                                # across the lanes
        lane = (ends <= share * ends[-1]).sum()
        row = (sums[:, lane] <= share * ends[-1] - (ends - sums[-1])[lane]).sum()
        return row * LANES + lane

    Rounding can, very rarely, give a column of no weight or one past the end, so the caller must clip the result.
    """
    index, real = types.uintp, types.float32
    return types.uint32(counts, index, index, real, real, factors, sums, real), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    counts, factors, sums = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 5, 6))
    words, priors, share, columns = arguments[1:3], arguments[3:5], arguments[7], factors.nitems

    def each_row() -> Any:
        return cgutils.for_range_slice(builder, columns.type(0), columns, columns.type(LANES))

    def at(array: Any, offset: Any, vector: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

    def pick(vector: Any, lanes: list[int]) -> Any:
        """Returns these lanes of a vector; lane -1 is zero."""
        return builder.shuffle_vector(vector, _FLOATS(None), _INTEGERS([LANES if lane < 0 else lane for lane in lanes]))

    def spread(scalar: Any) -> Any:
        return pick(builder.insert_element(_FLOATS(None), scalar, _INTEGER(0)), [0] * LANES)

    totals = cgutils.alloca_once_value(builder, _FLOATS(None))
    with each_row() as (start, _):
        one, other = (
            builder.load(at(counts, builder.add(builder.mul(word, columns), start), _INTEGERS), align=4)
            for word in words
        )
        pair = [
            builder.fadd(builder.sitofp(row, _FLOATS), spread(prior))
            for row, prior in zip((one, other), priors, strict=True)
        ]
        weights = builder.fmul(builder.fmul(*pair), builder.load(at(factors, start, _FLOATS), align=4))
        builder.store(builder.fadd(builder.load(totals), weights), totals)
        builder.store(builder.load(totals), at(sums, start, _FLOATS), align=4)

    ends = builder.load(totals)
    for shift in (1, 2, 4, 8):
        ends = builder.fadd(ends, pick(ends, [lane - shift for lane in range(LANES)]))
    target = builder.fmul(pick(ends, [LANES - 1] * LANES), spread(share))
    passed = builder.bitcast(builder.fcmp_ordered("<=", ends, target), ir.IntType(LANES))
    lane = builder.and_(builder.zext(builder.ctpop(passed), _INTEGER), _INTEGER(LANES - 1))

    # Every lane finds its own row, so that this need not wait for the choice of lane.
    rest = builder.fsub(target, pick(ends, [lane - 1 for lane in range(LANES)]))
    rows = cgutils.alloca_once_value(builder, _INTEGERS(None))
    with each_row() as (start, _):
        below = builder.fcmp_ordered("<=", builder.load(at(sums, start, _FLOATS), align=4), rest)
        builder.store(builder.add(builder.load(rows), builder.zext(below, _INTEGERS)), rows)
    return builder.add(builder.mul(builder.extract_element(builder.load(rows), lane), _INTEGER(LANES)), lane)
