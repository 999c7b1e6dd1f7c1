#include "api/commands.h"

#include "base/runtime/hone_team.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONS(...) ((const Option *const[]){__VA_ARGS__, NULL})
#define RANGE(low, high) .kind = OPTION_INTEGER, .least = (low), .most = (high)
#define THREAD_COUNTS .kind = OPTION_INTEGERS, .least = 1, .most = HONE_MAX_THREADS

enum { ANY_NUMBER = INT32_MAX };

/* Options that several commands share. The others are with their command. */
/* clang-format off */
static const Option
    INPUT = {"input", .positional = true, .repeats = true,
             .missing = "give an input: a workload, a file of them, a formula, a model, a kernel or a script"},
    DB = {"db", "FILE", "The records", .otherwise = "$HONE_DB, else hone.db"},
    SCHEDULES = {"schedules", "FILE", "Use outputs of `hone export --best`, not a database; may repeat",
                 .repeats = true},
    TARGET = {"target", "NAME", "The target; opencl[:N] is a device of this machine", .otherwise = "this CPU"},
    THREADS = {"threads", "N", "Threads", RANGE(1, HONE_MAX_THREADS),
               .otherwise = "the physical cores available"},
    SEARCH = {"search", "NAME", "The strategy", OPTION_WORD, .otherwise = "xgboost",
              .words = WORDS("xgboost", "gp", "random", "grid", "genetic", "descent")},
    SEED = {"seed", "N", "Seed of the search", RANGE(0, INT64_MAX), .otherwise = "0"};

/* How inputs are read. */
static const Option
    SHAPE = {"shape", "NAME=1x3x224x224", "Fix the shape of a model's input", OPTION_SETTING,
             .repeats = true},
    DTYPE = {"dtype", "NAME=i32", "Give the type of a model's input", OPTION_SETTING,
             .repeats = true},
    DIM = {"dim", "NAME=16,64", "Tune a free dimension, or INPUT:AXIS, for these sizes",
           OPTION_SETTING, .repeats = true},
    SIZE = {"size", "NAME=N[,N...]", "Override a size of a formula or a kernel, or list several",
            OPTION_MACRO, .repeats = true},
    OP = {"op", "NAME=FILE", "Define a model's operator by a .formula or a kernel's .c file",
          .repeats = true},
    DEFINE = {"define", "NAME[=VALUE]", "Define a macro for a kernel's .c file", OPTION_MACRO, .letter = 'D',
              .repeats = true},
    INCLUDE = {"include", "DIR", "Look for its headers here", .letter = 'I', .repeats = true},
    LIBRARY = {"library", "NAME", "Link it with a library", .letter = 'l', .repeats = true},
    LIBRARY_FOLDER = {"library-folder", "DIR", "Look for its libraries here", .letter = 'L',
                      .repeats = true},
    SOURCE_FILE = {"source-file", "FILE", "Build it with this C or C++ file too", .repeats = true},
    KERNEL_ARRAYS = {"inputs", "FILE.npz", "A kernel's arrays, or a model's samples for --max-error",
                     .repeats = true};
#define READING_INPUTS                                                                             \
    &SHAPE, &DTYPE, &DIM, &SIZE, &OP, &DEFINE, &INCLUDE, &LIBRARY, &LIBRARY_FOLDER,                \
    &SOURCE_FILE, &KERNEL_ARRAYS

/* Compiling. */
static const Option
    PREFIX = {"name", "NAME", "The prefix of files and symbols", .preset = "model"},
    STRICT = {"strict", NULL, "Fail unless every kernel is tuned", .kind = OPTION_FLAG},
    WITHIN_ERROR = {"max-error", "0.01", "Take the fastest recorded plan within this error",
                    .otherwise = "nothing is rounded"},
    EACH_THREADS = {"threads", "N[,N...]", "Threads to choose schedules for; a run takes the nearest",
                    THREAD_COUNTS, .otherwise = "the physical cores available"},
    EACH_TARGET = {"target", "NAME[,NAME...]", "The CPUs, of which opening takes the best; or opencl[:N]",
                   .otherwise = "this CPU"},
    EMBED_WEIGHTS = {"embed-weights", NULL, "Put the weights inside the library", .kind = OPTION_FLAG};
#define COMPILING                                                                                  \
    &PREFIX, &STRICT, &WITHIN_ERROR, &EACH_THREADS, &EACH_TARGET, &EMBED_WEIGHTS, &SCHEDULES,      \
    READING_INPUTS, &DB

/* Compiled folders. */
static const Option
    FOLDER = {"folder", .positional = true, .missing = "the option 'folder' is missing"},
    RUN_THREADS = {"threads", "N", "Threads", RANGE(1, HONE_MAX_THREADS),
                   .otherwise = "the most compiled for, if there are the cores"},
    ARRAYS = {"inputs", "FILE.npz", "Input arrays, by name", .repeats = true},
    ARRAY = {"input", "NAME=FILE.npy", "One input; NAME may be a position, from 0", .letter = 'i',
             .repeats = true};

/* Records. */
static const Option
    ONLY_INPUT = {"input", .positional = true, .repeats = true},
    ONLY_OPERATOR = {"operator", "NAME", .help = "Only this operator, such as dense or conv2d"},
    ONLY_TARGET = {"target", "NAME", .help = "Only this target"},
    ONLY_THREADS = {"threads", "N,...", "Only these thread counts", THREAD_COUNTS},
    ONLY_SOURCE = {"source", "NAME", "Only hone's records, or those of another tuner", OPTION_WORD,
                   .words = WORDS("hone", "tvm", "kernel_tuner")},
    MINIMIZE = {"minimize", "NAME", "Judge another tuner's settings by the least of this result",
                .otherwise = "the file's objective"},
    MAXIMIZE = {"maximize", "NAME", "Judge them by the most of this result", .kind = OPTION_TEXT},
    ONLY_TEMPLATE = {"template", "NAME", .help = "Only this template"},
    ONLY_STATUS = {"status", "NAME", .help = "Only ok, failed, or one kind of failure"},
    ONLY_JOB = {"job", "N|last", .help = "Only this job"},
    ONLY_BEST = {"best", NULL, "Only the winners, for `hone compile --schedules`",
                 .kind = OPTION_FLAG},
    SINCE = {"since", "WHEN", .help = "Only from this date, date and time, or time ago (12h)"},
    UNTIL = {"until", "WHEN", .help = "Only up to then"},
    REVERSE = {"reverse", NULL, "Reverse the order", .kind = OPTION_FLAG},
    LIMIT = {"limit", "N", "At most this many rows", RANGE(0, INT64_MAX), .letter = 'n'},
    FORMAT = {"format", "NAME", "How to print the rows", OPTION_WORD, .command_only = true,
              .words = WORDS("table", "csv", "json"), .otherwise = "table"},
    CSV = {"csv", NULL, "The same as --format csv", OPTION_FLAG, .command_only = true};
#define CHOOSING_WORKLOADS                                                                         \
    &DB, &ONLY_OPERATOR, &ONLY_TARGET, &ONLY_THREADS, &ONLY_SOURCE, READING_INPUTS
#define CHOOSING_ROWS                                                                              \
    CHOOSING_WORKLOADS, &ONLY_TEMPLATE, &ONLY_STATUS, &ONLY_JOB, &SINCE, &UNTIL, &REVERSE, &LIMIT

/* Pools. */
#define NAME_THE_POOL(user)                                                                        \
    "name the pool with --pool DIR/" user ".json, which `hone pool init DIR` writes"
static const Option
    LISTEN = {"listen", "HOST:PORT", "For init: the server's address",
              .otherwise = "127.0.0.1:4722"},
    POOL = {"pool", "FILE", "For status: the pool's tuner.json", .missing = NAME_THE_POOL("tuner")};

const Command COMMANDS[] = {
    {"tune", "INPUT...", "Search for the best schedules, recording every trial",
     "hone tune \"dense m=128 n=768 k=768\" --time 10s\n"
     "hone tune resnet50.onnx layers.txt --threads 1,2 --time 8h\n"
     "hone tune bert.onnx --max-error 0.02 --inputs a.npz --inputs b.npz --time 10m\n"
     "hone tune blur.formula --target opencl --time 2m\n"
     "hone tune job.sh --try CUTOFF=32 --time 2m\n"
     "hone tune resnet50.onnx --pool pool/tuner.json --target all --time 10m",
     1, ANY_NUMBER,
     OPTIONS(&INPUT,
             &(Option){"time", "90s|10m|8h", "Stop after this long", OPTION_DURATION,
                       .otherwise = "when gains stop"},
             &(Option){"trials", "N", "Stop after this many new trials", RANGE(1, INT32_MAX)},
             &(Option){"threads", "N[,N...]", "Threads to tune for", THREAD_COUNTS,
                       .otherwise = "the physical cores available"},
             &SEARCH, &SEED,
             &(Option){"try", "KNOB=VALUE,...", "Measure this setting first", .repeats = true},
             &(Option){"max-error", "0.01", "Round a model's layers within this relative error, on --inputs",
                       .otherwise = "nothing is rounded"},
             READING_INPUTS,
             &(Option){"pool", "FILE", .help = "Measure on a pool's workers, given its tuner.json"},
             &(Option){"target", "NAME[,NAME...]", "A device, as opencl[:N]; with --pool, its targets, or all",
                       .otherwise = "this CPU", .repeats = true},
             &DB)},
    {"compile", "INPUT -o DIR", "Write C and a shared library from the best recorded schedules",
     "hone compile resnet50.onnx -o out\n"
     "hone compile bert.onnx --dim seq=16,64,256 --name bert -o out\n"
     "hone compile resnet50.onnx --target x86-64-v3,x86-64-v4 --threads 1,4,16 -o out\n"
     "hone compile 'dense m=128 n=768 k=768' --strict -o out",
     1, ANY_NUMBER,
     OPTIONS(&INPUT,
             &(Option){"output", "DIR", "The folder to write", .letter = 'o',
                       .missing = "name the folder to write with -o DIR"},
             COMPILING)},
    {"compile_cached", .options = OPTIONS(&INPUT, COMPILING)},
    {"model_info", .options = OPTIONS(&(Option){"input", .missing = "option 'input' is missing"})},
    {"run", "DIR", "Run a compiled folder on NumPy arrays",
     "hone run out --inputs in.npz -o out.npz\nhone run out -i x=image.npy -o logits.npy",
     1, 1,
     OPTIONS(&FOLDER, &ARRAYS, &ARRAY, &RUN_THREADS,
             &(Option){"seed", "N", "Seed of the model's random numbers", RANGE(0, INT64_MAX),
                       .otherwise = "from the clock"},
             &(Option){"output", "FILE.npz", "Save the outputs; an .npy holds a lone one",
                       .letter = 'o'})},
    {"check", "DIR --expected FILE", "Compare a compiled folder's outputs with expected arrays",
     "hone check out --inputs in.npz --expected out.npz\n"
     "hone check out -i x=image.npy --expected logits.npy --max-error 0.01\n"
     "hone check out --inputs a.npz --expected a_out.npz --inputs b.npz --expected b_out.npz",
     1, 1,
     OPTIONS(&FOLDER, &ARRAYS, &ARRAY, &RUN_THREADS,
             &(Option){"expected", "FILE.npz", "The right outputs, by name; several pair with --inputs",
                       .repeats = true, .missing = "name the right outputs with --expected FILE.npz"},
             &(Option){"max-error", "0.001", "The greatest relative L2 error that passes",
                       .otherwise = "1e-4; 1e-2 for f16 and bf16"},
             &(Option){"only", "NAME", "Compare only this output", .repeats = true})},
    {"bench", "DIR", "Time a compiled folder",
     "hone bench out --profile\nhone bench out --dim batch=1 --dim seq=128 --time 10s",
     1, 1,
     OPTIONS(&FOLDER, &(Option){"profile", NULL, "Split the time by kernel", .kind = OPTION_FLAG},
             &(Option){"time", "2s", "How long to go on timing", OPTION_DURATION, .preset = "2s"},
             &(Option){"dim", "NAME=128", "The size of a free dimension, or of INPUT:AXIS", OPTION_SETTING,
                       .repeats = true},
             &(Option){"shape", "NAME=1x128", "The shape of a made-up input", OPTION_SETTING,
                       .repeats = true},
             &ARRAYS, &ARRAY, &RUN_THREADS)},
    {"tasks", "INPUT", "List an input's workloads, with how often each occurs",
     "hone tasks resnet50.onnx",
     1, ANY_NUMBER, OPTIONS(&INPUT, READING_INPUTS, &TARGET, &THREADS, &DB)},
    {"best", "[INPUT...]", "Show the best recorded schedule of each workload",
     "hone best model.onnx --threads 1 --sort speedup\n"
     "cc $(hone best kernel.c --format cflags) -c kernel.c\n"
     "eval \"$(hone best job.sh --format env --schedules schedules.jsonl)\"",
     0, ANY_NUMBER,
     OPTIONS(&ONLY_INPUT, CHOOSING_ROWS,
             &(Option){"sort", "KEY", "The order", .otherwise = "workload",
                       .words = WORDS("workload", "seconds", "gflops", "speedup", "date", "trials")},
             &(Option){"format", "NAME", "How to print the rows, or one winner's knobs", OPTION_WORD,
                       .command_only = true, .otherwise = "table",
                       .words = WORDS("table", "csv", "json", "cflags", "header", "env")},
             &SCHEDULES,
             &CSV)},
    {"trials", "[INPUT...]", "List recorded trials",
     "hone trials 'dense m=128 n=768 k=768' --sort speedup --limit 10\n"
     "hone trials --job last --status failed --format csv",
     0, ANY_NUMBER,
     OPTIONS(&ONLY_INPUT, CHOOSING_ROWS,
             &(Option){"sort", "KEY", "The order", .otherwise = "id",
                       .words = WORDS("id", "workload", "seconds", "gflops", "speedup", "date")},
             &FORMAT, &CSV)},
    {"plans", "[MODEL...]", "List the plans of whole models, as they were raced",
     "hone plans resnet50.onnx --threads 1\nhone plans --kind rounded --sort error --format csv",
     0, ANY_NUMBER,
     OPTIONS(&ONLY_INPUT, &DB, &ONLY_TARGET, &ONLY_THREADS, READING_INPUTS,
             &(Option){"kind", "NAME", "Only plans of this kind", OPTION_WORD,
                       .words = WORDS("untuned", "tuned", "rounded")},
             &(Option){"status", "NAME", "Only plans with this outcome", OPTION_WORD,
                       .words = WORDS("won", "lost", "over_limit")},
             &(Option){"best", NULL, "Only those that `hone compile` may take", .kind = OPTION_FLAG},
             &ONLY_JOB, &SINCE, &UNTIL, &REVERSE, &LIMIT,
             &(Option){"sort", "KEY", "The order", .otherwise = "input",
                       .words = WORDS("input", "seconds", "speedup", "error", "date", "id")},
             &SCHEDULES, &FORMAT, &CSV)},
    {"jobs", "", "List past and running jobs", "hone jobs --status running",
     0, 0,
     OPTIONS(&DB,
             &(Option){"status", "NAME", "Only jobs in this state",
                       .words = WORDS("running", "done", "interrupted", "failed", "killed")},
             &(Option){"limit", "N", "Only the latest N", RANGE(0, INT64_MAX), .letter = 'n'},
             &FORMAT, &CSV)},
    {"explain", "[INPUT...]", "Show a winner against its rivals, and which knobs mattered",
     "hone explain 'dense m=128 n=768 k=768' --threads 1",
     0, ANY_NUMBER, OPTIONS(&ONLY_INPUT, CHOOSING_WORKLOADS)},
    {"diff", "A B", "Compare the winners of two jobs, targets, databases or exports",
     "hone diff 3 last\nhone diff schedules.jsonl hone.db",
     2, 2,
     OPTIONS(&(Option){"side", .positional = true, .repeats = true}, CHOOSING_WORKLOADS,
             &(Option){"input", "INPUT", "Only the workloads of this input", .repeats = true})},
    {"report", "[INPUT...]", "Plot the records on one self-contained HTML page",
     "hone report --job last -o night.html",
     0, ANY_NUMBER,
     OPTIONS(&ONLY_INPUT,
             &(Option){"output", "FILE", "The page to write", .letter = 'o',
                       .preset = "report.html"},
             &ONLY_JOB, CHOOSING_WORKLOADS)},
    {"export", "[INPUT...]", "Write the records as sorted JSON Lines",
     "hone export > records.jsonl\nhone export model.onnx --best -o schedules.jsonl",
     0, ANY_NUMBER,
     OPTIONS(&ONLY_INPUT,
             &(Option){"output", "FILE", "Where to write", .letter = 'o',
                       .otherwise = "standard output", .missing = "option 'output' is missing"},
             &ONLY_BEST, CHOOSING_WORKLOADS)},
    {"export_each", .options = OPTIONS(&ONLY_INPUT, &ONLY_BEST, CHOOSING_WORKLOADS)},
    {"import", "FILE...", "Add records from exports, other databases, AutoTVM or Kernel Tuner",
     "hone import records.jsonl other.db autotvm.log cache.json.gz\nssh host hone export | hone import -",
     1, ANY_NUMBER,
     OPTIONS(&(Option){"file", .positional = true, .repeats = true,
                       .missing = "option 'file' is missing"},
             &MINIMIZE, &MAXIMIZE, &DB)},
    {"prune", "--keep N [INPUT...]", "Delete all but the best trials of each workload, and old plans",
     "hone prune --keep 100",
     0, ANY_NUMBER,
     OPTIONS(&ONLY_INPUT,
             &(Option){"keep", "N", "Trials to keep for each workload, target and threads",
                       RANGE(0, INT64_MAX),
                       .missing = "say how many trials of each workload to keep, as in --keep 100"},
             &(Option){"dry-run", NULL, "Only count what would be deleted", .kind = OPTION_FLAG},
             CHOOSING_WORKLOADS)},
    {"replay", "SPACE.csv|CACHE.json", "Run a search against a table of measurements in place of hardware",
     "hone replay gemm.csv --search genetic --trials 100 --seed 3",
     1, 1,
     OPTIONS(&(Option){"input", .positional = true,
                       .missing = "name the table to replay, a CSV file or a cache of Kernel Tuner"},
             &SEARCH, &MINIMIZE, &MAXIMIZE,
             &(Option){"trials", "N", "How many rows to measure", RANGE(1, INT64_MAX),
                       .preset = "200"},
             &(Option){"seed", "N", "The same seed gives the same rows", RANGE(0, INT64_MAX),
                       .preset = "0"},
             &(Option){"batch", "N", "Rows proposed at a time", RANGE(1, 1024), .preset = "4"},
             &(Option){"prior", "FILE.csv", "Learn first from another table of the template",
                       .repeats = true},
             &(Option){"target", "NAME", "Where such tables were measured",
                       .otherwise = "this machine"},
             &(Option){"timing", NULL, "Say how long fitting and proposing took",
                       .kind = OPTION_FLAG})},
    {"search_open",
     .options = OPTIONS(&(Option){"knob", .repeats = true, .missing =
                                  "a search needs an option knob, such as \"TILE = 8, 16\""},
                        &(Option){"size", .repeats = true}, &(Option){"require", .repeats = true},
                        &(Option){"any-text", NULL, "Values are written as a command's, not a kernel's",
                                  .kind = OPTION_FLAG},
                        &SEARCH, &SEED)},
    {"target", "", "Describe this machine as the records know it", "hone target --json\nhone target --list",
     0, 0,
     OPTIONS(&(Option){"list", NULL, "List this machine's CPU and devices", .kind = OPTION_FLAG},
             &TARGET, &DB)},
    {"pool", "init DIR | status",
     "Set up a pool of machines that measure, or list its workers and queues",
     "hone pool init pool --listen 0.0.0.0:4722\nhone pool status --pool pool/tuner.json",
     1, 2, OPTIONS(&(Option){"action", .positional = true, .command_only = true}, &LISTEN, &POOL)},
    {"pool_init",
     .options = OPTIONS(&(Option){"folder", .missing =
                                  "name the folder to write: hone pool init DIR"}, &LISTEN)},
    {"pool_status", .options = OPTIONS(&POOL)},
    {"worker", "--pool FILE", "Build, check and time candidates for a pool's tuners",
     "hone worker --pool pool/worker.json\n"
     "taskset -c 2,3 hone worker --pool pool/worker.json --memory 4G --idle 10m",
     0, 0,
     OPTIONS(&(Option){"pool", "FILE", "The worker.json of `hone pool init`",
                       .missing = NAME_THE_POOL("worker")},
             &(Option){"target", "opencl[:N]", "Measure on this device", .otherwise = "the CPU"},
             &(Option){"memory", "512M|4G", "The most that a candidate may take",
                       .otherwise = "3/4 of all"},
             &(Option){"idle", "90s|10m|8h", "Leave after this long without work", OPTION_DURATION,
                       .otherwise = "never"})},
    {"manual", "", "Print the man page", "hone manual | man -l -", 0, 0, OPTIONS(NULL)},
    {"completion", "bash|zsh", "Print a shell's completion script",
     "source <(hone completion bash)\nhone completion zsh > ~/.zfunc/_hone",
     1, 1, OPTIONS(&(Option){"shell", .positional = true, .command_only = true})},
    {"commands", .options = OPTIONS(&(Option){"name", .help = "Only this command or call"})},
    {0},
};
/* clang-format on */
