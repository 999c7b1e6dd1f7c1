/* Guards name an input by its path in the call of `forward`, as L['batch']['ids'][0]. The graph's
 * own names cannot tell which that is: they are lowered, and numbered where they clash. */
#include "compiler/readers/torch/exported/exported.h"

#include <string.h>

/* ['key'] and .key give a string, and [3] an integer. */
static json_t *parse_step(const char **at) {
    const char *end = skip_text(at, "['") ? "']" : skip_text(at, "[\"") ? "\"]" : NULL;
    if (!end && skip_text(at, "[")) {
        int64_t index = g_ascii_strtoll(*at, (char **)at, 10);
        return skip_text(at, "]") ? json_integer(index) : NULL;
    }
    if (!end && !skip_text(at, "."))
        return NULL;
    const char *start = *at;
    size_t length = strcspn(start, end ? (char[]){*end, 0} : ".[(), *");
    *at += length;
    return !end || skip_text(at, end) ? json_stringn(start, length) : NULL;
}

static int find_key(const json_t *keys, const json_t *key) {
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_equal(json_array_get(keys, i), key))
            return (int)i;
    return -1;
}

static bool is_leaf(const json_t *tree) {
    return !json_is_string(member(tree, "type"));
}

/* The leaves under the first `count` of the trees. */
static size_t count_leaves(const json_t *trees, size_t count) {
    size_t leaves = 0;
    for (size_t i = 0; i < MIN(count, json_array_size(trees)); i++) {
        const json_t *tree = json_array_get(trees, i);
        leaves += is_leaf(tree) ? 1 : count_leaves(member(tree, "children_spec"), SIZE_MAX);
    }
    return leaves;
}

/* The context of a pytree has the keys of a dictionary, the fields of a dataclass as its first
 * item, or the name of a named tuple. */
static int find_child(const CallSignature *call, const json_t *tree, const json_t *key) {
    const char *text = text_of(member(tree, "context"));
    g_autoptr(json_t) context = json_loads(text, 0, NULL);
    const json_t *first = json_array_get(context, 0);
    const json_t *keys = json_is_array(first)      ? first
                         : json_is_object(context) ? member(context, "dict_context")
                                                   : context;
    if (!keys && json_is_integer(key))
        return (int)CLAMP(json_integer_value(key), -1, INT_MAX);
    return find_key(keys ? keys : member(call->tuples, text, "field_names"), key);
}

/* The file lists *rest as rest_0, rest_1..., and **options by their keys alone. */
static int find_argument(const CallSignature *call, const json_t *name, const char **at) {
    int position = find_key(call->names, name);
    if (position >= 0)
        return position;
    g_autoptr(json_t) step = parse_step(at);
    g_autoptr(json_t) spread =
        json_sprintf("%s_%" JSON_INTEGER_FORMAT, text_of(name), json_integer_value(step));
    return find_key(call->names, json_is_integer(step) ? spread : step);
}

/* The input's place among the leaves, or SIZE_MAX. */
static size_t parse_path(const CallSignature *call, const char **at) {
    g_autoptr(json_t) name = parse_step(at);
    if (g_str_equal(text_of(name), "flat_args") && find_key(call->names, name) < 0) {
        g_autoptr(json_t) index = parse_step(at); /* as strict=True writes it */
        return json_is_integer(index) ? (size_t)json_integer_value(index) : SIZE_MAX;
    }
    const json_t *trees = call->trees, *tree;
    size_t leaf = 0;
    for (int i = find_argument(call, name, at); i >= 0 && (tree = json_array_get(trees, i));) {
        leaf += count_leaves(trees, i);
        if (is_leaf(tree))
            return leaf;
        g_autoptr(json_t) step = parse_step(at);
        i = find_child(call, tree, step);
        trees = member(tree, "children_spec");
    }
    return SIZE_MAX;
}

const json_t *parse_input_path(const CallSignature *call, const char **at) {
    size_t leaf = skip_text(at, "L") ? parse_path(call, at) : SIZE_MAX;
    const json_t *input = json_array_get(call->leaves, leaf);
    return member(input, "user_input") ? member(input, "user_input", "arg")
                                       : member(input, "constant_input", "value");
}

CallSignature call_signature_new(const json_t *module) {
    const json_t *root =
        member(json_array_get(member(module, "module_call_graph"), 0), "signature");
    CallSignature call = {.names = member(root, "forward_arg_names"),
                          .tuples = member(module, "treespec_namedtuple_fields"),
                          .trees = json_array(),
                          .leaves = json_array()};
    g_autoptr(json_t) spec = json_loads(text_of(member(root, "in_spec")), 0, NULL);
    const json_t *halves = member(json_array_get(spec, 1), "children_spec");
    for (size_t i = 0; i < 2; i++) /* the arguments by position, and then those by name */
        json_array_extend(call.trees, member(json_array_get(halves, i), "children_spec"));
    const json_t *specs = member(module, "signature", "input_specs");
    for (size_t i = 0; i < json_array_size(specs); i++) {
        json_t *input = json_array_get(specs, i);
        if (member(input, "user_input") || member(input, "constant_input"))
            json_array_append(call.leaves, input);
    }
    return call;
}

void call_signature_clear(CallSignature *call) {
    json_decref(call->trees);
    json_decref(call->leaves);
}
