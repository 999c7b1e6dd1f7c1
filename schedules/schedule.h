/* A schedule: a template with every knob set, for one workload on one target. */
#pragma once

#include "base/language.h"
#include "base/target.h"
#include "schedules/space/space.h"
#include "schedules/workload.h"

typedef struct Template Template;

typedef struct {
    Workload workload;
    const Target *target; /* borrowed */
    int threads;
} Problem;

typedef struct {
    Problem problem;
    const Template *template;
    int64_t knobs[MAX_KNOBS]; /* values, in the order of the template's space */
    int64_t packed_width;     /* of the panels, if the tile spans several; else 0 */
} Schedule;

enum { MAX_TEMPLATES = 8 };

/* The templates that apply, the default's first; returns how many. */
int problem_templates(const Problem *problem, const Template *templates[MAX_TEMPLATES]);

/* Fails if none does: a device runs only some workloads, and a few need one. */
bool problem_check(const Problem *problem, GError **error);

/* NULL, with the reason, if there is no template of that name or it does not apply. */
const Template *problem_find_template(const Problem *problem, const char *name, GError **error);

const char *template_name(const Template *template);

/* Changes with its source, or its space or default for the problem. Other versions are stale. */
char *template_version(const Template *template, const Problem *problem);

Space *template_space(const Template *template, const Problem *problem);

Schedule schedule_at(const Problem *problem, const Template *template, const Space *space,
                     const Config *config);
/* The inverse. A knob that is not among its values takes the next one up, or else the last. */
Config schedule_config(const Schedule *schedule, const Space *space);

Schedule schedule_default(const Problem *problem);

/* Whether the default is the only valid schedule. A space too large to go through has others. */
bool problem_has_one_schedule(const Problem *problem);

/* The schedule that a record names. The error says why the record does not apply. */
bool schedule_from_record(const Problem *problem, const char *template, const json_t *knobs,
                          Schedule *schedule, GError **error);

/* The closest schedule to a record of another problem; false if its template does not apply. */
bool schedule_adapt(const Problem *problem, const char *template, const json_t *knobs,
                    Schedule *schedule);

/* The same for a schedule of this workload on another target or thread count; false if the default
 * is likely to be faster. */
bool schedule_borrow(const Problem *problem, const Schedule *lent, Schedule *schedule);

/* Of one problem. */
bool schedules_equal(const Schedule *a, const Schedule *b);

json_t *schedule_knobs(const Schedule *schedule);

/* Where hone_guard.h can export a function. Portable code may be built elsewhere too. */
#define GUARDED_MACHINES "defined(__x86_64__) || defined(__aarch64__)"

typedef struct {
    const char *name; /* the NAME of hone_call.h; a C identifier */
    KeySet free;      /* sizes read from the call; a subset of workload_free_keys */
    bool tuning;      /* read run-time knobs from the call, so that one build serves many trials */
    bool guarded;     /* an operator's `exported` function is reached through NAME_entry alone */
    bool reference;   /* also define NAME_reference, if the template has one */
    bool prepacked;   /* hone packs its weights, so NAME_pack, a fifth of the build, is left out */
} SourceForm;

/* One C file: constants, the epilogue, and an #include of the template. It builds beside the
 * folder that schedule_write_includes writes, with no -I. */
char *schedule_source(const Schedule *schedule, const SourceForm *form);

typedef struct {
    Language language;
    char *text;
} FurtherSource;

/* The files to link with that one, as a GArray of FurtherSource; empty for built-in templates. */
GArray *schedule_further_sources(const Schedule *schedule);

/* Its loops, as lines for people to read; NULL if the template has no such account. */
char *schedule_describe(const Schedule *schedule);

/* What the source needs beyond the toolchain's flags, to follow it on the compiler's command line.
 * The list ends with NULL and is empty for built-in templates. */
char **schedule_flags(const Schedule *schedule);

/* Writes `folder`/include: the templates and the headers of base/runtime. */
bool schedule_write_includes(const char *folder, GError **error);

/* 0 if the kernel takes all its operands as they are. Packed weights are aligned to 64 bytes. */
size_t schedule_packed_bytes(const Schedule *schedule);

/* Packs here what the kernel's own NAME_pack would. */
void schedule_pack(const Schedule *schedule, const void *weights, void *packed);

/* Equal for schedules of one workload that pack alike. */
uint64_t schedule_packing_id(const Schedule *schedule);

/* Whether the two would pack the same weights to the same bytes. */
bool schedule_packs_alike(const Schedule *a, const Schedule *b);

/* Takes the tile and the packing of another size of the same layer, and keeps its own blocks.
 * False, with nothing changed, if that would cost much speed. */
bool schedule_follow(Schedule *schedule, const Schedule *leader);
