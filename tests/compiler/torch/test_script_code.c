/* TorchScript archives made by hand: the language, and files that must be refused. */
#include "compiler/program_graph.h"
#include "tests/support/testing.h"

#include <string.h>
#include <zip.h>

typedef struct {
    const char *data;
    size_t size;
} Bytes;

#define BYTES(text) ((Bytes){text, sizeof(text) - 1})

/* The pickle of a module whose attribute `w` is this, in opcodes. */
#define MODULE(w)                                                                                  \
    BYTES("\x80\x02"                                                                               \
          "c__torch__\nM\n)\x81}\x8c\x01w" w "sb.")

/* A vector in the storage data/0, which has four floats. Each argument is a byte. */
#define VECTOR(storage, offset, size, stride)                                                      \
    "ctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storage"                                         \
    "ctorch\n" storage "\n\x8c\x01"                                                                \
    "0"                                                                                            \
    "tQK" offset "K" size "\x85K" stride "\x85tR"

static void add_entry(zip_t *zip, const char *name, Bytes bytes) {
    assert_true(zip_file_add(zip, name, zip_source_buffer(zip, bytes.data, bytes.size, 0), 0) >= 0);
}

/* `body` is that of forward(self, x), where x is f32[2,3]. NULL makes a checkpoint. */
static Program *read_model(Bytes pickle, const char *body, GError **error) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "model.pt", NULL);
    g_autoptr(GString) code = g_string_new(body);
    g_string_replace(code, "\n", "\n    ", 0);
    g_string_prepend(code, "class M(Module):\n  def forward(self: M, x: Tensor) -> Any:\n    ");
    zip_t *zip = zip_open(path, ZIP_CREATE, NULL);
    add_entry(zip, "model/data.pkl", pickle);
    add_entry(zip, "model/data/0", (Bytes){(const char *)(float[]){1, 2, 3, 4}, 4 * sizeof(float)});
    if (body) {
        add_entry(zip, "model/constants.pkl", BYTES("\x80\x02)."));
        add_entry(zip, "model/code/__torch__.py", (Bytes){code->str, code->len});
    }
    assert_int_equal(zip_close(zip), 0);
    return program_from_model(path, &(ModelOptions){.shapes = (const char *[]){"x=2x3", NULL}},
                              NULL, error);
}

static void assert_refused(Bytes pickle, const char *body, const char *message) {
    g_autoptr(GError) error = NULL;
    assert_null(read_model(pickle, body, &error));
    assert_contains(error->message, message);
}

/* The outputs must be constants. */
static void assert_returns(Bytes pickle, const char *body, const char *expected) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Program) program = read_model(pickle, body, &error);
    assert_no_error(error);
    g_autoptr(GString) text = g_string_new("");
    const GPtrArray *outputs = program->graph->main->results;
    for (guint i = 0; i < outputs->len; i++) {
        const Value *y = outputs->pdata[i];
        assert_non_null(y->data);
        for (int64_t k = 0; k < value_count(y)->constant.integer; k++)
            g_string_append_printf(text, "%s%g", text->len ? " " : "",
                                   dtype_load(y->dtype, y->data, k));
    }
    assert_string_equal(text->str, expected);
}

static void code_means_what_it_does_in_python(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"a, b, = (1, -2.5e-1)\nreturn (b, None, [a, True], -inf)", "-0.25 1 1 -inf"},
        {"a = [1]\nb = a\nc = torch.list(a)\n_0 = torch.append(b, 2)\nreturn (a, c)", "1 2 1"},
        {"a = [1, 2]\n_0 = torch.extend(a, a)\n_1 = torch._set_item(a, -1, 7)\nreturn a",
         "1 2 1 7"},
        {"a = [1, 2, 3, 4, 5]\nreturn (a[1:-2], torch.slice(a, None, None, -2), a[-9:1])",
         "2 3 5 3 1 1"},
        {"d = {\"a\": 1, \"b\": 2}\n_0 = torch._set_item(d, \"a\", 3)\n"
         "return (d[\"a\"], torch.len(d), torch.__contains__(d, \"c\"), torch.values(d))",
         "3 2 0 3 2"},
        {"n = 0\nfor i in range(4):\n  n = torch.add(n, i)\n"
         "while torch.lt(n, 20):\n  n = torch.mul(n, 2)\nreturn n",
         "24"},
        {"if torch.__is__(x, None):\n  y = 1\nelse:\n  y = 2\n"
         "return (y, isinstance(x, Tensor), isinstance(y, (float, bool)), torch.eq([1], [2]))",
         "2 1 0 0"},
        {"return (torch.size(x), torch.dim(x), int(ops.prim.NumToTensor(torch.size(x, -1))))",
         "2 3 2 3"},
        {"return (torch.floordiv(-7, 2), torch.div(7, 2), int(-2.7), float(3), bool(0.5))",
         "-4 3.5 -2 3 1"},
        {"return (torch.any([False, True]), torch.all([False, True]), torch.len(\"abc\"))",
         "1 0 3"},
        {"# a note\r\n\r\nreturn [1,\r\n  2, ]\r\n", "1 2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_returns(MODULE("N"), CASES[i][0], CASES[i][1]);
}

static void code_that_cannot_be_followed_names_the_cause(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"if bool(torch.sum(x)):\n  pass\nreturn x", "line 3: a condition depends on the data"},
        {"if bool(torch.sum(x)):\n  pass\nreturn x", "torch.export.export(model, inputs)"},
        {"self.w = x\nreturn x", "changes the module's state"},
        {"_0 = torch.append(self.w, 1)\nreturn x", "changes the module's state"},
        {"y = torch.first(x)\nreturn ops.mine.second(y)", "aten::first, mine::second"},
        {"return os.system(\"true\")", "the name os is not known"},
        {"ops.prim.RaiseException(torch.format(\"not {}D\", 2))", "exception: not 2D"},
        {"return [1][1]", "lacks the index 1"},
        {"return CONSTANTS.c0", "lacks the constant c0"},
        {"a, b = [x]", "expects 2 values"},
        {"return x +", "line 3: the character 0x2b is not expected"},
        {"return \"text\"", "neither a tensor nor a number"},
        {"return None", "returns no tensor"},
        {"return (self).forward(x, )", "nest more than 1000 deep"},
        {"a = []\n_0 = torch.append(a, a)\nreturn torch.cat(a)", "nest more than 1000 deep"},
        {"while True:\n  pass", "more than 8388608 steps"},
        {"a = [1]\nwhile True:\n  a = torch.add(a, a)", "more than 8388608 steps"},
        {"a = [x]\nfor i in range(60):\n  a = [a, a]\nreturn a", "more than 4096 outputs"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_refused(MODULE("]"), CASES[i][0], CASES[i][1]);
    g_autofree char *brackets = g_strnfill(100000, '[');
    assert_refused(MODULE("N"), brackets, "nests more than 200 deep");
    g_autofree char *name = g_strnfill(100000, 'a');
    assert_refused(MODULE("N"), name, "longer than");
}

static void tensors_stay_inside_their_storage(G_GNUC_UNUSED void **state) {
    const char *body = "return self.w";
    assert_returns(MODULE(VECTOR("FloatStorage", "\1", "\2", "\2")), body, "2 4");
    assert_refused(MODULE(VECTOR("FloatStorage", "\2", "\2", "\2")), body,
                   "w overruns its storage");
    assert_refused(MODULE(VECTOR("DoubleStorage", "\0", "\3", "\1")), body, "overruns its storage");
    assert_refused(MODULE(VECTOR("ComplexFloatStorage", "\0", "\1", "\1")), body, "ComplexFloat");
    assert_refused(MODULE("ctorch._utils\n_rebuild_tensor_v2\n)R"), body,
                   "misdescribes the tensor");
}

static void unknown_globals_are_refused_by_name(G_GNUC_UNUSED void **state) {
    assert_refused(MODULE("cos\nsystem\n\x8c\x04true\x85R"), "return x", "the global os.system");
    assert_refused(MODULE("\x8c\x02os\x8c\x06system\x93"), "return x", "the global os.system");
    assert_refused(BYTES("cos\nsystem\n\x8c\x04true\x85R."), NULL, "the global os.system");
    assert_refused(BYTES("(ios\nsystem\n."), "return x", "the opcode 0x69");
}

static void damaged_pickles_are_refused(G_GNUC_UNUSED void **state) {
    Bytes whole = MODULE(VECTOR("FloatStorage", "\0", "\4", "\1"));
    for (size_t size = 0; size < whole.size; size++)
        assert_refused((Bytes){whole.data, size}, "return x", "ends early");
    assert_refused(MODULE("]q\1h\1a"), "return self.w", "nest more than 1000 deep");
    assert_refused(MODULE("h\7"), "return x", "recalls what it never stored");
    assert_refused(BYTES("N."), "return x", "no module with a forward method");
}

static void a_checkpoint_is_told_how_to_export(G_GNUC_UNUSED void **state) {
    Bytes dictionary = BYTES("ccollections\nOrderedDict\n)R}b.");
    assert_refused(dictionary, NULL, "a state_dict, which has weights but no graph;");
    assert_refused(dictionary, NULL, "torch.export.save");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_means_what_it_does_in_python),
        cmocka_unit_test(code_that_cannot_be_followed_names_the_cause),
        cmocka_unit_test(tensors_stay_inside_their_storage),
        cmocka_unit_test(unknown_globals_are_refused_by_name),
        cmocka_unit_test(damaged_pickles_are_refused),
        cmocka_unit_test(a_checkpoint_is_told_how_to_export),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
