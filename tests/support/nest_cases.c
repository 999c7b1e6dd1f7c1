#include "tests/support/nest_cases.h"

#include "schedules/nest/workload.h"
#include "tests/support/testing.h"

const char *const RARE_FORMULAS[] = {
    "size I = 37; size J = 21; size K = 19; size R = 24; input x f32[I][J][K]; input b f32[J][R];"
    "input c f32[K][R]; input s f32[I]; output y[i < I][r < R] ="
    "sum[j < J][k < K](s[i] * x[i][j][k] * b[j][r] * c[k][r])",
    "size N = 43; input a f32[N][N]; input b f32[N][N];"
    "output y[i < N][j < N] = min[k < N](a[i][k] + b[k][j])",
    "size N = 29; input a f64[N][N]; output y[i < N][j < N] = max[k < N](min(a[i][k], a[j][k]))",
    "size A = 19; size B = 35; input x f32[A][3][B][21];"
    "output y[d < 21][b < 3][a < A][c < B] = x[a][b][c][d]",
    "size N = 600; input x u8[N][N + 1000]; output y[j < N + 1000][i < N] = x[i][j]",
    "size N = 530; input x f32[N + 2][N + 2]; output y[i < N][j < N] ="
    "max[r < 3][s < 3](x[i + r][j + s])",
    "size H = 21; size W = 45; input x f32[H + 6][W + 6];"
    "let a[i < H + 4][j < W + 4] = x[i][j] + x[i + 2][j + 1] * x[i + 1][j + 2];"
    "let b[i < H + 2][j < W + 2] = sum[r < 3][s < 3](a[i + r][j + s]);"
    "output y[i < H][j < W] = b[i][j + 2] - b[i + 2][j] * a[i + 4][j + 1]",
    "size N = 30; input x f32[N][N + 1]; let a[i < N][j < N] = x[i][j] + x[i][j + 1];"
    "let b[i < N][j < N] = a[min(i + 2, N - 1)][j] + a[min(i + 3, N - 1)][j];"
    "output y[i < N][j < N] = b[max(i - 9, 0)][j] * b[max(i - 8, 0)][j]",
    "size H = 11; size W = 23; input x f64[5][H][W]; input w f64[6][5][3][3];"
    "output y[f < 6][i < H][j < W] = max(sum[c < 5][r < 3][s < 3](w[f][c][r][s] * (i + r >= 1 && "
    "i + r <= H && j + s >= 1 && j + s <= W ? x[c][i + r - 1][j + s - 1] : 0)), 0)",
    "size N = 70001; input x f32[N]; input z f32[N][3]; output total = f64(sum[i < N](x[i] * "
    "x[i]));"
    "output top[c < 3] = max[i < N](z[i][c])",
    "size N = 40; input a f16[N][N]; input b f16[N][N]; input c f16[N]; output y[i < N][j < N] ="
    "sum[k < N]((a[i][k] + 100) * (b[k][j] + 100) * c[i]) / 4096",
    "size N = 27; size K = 41; input q f32[N][K]; input v f32[N][K];"
    "let s[i < N][j < N] = sum[k < K](q[i][k] * q[j][k]) / 8; let top[i < N] = max[j < N](s[i][j]);"
    "let e[i < N][j < N] = exp(s[i][j] - top[i]);"
    "output y[i < N][k < K] = sum[j < N](e[i][j] * v[j][k]) / sum[j < N](e[i][j])",
    "size N = 50; input x f32[N][40]; input at i32[N]; input on bool[N][40];"
    "output y[i < N][j < 40] = on[i][j] ? x[at[i]][j] : x[i][j];"
    "output any[i < N] = max[j < 40](on[i][j] && x[i][j] > 0.9);"
    "output lower[i < N] = sum[k < i + 1](x[k][0])",
};
const size_t RARE_FORMULA_COUNT = G_N_ELEMENTS(RARE_FORMULAS);

Workload workload_of_formula(const char *text) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Formula) formula = formula_parse(text, NULL, &error);
    Workload workload = {0};
    if (!formula || !nest_workload(formula, &workload, &error))
        fail_msg("%s\n%s", text, error->message);
    return workload;
}

Workload workload_resized(Workload workload, GRand *random) {
    /* Random inputs are not fitted to a checked index into an axis of 1. */
    int least = workload_has_checks(&workload) ? 2 : 1;
    for (int key = 0; key < MAX_KEYS; key++)
        if (workload_free_keys(&workload) & KEY_BIT(key))
            workload.size[key] =
                g_rand_int_range(random, least, (int)workload.size[key] * 3 / 2 + 4);
    return workload;
}
