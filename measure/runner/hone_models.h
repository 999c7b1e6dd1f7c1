/* Compiled models as contestants. Each is named "model", and takes the fixture's tensors. */
#ifndef HONE_MODELS_H
#define HONE_MODELS_H

#include "hone_race.h"
#include "hone_stage.h"

#include <unistd.h>

/* A model that is quicker than this finds much of its memory in the caches when it runs again. */
#define WARM_MODEL_SECONDS 0.05

enum { DTYPE_OF_DOUBLES = 11 };

typedef struct {
    void *library, *handle;
    int (*profile)(void *handle, const FixtureTensor *inputs, FixtureTensor *outputs, double *);
    const char *(*error)(const void *handle);
    void (*seed)(void *handle, uint64_t seed);
    int step_count;
    double *steps; /* their seconds in each round */
} Model;

/* One request. */
typedef struct {
    Race race; /* first, so that it leads to the rest */
    Model *models[MAX_CONTESTANTS];
    FixtureHeader *header;
    FixtureTensor *inputs, *outputs;
    Measurement *reply;
} ModelStage;

static void give_up(const char *cause) {
    fputs(cause, stderr);
    _Exit(1);
}

static void open_model(const char *library_path, int threads, Model *model) {
    char path[sizeof((Entrant *)0)->library + 16];
    snprintf(path, sizeof path, "%.*s/model.weights",
             (int)(strrchr(library_path, '/') - library_path), library_path);
    *(void **)&model->profile = dlsym(model->library, "model_profile");
    *(void **)&model->error = dlsym(model->library, "model_error");
    *(void **)&model->seed = dlsym(model->library, "model_seed");
    model->step_count = ((int (*)(void))dlsym(model->library, "model_step_count"))();
    model->steps = calloc((size_t)MAX_ROUNDS * model->step_count + 1, sizeof *model->steps);
    model->handle = ((void *(*)(const char *))dlsym(model->library, "model_open"))(path);
    if (!model->handle || !model->steps)
        give_up(model->handle ? "no memory for the steps' times" : model->error(NULL));
    if (((int (*)(void *, int))dlsym(model->library, "model_set_threads"))(model->handle, threads))
        give_up(model->error(model->handle));
}

/* Models stay open until the runner ends, which may thus be shown MAX_CONTESTANTS in all. */
static Model *load_model(const Entrant *entrant, int threads) {
    static Model models[MAX_CONTESTANTS];
    void *library = dlopen(entrant->library, RTLD_NOW);
    if (!library)
        give_up(dlerror());
    Model *model = models;
    while (model->library && model->library != library)
        if (++model == models + MAX_CONTESTANTS)
            give_up("too many models are open");
    if (!model->library) {
        model->library = library;
        open_model(entrant->library, threads, model);
    }
    return model;
}

/* Random operators draw the same numbers every time, so that runs can be compared. */
static double time_model(Race *race, int contestant, int calls) {
    const ModelStage *stage = (ModelStage *)race;
    const Model *model = stage->models[contestant];
    double *steps = model->steps + (size_t)stage->reply->rounds * model->step_count;
    memset(steps, 0, model->step_count * sizeof *steps);
    double start = now();
    for (int i = 0; i < calls; i++) {
        model->seed(model->handle, 0);
        if (model->profile(model->handle, stage->inputs, stage->outputs, steps) != 0)
            give_up(model->error(model->handle));
    }
    double seconds = now() - start;
    for (int i = 0; i < model->step_count; i++)
        steps[i] /= calls;
    return seconds;
}

static void write_at(int64_t at, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written =
            pwrite(RUNNER_FIXTURE, (const char *)data + done, bytes - done, at + (int64_t)done);
        if (written <= 0)
            give_up("no memory for the results");
        done += written;
    }
}

static void leave_results(const FixtureHeader *header, FixtureTensor *tensors, int count) {
    int64_t at = header->results_at + count * (int64_t)sizeof *tensors;
    for (FixtureTensor *tensor = tensors; tensor < tensors + count; tensor++) {
        int64_t bytes = header->element_bytes[tensor->dtype];
        for (int axis = 0; axis < tensor->rank; axis++)
            bytes *= tensor->shape[axis];
        write_at(at, tensor->data, bytes);
        tensor->at = at;
        at += bytes;
    }
    write_at(header->results_at, tensors, count * sizeof *tensors);
}

static void race_models(ModelStage *stage, const Request *request) {
    stage->race = (Race){.time_calls = time_model,
                         .count = request->count,
                         .plan = request->plan,
                         .sample_seconds = 1e-3,
                         .warm_below_seconds = WARM_MODEL_SECONDS,
                         .data = (const void **)stage->models,
                         .seconds = stage->reply->seconds};
    run_race(&stage->race, stage->reply);
    FixtureTensor steps[MAX_CONTESTANTS];
    for (int i = 0; i < request->count; i++)
        steps[i] = (FixtureTensor){.data = stage->models[i]->steps,
                                   .dtype = DTYPE_OF_DOUBLES,
                                   .rank = 2,
                                   .shape = {stage->reply->rounds, stage->models[i]->step_count}};
    leave_results(stage->header, steps, request->count);
}

/* The inputs are mapped afresh, since they may have changed. */
static void map_inputs(ModelStage *stage) {
    FixtureHeader header;
    if (pread(RUNNER_FIXTURE, &header, sizeof header, 0) != sizeof header)
        give_up("cannot read the inputs");
    char *file =
        mmap(NULL, header.results_at, PROT_READ | PROT_WRITE, MAP_PRIVATE, RUNNER_FIXTURE, 0);
    stage->outputs = calloc(header.model_outputs + 1, sizeof *stage->outputs);
    if (file == MAP_FAILED || !stage->outputs)
        give_up("no memory for the inputs");
    stage->header = (FixtureHeader *)file;
    stage->inputs = (FixtureTensor *)(file + sizeof header);
    for (int i = 0; i < header.model_inputs; i++)
        stage->inputs[i].data = file + stage->inputs[i].at;
}

static void serve_models(const Request *request, int threads, Measurement *reply) {
    ModelStage stage = {.reply = reply, .models = {load_model(request->contestants, threads)}};
    for (int i = 1; i < request->count; i++)
        stage.models[i] = load_model(&request->contestants[i], threads);
    map_inputs(&stage);
    if (request->kind == REQUEST_RACE)
        race_models(&stage, request);
    else
        reply->seconds[0][0] = time_model(&stage.race, 0, 1);
    if (request->kind == REQUEST_OUTPUTS)
        leave_results(stage.header, stage.outputs, stage.header->model_outputs);
    munmap(stage.header, stage.header->results_at);
    free(stage.outputs);
}

#endif
