#include "compiler/size_sums.h"

#include <string.h>

/* Sizes come from users, so the arithmetic is in floating point, where nothing wraps. */
#define LARGEST_SIZE 0x1p40

typedef struct {
    const GArray *sums;
    int64_t *sizes;
    bool *known;
} Solver;

static double sum_of_terms(const SizeSum *sum, const int64_t *sizes) {
    double total = (double)sum->constant;
    for (int i = 0; i < sum->count; i++)
        total += (double)sum->factors[i] * (double)sizes[sum->terms[i]];
    return total;
}

/* How large a term can be under a known total, if the unknown ones after it keep a size of 1. */
static double room_for(const Solver *s, const SizeSum *sum, int term) {
    double room = (double)s->sizes[sum->total] - (double)sum->constant;
    for (int i = 0; i < sum->count; i++) {
        int64_t size = s->sizes[sum->terms[i]];
        if (i != term)
            room -=
                (double)sum->factors[i] * (double)(s->known[sum->terms[i]] ? size : MIN(size, 1));
    }
    return room / (double)sum->factors[term];
}

static void settle(Solver *s, int which, double size) {
    if (size >= 0 && size <= LARGEST_SIZE)
        s->sizes[which] = (int64_t)size;
    s->known[which] = true;
}

/* Solves the sum if it has one unknown, and returns whether it had. */
static bool solve(Solver *s, const SizeSum *sum) {
    int unknowns = !s->known[sum->total], term = -1;
    for (int i = 0; i < sum->count; i++)
        if (!s->known[sum->terms[i]]) {
            unknowns++;
            term = i;
        }
    if (unknowns == 1 && term < 0)
        settle(s, sum->total, sum_of_terms(sum, s->sizes));
    else if (unknowns == 1)
        settle(s, sum->terms[term], room_for(s, sum, term));
    return unknowns == 1;
}

static void solve_all(Solver *s) {
    for (bool solved = true; solved;) {
        solved = false;
        for (guint i = 0; i < s->sums->len; i++)
            solved |= solve(s, &g_array_index(s->sums, SizeSum, i));
    }
}

/* A term keeps its size if the known totals have room for it. */
static void keep_term(Solver *s, int which) {
    double size = (double)s->sizes[which];
    bool is_term = false;
    for (guint i = 0; i < s->sums->len; i++) {
        const SizeSum *sum = &g_array_index(s->sums, SizeSum, i);
        for (int term = 0; term < sum->count; term++) {
            is_term |= sum->terms[term] == which;
            if (sum->terms[term] == which && s->known[sum->total])
                size = MIN(size, MAX(room_for(s, sum, term), 1));
        }
    }
    if (is_term) {
        settle(s, which, size);
        solve_all(s);
    }
}

bool sums_complete(const GArray *sums, int64_t *sizes, const bool *given, int count) {
    g_autofree bool *known = g_memdup2(given, count * sizeof *given);
    Solver s = {sums, sizes, known};
    solve_all(&s);
    for (int i = 0; i < count; i++)
        if (!known[i])
            keep_term(&s, i);
    bool hold = true;
    for (guint i = 0; i < sums->len; i++) {
        const SizeSum *sum = &g_array_index(sums, SizeSum, i);
        hold &= (double)sizes[sum->total] == sum_of_terms(sum, sizes);
    }
    return hold;
}

char *axis_split(const char *spelling, int64_t *axis) {
    const char *colon = strrchr(spelling, ':');
    return colon && colon > spelling &&
                   g_ascii_string_to_signed(colon + 1, 10, INT8_MIN, INT8_MAX, axis, NULL)
               ? g_strndup(spelling, colon - spelling)
               : NULL;
}

bool input_is_called(const char *name, int position, const char *spelling) {
    return strcmp(name, spelling) == 0 ||
           g_ascii_string_to_signed(spelling, 10, position, position, NULL, NULL);
}
