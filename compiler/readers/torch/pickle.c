#include "compiler/readers/torch/pickle.h"

#include <string.h>

/* A model's pickle takes about 30 opcodes for each tensor. */
enum { MAX_OPCODES = 1 << 22, MAX_NAME = 1000 };

const char *const TORCHSCRIPT_GLOBALS[] = {
    "__torch__.*",
    "collections.OrderedDict",
    "torch.*Storage",
    "torch._utils._rebuild_qtensor",
    "torch._utils._rebuild_tensor_v2",
    "torch.device",
    "torch.jit._pickle.build_*list",
    "torch.jit._pickle.restore_type_tag",
    "torch.per_channel_affine",
    "torch.per_channel_affine_float_qparams",
    "torch.per_tensor_affine",
    NULL,
};

typedef struct {
    const uint8_t *at, *end;
    Pickle *pickle;
    GPtrArray *stack;
    GArray *marks; /* of guint: heights of the stack */
    GHashTable *memo;
    const char *const *globals;
    GError **error;
} Reader;

static bool damaged(Reader *r, const char *why) {
    return fail(r->error, HONE_INPUT, "the pickle is damaged: %s", why);
}

static bool has_bytes(Reader *r, uint64_t count) {
    return count <= (uint64_t)(r->end - r->at) || damaged(r, "it ends early");
}

static Pickled *push(Reader *r, PickledKind kind) {
    Pickled *item = g_new0(Pickled, 1);
    item->kind = kind;
    if (kind >= PICKLED_TUPLE && kind != PICKLED_GLOBAL)
        item->items = g_ptr_array_new();
    g_ptr_array_add(r->pickle->all, item);
    g_ptr_array_add(r->stack, item);
    return item;
}

static guint floor_height(const Reader *r) {
    return r->marks->len ? g_array_index(r->marks, guint, r->marks->len - 1) : 0;
}

static bool has_items(Reader *r, uint64_t count) {
    return count <= r->stack->len - floor_height(r) || damaged(r, "an opcode lacks its operands");
}

static Pickled *below(const Reader *r, guint depth) {
    return r->stack->pdata[r->stack->len - 1 - depth];
}

static void drop(Reader *r, guint count) {
    g_ptr_array_set_size(r->stack, (int)(r->stack->len - count));
}

/* Moves the top `count` items into the one below them. */
static void absorb(Reader *r, guint count) {
    for (guint depth = count; depth-- > 0;)
        g_ptr_array_add(below(r, count)->items, below(r, depth));
    drop(r, count);
}

/* Each opcode gets the number that follows it, or else the one in its row. */

static bool skip(G_GNUC_UNUSED Reader *r, G_GNUC_UNUSED uint64_t number) {
    return true;
}

static bool push_empty(Reader *r, uint64_t kind) {
    return push(r, (PickledKind)kind);
}

static bool push_bool(Reader *r, uint64_t truth) {
    push(r, PICKLED_BOOL)->integer = (int64_t)truth;
    return true;
}

static bool push_unsigned(Reader *r, uint64_t number) {
    push(r, PICKLED_INT)->integer = (int64_t)number;
    return true;
}

static bool push_signed(Reader *r, uint64_t number) {
    return push_unsigned(r, (uint64_t)(int32_t)number);
}

static uint64_t take_number(Reader *r, uint64_t size) {
    uint64_t number = 0;
    for (uint64_t i = 0; i < size; i++)
        number |= (uint64_t)*r->at++ << 8 * i;
    return number;
}

static bool push_long(Reader *r, uint64_t size) {
    if (!has_bytes(r, size) || (size > 8 && !damaged(r, "an integer has more than 64 bits")))
        return false;
    uint64_t sign = size ? (uint64_t)1 << (8 * size - 1) : 0;
    return push_unsigned(r, (take_number(r, size) ^ sign) - sign);
}

static bool push_float(Reader *r, uint64_t reversed) {
    uint64_t bits = GUINT64_SWAP_LE_BE(reversed);
    memcpy(&push(r, PICKLED_FLOAT)->real, &bits, sizeof bits);
    return true;
}

static bool push_text(Reader *r, uint64_t size) {
    if (!has_bytes(r, size))
        return false;
    if (!g_utf8_validate_len((const char *)r->at, size, NULL))
        return damaged(r, "a text is not UTF-8");
    push(r, PICKLED_TEXT)->text =
        g_string_chunk_insert_len(r->pickle->texts, (const char *)r->at, (gssize)size);
    r->at += size;
    return true;
}

static bool push_line(Reader *r) {
    const uint8_t *end = memchr(r->at, '\n', r->end - r->at);
    if (!end)
        return damaged(r, "it ends early");
    bool pushed = push_text(r, end - r->at);
    r->at = end + 1;
    return pushed;
}

static bool is_name(const Pickled *item) {
    return item->kind == PICKLED_TEXT && strnlen(item->text, MAX_NAME) < MAX_NAME;
}

static bool join_global(Reader *r, G_GNUC_UNUSED uint64_t number) {
    if (!has_items(r, 2))
        return false;
    if (!is_name(below(r, 1)) || !is_name(below(r, 0)))
        return damaged(r, "a global has no proper name");
    g_autofree char *name = g_strconcat(below(r, 1)->text, ".", below(r, 0)->text, NULL);
    drop(r, 2);
    push(r, PICKLED_GLOBAL)->text = g_string_chunk_insert_const(r->pickle->texts, name);
    for (const char *const *pattern = r->globals; *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, name))
            return true;
    g_autofree char *shown = g_strescape(name, NULL);
    return fail(r->error, HONE_UNSUPPORTED,
                "the pickle names the global %s, which hone does not know and never runs", shown);
}

static bool push_global(Reader *r, uint64_t number) {
    for (int line = 0; line < 2; line++)
        if (!push_line(r))
            return false;
    return join_global(r, number);
}

static bool mark(Reader *r, G_GNUC_UNUSED uint64_t number) {
    return g_array_append_val(r->marks, r->stack->len);
}

static bool make_tuple(Reader *r, uint64_t count) {
    if (!has_items(r, count))
        return false;
    push(r, PICKLED_TUPLE);
    Pickled *tuple = g_ptr_array_steal_index(r->stack, r->stack->len - 1);
    g_ptr_array_insert(r->stack, (int)(r->stack->len - count), tuple);
    absorb(r, count);
    return true;
}

static bool append(Reader *r, uint64_t count) {
    if (!has_items(r, count + 1))
        return false;
    if (below(r, count)->kind != PICKLED_LIST)
        return damaged(r, "it appends to what is not a list");
    absorb(r, count);
    return true;
}

static bool set_items(Reader *r, uint64_t count) {
    if (!has_items(r, count + 1))
        return false;
    if (below(r, count)->kind != PICKLED_DICT || count % 2)
        return damaged(r, "it sets items of what is not a dictionary");
    absorb(r, count);
    return true;
}

/* The tuple may be in the memo, so its items are shared and not taken. */
static void share_items(Pickled *item, const Pickled *tuple) {
    g_ptr_array_unref(item->items);
    item->items = g_ptr_array_ref(tuple->items);
}

static bool apply_global(Reader *r, uint64_t kind) {
    if (!has_items(r, 2))
        return false;
    const Pickled *global = below(r, 1), *arguments = below(r, 0);
    if (global->kind != PICKLED_GLOBAL || arguments->kind != PICKLED_TUPLE)
        return damaged(r, "a call lacks its global or its arguments");
    drop(r, 2);
    Pickled *item = push(
        r, g_str_equal(global->text, "collections.OrderedDict") ? PICKLED_DICT : (PickledKind)kind);
    item->text = global->text;
    if (item->kind == PICKLED_CALL)
        share_items(item, arguments);
    return true;
}

static bool set_state(Reader *r, G_GNUC_UNUSED uint64_t number) {
    if (!has_items(r, 2))
        return false;
    if (below(r, 1)->kind == PICKLED_DICT) { /* a state_dict's notes on versions */
        drop(r, 1);
        return true;
    }
    if (below(r, 1)->kind != PICKLED_OBJECT || below(r, 1)->items->len)
        return damaged(r, "it gives a state to what is not a new object");
    absorb(r, 1);
    return true;
}

static bool make_storage(Reader *r, G_GNUC_UNUSED uint64_t number) {
    if (!has_items(r, 1))
        return false;
    const Pickled *id = below(r, 0);
    if (id->kind != PICKLED_TUPLE)
        return damaged(r, "a storage is not described by a tuple");
    drop(r, 1);
    share_items(push(r, PICKLED_STORAGE), id);
    return true;
}

static bool remember(Reader *r, uint64_t key) {
    if (!has_items(r, 1))
        return false;
    g_hash_table_insert(r->memo, GUINT_TO_POINTER(key), below(r, 0));
    return true;
}

static bool remember_next(Reader *r, G_GNUC_UNUSED uint64_t number) {
    return remember(r, g_hash_table_size(r->memo));
}

static bool recall(Reader *r, uint64_t key) {
    Pickled *item = g_hash_table_lookup(r->memo, GUINT_TO_POINTER(key));
    if (!item)
        return damaged(r, "it recalls what it never stored");
    g_ptr_array_add(r->stack, item);
    return true;
}

static const struct {
    bool (*run)(Reader *r, uint64_t number);
    int size;    /* of the little-endian number that follows */
    int number;  /* where none follows */
    bool marked; /* the number is that of the items since the last mark */
} OPCODES[256] = {
    [0x80] = {skip, .size = 1},
    [0x95] = {skip, .size = 8},
    ['N'] = {push_empty, .number = PICKLED_NONE},
    [']'] = {push_empty, .number = PICKLED_LIST},
    ['}'] = {push_empty, .number = PICKLED_DICT},
    [0x88] = {push_bool, .number = 1},
    [0x89] = {push_bool, .number = 0},
    ['K'] = {push_unsigned, .size = 1},
    ['M'] = {push_unsigned, .size = 2},
    ['J'] = {push_signed, .size = 4},
    [0x8a] = {push_long, .size = 1},
    ['G'] = {push_float, .size = 8},
    [0x8c] = {push_text, .size = 1},
    ['X'] = {push_text, .size = 4},
    ['c'] = {.run = push_global},
    [0x93] = {.run = join_global},
    ['('] = {.run = mark},
    [')'] = {make_tuple, .number = 0},
    [0x85] = {make_tuple, .number = 1},
    [0x86] = {make_tuple, .number = 2},
    [0x87] = {make_tuple, .number = 3},
    ['t'] = {make_tuple, .marked = true},
    ['a'] = {append, .number = 1},
    ['e'] = {append, .marked = true},
    ['s'] = {set_items, .number = 2},
    ['u'] = {set_items, .marked = true},
    ['R'] = {apply_global, .number = PICKLED_CALL},
    [0x81] = {apply_global, .number = PICKLED_OBJECT},
    ['b'] = {.run = set_state},
    ['Q'] = {.run = make_storage},
    ['q'] = {remember, .size = 1},
    ['r'] = {remember, .size = 4},
    [0x94] = {.run = remember_next},
    ['h'] = {recall, .size = 1},
    ['j'] = {recall, .size = 4},
};

static bool step(Reader *r, uint8_t code) {
    if (!OPCODES[code].run)
        return fail(r->error, HONE_INPUT,
                    "the pickle has the opcode 0x%02x, which TorchScript does not write", code);
    if (!has_bytes(r, OPCODES[code].size))
        return false;
    uint64_t number = take_number(r, OPCODES[code].size) + OPCODES[code].number;
    if (OPCODES[code].marked) {
        if (!r->marks->len)
            return damaged(r, "an opcode lacks its mark");
        number = r->stack->len - floor_height(r);
        g_array_set_size(r->marks, r->marks->len - 1);
    }
    return OPCODES[code].run(r, number);
}

static void item_free(void *item) {
    g_clear_pointer(&((Pickled *)item)->items, g_ptr_array_unref);
    g_free(item);
}

Pickle *pickle_read(const uint8_t *bytes, size_t size, const char *const *globals, GError **error) {
    g_autoptr(Pickle) pickle = g_new(Pickle, 1);
    *pickle = (Pickle){NULL, g_ptr_array_new_with_free_func(item_free), g_string_chunk_new(4096)};
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autoptr(GHashTable) memo = g_hash_table_new(NULL, NULL);
    Reader r = {bytes, size ? bytes + size : bytes, pickle, stack, marks, memo, globals, error};
    for (int steps = 0; has_bytes(&r, 1); steps++) {
        if (steps == MAX_OPCODES)
            return fail_null(error, HONE_INPUT, "the pickle has more than %d opcodes", MAX_OPCODES);
        uint8_t code = *r.at++;
        if (code == '.' ? !has_items(&r, 1) : !step(&r, code))
            return NULL;
        if (code == '.') {
            pickle->root = below(&r, 0);
            return g_steal_pointer(&pickle);
        }
    }
    return NULL;
}

void pickle_free(Pickle *pickle) {
    g_ptr_array_unref(pickle->all);
    g_string_chunk_free(pickle->texts);
    g_free(pickle);
}
