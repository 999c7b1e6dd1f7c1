#include "tuner/model/gaussian_process.h"

#include "tuner/model/kernel.h"

#include <math.h>
#include <string.h>

/* As shares of the signal's variance. */
static const float USUAL_NOISE = 0.03F;
static const float LEAST_NOISE = 1e-3F;
static const float LEAST_VARIANCE = 1e-5F;

/* The deviations of the normal priors on a Relevance. */
static const float AXIS_LATITUDE = 0.5F;
static const float KNOB_LATITUDE = 0.3F;

typedef float Row[GP_MOST_EXAMPLES];

/* A quantity known at the examples. Whitened means multiplied by inverse_root. */
typedef struct {
    float mean;
    Row whitened;
} Quantity;

struct GaussianProcess {
    Places examples, candidates;
    float weights[MOST_AXES];
    float noise;
    float signal;                       /* the factor from covariances to those of the labels */
    Row near[GP_MOST_EXAMPLES];         /* the covariances without trends; lower triangle */
    Row inverse_root[GP_MOST_EXAMPLES]; /* the inverse of the covariance's Cholesky factor; lower */
    Quantity label, failure;
    GArray *explained;  /* of float: each candidate's whitened covariances, a padded row */
    GPtrArray *assumed; /* for each assumed measurement, its further entry in each of those rows */
};

static void set_weights(GaussianProcess *gp, const Relevance *relevance) {
    const Axes *axes = gp->examples.axes;
    for (int i = 0; i < axes->count; i++) {
        const Axis *axis = &axes->all[i];
        bool shares = axis->knob < MAX_KNOBS && axis->comparison != COMPARE_TREND;
        gp->weights[i] = axis->weight * (float)exp(relevance->of_axis[i] +
                                                   (shares ? relevance->of_knob[axis->knob] : 0));
    }
    gp->noise = LEAST_NOISE + USUAL_NOISE * (float)exp(relevance->of_noise);
}

/* Of the first `count` examples. */
static void whiten(const GaussianProcess *gp, const float *values, int count, float *whitened) {
    for (int i = 0; i < count; i++)
        whitened[i] = dot(gp->inverse_root[i], values, i + 1);
}

static void factorise(GaussianProcess *gp) {
    for (int i = 0; i < gp->examples.count; i++) {
        float point[MOST_AXES];
        Row covariances, root = {0};
        places_get(&gp->examples, i, point);
        kernel_row(&gp->examples, i + 1, gp->weights, point, covariances, gp->near[i]);
        whiten(gp, covariances, i, root);
        float *row = memset(gp->inverse_root[i], 0, sizeof(Row));
        float scale = 1 / sqrtf(fmaxf(covariances[i] + gp->noise - dot(root, root, i), gp->noise));
        for (int j = 0; j < i; j++)
            add_scaled(row, gp->inverse_root[j], -scale * root[j], j + 1);
        row[i] = scale;
    }
}

static void learn(const GaussianProcess *gp, const float *values, Quantity *quantity) {
    int count = gp->examples.count;
    Row centred = {0};
    quantity->mean = 0;
    for (int i = 0; i < count; i++)
        quantity->mean += values[i] / (float)count;
    for (int i = 0; i < count; i++)
        centred[i] = values[i] - quantity->mean;
    whiten(gp, centred, count, quantity->whitened);
}

/* Bounded, and pulled back towards the usual by a normal prior. */
static void nudge(double *logarithm, double slope, double latitude) {
    *logarithm += 0.3 * latitude * tanh((slope * latitude - *logarithm / latitude) / 2);
}

static void take_step(const GaussianProcess *gp, const double *slopes, double noise_slope,
                      Relevance *relevance) {
    const Axes *axes = gp->examples.axes;
    double knob_slopes[MAX_KNOBS + 1] = {0};
    for (int i = 0; i < axes->count; i++) {
        nudge(&relevance->of_axis[i], slopes[i] * gp->weights[i], AXIS_LATITUDE);
        knob_slopes[axes->all[i].knob] += slopes[i] * gp->weights[i];
    }
    for (int knob = 0; knob < MAX_KNOBS; knob++)
        nudge(&relevance->of_knob[knob], knob_slopes[knob], KNOB_LATITUDE);
    nudge(&relevance->of_noise, noise_slope * (gp->noise - LEAST_NOISE), 1);
}

/* One step up the log posterior. The signal's variance is profiled out; trends keep their weights.
 */
static void climb(const GaussianProcess *gp, Relevance *relevance) {
    int count = gp->examples.count;
    Row alpha = {0}; /* the inverse of the covariance, times the labels */
    for (int i = 0; i < count; i++)
        add_scaled(alpha, gp->inverse_root[i], gp->label.whitened[i], i + 1);
    double slopes[MOST_AXES] = {0};
    double noise_slope = 0;
    for (int i = 0; i < count; i++) {
        Row misfit = {0}, factors = {0};
        add_scaled(misfit, alpha, alpha[i] / gp->signal, i + 1);
        for (int j = i; j < count; j++)
            add_scaled(misfit, gp->inverse_root[j], -gp->inverse_root[j][i], i + 1);
        noise_slope += misfit[i] / 2;
        for (int j = 0; j < i; j++)
            factors[j] = -misfit[j] * gp->near[i][j];
        float point[MOST_AXES];
        places_get(&gp->examples, i, point);
        kernel_add_distances(&gp->examples, i, point, factors, slopes);
    }
    take_step(gp, slopes, noise_slope, relevance);
}

GaussianProcess *gp_fit(const Axes *axes, const Config *configs, const float *labels,
                        const float *failed, int count, Relevance *relevance, int steps) {
    GaussianProcess *gp = g_new0(GaussianProcess, 1);
    gp->examples.axes = gp->candidates.axes = axes;
    gp->explained = g_array_sized_new(FALSE, TRUE, sizeof(float), LANES);
    gp->assumed = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        float point[MOST_AXES];
        axes_locate(axes, &configs[i], point);
        places_add(&gp->examples, point);
    }
    for (int step = 0;; step++) {
        set_weights(gp, relevance);
        factorise(gp);
        learn(gp, labels, &gp->label);
        gp->signal =
            (dot(gp->label.whitened, gp->label.whitened, count) + 0.01F) / (float)(count + 1);
        if (step == steps || count < 2)
            break;
        climb(gp, relevance);
    }
    learn(gp, failed, &gp->failure);
    return gp;
}

void gp_free(GaussianProcess *gp) {
    places_clear(&gp->examples);
    places_clear(&gp->candidates);
    g_array_unref(gp->explained);
    g_ptr_array_unref(gp->assumed);
    g_free(gp);
}

static float *explained_row(const GaussianProcess *gp, int candidate) {
    return (float *)gp->explained->data + candidate * padded(gp->examples.count);
}

Belief gp_consider(GaussianProcess *gp, const Config *config) {
    const Axes *axes = gp->examples.axes;
    int count = gp->examples.count;
    float point[MOST_AXES];
    axes_locate(axes, config, point);
    places_add(&gp->candidates, point);
    g_array_set_size(gp->explained, gp->candidates.count * padded(count));

    Row covariances;
    float *row = explained_row(gp, gp->candidates.count - 1);
    kernel_row(&gp->examples, count, gp->weights, point, covariances, NULL);
    whiten(gp, covariances, count, row);
    float variance = kernel_variance(axes, gp->weights, point) - dot(row, row, count);
    return (Belief){.mean = gp->label.mean + dot(row, gp->label.whitened, count),
                    .variance = gp->signal * fmaxf(variance, LEAST_VARIANCE),
                    .risk = gp->failure.mean + dot(row, gp->failure.whitened, count)};
}

void gp_assume_measured(GaussianProcess *gp, int candidate, Belief *beliefs) {
    int count = gp->candidates.count;
    float point[MOST_AXES];
    float *news = g_new(float, padded(count));
    places_get(&gp->candidates, candidate, point);
    kernel_row(&gp->candidates, count, gp->weights, point, news, NULL);
    for (int i = 0; i < count; i++)
        news[i] -= dot(explained_row(gp, i), explained_row(gp, candidate), gp->examples.count);
    for (guint i = 0; i < gp->assumed->len; i++) {
        const float *earlier = gp->assumed->pdata[i];
        add_scaled(news, earlier, -earlier[candidate], count);
    }
    float norm = sqrtf(fmaxf(news[candidate], 0) + gp->noise);
    for (int i = 0; i < count; i++) {
        news[i] /= norm;
        beliefs[i].variance = fmaxf(beliefs[i].variance - gp->signal * news[i] * news[i],
                                    gp->signal * LEAST_VARIANCE);
    }
    g_ptr_array_add(gp->assumed, news);
}
