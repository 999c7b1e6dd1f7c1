/* Threads, as generated code sees them. The thread that calls a model runs it as ordinary serial
 * code, and shares its loops with the rest of a team. hone_shares.h says how. */
#ifndef HONE_TEAM_H
#define HONE_TEAM_H

#include <stdint.h>

enum { HONE_MAX_THREADS = 256 };

/* A piece of a loop. `thread` is below the team's size, and no two running chunks share it. */
typedef void hone_chunk(const void *context, int64_t index, int thread);

typedef struct hone_team hone_team;
struct hone_team {
    int threads;
    int sharing; /* how many of them loops are shared among; 0 if the others are not there */
    void (*share_out)(hone_team *team, int64_t count, hone_chunk *chunk, const void *context);
};

/* Everywhere, a NULL team means the calling thread alone. */
static inline int hone_team_size(const hone_team *team) {
    return team ? team->threads : 1;
}

/* Runs chunk(context, index, thread) for every index below `count`, and returns when all are done.
 * A chunk should last a microsecond or more. */
static inline void hone_parallel_for(hone_team *team, int64_t count, hone_chunk *chunk,
                                     const void *context) {
    if (team && team->sharing > 1 && count > 1 && count <= INT32_MAX) {
        team->share_out(team, count, chunk, context);
        return;
    }
    for (int64_t index = 0; index < count; index++)
        chunk(context, index, 0);
}

/* Shares later loops among at most so many threads. */
static inline void hone_team_limit(hone_team *team, int threads) {
    if (team && team->sharing)
        team->sharing = threads < team->threads ? threads : team->threads;
}

#endif
