// Turns inner products into kernel values, in place, as `_apply_formula` in kernels/tiles.py does.
// FORMULA is traced from the kernel's own, and is an expression in `x`, `offset` and its parameters.
extern "C" __global__ void apply_formula(
    real* block, long long width, const real* row_norms, const real* norms,
    real offset, real parameter0, real parameter1, real parameter2
) {
    real* values = block + blockIdx.x * width;
    const real norm = row_norms[blockIdx.x];
#pragma unroll 4
    for (long long j = blockIdx.y * blockDim.x + threadIdx.x; j < width; j += gridDim.y * blockDim.x) {
        real x = USES_DISTANCE ? fmax((norm + norms[j]) - values[j], real(0)) : values[j];
        values[j] = FORMULA;
    }
}
