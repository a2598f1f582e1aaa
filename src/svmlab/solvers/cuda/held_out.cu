// The scores of held-out rows, for every problem at every C. A block takes one problem and some
// held-out rows, and uses each kernel value that it reads for a dozen sets of coefficients.

typedef long long int64;

// `B` is sets by columns, a set being one output at one C, and problem p has the columns from
// `starts[p]`. `K` is the data's rows by `width` held-out rows. `scores` is sets, problems, rows.
extern "C" __global__ void score_held_out(
    const double* B, int64 sets, int64 columns, const int64* starts, const int* rows,
    const real* K, int64 width, double* scores
) {
    constexpr int PER_THREAD = ROWS_A_BLOCK / THREADS;
    __shared__ double weights[THREADS][SETS_AT_ONCE];
    __shared__ int64 row_starts[THREADS];
    const int64 problem = blockIdx.x, first_set = blockIdx.z * SETS_AT_ONCE;
    const int64 first_row = blockIdx.y * int64(ROWS_A_BLOCK) + threadIdx.x, stop = starts[problem + 1];

    double sums[PER_THREAD][SETS_AT_ONCE] = {};
    for (int64 top = starts[problem]; top < stop; top += THREADS) {
        int64 own = top + threadIdx.x;
        __syncthreads();
        row_starts[threadIdx.x] = own < stop ? rows[own] * width : 0;
        for (int set = 0; set < SETS_AT_ONCE; set++) {
            bool exists = own < stop && first_set + set < sets;
            weights[threadIdx.x][set] = exists ? B[(first_set + set) * columns + own] : 0;
        }
        __syncthreads();
        int count = stop - top < THREADS ? stop - top : THREADS;
#pragma unroll 4
        for (int k = 0; k < count; k++)
#pragma unroll
            for (int r = 0; r < PER_THREAD; r++) {
                int64 row = first_row + r * THREADS;
                double value = __ldg(K + row_starts[k] + (row < width ? row : 0));
#pragma unroll
                for (int set = 0; set < SETS_AT_ONCE; set++) sums[r][set] += weights[k][set] * value;
            }
    }
#pragma unroll
    for (int r = 0; r < PER_THREAD; r++)
#pragma unroll
        for (int set = 0; set < SETS_AT_ONCE; set++) {
            int64 row = first_row + r * THREADS, line = (first_set + set) * gridDim.x + problem;
            if (row < width && first_set + set < sets) scores[line * width + row] = sums[r][set];
        }
}
