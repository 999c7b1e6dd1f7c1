#include "compiler/readers/remedies.h"

#define OWN_DEFINITION "--op NAME=FILE gives an operator your own definition"
#define SMALLER_MODEL "Export a smaller part of the model, or split it into several"

/* The first row that matches counts, so each reader ends with one that matches anything. */
static const struct {
    ModelReader *read;            /* NULL for any */
    const char *pattern, *remedy; /* no remedy where the message has one */
} REMEDIES[] = {
    {onnx_read, "\\n  \\S+ in opset \\d+, at",
     "For an operator in an older opset, export with a later one, or use onnx.version_converter"},
    {NULL,
     "--(op|shape|dim|dtype)\\b|run_decompositions|[;.] (\\w+ )*(export|save|clone|call|use) ",
     NULL},
    {onnx_read, "strings?\\b",
     "hone works on numbers: turn text into numbers outside the model, and export the rest"},
    {NULL, "element type|a type that hone lacks",
     "Convert it to f32, f16, bf16, f64 or an integer type before exporting; a complex number can "
     "be a last axis of 2"},
    {onnx_read, "input '.*(sequences|maps|optionals)",
     "Export the model with a plain tensor for each input"},
    {NULL, "\\d+ dimensions", "Merge neighbouring axes with a reshape, and export the model again"},
    {NULL,
     "nested more than|more than \\d+ (nodes|bodies|entries)|past (the|its) limit of \\d+ MiB",
     SMALLER_MODEL},
    {NULL, "fixed size|only at run time|is free|cannot follow",
     "Fixing the inputs' sizes with --shape may settle it"},
    {onnx_read, "",
     "Exporting with another opset or other settings may avoid it, and " OWN_DEFINITION},
    {torch_read, "",
     "Saving the model as .pt2 after run_decompositions(), or as ONNX, may avoid it, "
     "and " OWN_DEFINITION},
};

void refusal_add_remedy(ModelReader *read, GError **error) {
    if (!error || !g_error_matches(*error, HONE_ERROR, HONE_UNSUPPORTED) || read == formula_read)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(REMEDIES); i++) {
        if ((REMEDIES[i].read && REMEDIES[i].read != read) ||
            !g_regex_match_simple(REMEDIES[i].pattern, (*error)->message, G_REGEX_RAW, 0))
            continue;
        if (REMEDIES[i].remedy) {
            g_autofree char *cause = (*error)->message;
            (*error)->message = g_strconcat(cause, "\n", REMEDIES[i].remedy, NULL);
        }
        return;
    }
}
