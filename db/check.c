#include "db/check.h"

#include "base/runtime/hone_team.h"
#include "db/instant.h"
#include "db/kernel_tuner.h"
#include "schedules/operators/family.h"
#include "schedules/schedule.h"

#include <string.h>

#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

enum { LONGEST_NAME = 1024 };

/* Lines come sorted, so what is known of the last key usually serves the next line. */
struct Checker {
    Db *db;
    char *spelling, *canonical; /* of problem.workload; `canonical` is NULL if it is opaque */
    Target target;
    Problem problem;
    char *space_key;
    Space *space;
};

Checker *checker_new(Db *db) {
    Checker *checker = g_new0(Checker, 1);
    checker->db = db;
    checker->problem.target = &checker->target;
    return checker;
}

void checker_free(Checker *checker) {
    g_free(checker->spelling);
    g_free(checker->canonical);
    g_free(checker->space_key);
    space_free(checker->space);
    g_free(checker);
}

static bool made_of(const char *text, const char *characters) {
    return text && *text && !text[strspn(text, characters)] && strlen(text) <= LONGEST_NAME;
}

static bool is_text(const json_t *value) {
    return json_is_string(value);
}

static bool is_line(const json_t *value, size_t longest) {
    const char *text = json_string_value(value);
    for (const char *at = text; at && *at; at++)
        if (g_ascii_iscntrl(*at))
            return false;
    return text && *text && strlen(text) <= longest;
}

static bool is_name(const json_t *value) {
    return is_line(value, LONGEST_NAME);
}

static bool is_spelling(const json_t *value) {
    return is_line(value, MAX_WORKLOAD_BYTES);
}

static bool is_word(const json_t *value) {
    return made_of(json_string_value(value), WORD_CHARACTERS);
}

static bool is_source(const json_t *value) {
    return is_text(value) && g_strv_contains((const char *[]){"hone", "tvm", KERNEL_TUNER, NULL},
                                             json_string_value(value));
}

static bool is_threads(const json_t *value) {
    return json_integer_value(value) >= 1 && json_integer_value(value) <= HONE_MAX_THREADS;
}

static bool is_amount(const json_t *value) {
    return json_is_number(value) && json_number_value(value) >= 0;
}

static bool is_share(const json_t *value) {
    return is_amount(value) && json_number_value(value) <= 1;
}

static bool is_count(const json_t *value) {
    return json_is_integer(value) && is_amount(value) && json_integer_value(value) <= INT32_MAX;
}

static bool is_positive(const json_t *value) {
    return json_number_value(value) > 0;
}

static bool is_amounts(const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_amount(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool is_object(const json_t *value) {
    return json_is_object(value);
}

static bool is_boolean(const json_t *value) {
    return json_is_boolean(value);
}

/* Members not listed are ignored, so that a later version may add some. */
static const struct {
    const char *names[10];
    bool (*valid)(const json_t *value);
    const char *expected;
} MEMBERS[] = {
    {{"workload"}, is_spelling, "a short line of text"},
    {{"target", "template", "uuid", "job", "model", "weights"}, is_name, "a short line of text"},
    {{"message", "template_version", "compiler", "flags", "input"}, is_text, "text"},
    {{"status", "chosen_by", "kind"}, is_word, "one word"},
    {{"source"}, is_source, "\"hone\", \"tvm\" or \"kernel_tuner\""},
    {{"threads"}, is_threads, "a number of threads"},
    {{"flops", "bytes", "count", "gflops", "gbytes", "predicted", "noise", "error", "error_bound"},
     is_amount,
     "a number from 0"},
    {{"seconds", "speedup"}, is_positive, "a number above 0"},
    {{"top1"}, is_share, "a number from 0 to 1"},
    {{"sample_count"}, is_count, "a whole number from 0"},
    {{"samples"}, is_amounts, "a list of times"},
    {{"knobs", "description", "plan"}, is_object, "an object"},
    {{"metrics"}, are_metrics, "an object of numbers"},
    {{"cold", "busy"}, is_boolean, "true or false"},
};

static bool is_absent(const json_t *value) {
    return !value || json_is_null(value);
}

static bool read_times(json_t *line, GError **error) {
    static const char *const TIMES[][2] = {
        {"measured_at", "instant"}, {"started_at", "started"}, {"ended_at", "ended"}};
    for (size_t i = 0; i < G_N_ELEMENTS(TIMES); i++) {
        const json_t *value = json_object_get(line, TIMES[i][0]);
        int64_t instant = 0;
        json_object_del(line, TIMES[i][1]);
        if (is_absent(value))
            continue;
        if (!is_text(value) || !instant_parse(json_string_value(value), &instant))
            return fail(error, HONE_INPUT, "\"%s\" must be a time such as 2025-03-01T18:00:00Z",
                        TIMES[i][0]);
        json_object_set_new(line, TIMES[i][1], json_integer(instant));
    }
    return true;
}

bool check_members(json_t *line, const char *const *required, GError **error) {
    for (; *required; required++)
        if (is_absent(json_object_get(line, *required)))
            return fail(error, HONE_INPUT, "\"%s\" is missing", *required);
    for (size_t i = 0; i < G_N_ELEMENTS(MEMBERS); i++)
        for (const char *const *name = MEMBERS[i].names; *name; name++) {
            const json_t *value = json_object_get(line, *name);
            if (!is_absent(value) && !MEMBERS[i].valid(value))
                return fail(error, HONE_INPUT, "\"%s\" must be %s", *name, MEMBERS[i].expected);
        }
    return read_times(line, error);
}

bool workload_is_opaque(const char *text) {
    return family_of(text) || kernel_tuner_is_workload(text) ||
           (g_str_has_prefix(text, "tvm ") && made_of(text, WORD_CHARACTERS " .,-[]"));
}

static bool read_workload(Checker *checker, const char *spelling, GError **error) {
    if (g_strcmp0(spelling, checker->spelling) == 0)
        return true;
    g_clear_pointer(&checker->spelling, g_free);
    g_clear_pointer(&checker->canonical, g_free);
    if (!workload_is_opaque(spelling)) {
        if (!workload_parse(spelling, &checker->problem.workload, error))
            return false;
        checker->canonical = workload_format(&checker->problem.workload);
    }
    checker->spelling = g_strdup(spelling);
    return true;
}

static bool is_foreign(const json_t *line) {
    return strcmp(row_text(line, "source") ?: "hone", "hone") != 0;
}

bool check_key(Checker *checker, json_t *line, GError **error) {
    /* A stored record's source follows from its threads and its workload: see SOURCE. */
    if (is_foreign(line) != is_absent(json_object_get(line, "threads")))
        return fail(error, HONE_INPUT,
                    is_foreign(line) ? "a record of another tuner has no \"threads\""
                                     : "\"threads\" is missing");
    if (kernel_tuner_is_workload(row_text(line, "workload")) !=
        (g_strcmp0(row_text(line, "source"), KERNEL_TUNER) == 0))
        return fail(error, HONE_INPUT,
                    "a workload starts with " KERNEL_TUNER " if that is its source, and only then");
    if (!read_workload(checker, row_text(line, "workload"), error))
        return false;
    if (checker->canonical) {
        const Workload *workload = &checker->problem.workload;
        json_object_set_new(line, "workload", json_string(checker->canonical));
        json_object_set_new(line, "flops", number_or_null(workload_flops(workload)));
        json_object_set_new(line, "bytes", number_or_null(workload_bytes(workload)));
    }
    return true;
}

bool knob_is_flags(const json_t *value) {
    const char *text = json_string_value(value);
    return text && (!text[0] || (text[0] == '-' && (text[1] == '-' || g_ascii_isalpha(text[1]))));
}

/* A knob that has fractions or words among its values keeps all of them as text. */
static bool is_number(const json_t *value) {
    return json_is_integer(value) ||
           (is_name(value) &&
            g_regex_match_simple("\\A-?(\\d+\\.?\\d*|\\.\\d+)(e[-+]?\\d+)?[fl]?\\z",
                                 json_string_value(value), G_REGEX_CASELESS, 0));
}

/* Flags that steer code generation: none that names a file, makes a compiler load code or start a
 * program, or means anything to a shell. */
static bool are_plain_flags(const char *text) {
    static const char FLAGS[] = "\\A(?!.*(plugin|-load|-fuse-ld|-fmodule|-fdump|-fopt-info))"
                                "((-[OfmDUg]|-std=|--param[ =])[\\w+=.,:-]* *+|-W[\\w=-]+ *+|"
                                "(?<=-mllvm )-[\\w=.-]+ *+)*+\\z";
    return strlen(text) <= LONGEST_NAME && g_regex_match_simple(FLAGS, text, G_REGEX_RAW, 0);
}

static bool check_knob_values(const json_t *knobs, bool any_text, GError **error) {
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)knobs, name, value) {
        if (!made_of(name, WORD_CHARACTERS) || g_ascii_isdigit(*name))
            return fail(error, HONE_INPUT, "the name of a knob is not an identifier");
        if (any_text && is_text(value))
            continue;
        if (knob_is_flags(value) ? !are_plain_flags(json_string_value(value))
                                 : !is_word(value) && !is_number(value))
            return fail(error, HONE_INPUT,
                        "knob %s is not a number, a word or plain compiler flags", name);
    }
    return true;
}

bool check_plain_knobs(const json_t *knobs, GError **error) {
    return check_knob_values(knobs, false, error);
}

bool check_opaque_knobs(const char *workload, const json_t *knobs, GError **error) {
    const Family *family = family_of(workload);
    return check_knob_values(knobs, family && family->any_text, error);
}

/* Whether any template that applies is of that version now; a line with none claims to be. */
static bool is_current(Checker *checker, const char *version) {
    const Template *templates[MAX_TEMPLATES];
    int count = problem_templates(&checker->problem, templates);
    for (int i = 0; version && i < count; i++) {
        g_autofree char *present = template_version(templates[i], &checker->problem);
        if (strcmp(version, present) == 0)
            return true;
    }
    return !version;
}

static bool find_target(Checker *checker, const json_t *line, Target *target, GError **error) {
    const char *name = row_text(line, "target");
    return db_find_target(checker->db, name, target, NULL) || target_generic(name, target) ||
           fail(error, HONE_INPUT, "no earlier line describes the target '%s'", name);
}

bool check_target(Checker *checker, const json_t *line, GError **error) {
    Target target;
    return find_target(checker, line, &target, error);
}

/* Leaves `space` NULL if the line is stale. */
static bool load_space(Checker *checker, const json_t *line, GError **error) {
    g_clear_pointer(&checker->space, space_free);
    checker->problem.threads = (int)row_integer(line, "threads");
    if (!find_target(checker, line, &checker->target, error))
        return false;
    if (!is_current(checker, row_text(line, "template_version")))
        return true;
    const Template *template =
        problem_find_template(&checker->problem, row_text(line, "template"), error);
    checker->space = template ? template_space(template, &checker->problem) : NULL;
    return template;
}

static bool check_knobs(Checker *checker, const json_t *line, bool *stale, GError **error) {
    g_autofree char *key =
        g_strdup_printf("%s\n%s\n%d\n%s\n%s", checker->canonical, row_text(line, "target"),
                        (int)row_integer(line, "threads"), row_text(line, "template"),
                        row_text(line, "template_version") ?: "\n");
    if (g_strcmp0(key, checker->space_key) != 0) {
        g_clear_pointer(&checker->space_key, g_free);
        if (!load_space(checker, line, error))
            return false;
        checker->space_key = g_steal_pointer(&key);
    }
    const json_t *knobs = json_object_get(line, "knobs");
    Config config;
    *stale = !checker->space;
    return *stale ? check_plain_knobs(knobs, error)
                  : config_from_json(checker->space, knobs, &config, error);
}

bool check_measurement(Checker *checker, const json_t *line, bool *stale, GError **error) {
    const char *status = row_text(line, "status");
    *stale = false;
    if ((!status || strcmp(status, "ok") == 0) == is_absent(json_object_get(line, "seconds")))
        return fail(error, HONE_INPUT,
                    "a record has \"seconds\" if its status is ok, and only then");
    if (is_foreign(line))
        return true;
    if (!is_word(json_object_get(line, "template")))
        return fail(error, HONE_INPUT, "\"template\" must be one word");
    return checker->canonical ? check_knobs(checker, line, stale, error)
                              : check_opaque_knobs(row_text(line, "workload"),
                                                   json_object_get(line, "knobs"), error);
}

bool check_plain_schedule(Checker *checker, const char *workload, const json_t *schedule,
                          GError **error) {
    if (!read_workload(checker, workload, error))
        return false;
    if (!is_word(json_object_get(schedule, "template")))
        return fail(error, HONE_INPUT, "\"template\" must be one word");
    const json_t *knobs = json_object_get(schedule, "knobs");
    if (!is_object(knobs))
        return fail(error, HONE_INPUT, "\"knobs\" must be an object");
    return check_opaque_knobs(workload, knobs, error);
}
