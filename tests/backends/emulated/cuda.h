// Enough of CUDA to run svmlab's kernels on one CPU thread. A block's threads are coroutines, and
// wherever they would wait for each other, each hands over to the next.
#include <cmath>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <utility>
using std::fabs, std::fmax, std::fmin, std::exp, std::expm1, std::pow, std::sqrt, std::tanh;

#define __global__
#define __device__ inline
#define __shared__ static
#define __syncthreads __syncwarp

static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler, threads[256];
static char stacks[256][1 << 16];
static bool has_ended[256];
static unsigned long long posted[256];
static std::function<void()> body;

static void __syncwarp() { swapcontext(&threads[threadIdx.x], &scheduler); }

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
    memcpy(&posted[threadIdx.x], &value, sizeof value);
    __syncwarp();
    memcpy(&value, &posted[lane], sizeof value);
    __syncwarp();
    return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int apart) {
    return __shfl_sync(mask, value, threadIdx.x ^ apart);
}

static unsigned __ballot_sync(unsigned, bool vote) {
    unsigned votes = 0;
    posted[threadIdx.x] = vote;
    __syncwarp();
    for (int lane = 0; lane < 32; lane++) votes |= posted[lane] << lane;
    __syncwarp();
    return votes;
}

template <class T> T __ldg(const T* from) { return *from; }
template <class T> void atomicMax(T* to, T value) { *to = value > *to ? value : *to; }
static int __popc(unsigned bits) { return __builtin_popcount(bits); }
static double __dmul_rn(double a, double b) { return a * b; }
static float __fdividef(float a, float b) { return a / b; }
static unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }

static void run_block() {
    for (unsigned t = 0; t < blockDim.x; t++) {
        getcontext(&threads[t]);
        threads[t].uc_stack.ss_sp = stacks[t], threads[t].uc_stack.ss_size = sizeof stacks[t];
        threads[t].uc_link = &scheduler, has_ended[t] = false;
        makecontext(&threads[t], [] { body(), has_ended[threadIdx.x] = true; }, 0);
    }
    for (bool is_running = true; std::exchange(is_running, false);)
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
            if (!has_ended[threadIdx.x]) is_running = true, swapcontext(&scheduler, &threads[threadIdx.x]);
}

template <class... Arguments, size_t... at>
void launch(void (*kernel)(Arguments...), unsigned* shape, void** given, std::index_sequence<at...>) {
    body = [=] { kernel(*static_cast<Arguments*>(given[at])...); };
    gridDim = {shape[0], shape[1], shape[2]}, blockDim = {shape[3], 1, 1};
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), unsigned* shape, void** given) {
    launch(kernel, shape, given, std::index_sequence_for<Arguments...>());
}
