/* The descriptor of a template. A row in its operator's list enrols it in tuning, compiling and
 * the tests. */
#pragma once

#include "schedules/device/code.h"
#include "schedules/kernels/hone_pack.h"
#include "schedules/operators/operator.h"
#include "schedules/schedule.h"

/* Members marked "optional" may be NULL. Knobs are indexed in the order they were added. */
struct Template {
    const char *name;
    const char *file; /* in schedules/kernels; sizes and knobs reach it as upper-case macros */

    bool (*applies)(const Problem *problem); /* optional: always */
    /* Optional: always. The default comes from the first template that applies and is preferred. */
    bool (*preferred)(const Problem *problem);

    void (*add_knobs)(const Problem *problem, Space *space);
    /* Sets the default's knobs, which are then rounded as schedule_config does. Optional: the
     * start that add_knobs gives the space, or else every knob's first value. */
    void (*choose_default)(Schedule *schedule);
    bool (*valid)(const Schedule *schedule); /* optional */

    /* The last two are log2 of the chunks for each thread, and their thread_balance. */
    int feature_count;
    void (*features)(const Schedule *schedule, float *features);
    bool features_are_general; /* they mean the same for workloads of different operators */

    hone_packing (*packing)(const Schedule *schedule); /* optional: takes weights as they are */
    bool spans_panels; /* its tile may be as wide as several panels of packed weights */

    /* In place of `file`, for a template that writes its own text: what schedule_source returns,
     * and optionally what template_version, schedule_flags and schedule_describe do. */
    char *(*source)(const Schedule *schedule, const SourceForm *form);
    const char *version;
    char **(*flags)(const Schedule *schedule);
    char *(*describe)(const Schedule *schedule);
    /* Optional: adds to what schedule_further_sources returns. */
    void (*add_sources)(const Schedule *schedule, GArray *sources);

    /* In place of `file` and `source`, for a template that applies to devices, and only to them. */
    DeviceCode *(*device_code)(const Schedule *schedule, const SourceForm *form);

    /* In place of add_knobs and the four functions and counts after it, where they share a costly
     * analysis. */
    Space *(*space)(const Problem *problem);
};

extern const Template NEST_TEMPLATE, DEVICE_TEMPLATE;

extern const Template GEMM_TEMPLATE, DOT_TEMPLATE, BATCH_GEMM_TEMPLATE, DIRECT_TEMPLATE,
    DEPTHWISE_TEMPLATE, WINOGRAD_TEMPLATE, POOLING_TEMPLATE, SOFTMAX_TEMPLATE, LAYER_NORM_TEMPLATE,
    ATTENTION_TEMPLATE, INTEGER_TEMPLATE, INTEGER_DEPTHWISE_TEMPLATE, INTEGER_WINOGRAD_TEMPLATE;
extern const Template GROUPED_TEMPLATE, FEW_FILTERS_TEMPLATE, FEW_CHANNELS_TEMPLATE;
extern const Template WINOGRAD_LINE_TEMPLATE, WINOGRAD_VOLUME_TEMPLATE, NARROW_TEMPLATE,
    MOMENTS_TEMPLATE;
