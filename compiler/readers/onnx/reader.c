/* Reads an ONNX file: checks its operators, settles its inputs' sizes, and walks its graph. */
#include "compiler/readers/reader.h"

#include "compiler/readers/onnx/declared.h"
#include "compiler/readers/onnx/walk.h"

/* A model that fails its trial is read with its names as they are. */
static void sort_out_names(Reader reader, GArray *inputs, const Observer *observer) {
    g_autoptr(GArray) separate = g_array_copy(inputs);
    if (!separate_sizes((DeclaredInput *)separate->data, (int)inputs->len))
        return;
    g_autoptr(Graph) graph = graph_new();
    interner_observe(graph->interner, observer);
    Builder *real = reader.b, b = builder_new(graph);
    b.overrides = real->overrides;
    g_autofree Value **values = g_new0(Value *, inputs->len + 1);
    reader_try_inputs(&b, b.overrides, (DeclaredInput *)separate->data, (int)inputs->len, values);
    g_autoptr(Trial) trial = reader.trial = trial_new(graph);
    reader.b = &b;
    read_main_graph(reader, inputs, values);
    if (builder_finish(&b, NULL))
        trial_conclude(trial, (DeclaredInput *)inputs->data, real->interner);
}

static void warn_of_newer_opset(const ModelProto *model, const Observer *observer) {
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const Onnx__OperatorSetIdProto *opset = model->opset_import[i];
        if (!*or_empty(opset->domain) && opset->version > ONNX_NEWEST_OPSET)
            observer_say(observer, HONE_EVENT_NOTICE,
                         "opset %" G_GINT64_FORMAT " is newer than hone; reading it as %d",
                         opset->version, ONNX_NEWEST_OPSET);
    }
}

static void list_data_files(const ModelFiles *files, Graph *graph) {
    g_autofree const char **locations =
        (const char **)g_hash_table_get_keys_as_array(files->external, NULL);
    for (const char **location = locations; *location; location++)
        g_ptr_array_add(graph->data_files, g_build_filename(files->folder, *location, NULL));
}

void onnx_read(Builder *b, const char *path, const InputOverrides *overrides,
               const Observer *observer) {
    g_autoptr(GError) error = NULL;
    g_auto(ModelFiles) files = {0};
    g_autoptr(ModelProto) model =
        model_files_open(&files, path, &error) ? wire_parse(files.model, &error) : NULL;
    if (!model) {
        build_fail(b, error->code, "%s", error->message);
        return;
    }
    g_auto(Catalogue) catalogue = catalogue_new(b, model);
    if (!catalogue_check(b, &catalogue))
        return;
    warn_of_newer_opset(model, observer);
    g_autoptr(GArray) inputs = declared_inputs(b, model->graph);
    if (b->error)
        return;
    Reader reader = {.b = b, .files = &files, .catalogue = &catalogue};
    sort_out_names(reader, inputs, observer);
    g_autofree Value **values = g_new0(Value *, inputs->len + 1);
    reader_add_inputs(b, overrides, (DeclaredInput *)inputs->data, (int)inputs->len, values);
    read_main_graph(reader, inputs, values);
    list_data_files(&files, b->graph);
}
