/* .pt2 files that must be refused by their cause: damaged ones, and models that cannot be run. */
#include "compiler/program.h"
#include "compiler/readers/torch/archive.h"
#include "tests/support/testing.h"

#include <string.h>
#include <zip.h>

#define FOLDER "tests/compiler/torch/exported/"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char MODEL[] = "weights.exported/models/model.json";
static const char CONFIG[] = "weights.exported/data/weights/model_weights_config.json";

static void assert_refused(const char *path, ModelOptions options, const char *message) {
    g_autoptr(GError) error = NULL;
    assert_null(program_from_model(path, &options, NULL, &error));
    assert_contains(error->message, message);
}

static GString *read_file(const char *path) {
    g_autofree char *data = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &data, &size, NULL));
    return g_string_new_len(data, (gssize)size);
}

/* The fixture that is just as PyTorch saved it. */
static GString *saved_file(void) {
    return read_file(FOLDER "weights.exported.pt2");
}

static char *write_file(const Scratch *folder, const GString *file) {
    char *path = g_build_filename(folder, "model.pt2", NULL);
    assert_true(g_file_set_contents(path, file->str, (gssize)file->len, NULL));
    return path;
}

static void assert_bytes_refused(const GString *file, const char *message) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = write_file(folder, file);
    assert_refused(path, (ModelOptions){0}, message);
}

/* Replaces the first `from` in an entry; or for NULL, removes the entry. */
static void edit(const char *path, const char *entry, const char *from, const char *to) {
    enum { ROOM = 1 << 20 };
    g_autoptr(GString) text = g_string_sized_new(ROOM);
    zip_t *zip = zip_open(path, 0, NULL);
    zip_int64_t index = zip_name_locate(zip, entry, 0);
    zip_file_t *old = zip_fopen(zip, entry, 0);
    assert_non_null(old);
    g_string_set_size(text, zip_fread(old, text->str, ROOM));
    zip_fclose(old);
    if (from) {
        assert_int_equal(g_string_replace(text, from, to, 1), 1);
        zip_file_replace(zip, index, zip_source_buffer(zip, text->str, text->len, 0), 0);
    } else {
        zip_delete(zip, index);
    }
    assert_int_equal(zip_close(zip), 0);
}

static void assert_edit_refused(const char *entry, const char *from, const char *to,
                                const char *message) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(GString) file = saved_file();
    g_autofree char *path = write_file(folder, file);
    edit(path, entry, from, to);
    assert_refused(path, (ModelOptions){0}, message);
}

static void a_truncated_archive(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) file = saved_file();
    for (size_t size = file->len - 1; size > 2; size /= 3)
        assert_bytes_refused(g_string_truncate(file, size), "truncated");
    assert_bytes_refused(g_string_truncate(file, 0), "not a zip archive");
    assert_bytes_refused(g_string_assign(file, "version https://git-lfs"), "not a zip archive");
    assert_refused(FOLDER "absent.pt2", (ModelOptions){0}, "No such file");
}

static void a_flipped_bit(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) file = saved_file();
    *(char *)memmem(file->str, file->len, "graph_module", 12) ^= 1;
    assert_bytes_refused(file, "models/model.json is damaged");
}

static void an_entry_that_expands_past_the_limit(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "model.pt2", NULL);
    g_autofree void *zeros = g_malloc0(LEAST_EXPANSION_LIMIT + 1);
    zip_t *zip = zip_open(path, ZIP_CREATE, NULL);
    zip_file_add(zip, MODEL, zip_source_buffer(zip, zeros, LEAST_EXPANSION_LIMIT + 1, 0), 0);
    zip_set_file_compression(zip, 0, ZIP_CM_DEFLATE, 1);
    assert_int_equal(zip_close(zip), 0);
    assert_refused(path, (ModelOptions){0}, "past its limit of 256 MiB");
}

#define SIZES "\"sizes\": [{\"as_int\": 6}"
#define STRIDES "\"strides\": [{\"as_int\": 8}"
#define OFFSET "\"storage_offset\": {\"as_int\": "

static void a_tensor_that_overruns_its_storage(G_GNUC_UNUSED void **state) {
    const char *overruns = "the tensor whole overruns its storage",
               *impossible = "has an impossible";
    assert_edit_refused(CONFIG, SIZES, "\"sizes\": [{\"as_int\": 7}", overruns);
    assert_edit_refused(CONFIG, STRIDES, "\"strides\": [{\"as_int\": 9}", overruns);
    assert_edit_refused(CONFIG, OFFSET "0", OFFSET "1", overruns);
    assert_edit_refused(CONFIG, "\"dtype\": 7", "\"dtype\": 8", overruns);
    assert_edit_refused(CONFIG, OFFSET "0", OFFSET "-1", impossible);
    assert_edit_refused(CONFIG, STRIDES, "\"strides\": [{\"as_int\": 4611686018427387904}",
                        impossible);
    assert_edit_refused("weights.exported/data/constants/model_constants_config.json",
                        "\"sizes\": [{\"as_int\": 2}", "\"sizes\": [{\"as_int\": 2000000000}",
                        "repeated expands the archive past its limit");
}

static void what_the_format_has_and_hone_lacks(G_GNUC_UNUSED void **state) {
    assert_edit_refused(CONFIG, "\"dtype\": 7", "\"dtype\": 10",
                        "torch.complex64 is not supported");
    assert_edit_refused(CONFIG, "\"use_pickle\": false", "\"use_pickle\": true", "is damaged");
    assert_edit_refused(CONFIG, NULL, NULL, "before torch 2.9");
    assert_edit_refused(MODEL, NULL, NULL, "torch.export.save");
    assert_edit_refused(MODEL, "\"major\": 8", "\"major\": 9", "version 9");
    assert_edit_refused(MODEL, "{", "{{", "not valid JSON");
    assert_edit_refused(MODEL, "aten.add.Tensor", "aten.lt.Tensor", "not what the file says");
    assert_edit_refused(MODEL, "2}, {\"as_int\": 7}", "2}, {\"as_int\": 8}",
                        "not what the file says");
    assert_edit_refused("weights.exported/byteorder", "little", "big", "big-endian");
}

static void models_that_cannot_be_run(G_GNUC_UNUSED void **state) {
    ModelOptions none = {0};
    assert_refused(FOLDER "unknown.exported.pt2", none,
                   "aten::linalg_inv.default, aten::lgamma.default");
    assert_refused(FOLDER "counter.exported.pt2", none,
                   "aten::add_.Tensor): the model writes to a weight");
    assert_refused(FOLDER "counter.decomposed.pt2", none, "writes to calls");
    assert_refused(FOLDER "maybe_shared.exported.pt2", none,
                   "(aten::relu_.default) wrote in place");
}

static void inputs_that_contradict_the_file(G_GNUC_UNUSED void **state) {
    const char *path = FOLDER "related_sizes.exported.pt2";
    assert_refused(path, (ModelOptions){.dtypes = LIST("0=f64")}, "as f32, not f64");
    assert_refused(path, (ModelOptions){.shapes = LIST("0=3x3")}, "fixes dimension 1");
    assert_refused(path, (ModelOptions){.shapes = LIST("0=10x2")}, "to 9");
    assert_refused(path, (ModelOptions){.shapes = LIST("0=4x2", "1=7")}, "is not related");
    path = FOLDER "guarded.exported.pt2";
    assert_refused(path, (ModelOptions){.shapes = LIST("0=5", "1=7")}, "!= 5");
    assert_refused(path, (ModelOptions){.shapes = LIST("0=3", "1=8")}, "% 3) == 1");
    assert_refused(path, (ModelOptions){.shapes = LIST("0=8", "1=7")}, "exported only for");
}

static void a_guard_that_cannot_be_checked(G_GNUC_UNUSED void **state) {
    const char *path = FOLDER "strided.exported.pt2";
    assert_refused(path, (ModelOptions){0}, "which hone cannot check");
    assert_refused(path, (ModelOptions){.shapes = LIST("0=3x5")}, "--shape inputs_0=3x4");
    g_autoptr(Program) program =
        program_from_model(path, &(ModelOptions){.shapes = LIST("0=3x4")}, NULL, NULL);
    assert_non_null(program);
}

static void a_size_of_one_passes_only_where_pytorch_assumed_more(G_GNUC_UNUSED void **state) {
    const char *entry = "guarded.exported/models/model.json";
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(GString) file = read_file(FOLDER "guarded.exported.pt2");
    g_autofree char *path = write_file(folder, file);
    ModelOptions options = {.shapes = LIST("0=1", "1=7")};
    edit(path, entry, "!= 5", "!= 1");
    g_autoptr(Program) program = program_from_model(path, &options, NULL, NULL);
    assert_non_null(program);
    edit(path, entry, "\"min_val\": 2", "\"min_val\": 0");
    assert_refused(path, options, ".size()[0] != 1");
}

#define N "L['inputs'][0].size()[0]"
#define M "L['inputs'][1].size()[0]"

static void the_assumption_is_known_with_a_factor(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *guard;
        bool runs;
    } CASES[] = {{"(" M " % (" N "*" M ")) != 0", true},
                 {"(" N "*" M ") != " M, true},
                 {"(" M " % (" N "*" M ")) != 0 and " M " > 7", false},
                 {"(" M " % (" N "*" M ")) != 0 and " N " % 2 == 0", false},
                 {N "*" M " > 7", false}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autoptr(GString) file = read_file(FOLDER "guarded.exported.pt2");
        g_autofree char *path = write_file(folder, file);
        edit(path, "guarded.exported/models/model.json", N " != 5", CASES[i].guard);
        g_autoptr(Program) program =
            program_from_model(path, &(ModelOptions){.shapes = LIST("0=1", "1=7")}, NULL, NULL);
        assert_int_equal(program != NULL, CASES[i].runs);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_truncated_archive),
        cmocka_unit_test(a_flipped_bit),
        cmocka_unit_test(an_entry_that_expands_past_the_limit),
        cmocka_unit_test(a_tensor_that_overruns_its_storage),
        cmocka_unit_test(what_the_format_has_and_hone_lacks),
        cmocka_unit_test(models_that_cannot_be_run),
        cmocka_unit_test(inputs_that_contradict_the_file),
        cmocka_unit_test(a_guard_that_cannot_be_checked),
        cmocka_unit_test(a_size_of_one_passes_only_where_pytorch_assumed_more),
        cmocka_unit_test(the_assumption_is_known_with_a_factor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
