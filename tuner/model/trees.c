#include "tuner/model/trees.h"

#include <xgboost/c_api.h>

enum { ROUNDS = 24 };

struct Trees {
    BoosterHandle booster;
    float mean; /* of the labels, which the booster learns without */
};

/* Defaults differ between XGBoost's versions, so everything that matters is set. One thread: the
 * data is small, and idle OpenMP threads would spin on the cores where kernels are timed. */
static const char *const SETTINGS[][2] = {
    {"nthread", "1"},
    {"verbosity", "0"},
    {"objective", "reg:squarederror"},
    {"base_score", "0"},
    {"tree_method", "exact"},
    {"max_depth", "5"},
    {"eta", "0.25"},
    {"lambda", "1"},
    {"min_child_weight", "0"},
    {"subsample", "0.8"},
    {"colsample_bytree", "0.6"},
};

static bool succeeded(int status, GError **error) {
    return status == 0 ||
           fail(error, HONE_FAILED, "XGBoost failed (--search genetic needs none): %s",
                XGBGetLastError());
}

/* NumPy's array interface, which is how XGBoost takes memory. */
static char *describe_array(Matrix matrix) {
    return g_strdup_printf("{\"data\":[%" G_GUINTPTR_FORMAT ",true],\"shape\":[%zu,%zu],"
                           "\"typestr\":\"<f4\",\"version\":3}",
                           (guintptr)matrix.values, matrix.rows, matrix.columns);
}

static bool set_column(DMatrixHandle data, const char *field, const float *values, size_t rows,
                       GError **error) {
    g_autofree char *array = describe_array((Matrix){values, rows, 1});
    return succeeded(XGDMatrixSetInfoFromInterface(data, field, array), error);
}

static bool train(Trees *trees, DMatrixHandle data, guint32 seed, GError **error) {
    g_autofree char *seed_text = g_strdup_printf("%u", seed >> 1);
    int status = XGBoosterCreate(&data, 1, &trees->booster);
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS) && status == 0; i++)
        status = XGBoosterSetParam(trees->booster, SETTINGS[i][0], SETTINGS[i][1]);
    if (status == 0)
        status = XGBoosterSetParam(trees->booster, "seed", seed_text);
    for (int round = 0; round < ROUNDS && status == 0; round++)
        status = XGBoosterUpdateOneIter(trees->booster, round, data);
    return succeeded(status, error);
}

Trees *trees_fit(Matrix features, const float *labels, const float *weights, guint32 seed,
                 GError **error) {
    Trees *trees = g_new0(Trees, 1);
    for (size_t i = 0; i < features.rows; i++)
        trees->mean += labels[i] / (float)features.rows;
    g_autofree float *centred = g_new(float, features.rows);
    for (size_t i = 0; i < features.rows; i++)
        centred[i] = labels[i] - trees->mean;

    g_autofree char *array = describe_array(features);
    DMatrixHandle data = NULL;
    bool fitted =
        succeeded(XGDMatrixCreateFromDense(array, "{\"missing\":NaN,\"nthread\":1}", &data),
                  error) &&
        set_column(data, "label", centred, features.rows, error) &&
        (!weights || set_column(data, "weight", weights, features.rows, error)) &&
        train(trees, data, seed, error);
    if (data)
        XGDMatrixFree(data);
    if (!fitted)
        g_clear_pointer(&trees, trees_free);
    return trees;
}

bool trees_predict(const Trees *trees, Matrix features, float *predictions, GError **error) {
    static const char REQUEST[] = "{\"type\":0,\"training\":false,\"iteration_begin\":0,"
                                  "\"iteration_end\":0,\"strict_shape\":false,\"missing\":NaN,"
                                  "\"cache_id\":0}";
    g_autofree char *array = describe_array(features);
    const bst_ulong *shape;
    bst_ulong rank;
    const float *result;
    if (!succeeded(
            XGBoosterPredictFromDense(trees->booster, array, REQUEST, NULL, &shape, &rank, &result),
            error))
        return false;
    for (size_t i = 0; i < features.rows; i++)
        predictions[i] = trees->mean + result[i];
    return true;
}

void trees_free(Trees *trees) {
    if (trees && trees->booster)
        XGBoosterFree(trees->booster);
    g_free(trees);
}
