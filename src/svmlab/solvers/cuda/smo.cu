// The decomposition method of solvers/smo.py, on thousands of problems at once. A round is three
// launches, in each of which every problem has blocks of threads to itself:
//
//     select_working_set   take the rows that violate most, and the last set's free rows
//     solve_working_set    take SMO steps on them, or if they are optimal, test all rows
//     update_gradient      add the rows of K that moved, and rank the rows for the next round
//
// A problem that is solved goes on to its next value of C, and waits for no other. `real` is K's
// type. Coefficients and gradients are always in double precision.

typedef long long int64;
typedef unsigned long long uint64;

// One warp solves a working set, so its steps need no barrier. Each lane holds three of its rows.
constexpr int LANES = 32, PER_LANE = 3, SET = LANES * PER_LANE;
constexpr int MOST_STEPS_A_ROUND = 500;
constexpr unsigned WARP = 0xffffffffu;
constexpr double BARRED = 1e300;
enum Status { RUNNING, FINISHED, NEEDS_DOUBLE, SLOW };

// One problem. `TASK` in smo.py has the same fields. Arrays are outputs by rows, `pitch` apart.
struct Task {
    const real* K;  // all of it if `is_stored`, and else the rows of the working set
    int64 K_width, is_stored;
    const int* rows;           // where each of the problem's rows is in K
    const double* magnitudes;  // by row of K, as in kernels/scaling.py
    const double *targets, *lower, *upper, *scales;
    double *B, *gradient;
    double *solved_B, *solved_scores, *solved;  // by scale; the last is (b, steps, converged)
    int64 count, outputs, pitch, scale_count, is_tied, max_iter, most_work;
    double tol, roundoff;
    int64 status, at_scale, steps, work, round, replayed;
    double target, level, violation;
};

// What one launch leaves for the next. `SCRATCH_WORDS` in smo.py is its size.
struct Scratch {
    int rows_in_K[SET];
    int set[SET];     // -1 is an empty place
    int kept[LANES];  // 1 more than the row, so that zeros mean none
    int is_replay, moves;
    uint64 best[2][LANES];  // of each bin of rows, the steepest that can rise, and that can fall
    int64 move_from[2 * SET];  // where in K the row starts
    double move_decrease[2 * SET];
    int move_output[2 * SET];
};
static_assert(sizeof(Task) == 8 * TASK_FIELDS && sizeof(Scratch) <= 4 * SCRATCH_WORDS, "layout");

// The box at the present C. The product is rounded as NumPy's is, so that bounds compare equal.
__device__ double bound(const double* bounds, int64 at, double scale) {
    return __dmul_rn(bounds[at], scale);
}

// A row's `up` and `down`, as solvers/kkt.py defines them, and the outputs that they belong to.
struct Slopes {
    double up, down;
    int raised, lowered;
};

__device__ Slopes slopes_of(const Task& p, int t, double scale) {
    Slopes found = {-BARRED, BARRED, 0, 0};
    for (int output = 0; output < p.outputs; output++) {
        int64 at = output * p.pitch + t;
        double value = p.B[at], g = p.gradient[at];
        if (value < bound(p.upper, at, scale) && g > found.up) found.up = g, found.raised = output;
        if (value > bound(p.lower, at, scale) && g < found.down)
            found.down = g, found.lowered = output;
    }
    return found;
}

__device__ double kkt_violation(double up, double down, bool are_tied) {
    return are_tied ? up - down : fmax(up, -down);
}

// ---- Reductions over a warp

// Bits that sort as the number does, and are never all zero.
__device__ unsigned sortable(float value) {
    unsigned bits = __float_as_uint(value);
    return bits >> 31 ? ~bits : bits | 1u << 31;
}

__device__ double warp_sum(double value) {
    for (int apart = LANES / 2; apart; apart /= 2) value += __shfl_xor_sync(WARP, value, apart);
    return value;
}

template <class T>
__device__ T warp_max(T value) {
    for (int apart = LANES / 2; apart; apart /= 2) {
        T other = __shfl_xor_sync(WARP, value, apart);
        value = other > value ? other : value;
    }
    return value;
}

#if __CUDA_ARCH__ >= 800
__device__ unsigned warp_max(unsigned value) { return __reduce_max_sync(WARP, value); }
#endif

#define EACH_OWN(r) _Pragma("unroll") for (int r = 0; r < PER_LANE; r++)
__device__ int place_of(int r) { return r * LANES + threadIdx.x; }

// The place in the working set with the best score, or -1 if none is allowed. As on the CPU, the
// place is packed into the score's low bits, so one integer maximum finds both.
__device__ int arg_max(const float (&scores)[PER_LANE], const bool (&is_allowed)[PER_LANE]) {
    unsigned best = 0;
    EACH_OWN(r) {
        unsigned key = is_allowed[r] ? (sortable(scores[r]) & ~127u) | place_of(r) : 0;
        best = key > best ? key : best;
    }
    best = warp_max(best);
    return best ? int(best & 127) : -1;
}

// The value at a place in the working set, from the lane that holds it.
template <class T>
__device__ T at_place(const T (&values)[PER_LANE], int place) {
    T first = values[0], second = values[1], third = values[2];  // an index would leave registers
    return __shfl_sync(WARP, place < LANES ? first : place < 2 * LANES ? second : third, place % LANES);
}

// Lanes that have an item get neighbouring positions from `count` on, and `count` passes them.
__device__ int append(bool has_item, int& count) {
    unsigned having = __ballot_sync(WARP, has_item);
    int position = count + __popc(having & ((1u << threadIdx.x) - 1));
    count += __popc(having);
    return position;
}

// ---- Selecting

__device__ int64 start_in_K(const Task& p, int row_in_K, int place) {
    return (p.is_stored ? row_in_K : place) * p.K_width;
}

// A problem starts from gradient = targets. Any coefficients that it has from single precision are
// then fed to `update_gradient` as if they had just moved. Returns how far that has come.
__device__ int64 replay(const Task& p, Scratch& w) {
    int64 from = p.replayed, total = p.count * p.outputs;
    int found = 0;
    for (; from < total && found <= SET - LANES; from += LANES) {
        int64 at = from + threadIdx.x;
        int output = at / p.count, t = at % p.count;
        double value = at < total ? p.B[output * p.pitch + t] : 0;
        int place = append(value != 0, found);
        if (value != 0) {
            w.rows_in_K[place] = p.rows[t];
            w.move_from[place] = start_in_K(p, p.rows[t], place);
            w.move_decrease[place] = -value, w.move_output[place] = output;
        }
    }
    if (threadIdx.x == 0) w.moves = found;
    return from;
}

// Each lane takes the best two rows of its bin, and its kept row. So the set holds the most
// violating pair of the whole problem, and finding it needs no sort.
extern "C" __global__ void select_working_set(Task* tasks, Scratch* scratch, const int* running) {
    const int id = running[blockIdx.x], lane = threadIdx.x;
    const Task p = tasks[id];
    Scratch& w = scratch[id];
    if (p.status != RUNNING) return;

    bool is_replay = p.replayed < p.count * p.outputs;
    int64 replayed = p.replayed;
    if (is_replay) {
        replayed = replay(p, w);
    } else {
        int chosen[PER_LANE] = {int(w.best[0][lane]) - 1, int(w.best[1][lane]) - 1, w.kept[lane] - 1};
        if (chosen[1] == chosen[0]) chosen[1] = -1;
        for (int other = 0; other < LANES; other++) {
            int kept = __shfl_sync(WARP, chosen[2], other);
            if (chosen[0] == kept) chosen[0] = -1;
            if (chosen[1] == kept) chosen[1] = -1;
        }
        EACH_OWN(r) {
            w.set[place_of(r)] = chosen[r];
            w.rows_in_K[place_of(r)] = p.rows[chosen[r] < 0 ? 0 : chosen[r]];
        }
    }
    w.best[0][lane] = w.best[1][lane] = 0;
    __syncwarp();
    if (lane == 0) w.is_replay = is_replay, tasks[id].replayed = replayed, tasks[id].round++;
}

// ---- Solving

// The sub-problem, in x: how far each row moves. In a joint problem a row moves along its most
// violating pair of outputs, raising one and lowering the other, which keeps its sum at zero.
struct WorkingSet {
    const real* block;  // the lower triangle of the curvature
    real g[PER_LANE], diagonal[PER_LANE];
    double x[PER_LANE], low[PER_LANE], high[PER_LANE];
    real per_violation, per_size;  // they bring a step's gain within the range of a float

    __device__ real curvature(int s, int t) const {
        return block[s > t ? s * (s + 1) / 2 + t : t * (t + 1) / 2 + s];
    }
    __device__ float gain(real slope, real curvature) const {
        float steepness = slope * per_violation;
        return __fdividef(steepness * steepness, fmaxf(curvature * per_size, 1e-12f));
    }
    __device__ double room(int place, bool upwards) const {
        double rooms[PER_LANE];
        EACH_OWN(r) rooms[r] = upwards ? high[r] - x[r] : x[r] - low[r];
        return at_place(rooms, place);
    }
    // One that uses up its room lands exactly on its bound.
    __device__ void move(int place, bool upwards, double length, double room) {
        EACH_OWN(r) {
            double end = upwards ? +high[r] : +low[r], moved = x[r] + (upwards ? length : -length);
            x[r] = place_of(r) != place ? +x[r] : length == room ? end : moved;
        }
    }
};

__device__ double newton_length(real slope, real curvature) {
    return curvature > 0 ? double(slope / curvature) : BARRED;
}

// The step of `pair_steps` in solvers/smo.py. False if the violation is within `aim`.
__device__ bool pair_step(WorkingSet& s, real aim) {
    float rising[PER_LANE], falling[PER_LANE], gains[PER_LANE];
    bool can_rise[PER_LANE], can_fall[PER_LANE];
    EACH_OWN(r) {
        rising[r] = s.g[r], falling[r] = -s.g[r];
        can_rise[r] = s.x[r] < s.high[r], can_fall[r] = s.x[r] > s.low[r];
    }
    int i = arg_max(rising, can_rise), lowest = arg_max(falling, can_fall);
    if (i < 0 || lowest < 0) return false;
    real up = at_place(s.g, i), own = s.curvature(i, i), row_i[PER_LANE], curvatures[PER_LANE];
    if (!(up - at_place(s.g, lowest) > aim)) return false;

    EACH_OWN(r) {
        row_i[r] = s.curvature(i, place_of(r));
        curvatures[r] = (own - row_i[r]) + (s.diagonal[r] - row_i[r]);
        gains[r] = s.gain(up - s.g[r], curvatures[r]), can_fall[r] &= s.g[r] < up;
    }
    int j = arg_max(gains, can_fall);
    double room_i = s.room(i, true), room_j = s.room(j, false);
    double length = newton_length(up - at_place(s.g, j), at_place(curvatures, j));
    length = fmin(length, fmin(room_i, room_j));
    s.move(i, true, length, room_i), s.move(j, false, length, room_j);
    EACH_OWN(r) s.g[r] -= real(length) * (row_i[r] - s.curvature(j, place_of(r)));
    return true;
}

// With no equality, the row that gains most moves alone.
__device__ bool single_step(WorkingSet& s, real aim) {
    float gains[PER_LANE];
    bool violates[PER_LANE];
    EACH_OWN(r) {
        violates[r] = (s.g[r] > aim && s.x[r] < s.high[r]) || (s.g[r] < -aim && s.x[r] > s.low[r]);
        gains[r] = s.gain(s.g[r], s.diagonal[r]);
    }
    int i = arg_max(gains, violates);
    if (i < 0) return false;
    real slope = at_place(s.g, i);
    double room = s.room(i, slope > 0);
    double length = fmin(newton_length(fabs(slope), s.curvature(i, i)), room);
    s.move(i, slope > 0, length, room);
    EACH_OWN(r) s.g[r] -= real(slope > 0 ? length : -length) * s.curvature(i, place_of(r));
    return true;
}

// Copy the working set's block of K into shared memory. Returns the size of its values.
__device__ real gather_block(const Task& p, const Scratch& w, const Slopes (&own)[PER_LANE], real* block) {
    __shared__ int64 starts[SET];
    __shared__ short raised[SET], lowered[SET];
    EACH_OWN(r) {
        starts[place_of(r)] = start_in_K(p, w.rows_in_K[place_of(r)], place_of(r));
        raised[place_of(r)] = own[r].raised, lowered[place_of(r)] = own[r].lowered;
    }
    __syncwarp();
    constexpr int AT_ONCE = 16;  // loads in flight, since one warp has no other way to hide them
    real size = 0;
    EACH_OWN(r) {
        const real* column = p.K + w.rows_in_K[place_of(r)];
        for (int top = r * LANES; top < SET; top += AT_ONCE) {
            real values[AT_ONCE];
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) values[k] = __ldg(column + starts[top + k]);
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) {
                int s = top + k, up = own[r].raised, down = own[r].lowered;
                if (p.outputs > 1)  // the inner product of the two rows' directions
                    values[k] *= (raised[s] == up) - (raised[s] == down) - (lowered[s] == up) + (lowered[s] == down);
                if (place_of(r) <= s) block[s * (s + 1) / 2 + place_of(r)] = values[k];
                size = fmax(size, fabs(values[k]));
            }
        }
    }
    __syncwarp();
    return warp_max(size);
}

// Add to a coefficient, and list the move for `update_gradient`. All lanes call it together.
__device__ void put_back(const Task& p, Scratch& w, int r, int output, double change, int& moves) {
    int position = append(change != 0, moves), place = place_of(r);
    if (change == 0) return;
    int64 at = output * p.pitch + w.set[place];
    double scale = p.scales[p.at_scale], old = p.B[at], value = old + change;
    double lower = bound(p.lower, at, scale), upper = bound(p.upper, at, scale);
    double rounding = 1e-14 * (fabs(old) + fabs(change));
    p.B[at] = value = value >= upper - rounding ? upper : value <= lower + rounding ? lower : value;
    w.move_from[position] = start_in_K(p, w.rows_in_K[place], place);
    w.move_decrease[position] = old - value, w.move_output[position] = output;
}

// The terms of `rounding_noise` in solvers/precision.py, for one row.
__device__ double squared_noise(const Task& p, int t) {
    double total = 0, unit = p.roundoff * p.magnitudes[p.rows[t]];
    for (int output = 0; output < p.outputs; output++) {
        double term = unit * p.B[output * p.pitch + t];
        total += term * term;
    }
    return total;
}

// The KKT test on all rows, with the stopping rule of solvers/precision.py. A problem that passes
// is recorded, and starts on its next C as `warm_start` in solvers/state.py has it.
__device__ void test_all_rows(const Task& p, Task& out) {
    const int lane = threadIdx.x;
    const double scale = p.scales[p.at_scale];
    double up = -BARRED, down = BARRED, noise = 0, free_sum = 0, free = 0, bounded = 0, support = 0;
    for (int t = lane; t < p.count; t += LANES) {
        Slopes own = slopes_of(p, t, scale);
        if (p.outputs > 1) own.up -= own.down, own.down = BARRED;
        up = fmax(up, own.up), down = fmin(down, own.down), noise += squared_noise(p, t);
        if (own.up == own.down) free_sum += own.up, free++;
        for (int64 at = t; at < p.outputs * p.pitch; at += p.pitch) {
            double value = p.B[at];
            bool is_inside = bound(p.lower, at, scale) < value && value < bound(p.upper, at, scale);
            support += value != 0, bounded += value != 0 && !is_inside;
        }
    }
    up = warp_max(up), down = -warp_max(-down), noise = sqrt(warp_sum(noise));
    bool converged = kkt_violation(up, down, p.is_tied) + noise <= p.tol;
    if (!converged && p.steps < p.max_iter) {
        if (lane == 0 && noise > 0.75 * p.tol) out.status = NEEDS_DOUBLE;
        if (lane == 0) out.target = fmin(p.target, 0.95 * (p.tol - noise));
        return;
    }

    free_sum = warp_sum(free_sum), free = warp_sum(free);
    double between = up == -BARRED ? down : down == BARRED ? up : (up + down) / 2;
    double intercept = !p.is_tied ? 0 : free ? free_sum / free : between;
    bool is_last = p.at_scale + 1 == p.scale_count;
    bool grows = 2 * warp_sum(bounded) > warp_sum(support) && !is_last;
    double next = p.scales[p.at_scale + !is_last], growth = next / scale;
    for (int t = lane; t < p.count; t += LANES)
        for (int64 at = t; at < p.outputs * p.pitch; at += p.pitch) {
            double value = p.B[at], product = p.targets[at] - p.gradient[at];
            int64 kept_at = p.at_scale * p.outputs * p.pitch + at;
            p.solved_B[kept_at] = value;
            if (p.solved_scores) p.solved_scores[kept_at] = product + intercept;
            if (!grows) continue;
            double lower = bound(p.lower, at, next), upper = bound(p.upper, at, next);
            p.B[at] = value == bound(p.upper, at, scale)   ? upper
                      : value == bound(p.lower, at, scale) ? lower
                                                           : fmax(lower, fmin(growth * value, upper));
            p.gradient[at] = p.targets[at] - growth * product;
        }
    if (lane == 0) {
        double* solved = p.solved + 3 * p.at_scale;
        solved[0] = intercept, solved[1] = p.steps, solved[2] = converged;
        out.at_scale++, out.steps = out.work = 0, out.target = 0.9 * p.tol;
        out.status = is_last ? FINISHED : RUNNING;
    }
}

extern "C" __global__ void solve_working_set(Task* tasks, Scratch* scratch, const int* running) {
    __shared__ real block[SET * (SET + 1) / 2];
    const int id = running[blockIdx.x], lane = threadIdx.x;
    const Task p = tasks[id];
    Scratch& w = scratch[id];
    if (p.status != RUNNING || w.is_replay) return;

    WorkingSet s = {block};
    Slopes own[PER_LANE] = {};
    double scale = p.scales[p.at_scale], g[PER_LANE] = {}, up = -BARRED, down = BARRED, noise = 0;
    EACH_OWN(r) {
        int t = w.set[place_of(r)];
        if (t < 0) continue;
        if (p.outputs > 1) own[r] = slopes_of(p, t, scale);
        if (p.outputs > 1 && !(own[r].up > own[r].down)) continue;
        int64 at = own[r].raised * p.pitch + t;
        g[r] = p.gradient[at], noise += squared_noise(p, t);
        s.low[r] = bound(p.lower, at, scale) - p.B[at], s.high[r] = bound(p.upper, at, scale) - p.B[at];
        if (p.outputs > 1) {
            at = own[r].lowered * p.pitch + t, g[r] -= p.gradient[at];
            s.low[r] = fmax(s.low[r], p.B[at] - bound(p.upper, at, scale));
            s.high[r] = fmin(s.high[r], p.B[at] - bound(p.lower, at, scale));
        }
        if (s.high[r] > 0) up = fmax(up, g[r]);
        if (s.low[r] < 0) down = fmin(down, g[r]);
    }
    up = warp_max(up), down = -warp_max(-down), noise = sqrt(warp_sum(noise));
    double violation = kkt_violation(up, down, p.is_tied);
    // Gradients are measured from the middle of the violation, so that they keep their digits.
    double level = p.is_tied && violation > -BARRED / 2 ? (up + down) / 2 : 0;
    if (lane == 0) {
        // A round counts as at least a warp's worth of steps, so that idle rounds end too.
        tasks[id].level = level, tasks[id].violation = violation, tasks[id].work += LANES;
        w.moves = 0;
    }
    if (noise > 0.75 * p.tol || p.work > p.most_work) {
        if (lane == 0) tasks[id].status = p.work > p.most_work ? SLOW : NEEDS_DOUBLE;
        return;
    }
    if (!(violation > p.target) || p.steps >= p.max_iter) return test_all_rows(p, tasks[id]);

    real size = gather_block(p, w, own, block);
    s.per_violation = 1 / violation, s.per_size = size > real(1e-30) ? 1 / size : 1;
    EACH_OWN(r) s.g[r] = g[r] - level, s.diagonal[r] = s.curvature(place_of(r), place_of(r));
    // The set is solved only in part, since the other rows will move it again.
    real aim = fmax(0.1 * violation, p.target / 2);
    int64 steps_left = p.max_iter - p.steps;
    int steps = 0, most = steps_left < MOST_STEPS_A_ROUND ? steps_left : MOST_STEPS_A_ROUND;
    while (steps < most && (p.is_tied ? pair_step(s, aim) : single_step(s, aim))) steps++;

    int moves = 0, kept = 0;
    EACH_OWN(r) {
        put_back(p, w, r, own[r].raised, s.x[r], moves);
        if (p.outputs > 1) put_back(p, w, r, own[r].lowered, -s.x[r], moves);
        // Keeping a free row, the newest, stops consecutive sets from undoing each other's work.
        if (!kept && s.low[r] < s.x[r] && s.x[r] < s.high[r]) kept = 1 + w.set[place_of(r)];
    }
    w.kept[lane] = kept;
    if (lane == 0) w.moves = moves, tasks[id].steps += steps, tasks[id].work += steps;
}

// ---- Updating

__device__ void offer(uint64* best, double slope, int t) {
    uint64 key = uint64(sortable(slope)) << 32 | unsigned(t + 1);
    if (key > *best) atomicMax(best, key);
}

// A thread for each row. The bins change every round, so that no two rows are always rivals.
extern "C" __global__ void update_gradient(Task* tasks, Scratch* scratch, const int* running) {
    const int id = running[blockIdx.x], t = blockIdx.y * blockDim.x + threadIdx.x;
    const Task p = tasks[id];
    Scratch& w = scratch[id];
    if (p.status != RUNNING || t >= p.count) return;

    const real* column = p.K + p.rows[t];
    const int moves = w.moves;
    for (int output = 0; output < p.outputs; output++) {
        int64 at = output * p.pitch + t;
        double g = p.round == 1 ? p.targets[at] : p.gradient[at];
        if (p.outputs == 1) {
#pragma unroll 8
            for (int m = 0; m < moves; m++) g += w.move_decrease[m] * __ldg(column + w.move_from[m]);
        } else {
            for (int m = 0; m < moves; m++)
                if (w.move_output[m] == output) g += w.move_decrease[m] * __ldg(column + w.move_from[m]);
        }
        p.gradient[at] = g;
    }

    Slopes own = slopes_of(p, t, p.scales[p.at_scale]);
    int line = t / LANES, bin = (t + line * p.round) % LANES;
    if (p.outputs > 1) {
        if (own.up > own.down) offer(&w.best[line % 2][bin], own.up - own.down, t);
        return;
    }
    if (own.up > -BARRED) offer(&w.best[0][bin], own.up - p.level, t);
    if (own.down < BARRED) offer(&w.best[1][bin], p.level - own.down, t);
}
