/* No command replaces a file that it reads, and a compile spares the files of a running program. */
#include "tests/support/commands.h"

static const char FILES[] =
    "import os, numpy as np, onnx, onnx.parser, onnx.numpy_helper\n"
    "for name, fill in ('m', 1), ('other', 2):\n"
    "    model = onnx.parser.parse_model('<ir_version: 8, opset_import: [\"\": 13]>'\n"
    "        'g (float[512] x) => (float[512] y) { y = Add(x, w) }')\n"
    "    weights = np.arange(512, dtype='f4') * fill\n"
    "    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, 'w'))\n"
    "    onnx.save(model, name + '.onnx', save_as_external_data=True, location=name + '.data')\n"
    "np.save('x.npy', weights); np.savez('x.npz', x=weights)\n";

static const char KERNEL[] = "#pragma hone kernel f\n#pragma hone input x f32[512]\n"
                             "#pragma hone output y f32[1]\n#pragma hone knob U = 1, 2\n"
                             "#pragma hone data \"x.npz\"\n#include \"k.h\"\n"
                             "void f(const float *x, float *y) { *y = *x; }\n";

static int make_files(void **state) {
    Scratch *folder = *state = scratch_new();
    assert_succeeds(run_python(folder, "-c", FILES));
    g_free(scratch_write(folder, "w.txt", "softmax m=2 n=8\n"));
    g_free(scratch_write(folder, "k.c", KERNEL));
    g_free(scratch_write(folder, "k.h", "/* mine */\n"));
    assert_succeeds(run_hone(folder, "tune", "w.txt", "--trials=1", "--threads=1"));
    assert_succeeds(run_hone(folder, "compile", "m.onnx", "--threads=1", "-oout"));
    assert_succeeds(run_program(folder, "ln", "-s", "w.txt", "soft"));
    assert_succeeds(run_program(folder, "ln", "w.txt", "hard"));
    assert_succeeds(run_program(folder, "ln", "-s", "hone.db", "link.db"));
    return 0;
}

static char *checksums(const char *folder) {
    return outcome_text(run_program(folder, "sh", "-c", "find -L . -type f | sort | xargs cksum"));
}

static void assert_refused(const char *folder, const char *const *words) {
    g_autofree char *before = checksums(folder);
    g_auto(Outcome) outcome = run_hone(folder, words[0], words[1], words[2], words[3]);
    assert_contains(outcome.err, "would replace the input");
    assert_int_equal(outcome.status, 2);
    g_autofree char *after = checksums(folder);
    assert_string_equal(before, after);
}

static void an_output_may_not_be_an_input(void **state) {
    static const char *const CASES[][4] = {
        {"export", "w.txt", "-ow.txt"},
        {"report", "w.txt", "-oout/../w.txt"},
        {"export", "w.txt", "-osoft"},
        {"export", "soft", "-ow.txt"},
        {"report", "w.txt", "-ohard"},
        {"export", "w.txt", "m.onnx", "-om.onnx"},
        {"report", "m.onnx", "-om.data"},
        {"export", "k.c", "-ok.c"},
        {"export", "k.c", "-ok.h"},
        {"report", "k.c", "-ox.npz"},
        {"report", "-olink.db"},
        {"export", "--db=link.db", "-ohone.db-wal"},
        {"export", "-o./hone.db-journal"},
        {"run", "out", "-ix=x.npy", "-ox.npy"},
        {"run", "out", "--inputs=x.npz", "-o./x.npz"},
        {"run", "out", "-ix.npy", "-oout/model.weights"},
        {"run", "out", "-ix.npy", "-oout/manifest.json"},
        {"run", "out", "-ix.npy", "-oout/model.h"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_refused(*state, CASES[i]);
    assert_succeeds(run_hone(*state, "export", "w.txt", "-oout/w.txt"));
    assert_succeeds(run_hone(*state, "export", "w.txt", "-oout/w.txt"));
}

static void a_compile_keeps_inputs_that_its_folder_once_owned(void **state) {
    assert_succeeds(run_program(*state, "cp", "-r", "out", "used"));
    assert_succeeds(run_program(*state, "cp", "k.h", "x.npz", "used"));
    assert_succeeds(run_program(*state, "cp", "k.c", "used/model.c"));
    assert_refused(*state, (const char *[]){"compile", "used/model.c", "-oused", NULL});
    assert_refused(*state, (const char *[]){"compile", "used/model.c", "-oused", "--name=other"});
    assert_succeeds(run_hone(*state, "export", "--best", "-oused/model.h"));
    assert_refused(*state,
                   (const char *[]){"compile", "w.txt", "-oused", "--schedules=used/model.h"});

    g_free(scratch_write(*state, "k.h", "#include \"used/include/hone_half.h\"\n"));
    assert_succeeds(run_hone(*state, "compile", "k.c", "--threads=1", "-oused"));
}

static void an_open_model_outlives_a_compile_over_it(void **state) {
    assert_succeeds(run_python(
        *state, "-c",
        "import os, subprocess, sys, numpy as np\n"
        "sys.path.insert(0, 'out'); from model import Model\n"
        "model, names = Model(), ['out/model.weights', 'out/libmodel.so']\n"
        "before = [os.stat(name).st_ino for name in names]\n"
        "subprocess.run([os.environ['HONE'], 'compile', 'other.onnx', '-oout'], check=True)\n"
        "assert not set(before) & {os.stat(name).st_ino for name in names}\n"
        "assert model([0] * 512)['y'].tolist() == list(range(512))\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_output_may_not_be_an_input),
        cmocka_unit_test(a_compile_keeps_inputs_that_its_folder_once_owned),
        cmocka_unit_test(an_open_model_outlives_a_compile_over_it),
    };
    return cmocka_run_group_tests(tests, make_files, remove_scratch);
}
