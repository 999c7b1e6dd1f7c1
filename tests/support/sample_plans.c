#include "tests/support/sample_plans.h"

PlanRecord sample_plan(const char *model, const char *kind, const char *status, double speedup) {
    return (PlanRecord){
        .model = model,
        .input = "net.onnx",
        .target = SAMPLE_TARGET,
        .threads = 1,
        .compiler = "cc 1.0",
        .status = status,
        .kind = kind,
        .plan = json_pack("{s[{ss ss s{si}}] s{}}", "kernels", "workload", SAMPLE_DENSE, "template",
                          "gemm", "knobs", "MR", 6, "decisions"),
        .seconds = 0.01 / speedup,
        .speedup = speedup,
        .noise = 0.004,
        .error = NAN,
        .error_bound = NAN,
        .top1 = NAN,
    };
}

PlanRecord sample_rounded_plan(const char *model, const char *status, double speedup, double error,
                               int numbers) {
    PlanRecord record = sample_plan(model, "rounded", status, speedup);
    json_t *ranges = json_array();
    for (int i = 0; i < numbers; i++)
        json_array_append_new(ranges, json_real(i / 8.0));
    json_object_set_new(record.plan, "decisions",
                        json_pack("{s{si} s{ss ss ss} s{so}}", "chains", "block1", 8, "precision",
                                  "fc", "w8", "conv1", "int8", "conv2", "int8", "calibration",
                                  "ranges", ranges));
    record.weights = "5eed";
    record.error = error;
    record.error_bound = 1.25 * error;
    record.top1 = 0.96875;
    record.samples = 16;
    return record;
}

void sample_add_plan(Db *db, PlanRecord record) {
    g_autoptr(GError) error = NULL;
    db_add_plan(db, &record, &error);
    assert_no_error(error);
    json_decref(record.plan);
}

static bool note_plan(void *plans, const PlanRecord *record) {
    json_array_append_new(
        plans,
        json_pack("{ss ss? ss ss si ss? ss ss sO so so so sb so so so si}", "model", record->model,
                  "weights", record->weights, "input", record->input, "target", record->target,
                  "threads", record->threads, "compiler", record->compiler, "status",
                  record->status, "kind", record->kind, "plan", record->plan, "seconds",
                  number_or_null(record->seconds), "speedup", number_or_null(record->speedup),
                  "noise", number_or_null(record->noise), "busy", record->busy, "error",
                  number_or_null(record->error), "error_bound", number_or_null(record->error_bound),
                  "top1", number_or_null(record->top1), "samples", record->samples));
    return true;
}

json_t *sample_read_plans(Db *db, const char *model, const char *target, int threads) {
    g_autoptr(GError) error = NULL;
    json_t *plans = json_array();
    db_each_plan(db, model, target, threads, note_plan, plans, &error);
    assert_no_error(error);
    return plans;
}
