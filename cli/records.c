/* The commands that list and move the records. */
#include "cli/listing.h"

#include <string.h>

static const Column BEST_COLUMNS[] = {
    {"workload", "workload", CELL_TEXT},
    {"source", "source", CELL_TEXT},
    {"target", "target", CELL_TEXT},
    {"threads", "threads", CELL_COUNT},
    {"seconds", "time", CELL_SECONDS},
    {"gflops", "GFLOP/s", CELL_NUMBER},
    {"speedup", "speed-up", CELL_RATIO},
    {"busy", "note", CELL_MARKS},
    {"trials", "trials", CELL_COUNT},
    {"template", "template", CELL_TEXT},
    {"metrics", "metrics", CELL_METRICS},
    {"knobs", "knobs", CELL_TEXT},
    {0},
};

static const char BEST_FIELDS[] =
    "workload,target,threads,template,knobs,seconds,gflops,speedup,trials,"
    "measured_at,job,operator,source,template_version,compiler,metrics,busy,noise,stale,changed";

/* One winner's knobs, as that member of the answer spells them. */
static hone_status print_knobs(const Invocation *invocation, const char *member) {
    g_autofree char *json = NULL;
    hone_status status = hone_best_knobs(invocation->h, invocation->options, &json);
    g_autoptr(json_t) answer = json ? json_loads(json, 0, NULL) : NULL;
    const char *text = row_text(answer, member);
    if (text)
        printf(strcmp(member, "cflags") == 0 ? "%s\n" : "%s", text);
    else if (status == HONE_OK)
        fputs("hone: these knobs are no text for a compiler; use --format env\n", stderr);
    return text || status != HONE_OK ? status : HONE_USAGE;
}

hone_status run_best(const Invocation *invocation) {
    Printer printer = {.columns = BEST_COLUMNS, .fields = BEST_FIELDS};
    g_autofree hone_option *options = listing_options(invocation, &printer.format);
    if (!options)
        return HONE_USAGE;
    if (printer.format < FORMAT_CFLAGS)
        return printer_list(&printer, hone_best, invocation->h, options);
    Invocation knobs = *invocation;
    knobs.options = options;
    static const char *const MEMBERS[] = {
        [FORMAT_CFLAGS] = "cflags", [FORMAT_HEADER] = "header", [FORMAT_ENV] = "env"};
    return invocation->json ? call_and_print(&knobs, hone_best_knobs, NULL)
                            : print_knobs(&knobs, MEMBERS[printer.format]);
}

static const Column TRIAL_COLUMNS[] = {
    {"id", "id", CELL_COUNT},
    {"job", "job", CELL_COUNT},
    {"workload", "workload", CELL_TEXT},
    {"source", "source", CELL_TEXT},
    {"target", "target", CELL_TEXT},
    {"threads", "threads", CELL_COUNT},
    {"status", "status", CELL_TEXT},
    {"seconds", "time", CELL_SECONDS},
    {"gflops", "GFLOP/s", CELL_NUMBER},
    {"speedup", "speed-up", CELL_RATIO},
    {"busy", "note", CELL_MARKS},
    {"chosen_by", "chosen by", CELL_TEXT},
    {"template", "template", CELL_TEXT},
    {"metrics", "metrics", CELL_METRICS},
    {"knobs", "knobs", CELL_TEXT},
    {"message", "message", CELL_TEXT},
    {0},
};

static const char TRIAL_FIELDS[] =
    "id,workload,target,threads,template,knobs,status,seconds,gflops,speedup,predicted,message,"
    "measured_at,job,operator,source,template_version,compiler,metrics,busy,noise,chosen_by";

hone_status run_trials(const Invocation *invocation) {
    Printer printer = {.columns = TRIAL_COLUMNS, .fields = TRIAL_FIELDS};
    g_autofree hone_option *options = listing_options(invocation, &printer.format);
    if (!options)
        return HONE_USAGE;
    return printer_finish(&printer,
                          hone_trials_each(invocation->h, options, printer_add, &printer));
}

static const Column PLAN_COLUMNS[] = {
    {"input", "input", CELL_TEXT},        {"target", "target", CELL_TEXT},
    {"threads", "threads", CELL_COUNT},   {"job", "job", CELL_COUNT},
    {"kind", "kind", CELL_TEXT},          {"status", "status", CELL_TEXT},
    {"seconds", "time", CELL_SECONDS},    {"speedup", "speed-up", CELL_RATIO},
    {"busy", "note", CELL_MARKS},         {"error", "error", CELL_ERROR},
    {"error_bound", "bound", CELL_ERROR}, {"top1", "top-1", CELL_SHARE},
    {"summary", "decisions", CELL_TEXT},  {0},
};

static const char PLAN_FIELDS[] =
    "id,input,model,weights,target,threads,kind,status,reigning,seconds,speedup,noise,busy,error,"
    "error_bound,top1,sample_count,summary,measured_at,job,compiler";

hone_status run_plans(const Invocation *invocation) {
    Printer printer = {.columns = PLAN_COLUMNS, .fields = PLAN_FIELDS};
    g_autofree hone_option *options = listing_options(invocation, &printer.format);
    if (!options)
        return HONE_USAGE;
    return printer_list(&printer, hone_plans, invocation->h, options);
}

static const Column JOB_COLUMNS[] = {
    {"id", "job", CELL_COUNT},          {"status", "status", CELL_TEXT},
    {"pid", "pid", CELL_COUNT},         {"started_at", "started", CELL_DATE},
    {"seconds", "time", CELL_DURATION}, {"trials", "trials", CELL_COUNT},
    {"command", "command", CELL_TEXT},  {0},
};

hone_status run_jobs(const Invocation *invocation) {
    Printer printer = {.columns = JOB_COLUMNS,
                       .fields = "id,status,pid,started_at,ended_at,seconds,trials,command,uuid"};
    g_autofree hone_option *options = listing_options(invocation, &printer.format);
    if (!options)
        return HONE_USAGE;
    return printer_list(&printer, hone_jobs, invocation->h, options);
}

static int print_line(G_GNUC_UNUSED void *context, const char *line) {
    return puts(line) < 0;
}

hone_status run_export(const Invocation *invocation) {
    for (const hone_option *option = invocation->options; option->name; option++)
        if (strcmp(option->name, "output") == 0)
            return call_and_print(invocation, hone_export, NULL);
    if (!invocation->json)
        return hone_export_each(invocation->h, invocation->options, print_line, NULL);
    Printer printer = {.format = FORMAT_JSON};
    return printer_finish(
        &printer, hone_export_each(invocation->h, invocation->options, printer_add, &printer));
}

void print_import(const json_t *answer) {
    printf("added: trials %lld, bests %lld, ", row_integer(answer, "trials"),
           row_integer(answer, "bests"));
    if (row_integer(answer, "plans"))
        printf("plans %lld, ", row_integer(answer, "plans"));
    printf("jobs %lld; already there: %lld\n", row_integer(answer, "jobs"),
           row_integer(answer, "known"));
    if (row_integer(answer, "stale"))
        printf("stale: %lld of those added, made by another version of their template\n",
               row_integer(answer, "stale"));
}

void print_prune(const json_t *answer) {
    const char *fate = row_flag(answer, "dry_run") ? "that would be removed" : "removed";
    printf("trials %s: %lld\n", fate, row_integer(answer, "removed"));
    if (row_integer(answer, "plans_removed"))
        printf("plans %s: %lld\n", fate, row_integer(answer, "plans_removed"));
}

void print_report(const json_t *answer) {
    printf("wrote %s\n", row_text(answer, "output"));
}
