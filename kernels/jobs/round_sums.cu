// Turns a job's exact sums into floats, so that the next launch on the card can read them.
// `src/workload/job/exact.rs` describes the limbs, and is the plain reference.

constexpr int LIMB_BITS = 24;
constexpr long long LIMB_MASK = (1 << LIMB_BITS) - 1;
constexpr int CARRY_DIGITS = 2;

template <int FRACTION_BITS, int EXPONENT_BITS>
struct Format {
    static constexpr int TOP_EXPONENT = (1 << EXPONENT_BITS) - 1;
    static constexpr int PARTS = (FRACTION_BITS + 2 * LIMB_BITS - 1) / LIMB_BITS;
    static constexpr int LIMBS = (TOP_EXPONENT - 2) / LIMB_BITS + PARTS;
    // The exponent of the lowest limb's lowest bit.
    static constexpr int LOWEST = 1 - TOP_EXPONENT / 2 - FRACTION_BITS;

    // `bits` are those of a finite float, with its sign extended.
    __device__ static void add(long long* limbs, long long bits) {
        const int exponent = bits >> FRACTION_BITS & TOP_EXPONENT, place = max(exponent, 1) - 1;
        const long long one = 1ll << FRACTION_BITS, mantissa = (bits & (one - 1)) | (exponent > 0 ? one : 0);
        const int shift = place % LIMB_BITS;
        for (int part = 0; part < PARTS; part++) {
            const long long digit = part == 0 ? mantissa << shift : mantissa >> min(part * LIMB_BITS - shift, 63);
            limbs[place / LIMB_BITS + part] += bits < 0 ? -(digit & LIMB_MASK) : digit & LIMB_MASK;
        }
    }
};

__device__ long long bits_of(float value) { return __float_as_int(value); }
__device__ long long bits_of(double value) { return __double_as_longlong(value); }

// A thread for each element. It adds what the kernels wrote to the sum itself, and leaves the limbs as zeros.
template <typename Real, typename F>
__device__ void round_sums(Real* sums, long long* all_limbs, unsigned count) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    long long* limbs = all_limbs + size_t(index) * F::LIMBS;
    const Real written = sums[index];
    if (isfinite(written)) F::add(limbs, bits_of(written));

    long long carry = 0;
    for (int limb = 0; limb < F::LIMBS; limb++) carry = (carry + limbs[limb]) >> LIMB_BITS;
    const int sign = carry < 0 ? -1 : 1;
    unsigned digits[F::LIMBS + CARRY_DIGITS];
    carry = 0;
    for (int limb = 0; limb < F::LIMBS + CARRY_DIGITS; limb++) {
        if (limb < F::LIMBS) {
            carry += sign * limbs[limb];
            limbs[limb] = 0;
        }
        digits[limb] = carry & LIMB_MASK;
        carry >>= LIMB_BITS;
    }

    // The highest 64 bits, of which the last also says whether any lower one is set.
    unsigned long long top = 0;
    int dropped = 0;
    bool is_inexact = false;
    for (int limb = F::LIMBS + CARRY_DIGITS - 1; limb >= 0; limb--) {
        const int left = max(LIMB_BITS - __clzll(top), 0);
        top = top << (LIMB_BITS - left) | digits[limb] >> left;
        dropped += left;
        is_inexact |= (digits[limb] & ((1u << left) - 1)) != 0;
    }
    if (isfinite(written)) sums[index] = sign * scalbn(Real(top | is_inexact), F::LOWEST + dropped);
}

extern "C" __global__ void round_sums_f32(float* sums, long long* limbs, size_t first_limb, unsigned count) {
    round_sums<float, Format<23, 8>>(sums, limbs + first_limb, count);
}

extern "C" __global__ void round_sums_f64(double* sums, long long* limbs, size_t first_limb, unsigned count) {
    round_sums<double, Format<52, 11>>(sums, limbs + first_limb, count);
}
