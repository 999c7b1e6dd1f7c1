/* Rough cycles. They only say where to cut chains and what to race, and so err on the bright side.
 */
#include "compiler/plan/band_costs.h"

#include "schedules/schedule.h"

#include <math.h>

enum {
    FLOPS_PER_LANE = 3,  /* in a cycle */
    NEAR_BYTES = 32,     /* that L2 gives in a cycle */
    FAR_BYTES = 8,       /* that memory gives */
    FETCHED_BYTES = 128, /* of weights, whose wait a kernel mostly hides */
    CALL_CYCLES = 400,   /* of one member for one band */
    WINOGRAD_SIDE = 4,   /* rows */
    MOST_BANDS = 1024,   /* in an image */
};

/* As shares of L2: what stays there among other things, what fills it, and what gains nothing. */
static const double SNUG = 0.5, FULL = 0.8, HOPELESS = 1.25;

/* What the last, partial tile of a call wastes, in rows of a product. */
static const double SPARE_PIXELS = 0.5;

/* Band sizes that differ by less than this ratio are not worth a race each. */
static const double DISTINCT = 1.6;

/* Where a plan is silent, a chain must promise this share of its time, and spare each thread a
 * tensor of this share of L2. */
static const double USUAL_LEAST_SAVING = 0.08, USUAL_LEAST_TENSOR = 0.5;

/* Thinner bands measure slower than the layers apart more often than not. */
enum { USUAL_LEAST_ROWS = 3 };

typedef struct {
    const Bands *bands;
    double l2, threads, images;
    double cycles[MOST_MEMBERS];
    int64_t sides[MOST_MEMBERS]; /* the rows that a member computes at once */
    double total, weight_bytes;
    double largest; /* the bytes of what members hand each other */
    double traffic; /* the cycles that are saved if the bands stay in L2 */
} Estimate;

static bool weights_stay(const Estimate *e) {
    return e->weight_bytes <= SNUG * e->l2;
}

static int64_t usual_rows(const Estimate *e, int64_t rows, double saving) {
    bool crowded = e->largest / e->threads >= USUAL_LEAST_TENSOR * e->l2;
    bool pays = rows >= USUAL_LEAST_ROWS && saving >= USUAL_LEAST_SAVING * e->total;
    return crowded && weights_stay(e) && pays ? rows : 0;
}

static int64_t tile_side(const Workload *workload, const Target *target) {
    const Template *templates[MAX_TEMPLATES];
    problem_templates(&(Problem){*workload, target, 1}, templates);
    return g_str_has_suffix(template_name(templates[0]), "winograd") ? WINOGRAD_SIDE : 1;
}

static void add_kernel(Estimate *e, int index, const Target *target) {
    const Member *member = &e->bands->members[index];
    Workload workload = member_workload(member, member->height);
    Operand operands[MAX_OPERANDS];
    workload_operands(&workload, operands);
    e->sides[index] = tile_side(&workload, target);
    if (operands[1].role == ROLE_WEIGHTS)
        e->weight_bytes += (double)(tensor_bytes(&operands[1].tensor) * e->sides[index]);
    e->cycles[index] += e->images * workload_flops(&workload) / FLOPS_PER_LANE /
                        target->isa->lanes / sqrt((double)e->sides[index]);
}

/* The most bytes of an image that its producer or one of its readers goes through. */
static double company(const Bands *bands, int index) {
    int64_t most = 0;
    for (int i = index; i < bands->count; i++) {
        const Member *member = &bands->members[i];
        int64_t bytes = member->height * member->row_bytes;
        bool touches = i == index;
        for (const Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++) {
            bytes += feed->height * feed->row_bytes;
            touches |= feed->member == index;
        }
        most = touches ? MAX(most, bytes) : most;
    }
    return (double)most;
}

/* Apart, a result is written and read whole, and leaves L2 as far as its company crowds that. */
static void add_member(Estimate *e, int index, const Target *target) {
    const Member *member = &e->bands->members[index];
    double bytes = e->images * (double)(member->height * member->row_bytes);
    e->sides[index] = 1;
    e->cycles[index] = 2 * bytes / NEAR_BYTES;
    if (!member->layer.map.body)
        add_kernel(e, index, target);
    e->total += e->cycles[index];
    e->largest = fmax(e->largest, member->reads ? bytes : 0);
    double crowding = fmin(e->images * company(e->bands, index) / e->threads / (FULL * e->l2), 1);
    e->traffic += crowding * crowding * bytes * (member->reads + !member->exported) / FAR_BYTES;
    if (member->exported && member_is_buffered(member))
        e->traffic -= 2 * bytes / NEAR_BYTES;
}

/* The bytes that pass through the cache for one band. */
static double footprint(const Estimate *e, int64_t rows) {
    int64_t offsets[MOST_MEMBERS], bytes = bands_place_buffers(e->bands, rows, offsets);
    for (int i = 0; i < e->bands->count; i++) {
        const Member *member = &e->bands->members[i];
        bytes += member->exported ? rows * member->scale * member->row_bytes : 0;
        for (const Feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++)
            bytes += feed->member < 0 ? rows * member->scale * feed->stride * feed->row_bytes : 0;
    }
    return (double)bytes + (weights_stay(e) ? e->weight_bytes : 0);
}

static double fit(const Estimate *e, int64_t rows) {
    return fmin((HOPELESS - footprint(e, rows) / e->l2) / (HOPELESS - SNUG), 1);
}

static double whole_tiles(int64_t rows, int64_t side) {
    return ceil((double)rows / (double)side) * (double)side;
}

/* The rows that are computed twice where two threads' shares meet, tiles that a band leaves
 * partly empty, rows that are moved for the next band, and the calls. */
static double member_overhead(const Estimate *e, int index, int64_t rows, double bands) {
    const Member *member = &e->bands->members[index];
    int64_t own = rows * member->scale, side = e->sides[index];
    double again = (e->threads - 1) * whole_tiles(member->before + member->after, side);
    double idle = bands * (whole_tiles(own, side) - (double)own);
    double share = (again + idle) / (e->images * (double)member->height);
    if (!member->layer.map.body) {
        Workload workload = member_workload(member, own);
        share += SPARE_PIXELS / (double)workload_rows(&workload);
    }
    return share * e->cycles[index] +
           bands * (CALL_CYCLES + (double)(2 * member->kept * member->row_bytes) / NEAR_BYTES);
}

static double saving(const Estimate *e, int64_t rows) {
    double height = (double)e->bands->height, bands = e->images * ceil(height / (double)rows);
    double slowest = fmin(ceil(bands / e->threads) * (double)rows, e->images * height);
    double cost = e->total * (slowest * e->threads / (e->images * height) - 1);
    for (int i = 0; i < e->bands->count; i++)
        cost += member_overhead(e, i, rows, bands);
    if (!weights_stay(e))
        cost += bands * e->weight_bytes / FETCHED_BYTES;
    return e->traffic * fit(e, rows) - cost;
}

static bool is_distinct(const Chain *chain, int64_t rows) {
    for (int i = 0; i < MOST_BAND_SIZES && chain->rows[i]; i++)
        if ((double)MAX(rows, chain->rows[i]) < DISTINCT * (double)MIN(rows, chain->rows[i]))
            return false;
    return true;
}

/* The best rows above `least` and unlike those listed so far, of those that cut an image evenly or
 * into tiles. */
static double best_rows(const Estimate *e, const Chain *chain, int64_t least, int64_t *best) {
    double most = -INFINITY;
    int64_t height = e->bands->height;
    for (int64_t bands = 1, last = 0; bands <= MIN(height, MOST_BANDS); bands++) {
        int64_t even = (height - 1) / bands + 1;
        int64_t options[] = {even, MIN((int64_t)whole_tiles(even, WINOGRAD_SIDE), height)};
        for (size_t i = 0; even != last && i < G_N_ELEMENTS(options); i++) {
            if (options[i] <= least || !is_distinct(chain, options[i]) || fit(e, options[i]) <= 0)
                continue;
            double saved = saving(e, options[i]);
            *best = saved > most ? options[i] : *best;
            most = fmax(most, saved);
        }
        last = even;
    }
    return most;
}

double chain_choose_rows(Chain *chain, const Target *target, int threads, const int64_t *sample) {
    Estimate e = {chain->bands, (double)target->l2, threads,
                  .images = (double)dim_evaluate(chain->bands->images, sample)};
    for (int i = 0; i < e.bands->count; i++)
        add_member(&e, i, target);
    double most = e.traffic > 0 ? best_rows(&e, chain, 0, &chain->rows[0]) : 0;
    if (most <= 0)
        return 0;
    /* Kernels do better on tall bands than is counted here, so the second is a taller one. */
    for (int turn = 1, count = 1; turn < MOST_BAND_SIZES; turn++) {
        int64_t rows = 0;
        if (best_rows(&e, chain, turn == 1 ? chain->rows[0] : 0, &rows) > -e.traffic)
            chain->rows[count++] = rows;
    }
    chain->usual = usual_rows(&e, chain->rows[0], most);
    return most;
}
