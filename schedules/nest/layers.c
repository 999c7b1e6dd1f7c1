#include "schedules/nest/layers.h"

#include "ir/code.h"
#include "schedules/nest/workload.h"
#include "schedules/operators/builtin.h"

/* In the order of their keys, which is that of the symbols of the free ones. */
static const char *const SIZE_NAMES[KEY_GROUPS + 1] = {[KEY_B] = "B",
                                                       [KEY_M] = "M",
                                                       [KEY_N] = "N",
                                                       [KEY_K] = "K",
                                                       [KEY_H] = "H",
                                                       [KEY_W] = "W",
                                                       [KEY_C] = "C",
                                                       [KEY_F] = "F",
                                                       [KEY_KERNEL_H] = "KH",
                                                       [KEY_KERNEL_W] = "KW",
                                                       [KEY_STRIDE_H] = "SH",
                                                       [KEY_STRIDE_W] = "SW",
                                                       [KEY_PAD_TOP] = "TOP",
                                                       [KEY_PAD_LEFT] = "LEFT",
                                                       [KEY_PAD_BOTTOM] = "BOTTOM",
                                                       [KEY_PAD_RIGHT] = "RIGHT",
                                                       [KEY_DILATION_H] = "DH",
                                                       [KEY_DILATION_W] = "DW",
                                                       [KEY_GROUPS] = "G"};

static const char *const ACTIVATIONS[ACT_LIMIT] = {
    [ACT_NONE] = "u[]",
    [ACT_RELU] = "max(u[], 0)",
    [ACT_RELU6] = "clamp(u[], 0, 6)",
    [ACT_SIGMOID] = "sigmoid(u[])",
    [ACT_TANH] = "tanh(u[])",
    [ACT_SILU] = "u[] * sigmoid(u[])",
    [ACT_GELU] = "u[] * 0.5 * (1 + erf(u[] * 0.70710678))",
    [ACT_GELU_TANH] = "u[] * 0.5 * (1 + tanh(0.79788456 * (u[] + 0.044715 * u[] * u[] * u[])))",
    [ACT_HARDSIGMOID] = "clamp(u[] / 6 + 0.5, 0, 1)",
    [ACT_HARDSWISH] = "u[] * clamp(u[] / 6 + 0.5, 0, 1)",
};

typedef struct {
    const char *inputs, *sum;
    const char *shape, *ranges, *index; /* of the output */
    const char *channels, *channel;     /* of the bias */
} Layer;

#define ROW "(i * SH + r * DH - TOP)"
#define COLUMN "(j * SW + s * DW - LEFT)"

static const Layer DENSE = {"input x f32[M][K]; input w f32[N][K]",
                            "sum[k < K](x[i][k] * w[j][k])",
                            "[M][N]",
                            "[i < M][j < N]",
                            "[i][j]",
                            "[N]",
                            "[j]"};
static const Layer BATCH_MATMUL = {"input x f32[B][M][K]; input w f32[B][K][N]",
                                   "sum[k < K](x[b][i][k] * w[b][k][j])",
                                   "[B][M][N]",
                                   "[b < B][i < M][j < N]",
                                   "[b][i][j]",
                                   "[N]",
                                   "[j]"};
static const Layer CONV2D = {"size OH = (H + TOP + BOTTOM - (KH - 1) * DH - 1) / SH + 1;"
                             "size OW = (W + LEFT + RIGHT - (KW - 1) * DW - 1) / SW + 1;"
                             "input x f32[N][H][W][G][C / G]; input w f32[G][F / G][KH][KW][C / G]",
                             "sum[r < KH][s < KW][c < C / G](w[g][f][r][s][c] * (" ROW
                             " >= 0 && " ROW " < H && " COLUMN " >= 0 && " COLUMN " < W ? x[n][" ROW
                             "][" COLUMN "][g][c] : 0))",
                             "[N][OH][OW][G][F / G]",
                             "[n < N][i < OH][j < OW][g < G][f < F / G]",
                             "[n][i][j][g][f]",
                             "[G][F / G]",
                             "[g][f]"};

bool layer_suits_nests(const Workload *workload) {
    enum { LEAST_FLOPS = 4000000, MANY_ROWS = 1024, SHORT_SUM = 160, FEW_FILTERS = 8 };
    const int64_t *size = workload->size;
    bool whole_vectors =
        workload->op != &OP_CONV2D ||
        (size[KEY_F] > FEW_FILTERS && (size[KEY_GROUPS] == 1 || size[KEY_GROUPS] == size[KEY_F]));
    return workload_flops(workload) >= LEAST_FLOPS && !size[KEY_WEIGHTS] &&
           (workload->op == &OP_BATCH_MATMUL ||
            (whole_vectors && workload_rows(workload) >= MANY_ROWS &&
             product_terms(workload) <= SHORT_SUM));
}

static char *statements_of(const Workload *workload) {
    const Layer *layer = workload->op == &OP_DENSE    ? &DENSE
                         : workload->op == &OP_CONV2D ? &CONV2D
                                                      : &BATCH_MATMUL;
    g_auto(Code) code = code_new();
    const char *total = layer->sum, *residual = code_format(&code, " + residual%s", layer->index);
    code_line(&code, "%s", layer->inputs);
    if (workload->size[KEY_BIAS]) {
        code_line(&code, "input bias f32%s", layer->channels);
        total = code_format(&code, "%s + bias%s", total, layer->channel);
    }
    if (workload->size[KEY_RESIDUAL])
        code_line(&code, "input residual f32%s", layer->shape);
    total = code_format(&code, "(%s%s)", total,
                        workload->size[KEY_RESIDUAL] == RESIDUAL_BEFORE ? residual : "");
    g_autoptr(GString) value = g_string_new(ACTIVATIONS[workload->size[KEY_ACT]]);
    /* A sum that stands once is finished in its registers. */
    bool once = strstr(value->str, "u[]") == g_strrstr(value->str, "u[]");
    if (!once)
        code_line(&code, "let u%s = %s", layer->ranges, total);
    g_string_replace(value, "u[]", once ? total : code_format(&code, "u%s", layer->index), 0);
    code_line(&code, "output y%s = %s%s", layer->ranges, value->str,
              workload->size[KEY_RESIDUAL] == RESIDUAL_AFTER ? residual : "");
    return g_strdup(code.text->str);
}

Formula *layer_formula(const Workload *workload, KeySet free) {
    SizeSetting settings[G_N_ELEMENTS(SIZE_NAMES) + 1] = {0}, *setting = settings;
    for (size_t key = 0; key < G_N_ELEMENTS(SIZE_NAMES); key++)
        if (SIZE_NAMES[key])
            *setting++ =
                (SizeSetting){SIZE_NAMES[key], workload->size[key], .free = free & KEY_BIT(key)};
    g_autofree char *statements = statements_of(workload);
    return nest_parse_statements(statements, settings, NULL);
}
