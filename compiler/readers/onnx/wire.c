/* protobuf-c recurses without limit, copies every weight and cuts strings at a NUL. So the file is
 * first rewritten, guided by the generated descriptors, into a small one that has none of these
 * problems, and protobuf-c parses that. */
#include "compiler/readers/onnx/wire.h"

#include <string.h>

/* A subgraph lies three messages below its parent, and a declared shape five below its graph. */
enum { MAX_MESSAGE_DEPTH = 3 * ONNX_MAX_NESTING + 8, LENGTH_BYTES = 5 };

typedef struct {
    const uint8_t *at, *end;
} Span;

typedef struct {
    uint64_t offset, size;
} Place;

typedef struct {
    const uint8_t *start;
    GString *out;
    GError **error;
} Rewriter;

static bool refuse_damaged(GError **error) {
    return fail(error, HONE_INPUT,
                "the file is truncated, damaged or not an ONNX model; download or export it again");
}

static bool take_varint(Span *span, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 70 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool take_payload(Span *span, int wire_type, Span *payload) {
    uint64_t size = wire_type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        return take_varint(span, &size);
    if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        if (!take_varint(span, &size))
            return false;
    } else if (wire_type != PROTOBUF_C_WIRE_TYPE_64BIT && wire_type != PROTOBUF_C_WIRE_TYPE_32BIT)
        return false;
    if (size > (uint64_t)(span->end - span->at))
        return false;
    *payload = (Span){span->at, span->at + size};
    span->at += size;
    return true;
}

static void append_span(GString *out, const uint8_t *from, const uint8_t *to) {
    g_string_append_len(out, (const char *)from, to - from);
}

static void append_text(GString *out, Span text) {
    const char *stop;
    while (!g_utf8_validate_len((const char *)text.at, text.end - text.at, &stop)) {
        append_span(out, text.at, (const uint8_t *)stop);
        g_string_append_printf(out, "\\x%02x", (uint8_t)*stop);
        text.at = (const uint8_t *)stop + 1;
    }
    append_span(out, text.at, text.end);
}

static bool rewrite_message(Rewriter *rewriter, const ProtobufCMessageDescriptor *type, Span span,
                            int depth);

/* The length is known only afterwards, so it is a varint padded to a fixed width. */
static bool rewrite_payload(Rewriter *rewriter, const ProtobufCFieldDescriptor *field, Span payload,
                            int depth) {
    GString *out = rewriter->out;
    size_t start = out->len + LENGTH_BYTES;
    g_string_set_size(out, start);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        if (!rewrite_message(rewriter, field->descriptor, payload, depth + 1))
            return false;
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        append_text(out, payload);
    } else if (strcmp(field->name, "raw_data") == 0) {
        Place place = {payload.at - rewriter->start, payload.end - payload.at};
        g_string_append_len(out, (const char *)&place, sizeof place);
    } else {
        append_span(out, payload.at, payload.end);
    }
    size_t size = out->len - start;
    for (int i = 0; i < LENGTH_BYTES; i++)
        out->str[start - LENGTH_BYTES + i] =
            (char)((size >> 7 * i & 0x7F) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    return true;
}

static bool rewrite_message(Rewriter *rewriter, const ProtobufCMessageDescriptor *type, Span span,
                            int depth) {
    if (depth > MAX_MESSAGE_DEPTH)
        return fail(rewriter->error, HONE_UNSUPPORTED, "graphs are nested more than %d deep",
                    ONNX_MAX_NESTING);
    while (span.at < span.end) {
        const uint8_t *start = span.at;
        uint64_t key;
        if (!take_varint(&span, &key) || key < 8 || key > UINT32_MAX)
            return refuse_damaged(rewriter->error);
        const uint8_t *after_key = span.at;
        Span payload = {0};
        if (!take_payload(&span, key & 7, &payload))
            return refuse_damaged(rewriter->error);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, key >> 3);
        /* Those of the model and its graph are metadata; the nodes' hold long stack traces. */
        if (field && depth > 1 && strcmp(field->name, "doc_string") == 0)
            continue;
        bool sized = (key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        append_span(rewriter->out, start, field && sized ? after_key : span.at);
        if (field && sized && !rewrite_payload(rewriter, field, payload, depth))
            return false;
    }
    return true;
}

bool check_not_lfs_pointer(GBytes *file, GError **error) {
    static const char LFS[] = "version https://git-lfs";
    size_t size;
    const char *data = g_bytes_get_data(file, &size);
    return size < strlen(LFS) || memcmp(data, LFS, strlen(LFS)) != 0 ||
           fail(error, HONE_INPUT, "the file is a Git LFS pointer; fetch it with `git lfs pull`");
}

ModelProto *wire_parse(GBytes *file, GError **error) {
    size_t size;
    const uint8_t *data = g_bytes_get_data(file, &size);
    if (size == 0)
        return fail_null(error, HONE_INPUT, "the file is empty; download or export it again");
    if (!check_not_lfs_pointer(file, error))
        return NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    Rewriter rewriter = {data, out, error};
    if (!rewrite_message(&rewriter, &onnx__model_proto__descriptor, (Span){data, data + size}, 0))
        return NULL;
    g_autoptr(ModelProto) model = onnx__model_proto__unpack(NULL, out->len, (uint8_t *)out->str);
    if (!model || !model->graph) {
        refuse_damaged(error);
        return NULL;
    }
    return g_steal_pointer(&model);
}

void wire_free(ModelProto *model) {
    onnx__model_proto__free_unpacked(model, NULL);
}

GBytes *wire_raw_data(GBytes *file, const TensorProto *tensor) {
    Place place;
    memcpy(&place, tensor->raw_data.data, sizeof place);
    return g_bytes_new_from_bytes(file, place.offset, place.size);
}
