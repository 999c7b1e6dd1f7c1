/* Reading which formats are asked of which layers. */
#include "compiler/precision/pass.h"
#include "compiler/precision/rounding.h"

static const char *const FORMAT_NAMES[FORMAT_LIMIT] = {"exact", "f16",  "w8",  "w4",
                                                       "w8a8",  "w4a8", "int8"};

#define REMEDY "; the plan does not fit this model, so tune it again"

const char *format_name(Format format) {
    return format < FORMAT_LIMIT ? FORMAT_NAMES[format] : NULL;
}

bool decides_precision(const json_t *decisions) {
    return json_object_get(decisions, "precision") || json_object_get(decisions, "observe") ||
           json_object_get(decisions, "switches");
}

static void want_format(Builder *b, Layer *layer, const json_t *name) {
    Format format = 0;
    while (format < FORMAT_LIMIT && g_strcmp0(json_string_value(name), FORMAT_NAMES[format]) != 0)
        format++;
    if (build_expect(b, layer->listed.formats & FORMAT_BIT(format),
                     "the layer %s cannot take the format \"%.20s\"" REMEDY, layer->listed.name,
                     json_string_value(name) ?: ""))
        layer->wanted |= FORMAT_BIT(format) & ~FORMAT_BIT(FORMAT_EXACT);
}

static void want_formats(Builder *b, Layer *layer, const json_t *names) {
    build_expect(b, json_is_array(names), "the switches of %s are not a list" REMEDY,
                 layer->listed.name);
    for (size_t i = 0; i < json_array_size(names); i++)
        want_format(b, layer, json_array_get(names, i));
}

static void read_table(Rounding *r, const json_t *decisions, const char *key,
                       void (*want)(Builder *, Layer *, const json_t *)) {
    const json_t *table = json_object_get(decisions, key);
    size_t known = 0;
    for (guint i = 0; i < r->layers->len; i++) {
        Layer *layer = r->layers->pdata[i];
        const json_t *entry = json_object_get(table, layer->listed.name);
        if (entry)
            want(r->b, layer, entry);
        known += entry != NULL;
    }
    build_expect(r->b, !table || json_is_object(table),
                 "the decision \"%s\" is not an object" REMEDY, key);
    build_expect(r->b, known == json_object_size(table),
                 "the decision \"%s\" names a layer that is not there" REMEDY, key);
}

void read_formats(Rounding *r, const json_t *decisions) {
    const json_t *observe = json_object_get(decisions, "observe");
    build_expect(r->b, !observe || json_is_boolean(observe),
                 "the decision \"observe\" is neither true nor false" REMEDY);
    build_expect(r->b,
                 !json_object_size(json_object_get(decisions, "precision")) ||
                     !json_object_get(decisions, "switches"),
                 "the decisions \"precision\" and \"switches\" exclude each other" REMEDY);
    read_table(r, decisions, "precision", want_format);
    read_table(r, decisions, "switches", want_formats);
    for (guint i = 0; i < r->layers->len; i++) {
        const Layer *layer = r->layers->pdata[i];
        build_expect(
            r->b,
            !(layer->wanted & FORMAT_BIT(FORMAT_INT8)) || json_object_get(decisions, "calibration"),
            "the layer %s cannot be in int8 without a calibration" REMEDY, layer->listed.name);
    }
}
