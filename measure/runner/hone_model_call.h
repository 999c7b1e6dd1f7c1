/* A compiled model as a contestant. It is named "model", and takes the fixture's tensors. */
#ifndef HONE_MODEL_CALL_H
#define HONE_MODEL_CALL_H

#include "hone_stage.h"

typedef struct {
    void *library, *handle;
    int (*run)(void *handle, const FixtureTensor *inputs, FixtureTensor *outputs);
    const char *(*error)(const void *handle);
    FixtureTensor *inputs;
    int input_count;
    Buffer weights; /* only its address, which tells a race whose are in the cache */
} Model;

static void give_up(const Model *model) {
    fputs(model->error(model->handle), stderr);
    _Exit(1);
}

static void run_model(const hone_call *call) {
    const Model *model = call->tensors[0];
    if (model->run(model->handle, model->inputs, model->inputs + model->input_count) != 0)
        give_up(model);
}

static void open_model(const Stage *stage, const char *library_path, Model *model) {
    char path[sizeof((Entrant *)0)->library + 16];
    snprintf(path, sizeof path, "%.*s/model.weights",
             (int)(strrchr(library_path, '/') - library_path), library_path);
    *(void **)&model->run = dlsym(model->library, "model_run");
    *(void **)&model->error = dlsym(model->library, "model_error");
    model->handle = ((void *(*)(const char *))dlsym(model->library, "model_open"))(path);
    if (!model->handle)
        give_up(model);
    model->input_count = stage->header->model_inputs;
    model->inputs = (FixtureTensor *)(stage->file + sizeof *stage->header);
}

/* Models stay open until the runner ends. */
static void load_model(const Stage *stage, const Entrant *entrant, Kernel *kernel) {
    static Model models[MAX_CONTESTANTS];
    Model *model = models;
    while (model->library && model->library != kernel->library)
        model++;
    if (!model->library) {
        model->library = kernel->library;
        open_model(stage, entrant->library, model);
    }
    kernel->run = run_model;
    kernel->weights = &model->weights;
    kernel->tensors[0] = model;
}

#endif
