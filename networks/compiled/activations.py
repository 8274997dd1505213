"""What is done to each unit or each row alone: activations and layer normalisation.

Blocks are flat float32. The C library's tanh and exp do not vectorise, so these have their own.
"""

import math

import numpy as np

from rlsuite.core.kernels import Array, view, view_kernel

IDENTITY, TANH, RELU, LEAKY_RELU, ELU, SILU, GELU, GELU_BY_TANH, CLAMP = range(9)

_ZERO, _HALF, _ONE, _SATURATED = np.array([0, 0.5, 1, 8], np.float32)


def _lambert_fraction(depth: int) -> tuple[tuple[np.float32, ...], ...]:
    """P and Q of tanh x ≈ x·P(x²)/Q(x²), from tanh x = x / (1 + x² / (3 + x² / (5 + …)))."""
    top, bottom = np.poly1d([1.0]), np.poly1d([2.0 * depth - 1])
    for odd in range(2 * depth - 3, 0, -2):
        top, bottom = bottom, odd * bottom + np.poly1d([1.0, 0.0]) * top
    return tuple(tuple((each.coeffs / top(0)).astype(np.float32)) for each in (top, bottom))


_P, _Q = _lambert_fraction(11)

_LOG_2 = np.float32(math.log(2))
_LARGEST_POWER = np.float32(87)
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7))
# Abramowitz and Stegun 26.2.17: 1 − Φ(x) ≈ φ(x)·Σ bₖ·tᵏ within 8e-8, where t = 1/(1 + p·x).
_TAIL_P = np.float32(0.2316419)
_TAIL_B = tuple(np.array([0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429], "f"))
_PEAK = np.float32(1 / math.sqrt(2 * math.pi))
_GELU_LINEAR = np.float32(math.sqrt(8 / math.pi))
_GELU_CUBIC = np.float32(0.044715 * math.sqrt(8 / math.pi))


@view_kernel
def tanh(block: Array) -> None:
    """In place, within 7e-7."""
    for index in range(len(block)):
        x = block[index]
        x = _SATURATED if x > _SATURATED else x
        x = -_SATURATED if x < -_SATURATED else x
        s = x * x
        top = ((((_P[0] * s + _P[1]) * s + _P[2]) * s + _P[3]) * s + _P[4]) * s + _P[5]
        bottom = ((((_Q[0] * s + _Q[1]) * s + _Q[2]) * s + _Q[3]) * s + _Q[4]) * s + _Q[5]
        y = x * top / bottom
        y = _ONE if y > _ONE else y
        block[index] = -_ONE if y < -_ONE else y


@view_kernel
def activate(sums: Array, bias: Array, activation: int) -> None:
    """o = f(sums + bias) in place, for [N, units]. f is the identity, tanh or ReLU."""
    floor = _ZERO if activation == RELU else np.float32(-np.inf)
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            total = sums[row, unit] + bias[unit]
            sums[row, unit] = floor if total < floor else total
    if activation == TANH:
        tanh(view(sums, 0, (sums.size,)))


@view_kernel
def through_activation(outputs: Array, error: Array, activation: int) -> None:
    """δ = f′·error for the same three, written over `outputs`, from which f′ is read."""
    if activation == TANH:
        for index in range(len(outputs)):
            outputs[index] = error[index] * (_ONE - outputs[index] * outputs[index])
    elif activation == RELU:
        for index in range(len(outputs)):
            passed = error[index]
            outputs[index] = passed if outputs[index] > _ZERO else _ZERO
    else:
        for index in range(len(outputs)):
            outputs[index] = error[index]


@view_kernel
def _exp(x: np.float32) -> np.float32:
    """eˣ = 2ᵏ·eʳ, with 2ᵏ written as a float's exponent and eʳ by its series."""
    x = _LARGEST_POWER if x > _LARGEST_POWER else x
    x = -_LARGEST_POWER if x < -_LARGEST_POWER else x
    k = np.floor(x / _LOG_2 + _HALF)
    r = x - k * _LOG_2
    series = (((_TAYLOR[6] * r + _TAYLOR[5]) * r + _TAYLOR[4]) * r + _TAYLOR[3]) * r + _TAYLOR[2]
    power = np.int32((np.int32(k) + 127) << 23).view(np.float32)
    return np.float32(power * ((series * r + _ONE) * r + _ONE))


@view_kernel
def _gelu(inputs: Array, outputs: Array, slopes: Array) -> None:
    """x·Φ(x), for the normal distribution Φ (Hendrycks and Gimpel 2016)."""
    b = _TAIL_B
    for index in range(len(outputs)):
        x = inputs[index]
        density = _PEAK * _exp(-_HALF * x * x)
        t = _ONE / (_ONE + _TAIL_P * abs(x))
        tail = density * ((((b[4] * t + b[3]) * t + b[2]) * t + b[1]) * t + b[0]) * t
        below = _ONE - tail if x > _ZERO else tail
        outputs[index] = x * below
        slopes[index] = below + x * density


@view_kernel
def _gated(inputs: Array, outputs: Array, slopes: Array, a: np.float32, b: np.float32) -> None:
    """x·σ(a·x + b·x³), which is SiLU or the tanh form of GELU."""
    for index in range(len(outputs)):
        x = inputs[index]
        gate = _ONE / (_ONE + _exp(-x * (a + b * x * x)))
        outputs[index] = x * gate
        slopes[index] = gate + x * gate * (_ONE - gate) * (a + np.float32(3) * b * x * x)


@view_kernel
def pointwise(function: int, settings: Array, inputs: Array, outputs: Array, slopes: Array) -> None:
    """Any of the functions, and its derivative. `settings` has its slope, its α or its bounds."""
    first, second = settings[0], settings[1]
    if function == TANH:
        for index in range(len(outputs)):
            outputs[index] = inputs[index]
        tanh(outputs)
        for index in range(len(outputs)):
            slopes[index] = _ONE - outputs[index] * outputs[index]
    elif function == ELU:
        for index in range(len(outputs)):
            x = inputs[index]
            curve = first * _exp(x)
            outputs[index] = x if x > _ZERO else curve - first
            slopes[index] = _ONE if x > _ZERO else curve
    elif function == CLAMP:
        for index in range(len(outputs)):
            x = inputs[index]
            outputs[index] = first if x < first else (second if x > second else x)
            slopes[index] = _ONE if (x > first) & (x < second) else _ZERO
    elif function == GELU:
        _gelu(inputs, outputs, slopes)
    elif function == GELU_BY_TANH:
        _gated(inputs, outputs, slopes, _GELU_LINEAR, _GELU_CUBIC)
    elif function == SILU:
        _gated(inputs, outputs, slopes, _ONE, _ZERO)
    else:  # ReLU is the leaky one with a slope of 0
        for index in range(len(outputs)):
            slopes[index] = _ONE if inputs[index] > _ZERO else first
            outputs[index] = slopes[index] * inputs[index]


@view_kernel
def normalize(
    inputs: Array, gain: Array, epsilon: float, outputs: Array, standard: Array, scales: Array
) -> None:
    """Layer normalisation (Ba et al. 2016) of [N, units], but for its bias.

    `standard` gets z = (x − mean)·scale, `scales` [N] gets 1/√(variance + ε), and `outputs` gain·z.
    """
    rows, units = inputs.shape
    share = np.float32(1 / units)
    for row in range(rows):
        mean = variance = _ZERO
        for unit in range(units):
            mean += inputs[row, unit]
        mean *= share
        for unit in range(units):
            variance += (inputs[row, unit] - mean) ** 2
        scales[row] = scale = _ONE / np.sqrt(variance * share + epsilon)
        for unit in range(units):
            standard[row, unit] = z = (inputs[row, unit] - mean) * scale
            outputs[row, unit] = gain[unit] * z


@view_kernel
def through_normalization(delta: Array, gain: Array, standard: Array, scales: Array) -> None:
    """δ at the output becomes δ at the input: scale·(g − mean g − z·mean(g·z)), for g = gain·δ."""
    rows, units = delta.shape
    share = np.float32(1 / units)
    for row in range(rows):
        total = along = _ZERO
        for unit in range(units):
            total += gain[unit] * delta[row, unit]
            along += gain[unit] * delta[row, unit] * standard[row, unit]
        for unit in range(units):
            common = share * (total + standard[row, unit] * along)
            delta[row, unit] = scales[row] * (gain[unit] * delta[row, unit] - common)
