#include "tuner/model/gaussian_process.h"

#include <math.h>

enum { LANES = 8 }; /* rows are padded to this, so that compilers vectorise the sums */

/* Where a configuration lies: for each knob its position from 0 to 1, and 1 if a power of two. */
typedef struct {
    float position[MAX_KNOBS], power[MAX_KNOBS];
} Place;

struct GaussianProcess {
    const Space *space;
    int count;
    Place *places;
    double signal; /* the variance far from every measurement */
    float scale[MOST_AXES];
    double noise;
    double *inverse_root; /* the inverse of the covariance's Cholesky factor; lower, row-major */
    double *whitened;     /* inverse_root times the labels */

    int candidate_count, stride;
    Place *candidates;
    GPtrArray
        *explained; /* rows of `stride` floats: what each measurement says of the candidates */
};

static Place *locate(const Space *space, const Config *configs, int count) {
    Place *places = g_new(Place, count);
    for (int row = 0; row < count; row++) {
        for (int i = 0; i < space->knob_count; i++) {
            const Knob *knob = &space->knobs[i];
            uint64_t value = config_value(space, &configs[row], i);
            places[row].position[i] =
                (float)configs[row].choice[i] / (float)MAX(1, knob->count - 1);
            places[row].power[i] = !knob->labels && knob->count > 2 && (value & (value - 1)) == 0;
        }
    }
    return places;
}

static inline void axis_distances(const Place *a, const Place *b, int knob, float *distances) {
    distances[0] = a->position[knob] != b->position[knob];
    distances[1] = fabsf(a->position[knob] - b->position[knob]);
    distances[2] = fabsf(a->power[knob] - b->power[knob]);
}

static float covariance(const GaussianProcess *gp, const Place *a, const Place *b) {
    float sum = 0;
    for (int i = 0; i < gp->space->knob_count; i++) {
        const float *scale = &gp->scale[AXES_PER_KNOB * i];
        float distances[AXES_PER_KNOB];
        axis_distances(a, b, i, distances);
        sum += scale[0] * distances[0] + scale[1] * distances[1] + scale[2] * distances[2];
    }
    return expf(-sum);
}

static void set_scales(GaussianProcess *gp, const Relevance *relevance) {
    static const double USUAL[AXES_PER_KNOB] = {0.7, 1, 0.7};
    const Space *space = gp->space;
    for (int axis = 0; axis < AXES_PER_KNOB * space->knob_count; axis++)
        gp->scale[axis] = (float)(USUAL[axis % AXES_PER_KNOB] * exp(relevance->log_scale[axis]) /
                                  space->knob_count);
    gp->noise = 1e-3 + 0.01 * exp(relevance->log_noise);
}

static double dot(const double *a, const double *b, int count) {
    double sums[2] = {0};
    for (int i = 0; i + 1 < count; i += 2)
        for (int lane = 0; lane < 2; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    return sums[0] + sums[1] + (count % 2 ? a[count - 1] * b[count - 1] : 0);
}

/* Fills the lower triangle of `covariances`, inverse_root and whitened. */
static void factorise(GaussianProcess *gp, const double *labels, double *covariances) {
    int n = gp->count;
    g_autofree double *root = g_new(double, n);
    for (int i = 0; i < n; i++) {
        double *row = gp->inverse_root + i * n;
        for (int j = 0; j <= i; j++) {
            covariances[i * n + j] = covariance(gp, &gp->places[i], &gp->places[j]);
            row[j] = 0;
        }
        for (int j = 0; j < i; j++)
            root[j] = dot(gp->inverse_root + j * n, covariances + i * n, j + 1);
        row[i] = 1 / sqrt(fmax(1 + gp->noise - dot(root, root, i), gp->noise));
        for (int j = 0; j < i; j++)
            for (int k = 0; k <= j; k++)
                row[k] -= row[i] * root[j] * gp->inverse_root[j * n + k];
        gp->whitened[i] = dot(row, labels, i + 1);
    }
}

/* Bounded, and pulled back towards the usual by a normal prior. */
static void nudge(double *logarithm, double slope) {
    *logarithm += 0.3 * tanh((slope - *logarithm) / 2);
}

/* A knob that matters along one axis probably does along the others, so they share slopes. */
static void take_step(const GaussianProcess *gp, const double *slopes, double noise_slope,
                      Relevance *relevance) {
    for (int first = 0; first < AXES_PER_KNOB * gp->space->knob_count; first += AXES_PER_KNOB) {
        double shared = 0;
        for (int axis = first; axis < first + AXES_PER_KNOB; axis++)
            shared += slopes[axis] * gp->scale[axis] / 2;
        for (int axis = first; axis < first + AXES_PER_KNOB; axis++)
            nudge(&relevance->log_scale[axis], slopes[axis] * gp->scale[axis] + shared);
    }
    nudge(&relevance->log_noise, noise_slope);
}

/* One step up the log posterior. The signal's variance is profiled out. */
static void climb(const GaussianProcess *gp, const double *covariances, Relevance *relevance) {
    int n = gp->count;
    int knobs = gp->space->knob_count;
    g_autofree double *columns = g_new0(double, n *n);
    g_autofree double *alpha = g_new(double, n);
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++)
            columns[i * n + j] = gp->inverse_root[j * n + i];
        alpha[i] = dot(columns + i * n, gp->whitened, n);
    }
    double signal = fmax(dot(gp->whitened, gp->whitened, n) / n, 1e-6);
    double slopes[MOST_AXES] = {0};
    double noise_slope = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
            double misfit =
                alpha[i] * alpha[j] / signal - dot(columns + i * n + i, columns + j * n + i, n - i);
            noise_slope += i == j ? misfit * gp->noise / 2 : 0;
            for (int knob = 0; knob < knobs; knob++) {
                float distances[AXES_PER_KNOB];
                axis_distances(&gp->places[i], &gp->places[j], knob, distances);
                for (int axis = 0; axis < AXES_PER_KNOB; axis++)
                    slopes[AXES_PER_KNOB * knob + axis] -=
                        misfit * covariances[i * n + j] * distances[axis];
            }
        }
    }
    take_step(gp, slopes, noise_slope, relevance);
}

/* Returns the mean that it takes away. */
static double centre(const float *labels, int count, double *centred) {
    double mean = 0;
    for (int i = 0; i < count; i++)
        mean += (double)labels[i] / count;
    for (int i = 0; i < count; i++)
        centred[i] = labels[i] - mean;
    return mean;
}

GaussianProcess *gp_fit(const Space *space, const Config *configs, const float *labels, int count,
                        Relevance *relevance, int steps) {
    GaussianProcess *gp = g_new(GaussianProcess, 1);
    *gp = (GaussianProcess){.space = space,
                            .count = count,
                            .places = locate(space, configs, count),
                            .inverse_root = g_new(double, count *count),
                            .whitened = g_new(double, count),
                            .explained = g_ptr_array_new_with_free_func(g_free)};
    g_autofree double *centred = g_new(double, count);
    g_autofree double *covariances = g_new(double, count *count);
    centre(labels, count, centred);
    for (int step = 0;; step++) {
        set_scales(gp, relevance);
        factorise(gp, centred, covariances);
        if (step == steps || count < 2)
            break;
        climb(gp, covariances, relevance);
    }
    gp->signal = (dot(gp->whitened, gp->whitened, count) + 0.01) / (count + 1);
    return gp;
}

void gp_free(GaussianProcess *gp) {
    g_free(gp->places);
    g_free(gp->inverse_root);
    g_free(gp->whitened);
    g_free(gp->candidates);
    g_ptr_array_unref(gp->explained);
    g_free(gp);
}

static void add_scaled(float *restrict sum, const float *restrict row, float factor, int stride) {
    for (int block = 0; block < stride; block += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sum[block + lane] += factor * row[block + lane];
}

static float *covariances_with(const GaussianProcess *gp, const Place *place) {
    float *row = g_new0(float, gp->stride);
    for (int i = 0; i < gp->candidate_count; i++)
        row[i] = covariance(gp, place, &gp->candidates[i]);
    return row;
}

/* Takes the row. */
static void explain(GaussianProcess *gp, float *row, float *variances) {
    for (int i = 0; i < gp->candidate_count; i++)
        variances[i] = fmaxf(variances[i] - (float)gp->signal * row[i] * row[i], 1e-8F);
    g_ptr_array_add(gp->explained, row);
}

void gp_consider(GaussianProcess *gp, const Config *candidates, int count, float *variances) {
    int n = gp->count;
    gp->candidate_count = count;
    gp->stride = (count + LANES - 1) / LANES * LANES;
    gp->candidates = locate(gp->space, candidates, count);
    for (int i = 0; i < count; i++)
        variances[i] = (float)gp->signal;
    g_autoptr(GPtrArray) raw = g_ptr_array_new_with_free_func(g_free);
    for (int j = 0; j < n; j++) {
        g_ptr_array_add(raw, covariances_with(gp, &gp->places[j]));
        float *row = g_new0(float, gp->stride);
        for (int k = 0; k <= j; k++)
            add_scaled(row, raw->pdata[k], (float)gp->inverse_root[j * n + k], gp->stride);
        explain(gp, row, variances);
    }
}

void gp_interpolate(const GaussianProcess *gp, const float *labels, float *means) {
    int n = gp->count;
    g_autofree double *centred = g_new(double, n);
    g_autofree float *sums = g_new0(float, gp->stride);
    double mean = centre(labels, n, centred);
    for (int j = 0; j < n; j++)
        add_scaled(sums, gp->explained->pdata[j],
                   (float)dot(gp->inverse_root + j * n, centred, j + 1), gp->stride);
    for (int i = 0; i < gp->candidate_count; i++)
        means[i] = (float)mean + sums[i];
}

void gp_assume_measured(GaussianProcess *gp, int candidate, float *variances) {
    float *row = covariances_with(gp, &gp->candidates[candidate]);
    for (guint k = 0; k < gp->explained->len; k++) {
        const float *known = gp->explained->pdata[k];
        add_scaled(row, known, -known[candidate], gp->stride);
    }
    float norm = sqrtf(fmaxf(row[candidate], 0) + (float)gp->noise);
    for (int i = 0; i < gp->candidate_count; i++)
        row[i] /= norm;
    explain(gp, row, variances);
}
