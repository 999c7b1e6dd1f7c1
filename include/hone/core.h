/* What every libhone call shares: the handle, status codes, options and events.
 *
 * A call takes the options of the command of the same name, without the dashes, and answers with
 * the JSON document that the command prints under --json. `hone COMMAND --help` and hone_commands
 * list the options.
 *
 *     hone_option options[] = {{"input", "dense m=128 n=768 k=768"}, {"time", "10s"}, {0}};
 *     char *json = NULL;
 *     if (hone_tune(h, options, &json) != HONE_OK)
 *         puts(hone_error(h));
 *     free(json);
 */
#ifndef HONE_CORE_H
#define HONE_CORE_H

#ifdef __cplusplus
#define HONE_API extern "C" __attribute__((visibility("default")))
#else
#define HONE_API __attribute__((visibility("default")))
#endif

typedef enum {
    HONE_OK = 0,
    HONE_USAGE = 1,       /* an option is unknown, missing or malformed */
    HONE_INPUT = 2,       /* a workload, model or other file is invalid */
    HONE_UNSUPPORTED = 3, /* the input is valid, but hone cannot handle it */
    HONE_IO = 4,          /* a file cannot be read or written */
    HONE_DATABASE = 5,    /* the records cannot be read or written */
    HONE_TOOLCHAIN = 6,   /* the C compiler is missing or failed */
    HONE_FAILED = 7,      /* anything else */
    HONE_INTERRUPTED = 8, /* hone_interrupt stopped the call */
} hone_status;

/* Options come as an array that ends with a NULL name. A name may repeat where the command's
 * option may; a flag's value is "1". */
typedef struct {
    const char *name;
    const char *value;
} hone_option;

typedef enum {
    HONE_EVENT_NOTICE = 0,   /* a line worth keeping */
    HONE_EVENT_PROGRESS = 1, /* a line that replaces the last progress line */
} hone_event;

typedef void hone_listener(void *context, hone_event event, const char *text);

/* Progress whose end is in sight. `done` is the share of the work, from 0 to 1.
 * `seconds_left` is NaN until there is a pace to go by. */
typedef void hone_watcher(void *context, double done, double seconds_left, const char *text);

/* A handle serves one thread at a time. Handles are independent. */
typedef struct hone hone;

HONE_API const char *hone_version(void);
HONE_API hone *hone_new(void);
HONE_API void hone_free(hone *h);

/* The cause of the last failure and its remedy. The text lasts until the handle's next call. */
HONE_API const char *hone_error(const hone *h);

HONE_API void hone_listen(hone *h, hone_listener *listener, void *context);

/* Sends such progress to the watcher in place of the listener, for drawing a bar. */
HONE_API void hone_watch(hone *h, hone_watcher *watcher, void *context);

/* Asks the running call to stop. Safe in a signal handler and from another thread. */
HONE_API void hone_interrupt(hone *h);

/* Every command and call with its options, or only the one that the option `name` gives. */
HONE_API hone_status hone_commands(hone *h, const hone_option *options, char **json);

/* Describes a target as the records know it. */
HONE_API hone_status hone_target(hone *h, const hone_option *options, char **json);

#endif
